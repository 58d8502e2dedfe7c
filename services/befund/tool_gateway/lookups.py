"""The gateway as one team sees it. It knows that team's sources and no others."""

import asyncio
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager
from contextvars import copy_context
from pathlib import Path
from typing import TypeVar

from befund.errors import BefundError
from befund.preflight import judged, preflights
from befund.redaction.secrets import redact
from befund.text import printable
from befund.tickets import file_text, report_text
from befund.tool_gateway import selection, work
from befund.tool_gateway.config import TeamConfig
from befund.tool_gateway.named_sources import NamedSource, open_sources, rules_of
from befund.tool_gateway.personal.rules import Rules
from befund.v1 import tool_gateway_pb2 as pb

Result = TypeVar("Result")

MAX_CALLS = 64
MAX_CURRENT_CAPTURES = 256
MAX_EARLIER_CAPTURES = 10_000
MAX_REPORT_CHARS = 1_000_000
MAX_MARKED_CHARS = 2_100_000
_PROGRESS_SECONDS = 0.1


class _Closing(BaseException):
    """Ends a long look-up from inside its progress report."""


class Lookups:
    """Has the service's methods, so it can be served as it is."""

    def __init__(self, team: TeamConfig, cache_dir: Path) -> None:
        self._sources = open_sources(team, cache_dir)
        self._personal = rules_of(team)
        configs = (team, *team.sources.values())
        self._hidden = Rules(x for each in configs for x in getattr(each, "hidden_columns", ()))
        self._threads = ThreadPoolExecutor(team.limits.concurrent_calls, "befund-lookup")
        self._closing = threading.Event()

    def close(self) -> None:
        self._closing.set()
        # Closing a source ends a long look-up in it. What that still opens is closed afterwards.
        for wait in (False, True):
            self._threads.shutdown(wait=wait, cancel_futures=True)
            for named in self._sources.values():
                named.source.close()

    async def ListSources(
        self, request: pb.ListSourcesRequest, context: object = None
    ) -> pb.ListSourcesResponse:
        selected = self._select(request.sources, request.revisions)
        described = [await self._in_thread(work.describe, each, request) for each in selected]
        return pb.ListSourcesResponse(sources=described)

    async def ListTools(
        self, request: pb.ListToolsRequest, context: object = None
    ) -> pb.ListToolsResponse:
        sources = self._select(request.sources)
        return await asyncio.to_thread(work.list_tools, sources, with_own_kinds=not request.sources)

    async def ValidateCalls(
        self, request: pb.ValidateCallsRequest, context: object = None
    ) -> pb.ValidateCallsResponse:
        work.refuse_over(len(request.calls), MAX_CALLS, "calls")
        return await asyncio.to_thread(work.validate, request.calls, self._select(request.sources))

    async def CallTool(
        self, request: pb.CallToolRequest, context: object = None
    ) -> pb.CallToolResponse:
        sources = self._select(request.sources, request.revisions)
        capture = await self._in_thread(work.look_up, request, sources)
        return pb.CallToolResponse(capture=capture, preflight=judged(capture))

    async def GatherLeads(
        self, request: pb.GatherLeadsRequest, context: object = None
    ) -> AsyncGenerator[pb.GatherLeadsResponse, None]:
        work.refuse_over(len(request.report), MAX_REPORT_CHARS, "characters in a report")
        if request.HasField("report_file") and request.report:
            raise BefundError("INVALID_ARGUMENT", "give either report or report_file")
        sources = self._select(request.sources, request.revisions)
        report = await self._in_thread(_report_in, request)
        if not report.strip():
            raise BefundError("INVALID_ARGUMENT", "the report is empty")
        latest = sent = pb.Progress()

        def progress(activity: str, done: int, total: int) -> None:
            nonlocal latest
            if self._closing.is_set():
                raise _Closing
            latest = pb.Progress(activity=printable(activity), done=done, total=total)

        leads = self._in_thread(work.leads, sources, request.revisions, report, progress)
        try:
            while not leads.done():
                await asyncio.wait([leads], timeout=_PROGRESS_SECONDS)
                if latest is not sent:
                    yield pb.GatherLeadsResponse(progress=(sent := latest))
            yield pb.GatherLeadsResponse(leads=leads.result())
        finally:
            leads.cancel()

    async def Preflight(
        self, request: pb.PreflightRequest, context: object = None
    ) -> pb.PreflightResponse:
        work.refuse_over(len(request.current), MAX_CURRENT_CAPTURES, "current captures")
        work.refuse_over(len(request.earlier), MAX_EARLIER_CAPTURES, "earlier captures")
        return pb.PreflightResponse(preflights=preflights(request.current, request.earlier))

    async def Select(
        self, request: pb.SelectRequest, context: object = None
    ) -> AsyncGenerator[pb.SelectResponse, None]:
        items = selection.select(request, self._select(request.sources, request.revisions))
        async with aclosing(selection.streamed(items, self._in_thread, self._closing)) as stream:
            async for item in stream:
                yield item

    async def FindAgain(
        self, request: pb.FindAgainRequest, context: object = None
    ) -> pb.FindAgainResponse:
        [source] = self._select([request.source], request.revisions)
        return await self._in_thread(work.find_again, request, source)

    async def MarkPersonal(
        self, request: pb.MarkPersonalRequest, context: object = None
    ) -> pb.MarkPersonalResponse:
        work.refuse_over(sum(map(len, request.texts)), MAX_MARKED_CHARS, "characters to mark")
        rules = sum((each.personal for each in self._sources.values()), self._personal)
        return await self._in_thread(work.mark, request, rules, self._hidden)

    def _select(self, names: Sequence[str], revised: Iterable[str] = ()) -> list[NamedSource]:
        # A revision for a mistyped name would leave the caller reading today's files unawares.
        for name in [*names, *revised]:
            if name not in self._sources:
                known = ", ".join(self._sources) or "none"
                problem = f"there is no source named '{redact(name[:300])}'; there are: {known}"
                raise BefundError("UNKNOWN_SOURCE", printable(problem))
        return [self._sources[name] for name in dict.fromkeys(names or self._sources)]

    def _in_thread(self, job: Callable[..., Result], *arguments: object) -> asyncio.Future[Result]:
        context = copy_context()
        return asyncio.wrap_future(self._threads.submit(lambda: context.run(job, *arguments)))


def _report_in(request: pb.GatherLeadsRequest) -> str:
    if request.HasField("report_file"):
        return file_text(request.report_file.name or "the report", request.report_file.content)
    return report_text(request.report)


@asynccontextmanager
async def open_lookups(team: TeamConfig, cache_dir: Path) -> AsyncIterator[Lookups]:
    lookups = Lookups(team, cache_dir)
    try:
        yield lookups
    finally:
        await asyncio.to_thread(lookups.close)
