"""One user's dealings with a registry's tools."""

from safetools.registry.call import Call
from safetools.registry.state import ConversationState
from safetools.spec.result import ToolResult


class Conversation(ConversationState):
    """Makes a model's calls for one user. Get one from `Registry.conversation`. Threads may share it."""

    def call(self, name: str, arguments_json: object = None) -> str:
        """Run a model's call and return text for the model. Only interrupts and cancellation are raised."""
        return Call(self, name, arguments_json).run().text

    async def acall(self, name: str, arguments_json: object = None) -> str:
        """`call` for async code. Blocking tools run in a thread."""
        return (await Call(self, name, arguments_json).arun()).text

    def dispatch(self, name: str, arguments_json: object = None) -> ToolResult:
        """`call`, with `ok` and `code` beside the text."""
        return Call(self, name, arguments_json).run()

    async def adispatch(self, name: str, arguments_json: object = None) -> ToolResult:
        """`dispatch` for async code."""
        return await Call(self, name, arguments_json).arun()

    def prepare(self, name: str, arguments_json: object = None) -> Call:
        """Validate and judge a call now, to run it later."""
        return Call(self, name, arguments_json)
