"""Your own tool, in a few lines."""

import random

from safetools import Registry, Tool


def roll_dice(sides: int = 6) -> str:
    return f"掷出了 {random.randint(1, sides)} 点（{sides} 面）"


registry = Registry()
registry.register(
    Tool(
        name="roll_dice",
        description="掷一个骰子，返回点数。需要随机数时使用。",
        parameters={
            "type": "object",
            "properties": {"sides": {"type": "integer", "minimum": 2, "description": "骰子的面数，默认为 6"}},
        },
        func=roll_dice,
        effects=[],  # it reads nothing private, writes nothing and sends nothing
    )
)

print(registry.call("roll_dice", "{}"))
print(registry.call("roll_dice", '{"sides": 20}'))
