"""The models.json that points Pi at the meter.

Pi's catalog knows each model's API, limits and quirks. For a provider in it, only the address and key are replaced.
"""

from typing import Any

from steelyard.providers import azure, prices
from steelyard.providers import pi as user_config
from steelyard.providers.services import pi_name
from steelyard.targets.agents.launch import LaunchContext
from steelyard.targets.agents.setup import Setup

_CATALOG_APIS = {
    "anthropic": "messages",
    "azure": "responses",
    "bedrock": "bedrock",
    "cerebras": "chat",
    "deepseek": "chat",
    "fireworks": None,
    "google": "gemini",
    "groq": "chat",
    "mistral": "chat",
    "moonshot": "chat",
    "openai": "responses",
    "openrouter": None,
    "together": "chat",
    "vertex": "gemini",
    "xai": "responses",
    "zai": "chat",
}
"""The providers in Pi's catalog, and the API in which it calls each. None is for one that depends on the model."""
_ANY_SERVER = ("openai", "anthropic")
"""These also stand for any server that copies their API."""
_API_NAMES = {
    "chat": "openai-completions",
    "responses": "openai-responses",
    "messages": "anthropic-messages",
    "bedrock": "bedrock-converse-stream",
}
_TRAITS = ("compat", "contextWindow", "maxTokens", "reasoning", "thinkingLevelMap", "input", "samplingParams")
"""What is taken from a model's entry in the user's models.json."""


def provider_name(setup: Setup) -> str:
    """What Pi calls the target's provider."""
    return pi_name(setup.provider)


def model_name(setup: Setup) -> str:
    """What Pi calls the target's model."""
    if setup.provider == "vertex" and uses_catalog(setup):
        return setup.model.removeprefix("google/")
    return setup.model


def user_traits(setup: Setup) -> dict[str, Any]:
    """What the user's own models.json says of the model."""
    entry = user_config.merged(provider_name(setup), _user_provider(setup), model_name(setup))
    return {key: entry[key] for key in _TRAITS if key in entry}


def uses_catalog(setup: Setup) -> bool:
    """Whether Pi's own entry describes the model."""
    endpoint = setup.endpoint
    if endpoint is None or setup.has_own_provider:
        return True
    if setup.provider not in _CATALOG_APIS:
        return False
    catalog_api = _CATALOG_APIS[setup.provider]
    if setup.provider in _ANY_SERVER:
        is_vendors_model = endpoint.hosted or prices.is_listed(setup.provider, setup.model)
        return is_vendors_model and setup.api == catalog_api
    if setup.provider == "azure" and azure.is_chat_only(endpoint.base_url):
        return False
    if setup.provider == "vertex" and not setup.model.startswith("google/"):
        return False
    has_chosen_api = setup.names_api or (_is_declared(setup) and _user_api(setup) in _API_NAMES.values())
    return setup.api == catalog_api or not has_chosen_api


def keeps_exact_name(setup: Setup) -> bool:
    """Whether the model may be one that Pi has never heard of, and is to be asked for just as it was named."""
    return setup.is_metered and uses_catalog(setup) and setup.provider not in _ANY_SERVER


def is_stand_in(setup: Setup, entry: dict[str, Any]) -> bool:
    """Whether the entry that Pi chose is another model's, or a made-up one that would not take the overrides."""
    if entry.get("id") != model_name(setup):
        return keeps_exact_name(setup)
    is_made_up = entry.get("name") == entry.get("id")
    return is_made_up and bool(overrides(setup))


def overrides(setup: Setup) -> dict[str, Any]:
    """The fields of the model's entry that the user has set, in the target or in their models.json."""
    limits = {"maxTokens": setup.agent.max_tokens, "contextWindow": setup.agent.context_window}
    return setup.traits | {key: value for key, value in limits.items() if value}


def models_json(setup: Setup, context: LaunchContext, stand_in: dict[str, Any] | None = None) -> dict[str, Any]:
    """The whole file. `stand_in` is the entry that Pi would use for a model that its catalog lacks."""
    provider: dict[str, Any] = {}
    if setup.is_metered:
        # Pi adds /v1 for some of its APIs and not for others. The meter takes both.
        provider = {"baseUrl": context.meter_url, "apiKey": context.token}
    elif setup.agent.base_url:
        provider = {"baseUrl": setup.agent.base_url}
    name = model_name(setup)
    changed = overrides(setup)
    seeing = {"input": ["text", "image"]} if context.has_images else {}  # where the catalog cannot say
    if not uses_catalog(setup):
        provider |= _own_entry(setup, seeing)
    elif setup.is_metered and _is_declared(setup):
        provider["models"] = [{"id": name} | seeing | changed]
    elif stand_in is not None:
        kept = {key: value for key, value in stand_in.items() if key in (*_TRAITS, "api", "cost")}
        if "compat" in kept and "compat" in changed:
            changed["compat"] = kept["compat"] | changed["compat"]
        provider["models"] = [{"id": name} | kept | seeing | changed]
    elif changed:
        provider["modelOverrides"] = {name: changed}
    return {"providers": {provider_name(setup): provider} if provider else {}}


def _own_entry(setup: Setup, defaults: dict[str, Any]) -> dict[str, Any]:
    agent = setup.agent
    model = {"id": setup.model} | defaults | overrides(setup)
    if agent.thinking not in (None, "off"):
        model["reasoning"] = True
    provider: dict[str, Any] = {"api": _API_NAMES[setup.api], "models": [model]}
    is_openais_model = setup.provider == "openai" and prices.is_listed("openai", setup.model)
    if agent.max_tokens and setup.api == "chat" and not is_openais_model:
        # Ollama ignores Pi's usual field, max_completion_tokens, which only OpenAI's own models need.
        provider["compat"] = {"maxTokensField": "max_tokens"}
    return provider


def _is_declared(setup: Setup) -> bool:
    """Whether the user's models.json lists the model."""
    return any(model.get("id") == setup.model for model in _user_provider(setup).get("models", ()))


def _user_api(setup: Setup) -> str | None:
    return user_config.entry(provider_name(setup), _user_provider(setup), setup.model).api


def _user_provider(setup: Setup) -> dict[str, Any]:
    listed = user_config.providers()
    provider: dict[str, Any] = listed.get(setup.provider) or listed.get(provider_name(setup)) or {}
    return provider
