"""The entry that points one of OpenCode's providers at the meter."""

from typing import Any

from steelyard.targets.agents.launch import LaunchContext
from steelyard.targets.agents.setup import Setup

_GENERIC_LIBRARIES = {
    "chat": "@ai-sdk/openai-compatible",
    "responses": "@ai-sdk/openai",
    "messages": "@ai-sdk/anthropic",
}
_GOOGLE = "@ai-sdk/google"
_OPENROUTER = "@openrouter/ai-sdk-provider"
_OWN_LIBRARIES = {
    "cerebras": "@ai-sdk/cerebras",
    "google": _GOOGLE,
    "groq": "@ai-sdk/groq",
    "mistral": "@ai-sdk/mistral",
    "openrouter": _OPENROUTER,
}
"""The generic library cannot read these providers' thinking, or sends it back in a field that they reject."""
_USUAL_OUTPUT_TOKENS = 16_384


def provider_entry(setup: Setup, context: LaunchContext) -> dict[str, Any]:
    """The provider's part of opencode.json. OpenCode lays it over the entry in its own catalog."""
    entry: dict[str, Any] = {"models": {setup.model: _model_entry(setup, context)}}
    if setup.is_metered:
        entry["npm"] = _library(setup)
        entry["options"] = {"baseURL": f"{context.meter_url}/v1", "apiKey": context.token}
    elif setup.agent.base_url:
        entry["options"] = {"baseURL": setup.agent.base_url}
    return entry


def _library(setup: Setup) -> str:
    if setup.api == "chat" and setup.provider in _OWN_LIBRARIES and not setup.names_api:
        return _OWN_LIBRARIES[setup.provider]
    return _GENERIC_LIBRARIES[setup.api]


def _model_entry(setup: Setup, context: LaunchContext) -> dict[str, Any]:
    agent = setup.agent
    model: dict[str, Any] = {"status": "beta"}  # or it would not find a model that its catalog calls deprecated
    if agent.temperature is not None:
        model["temperature"] = True
    if context.has_images:  # or it would leave them out for a model that its catalog lacks
        model["modalities"] = {"input": ["text", "image"], "output": ["text"]}
    if agent.context_window:  # it takes both limits or neither
        model["limit"] = {"context": agent.context_window, "output": agent.max_tokens or _USUAL_OUTPUT_TOKENS}
    if agent.thinking:
        model["reasoning"] = True
        model["options"] = _thinking_options(setup, agent.thinking)
    return model


def _thinking_options(setup: Setup, level: str) -> dict[str, Any]:
    """A thinking level, as the provider's library takes it."""
    library = _library(setup)
    budget = setup.thinking_budget
    if setup.api == "messages":
        if level == "off":
            return {"thinking": {"type": "disabled"}}
        if budget:
            return {"thinking": {"type": "enabled", "budgetTokens": budget}}
        return {"thinking": {"type": "adaptive"}, "effort": level}
    if library == _GOOGLE:
        if level == "off":
            return {"thinkingConfig": {"includeThoughts": False, "thinkingBudget": 0}}
        amount = {"thinkingBudget": budget} if budget else {"thinkingLevel": level}
        return {"thinkingConfig": {"includeThoughts": True} | amount}
    effort = "none" if level == "off" else level
    if library == _OPENROUTER:
        return {"reasoning": {"effort": effort}}
    return {"reasoningEffort": effort}
