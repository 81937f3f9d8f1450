"""Guarded tools in Pydantic AI. Needs openai too.

    python examples/with_pydantic_ai.py MODEL "Total the sales in sales.csv"

Reads OPENAI_API_KEY, and OPENAI_BASE_URL for another server.
"""

import sys
from pathlib import Path

from pydantic_ai import Agent

from safetools import load_policy
from safetools.adapters.pydantic_ai import as_toolset
from safetools.guards.text import make_visible

if len(sys.argv) != 3:
    sys.exit(__doc__)
model, prompt = sys.argv[1:]

registry = load_policy(Path(__file__).with_name("policy.toml"))
agent = Agent(f"openai:{model}", toolsets=[as_toolset(registry)])
print(make_visible(agent.run_sync(prompt).output))
