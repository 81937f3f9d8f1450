"""Guarded tools in a LangChain agent. Needs langchain and langchain-openai.

    python examples/with_langchain.py MODEL "Total the sales in sales.csv"

Reads OPENAI_API_KEY, and OPENAI_BASE_URL for another server.
"""

import sys
from pathlib import Path

from langchain.agents import create_agent

from safetools import load_policy
from safetools.adapters.langchain import as_tools
from safetools.guards.text import make_visible

if len(sys.argv) != 3:
    sys.exit(__doc__)
model, prompt = sys.argv[1:]

registry = load_policy(Path(__file__).with_name("policy.toml"))
agent = create_agent(f"openai:{model}", as_tools(registry))
print(make_visible(agent.invoke({"messages": [prompt]})["messages"][-1].text))
