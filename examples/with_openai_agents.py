"""Guarded tools in the OpenAI Agents SDK.

    python examples/with_openai_agents.py MODEL "Total the sales in sales.csv"

Reads OPENAI_API_KEY, and OPENAI_BASE_URL for another server.
"""

import sys
from pathlib import Path

from agents import Agent, RunConfig, Runner

from safetools import load_policy
from safetools.adapters.openai_agents import as_tools
from safetools.guards.text import make_visible

if len(sys.argv) != 3:
    sys.exit(__doc__)
model, prompt = sys.argv[1:]

registry = load_policy(Path(__file__).with_name("policy.toml"))
agent = Agent(name="Assistant", model=model, tools=as_tools(registry))
# Traces would hold what the tools read. And by default a misspelt tool name ends the run.
config = RunConfig(tracing_disabled=True, tool_not_found_behavior="return_error_to_model")
print(make_visible(Runner.run_sync(agent, prompt, run_config=config).final_output))
