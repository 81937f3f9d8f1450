"""A tool of your own on the guarded HTTP client: post JSON to a webhook that the model names.

    python examples/http_tool.py URL "The build is green"

The client checks the address, each redirect, the size and the time. `destination` tells the flow guard where
a call would go, so that `trusted` and approvals work as they do for `fetch_url`.
"""

import json
import sys

from safetools import Destination, HttpClient, Registry, Tool, ToolError, ToolResult

PARAMETERS = {
    "type": "object",
    "properties": {
        "url": {"type": "string", "description": "The webhook's URL."},
        "text": {"type": "string", "description": "The message.", "maxLength": 4000},
    },
    "required": ["url", "text"],
}


class Webhook:
    """Methods of an object, not closures, so that the registry still pickles."""

    def __init__(self, client: HttpClient) -> None:
        self.client = client

    def destination(self, url: str, text: str) -> Destination:
        return self.client.destination(url, "POST")

    def post(self, url: str, text: str) -> ToolResult:
        headers = {"Content-Type": "application/json"}
        response = self.client.request("POST", url, headers=headers, body=json.dumps({"text": text}))
        details = {"url": str(response.url), "address": response.address}  # for the call log alone
        if not 200 <= response.status < 300:
            raise ToolError(f"The webhook answered {response.status}. Check its URL.", details=details)
        return ToolResult("Posted.", details=details)


def webhook_tool(**http_settings) -> Tool:
    """`http_settings` are the keys of a policy's [fetch] section, such as `allow` and `trusted`."""
    webhook = Webhook(HttpClient(private=False, **http_settings))  # the model is never shown a response
    return Tool(
        "post_message",
        "Post a short message to a webhook.",
        PARAMETERS,
        webhook.post,
        effects={"outbound", "writes"},
        destination=webhook.destination,
    )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print(Registry([webhook_tool()]).call("post_message", {"url": sys.argv[1], "text": sys.argv[2]}))
