"""The default limits, and the settings that give up a claim of SECURITY.md.

`safetools explain` reads these tables, and a test in the audit holds SECURITY.md to them.
"""

from typing import NamedTuple


class Loosening(NamedTuple):
    section: str
    key: str
    safe: object
    """The default, with which nothing is given up."""
    claims: tuple[str, ...]
    effect: str
    value: object = None
    """The one value that this row is about, if the key's values differ in what they give up."""

    def applies(self, value: object) -> bool:
        return value != self.safe and self.value in (None, value)


LOOSENINGS = (
    Loosening(
        "files",
        "lift",
        [],
        ("SECRET-1", "SECRET-3", "SECRET-4", "MASK-3"),
        "What each named rule covers becomes ordinary. With a python rule, a model can run code in the host.",
    ),
    Loosening(
        "files",
        "undo",
        True,
        ("UNDO-1", "UNDO-2", "UNDO-3", "UNDO-4"),
        "What a change replaces is gone, and there is no quota.",
        False,
    ),
    Loosening(
        "fetch",
        "mask_credentials",
        True,
        ("MASK-3",),
        "A private page is shown with the credentials that it holds.",
    ),
    Loosening(
        "files",
        "private",
        True,
        ("FLOW-1", "FLOW-5"),
        "What the model reads in the workspace can be sent out without approval.",
    ),
    Loosening(
        "fetch",
        "allow_networks",
        [],
        ("NET-1", "NET-2"),
        "Those addresses can be reached, a metadata address only if it is listed exactly.",
    ),
    Loosening(
        "fetch",
        "proxy_resolves_names",
        False,
        ("NET-1", "NET-2", "NET-3", "NET-7"),
        "A name can lead to any address that the proxy reaches.",
    ),
    Loosening(
        "fetch",
        "trusted",
        [],
        ("FLOW-1",),
        "Private data can be sent to those destinations without approval.",
    ),
    Loosening(
        "fetch",
        "private",
        True,
        ("FLOW-1", "FLOW-5"),
        "Pages from `allow_networks`, or fetched with your `headers`, can be sent out without approval.",
    ),
    Loosening(
        "fetch",
        "after_private",
        "ask",
        ("FLOW-1",),
        "The choice of links can tell their servers up to `link_bits` (256) bits of private data in each "
        "conversation, as FLOW-8 says.",
        "links",
    ),
    Loosening(
        "fetch",
        "after_private",
        "ask",
        ("FLOW-1", "FLOW-6", "FLOW-7"),
        "Private data can be sent to any host that may be fetched, without approval.",
        "allow",
    ),
    Loosening("servers", "unmasked", [], ("SRV-3",), "The model can see those variables' values."),
    Loosening(
        "servers",
        "trusted",
        [],
        ("SEND-1",),
        "Private data can be sent to those recipients without approval.",
    ),
)

# These have no policy key. Each is what is written in Python, the claims that it gives up, and its effect.
IN_CODE = (
    (
        "Isolation(confine=False)",
        ("WORK-6", "WORK-7", "WORK-10"),
        "Only time, memory and output are limited.",
    ),
    ("Isolation(read=..., write=...)", ("WORK-6",), "The worker can use those paths."),
    ("Budget(bytes_written=None)", ("LOOP-1",), "A run can write without limit."),
    ("public_tools=[...]", ("ADAPT-2",), "An adapter takes those tools' results to be public."),
    ("Tool(trusted=...)", ("SEND-1",), "Private data can be sent to those recipients without approval."),
    ("http_app(no_token=True)", ("MCP-5",), "Any user of the machine can call the tools."),
)

