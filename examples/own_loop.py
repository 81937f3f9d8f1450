"""Your own loop on the OpenAI SDK, with guarded tools.

    python examples/own_loop.py MODEL "What is 17 times 23?"

The SDK reads OPENAI_API_KEY, and OPENAI_BASE_URL for another server.
"""

import sys

from openai import OpenAI

from safetools import Registry, calculator_tool
from safetools.adapters import formats
from safetools.guards.text import make_visible

MAX_STEPS = 10

registry = Registry([calculator_tool()])


def answer(client: OpenAI, model: str, prompt: str) -> str:
    chat = registry.conversation()  # one for each transcript: it remembers what the model has seen
    chat.trust_words(prompt)
    messages = [{"role": "user", "content": prompt}]
    for _ in range(MAX_STEPS):
        reply = client.chat.completions.create(model=model, messages=messages, tools=formats.schemas(chat))
        messages += formats.run_calls(chat, reply, messages)
        if not reply.choices[0].message.tool_calls:
            return reply.choices[0].message.content or ""
    raise RuntimeError(f"No answer after {MAX_STEPS} steps")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with OpenAI() as client:
        print(make_visible(answer(client, *sys.argv[1:])))
