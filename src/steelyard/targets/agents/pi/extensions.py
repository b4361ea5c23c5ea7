"""The extensions through which Steelyard does what Pi has no flag for."""

import msgspec

from steelyard.targets.agents.launch import LaunchContext
from steelyard.targets.agents.settings import AgentSettings

RELOAD_COMMAND = "steelyard-reload"
_RELOAD = """import { DefaultResourceLoader } from "@earendil-works/pi-coding-agent";

export default (pi) =>
  pi.registerCommand("%s", {
    handler: async (_, context) => {
      const loader = DefaultResourceLoader.prototype;
      const reload = loader.reload;
      let errors = [];
      loader.reload = async function (...options) {
        await reload.apply(this, options);
        errors = this.getExtensions().errors;
      };
      try {
        await context.reload();
      } finally {
        loader.reload = reload;
      }
      if (errors.length) throw new Error(errors.map(({ path, error }) => `${path}: ${error}`).join("; "));
    },
  });
"""
"""RPC has no reload of its own: /reload would go to the model as text. Nor does it report what failed to load."""
_TEMPERATURE = """export default (pi) =>
  pi.on("before_provider_request", ({ payload }) => {
    const sampling = payload.config ?? payload.inferenceConfig ?? payload; // Gemini, Bedrock, all others
    sampling.temperature = %s;
    return payload;
  });
"""
"""Pi's own setting for it reaches only OpenAI's APIs."""
_SYSTEM_EDITS = """import { writeSync } from "node:fs";

const edits = %s.map(({ pattern, replacement }) => [new RegExp(pattern, "gs"), replacement]);

export default (pi) =>
  pi.on("before_agent_start", ({ systemPrompt }) => {
    for (const [pattern, replacement] of edits) {
      if (systemPrompt.search(pattern) < 0) {
        writeSync(2, `system_edits: nothing in the system prompt matches ${pattern.source}`);
        process.exit(1); // after an exception, the request would still be sent
      }
      systemPrompt = systemPrompt.replace(pattern, replacement);
    }
    return { systemPrompt };
  });
"""


def own_extensions(agent: AgentSettings, context: LaunchContext) -> dict[str, str]:
    """The code of those that a trial needs, by the names of their files."""
    extensions = {}
    if context.reloads:
        extensions["reload.ts"] = _RELOAD % RELOAD_COMMAND
    if agent.temperature is not None:
        extensions["temperature.js"] = _TEMPERATURE % float(agent.temperature)
    if agent.system_edits:
        extensions["system-edits.js"] = _SYSTEM_EDITS % msgspec.json.encode(agent.system_edits).decode()
    return extensions