# Each figure is named, not copied: `{module:name}` is filled in from the package.
LIMITS = {
    "Expression": (
        "{guards.expression.cost:MAX_LENGTH} characters, {guards.expression.cost:MAX_DEPTH} levels, "
        "{guards.expression.cost:ALLOWANCE} units of work"
    ),
    "Path": (
        "{guards.path.names:MAX_PATH_CHARS} characters, {guards.path.names:MAX_DEPTH} levels, "
        "{guards.path.names:MAX_LINKS} links"
    ),
    "File call": (
        "{guards.path.rules:MAX_FILE_BYTES} bytes written, {guards.path.rules:TIMEOUT} s, "
        "pages of {tools.files.presenting:PAGE_CHARS} characters or {tools.files.finding:MAX_ROWS} rows, "
        "patterns of {tools.files.manual:MAX_PATTERN_CHARS} characters"
    ),
    "Undo": "{gates.workspace.journal:KEEP_DAYS} days, {guards.path.rules:QUOTA} bytes added in that time",
    "Files remembered as read": "{gates.workspace.seen:MAX_FILES} for each conversation",
    "Request": (
        "{gates.http:HttpSettings.timeout} s, {gates.http:HttpSettings.max_redirects} redirects, "
        "URLs of {guards.url.parse:MAX_URL_CHARS} characters, ports {gates.http:HttpSettings.ports}"
    ),
    "Response": (
        "{gates.http:HttpSettings.max_bytes} bytes, {gates.http.connection:MAX_HEADERS} headers in "
        "{gates.http.connection:MAX_HEAD_BYTES} bytes, {gates.http.cookies:MAX_COOKIES} cookies"
    ),
    "DNS": (
        "replies of {gates.dns:MAX_REPLY_BYTES} bytes, {gates.dns:MAX_CACHED_NAMES} names cached for at most "
        "{gates.dns:MAX_TTL} s"
    ),
    "Page": "{tools.fetch.fetcher:MAX_TEXT_CHARS} characters, {tools.fetch.views:PAGE_CHARS} at a time",
    "Document": (
        "{tools.files.converting:MAX_DOCUMENT_BYTES} bytes, {tools.documents.package:MAX_UNPACKED_BYTES} "
        "unpacked, {tools.files.converting:MAX_TEXT_CHARS} characters, "
        "{tools.documents.limits:MAX_TABLE_CELLS} cells for `read_table`"
    ),
    "Image": "{tools.images:MAX_IMAGE_BYTES} bytes, {tools.images:MAX_IMAGE_SIDE} pixels a side",
    "Page cache": (
        "{tools.fetch.cache:MAX_PAGES} pages, {tools.fetch.cache:MAX_BYTES} bytes and "
        "{tools.fetch.cache:MAX_AGE} s for each conversation, "
        "{tools.fetch.cache:MAX_TOTAL_BYTES} bytes for all that share the tool"
    ),
    "Flow state": (
        "recipients of {guards.flow.words:MAX_RECIPIENT_CHARS} characters, {guards.flow.state:MAX_LINKS} "
        "links to follow for {guards.flow.state:LINK_BITS} bits"
    ),
    "Worker": (
        "{spec.isolation:Isolation.timeout} s, {spec.isolation:Isolation.memory}, replies of "
        "{gates.worker.frames:MAX_REPLY_BYTES} bytes, {gates.worker.pool:MAX_WORKERS} calls at once and "
        "{gates.worker.pool:MAX_PROCESSES} processes for each tool"
    ),
    "Code": (
        "{tools.run_python:TIMEOUT} s, {tools.run_python:MEMORY}, {tools.run_python.run:MAX_CALLS} "
        "tool calls, {tools.run_python.overlay:MAX_CHANGES} changed files, results of "
        "{tools.run_python.report:MAX_CHARS} characters, {gates.python.interpreter:MAX_PROCESSES} processes"
    ),
    "Arguments": (
        "{guards.arguments.check:MAX_BYTES} bytes, {guards.arguments.values:MAX_VALUES} values, "
        "{guards.arguments.check:MAX_LEVELS} levels"
    ),
    "Result": "{spec.tool:MAX_CHARS} characters, unless the tool declares more",
    "Threads under `acall`": "{registry.threads:MAX_THREADS} for each tool, at each level of nested calls",
    "Logged value": "{registry.observers:MAX_TEXT} characters, {registry.observers:MAX_ITEMS} items",
    "Agent run": (
        "{agent:Budget.steps} steps, {agent:Budget.calls} calls, {agent:Budget.bytes_written} bytes written, "
        "{agent.budget:MAX_REPEATS} identical calls in a row, "
        "{agent.overflow:MAX_HISTORY_BYTES} bytes of tool results before the oldest are dropped"
    ),
    "MCP server": (
        "{adapters.mcp.http:MAX_CLIENTS} clients, {adapters.mcp.handles:MAX_HANDLES} handles, "
        "{adapters.mcp.approvals:MAX_PENDING} approvals waiting for at most "
        "{adapters.mcp.approvals:MAX_WAIT} s"
    ),
    "Other MCP servers": (
        "{gates.servers.settings:TIMEOUT} s a call, {gates.servers.settings:START_TIMEOUT} s to start, "
        "messages of {gates.servers.peer:MAX_MESSAGE_BYTES} bytes, "
        "{gates.servers.connection:MAX_TOOLS} tools, "
        "descriptions of {guards.servers.catalog:MAX_DESCRIPTION_CHARS} characters, schemas of "
        "{guards.servers.schemas:MAX_BYTES} bytes, results of {gates.servers.settings:MAX_CHARS} characters"
    ),
    "Policy file": "{policy.load:MAX_BYTES} bytes",
}
