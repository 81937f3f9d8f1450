"""One call of `fetch_url`: from the cache, or through the HTTP gate and then the worker."""

import time
from typing import TYPE_CHECKING, Any

from safetools.errors import RemoteError, ToolError
from safetools.gates.caller import CALLER
from safetools.gates.deadline import Deadline
from safetools.gates.http import HttpClient
from safetools.guards.flow.state import MAX_LINKS, Destination, Verdict
from safetools.guards.text.masks import covered
from safetools.guards.url import parse_url
from safetools.spec.isolation import MAX_MEMORY, Isolation
from safetools.spec.tool import Context, ToolResult
from safetools.tools.fetch import views
from safetools.tools.fetch.cache import Page, PageCache, PageStore

if TYPE_CHECKING:
    from safetools.gates.worker import Isolated

ACCEPT = "text/markdown, text/html;q=0.9, application/xhtml+xml;q=0.9, */*;q=0.8"
MAX_TEXT_CHARS = 10_000_000  # or twice `max_bytes`, if that is more
MAX_MATCHES = 1000

# Address space for Python and the parsers, and for the tree of the densest page that `max_bytes` lets in.
BASE_MEMORY = 256 * 2**20
MEMORY_PER_BYTE = 100

_WORKER_GAVE_OUT = ("tool.crashed", "tool.memory", "tool.output_too_large", "tool.timeout")


class Fetcher:
    def __init__(
        self, client: HttpClient, after_private: str, link_bits: int, mask_credentials: bool
    ) -> None:
        self._client = client
        self._after_private = after_private
        self._link_bits = link_bits
        self._mask_credentials = mask_credentials
        self._workers: list[Isolated] = []
        self._store = PageStore()

    @property
    def _worker(self) -> "Isolated":
        """Built on first use. Threads may each build one, but all use the first."""
        if not self._workers:
            from safetools.gates.worker import Isolated

            settings = self._client.settings
            memory = min(BASE_MEMORY + MEMORY_PER_BYTE * settings.max_bytes, MAX_MEMORY)
            limits = Isolation(timeout=settings.timeout, memory=memory)
            self._workers.append(Isolated("safetools.tools.documents.jobs:run", limits, best_effort=True))
        return self._workers[0]

    def destination(self, context: Context, url: str, offset: int = 0, find: str = "") -> Destination | None:
        """Where the call would send a request, or None if the cache can answer it."""
        destination = self._client.destination(url)
        cached = self._cache(context).is_fresh(destination.url)
        if cached and (offset or find.strip()):
            return None
        return destination._replace(
            cached=cached, after_private=self._after_private, link_bits=self._link_bits
        )

    def fetch(self, context: Context, url: str, offset: int = 0, find: str = "") -> ToolResult:
        caller = CALLER.get()
        deadline = Deadline.after(self._client.settings.timeout).awaited_by(caller.waiter if caller else None)
        if context.destination is None:
            page = _recall(self._cache(context), url)
        else:
            page = self._download(self._cache(context), context.destination.url, deadline)
        if phrase := find.strip():
            views.check_offset(page, offset)
            job = {"text": page.text, "phrase": phrase, "offset": offset, "limit": MAX_MATCHES}
            matches = self._work("find", deadline, page, **job)
            text = views.passages(page, phrase, offset, matches, complete=len(matches) < MAX_MATCHES)
        else:
            text = views.stretch(page, offset)
        return ToolResult(text, details=page.details)

    def _cache(self, context: Context) -> PageCache:
        cache: PageCache = context.memory.setdefault("pages", PageCache(self._store))
        return cache

    def _download(self, cache: PageCache, url: str, deadline: Deadline) -> Page:
        try:
            page = self._request(url, deadline)
        except ToolError:
            cache.forget(url)  # or `find` would go on answering from a page that is gone
            raise
        cache.add(url, page)
        caller = CALLER.get()
        # Any other URL was the model's own text, which the page could echo as a link with private data in it.
        if self._link_bits and caller and caller.verdict in (Verdict.FREE, Verdict.USER_URL, Verdict.LINK):
            job = {"text": page.text, "url": page.url, "limit": MAX_LINKS}
            caller.flow.add_links(self._work("links", deadline, page, **job))
        return page

    def _request(self, url: str, deadline: Deadline) -> Page:
        self._worker.warm(deadline)
        response = self._client.request("GET", url, headers={"Accept": ACCEPT}, deadline=deadline)
        page = Page(
            str(response.url), response.status, response.address, self._worker.level, time.monotonic()
        )
        succeeded = 200 <= response.status < 300
        try:
            converted = self._work(
                "convert",
                deadline,
                page,
                body=response.body,
                content_type=response.headers.get("content-type", ""),
                url=page.url,
                max_chars=max(MAX_TEXT_CHARS, 2 * self._client.settings.max_bytes),
            )
            shapes = response.private and self._mask_credentials
            # Masked now, or `find` and `offset` could spell a secret out.
            if (caller := CALLER.get()) and (shapes or caller.masks.spellings):
                converted = covered(converted, caller.masks.in_text(converted, shapes))
            title, _, text = converted.partition("\n")
            page = page._replace(title=title[: views.MAX_TITLE_CHARS], text=text)
        except (ToolError, RemoteError):
            if succeeded:  # otherwise the status says more than the trouble with its body
                raise
        if not succeeded:
            raise views.http_error(page, response.headers.get("retry-after", ""))
        return page

    def _work(self, job: str, deadline: Deadline, page: Page, **arguments: Any) -> Any:
        try:
            return self._worker.call({"job": job, **arguments}, deadline)
        except ToolError as error:
            details = {**page.details, "worker": error.details}
            if error.code not in _WORKER_GAVE_OUT:
                raise type(error)(error.message, error.code, {**error.details, **page.details}) from None
            if error.code == "tool.timeout":
                raise ToolError(
                    f"The page could not be read within {self._client.settings.timeout:g} seconds. "
                    "Look for a smaller page.",
                    code="net.timeout",
                    details={**details, "setting": "timeout"},
                ) from None
            raise ToolError(
                "The page is too large, too intricate or too damaged to be read. Look for another source.",
                code="net.page_unreadable",
                details={**details, "cause": error.code},
            ) from None


def _recall(cache: PageCache, url: str) -> Page:
    """This call was not cleared to send anything, so a page that has gone cannot be fetched again here."""
    if page := cache.get(str(parse_url(url))):
        return page._replace(cached=True)
    raise ToolError(
        "The page has just left the cache. Repeat this call to download it.", code="net.page_expired"
    )
