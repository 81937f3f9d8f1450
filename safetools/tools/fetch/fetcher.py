"""Runs a call of `fetch_url`: takes the page from the cache, or downloads and converts it."""

import time
from typing import Any

from safetools.errors import RemoteError, ToolError
from safetools.gates.caller import CALLER
from safetools.gates.deadline import Deadline
from safetools.gates.http import HttpClient
from safetools.guards.flow.state import MAX_LINKS, Destination, Verdict
from safetools.guards.text.masks import covered
from safetools.guards.url import parse_url
from safetools.spec.isolation import MAX_MEMORY
from safetools.spec.tool import Context, ToolResult
from safetools.tools.documents.converter import EXHAUSTED, Converter
from safetools.tools.fetch import views
from safetools.tools.fetch.cache import Page, PageCache, PageStore
from safetools.tools.images import is_image, picture

ACCEPT = "text/markdown, text/html;q=0.9, application/xhtml+xml;q=0.9, */*;q=0.8"
MAX_TEXT_CHARS = 10_000_000  # or twice `max_bytes`, if that is more
MAX_MATCHES = 1000

# The worker's address space: a base for Python and the parsers, plus room for a page's tree, which for
# the densest HTML takes many times the size of the download.
BASE_MEMORY = 256 * 2**20
MEMORY_PER_BYTE = 100


class Fetcher:
    """The state behind one `fetch_url` tool: its HTTP client, its worker and its downloaded pages."""

    def __init__(
        self, client: HttpClient, after_private: str, link_bits: int, mask_credentials: bool
    ) -> None:
        self._client = client
        self._after_private = after_private
        self._link_bits = link_bits
        self._mask_credentials = mask_credentials
        memory = min(BASE_MEMORY + MEMORY_PER_BYTE * client.settings.max_bytes, MAX_MEMORY)
        self.converter = Converter(client.settings.timeout, memory)
        self._store = PageStore()

    def close(self) -> None:
        """End the idle workers and connections. A later call starts new ones."""
        self.converter.close()
        self._client.close()

    def destination(self, context: Context, url: str, offset: int = 0, find: str = "") -> Destination | None:
        """Tell the flow guard where the call would send a request. None if the cache can answer it.

        Raises Refused for a URL that the settings refuse.
        """
        destination = self._client.destination(url)
        cached = self._cache(context).is_fresh(destination.url)
        if cached and (offset or find.strip()):
            return None
        return destination._replace(
            cached=cached, after_private=self._after_private, link_bits=self._link_bits
        )

    def fetch(self, context: Context, url: str, offset: int = 0, find: str = "") -> ToolResult:
        """Show the page from `offset` on, or the passages that hold `find`. Raises ToolError on failure.

        It downloads only `context.destination`, which the registry sets if the flow guard let the call send.
        """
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
        result = ToolResult(text, details=page.details)
        return result.carrying(images=page.images) if page.images else result

    def _cache(self, context: Context) -> PageCache:
        cache: PageCache = context.memory.setdefault("pages", PageCache(self._store))
        return cache

    def _download(self, cache: PageCache, url: str, deadline: Deadline) -> Page:
        """Download and cache the page, and tell the flow guard of its links if they may be followed."""
        try:
            page = self._request(url, deadline)
        except ToolError:
            cache.forget(url)  # or `find` would go on answering from a page that is gone
            raise
        cache.add(url, page._replace(images=()))
        caller = CALLER.get()
        # Links count only if the model could not have put private data into this page's URL. Otherwise the
        # page could echo that data back as a link to another site.
        if self._link_bits and caller and caller.verdict in (Verdict.FREE, Verdict.USER_URL, Verdict.LINK):
            job = {"text": page.text, "url": page.url, "limit": MAX_LINKS}
            caller.flow.add_links(self._work("links", deadline, page, **job))
        return page

    def _request(self, url: str, deadline: Deadline) -> Page:
        """GET `url` and convert the response. Raises ToolError on failure, or for a status other than 2xx."""
        self.converter.workers.warm(deadline)
        response = self._client.request("GET", url, headers={"Accept": ACCEPT}, deadline=deadline)
        page = Page(
            str(response.url),
            response.status,
            response.address,
            self.converter.workers.level,
            time.monotonic(),
        )
        succeeded = 200 <= response.status < 300
        if succeeded and is_image(response.body):
            shown = picture(response.body, len(response.body))
            return page._replace(text=shown.text, images=shown.images)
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
            # Mask secrets before the page is cached. If only results were masked, the model could read a
            # secret piece by piece with `find` and `offset`.
            if (caller := CALLER.get()) and (shapes or caller.masks.spellings):
                converted = covered(converted, caller.masks.in_text(converted, shapes))
            title, _, text = converted.partition("\n")
            page = page._replace(title=title[: views.MAX_TITLE_CHARS], text=text)
        except (ToolError, RemoteError):
            if succeeded:  # for an error page, report the status rather than the failed conversion
                raise
        if not succeeded:
            raise views.http_error(page, response.headers.get("retry-after", ""))
        return page

    def _work(self, job: str, deadline: Deadline, page: Page, **arguments: Any) -> Any:
        """Run a job of `documents.jobs` in the worker. Raises ToolError, reworded to be about the page."""
        try:
            return self.converter.run(job, deadline, **arguments)
        except ToolError as error:
            details = {**page.details, "worker": error.details}
            if error.code not in (*EXHAUSTED, "tool.timeout"):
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
    """Return the cached page. Raises ToolError if it has expired since the call was judged.

    It cannot be downloaded again here, because the flow guard did not clear this call to send a request.
    """
    if page := cache.get(str(parse_url(url))):
        return page._replace(cached=True)
    raise ToolError(
        "The page has just left the cache. Repeat this call to download it.", code="net.page_expired"
    )
