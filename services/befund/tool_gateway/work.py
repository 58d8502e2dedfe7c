"""What the gateway does for each kind of request. All of it may block."""

import logging
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from befund.corrections import MAX_CORRECTIONS, placed
from befund.enums import name_of
from befund.errors import BefundError
from befund.redaction.secrets import redact
from befund.source_kinds import SOURCE_KINDS
from befund.text import printable
from befund.tickets import unread_parts, without_labels
from befund.tool_gateway.clipping import shortened
from befund.tool_gateway.contracts import CheckedCall, InvalidCall, check_call, contract_of
from befund.tool_gateway.coverage import gap_in
from befund.tool_gateway.leads import gather_leads
from befund.tool_gateway.named_sources import NamedSource
from befund.tool_gateway.personal.leads import mark_leads
from befund.tool_gateway.personal.marks import Marks, marking
from befund.tool_gateway.personal.rules import Rules
from befund.tool_gateway.personal.stored import mark_stored
from befund.tool_gateway.tool import LookupFailed, ReportProgress, Tool
from befund.v1 import tool_gateway_pb2 as pb
from befund.v1.capture_pb2 import (
    GAP_KIND_UNREADABLE,
    SOURCE_KIND_UNSPECIFIED,
    Capture,
    Correction,
    Gap,
    Source,
    SourceKind,
    ToolCall,
)

MAX_PATH_CHARS = 200
# Tools stay far below it, and clients' default limit on a message is four times as much.
MAX_RESULT_BYTES = 2**20
MAX_FAILURE_CHARS = 800
_KIND_NUMBERS = {name_of(SourceKind, number): number for number in SourceKind.values()}

log = logging.getLogger("befund.tools")
log.addHandler(logging.NullHandler())

Answer = TypeVar("Answer")
Revisions = Mapping[str, str]


def describe(named: NamedSource, request: pb.ListSourcesRequest) -> Source:
    kind = _KIND_NUMBERS.get(named.kind_name, SOURCE_KIND_UNSPECIFIED)
    described = Source(name=named.name, kind=kind, kind_name=named.kind_name, notes=named.notes)
    try:
        named = at_revision(named, request.revisions)
        source = named.source
        if request.check:
            source.check()
            described.state.CopyFrom(source.state())
            described.state.time_ms = time.time_ns() // 1_000_000
            described.revision = source.revision()
        described.description = source.description()
        described.tools.extend(named.tools())
        described.blind_spots.extend(source.blind_spots() if request.blind_spots else ())
        said = [named.name, named.notes, described.description, described.state.summary]
        said += [gap.detail for gap in described.blind_spots]
        described.personal.extend(Marks(named.personal).found(texts=said))
    except BefundError:
        raise
    except Exception as error:
        problem = f"cannot read the source '{named.name}': {failure(error)}"
        raise BefundError("SOURCE_UNREADABLE", problem, {"source": named.name}) from None
    return described


def at_revision(named: NamedSource, revisions: Revisions) -> NamedSource:
    revision = revisions.get(named.name)
    return replace(named, source=named.source.at(revision)) if revision else named


def list_tools(sources: list[NamedSource], *, with_own_kinds: bool) -> pb.ListToolsResponse:
    """In the order of the kinds, so that a prompt does not depend on the order of the sources."""
    tools: list[Tool] = []
    for kind in dict.fromkeys([*SOURCE_KINDS.own, *(each.kind_name for each in sources)]):
        if with_own_kinds and kind in SOURCE_KINDS.own:
            tools += SOURCE_KINDS.load(kind).tools
        tools += [x for each in sources if each.kind_name == kind for x in each.tools().values()]
    published = (contract_of(tool).published for tool in tools)
    return pb.ListToolsResponse(tools={x.SerializeToString(): x for x in published}.values())


def validate(
    calls: Sequence[pb.PlacedCall], sources: list[NamedSource]
) -> pb.ValidateCallsResponse:
    corrections: list[Correction] = []
    for each in calls:
        refuse_over(len(each.path), MAX_PATH_CHARS, "characters in a path")
        try:
            check_call(each.call, sources)
        except InvalidCall as invalid:
            corrections += placed(invalid.corrections, each.path)
        if len(corrections) >= MAX_CORRECTIONS:
            break
    return pb.ValidateCallsResponse(corrections=corrections[:MAX_CORRECTIONS])


def checked(asked: ToolCall, sources: list[NamedSource]) -> CheckedCall:
    try:
        return check_call(asked, sources)
    except InvalidCall as invalid:
        raise BefundError("INVALID_ARGUMENT", str(invalid)) from None


def look_up(request: pb.CallToolRequest, sources: list[NamedSource]) -> Capture:
    call = checked(request.call, sources)
    source, marks = None, Marks(call.source.personal)
    with marking(marks):
        try:
            source = at_revision(call.source, request.revisions).source
            capture = call.tool.run(source, call.arguments)
            if capture.ByteSize() > MAX_RESULT_BYTES:
                raise LookupFailed("the result is too large; ask for less")
            marks.mark(capture, source.header)
        except Exception as error:
            capture = Capture(failure=failure(error))
            marks.mark(capture)
    # Also after a failure: a file may be missing because the branch was switched.
    capture.origin.fingerprint = _or_else(source.fingerprint, "") if source else ""
    capture.call.CopyFrom(call.canonical)
    capture.origin.source = call.source.name
    return capture


def _or_else(ask: Callable[[], Answer], unknown: Answer) -> Answer:
    """For what only goes with a result, and is no reason to lose it."""
    try:
        return ask()
    except Exception as error:
        failure(error)  # logs what is unexpected
        return unknown


def find_again(request: pb.FindAgainRequest, named: NamedSource) -> pb.FindAgainResponse:
    refuse_over(request.cited.ByteSize(), MAX_RESULT_BYTES, "bytes of cited lines")
    if not request.cited.lines:
        raise BefundError("INVALID_ARGUMENT", "give the lines or rows to look for")
    try:
        source = at_revision(named, request.revisions).source
        with marking(Marks(named.personal)) as marks:
            found = source.find_again(request.cited)
        if found.HasField("now"):
            found.now.personal.extend(marks.found([found.now], header_of=source.header))
    except Exception as error:
        return pb.FindAgainResponse(gaps=[Gap(kind=GAP_KIND_UNREADABLE, detail=failure(error))])
    if found.now.ByteSize() > MAX_RESULT_BYTES:
        found.ClearField("now")
    # The lines could stand, as they were, in what was not read.
    if found.gaps and found.presence != pb.PRESENCE_THERE:
        found.presence = pb.PRESENCE_UNSPECIFIED
    if found.presence == pb.PRESENCE_UNSPECIFIED and not found.gaps:
        found.gaps.add(detail="this source cannot look for earlier results")
    return found


def leads(
    sources: list[NamedSource], revisions: Revisions, report: str, progress: ReportProgress
) -> pb.Leads:
    no_warnings: Sequence[str] = ()
    try:
        sources, report = [at_revision(each, revisions) for each in sources], redact(report)
        with marking(Marks(sum((each.personal for each in sources), Rules()))) as marks:
            leads = gather_leads(sources, without_labels(report), progress)
        for gap in gap_in(GAP_KIND_UNREADABLE, unread_parts(report)):
            leads.warnings.append(printable(f"not read in the report: {gap.detail}"))
        leads.warnings.extend(
            printable(redact(f"{each.name}: {warning}"))
            for each in sources
            for warning in _or_else(partial(each.source.warnings, report), no_warnings)
        )
        mark_leads(leads, report, marks, {each.name: each.source.header for each in sources})
    except LookupFailed as error:
        raise BefundError("SOURCE_UNREADABLE", failure(error)) from None
    except BefundError:
        raise
    except Exception as error:
        raise BefundError("INTERNAL", f"no leads: {failure(error)}") from None
    refuse_over(leads.ByteSize(), MAX_RESULT_BYTES, "bytes of leads")
    return leads


def mark(request: pb.MarkPersonalRequest, rules: Rules, hidden: Rules) -> pb.MarkPersonalResponse:
    personal, of_cells = Marks(rules).found(texts=request.texts), rules + hidden
    personal += [each for old in request.stored for each in mark_stored(old, rules, of_cells)]
    return pb.MarkPersonalResponse(personal=personal, lists_hash=of_cells.hash)


def failure(error: Exception) -> str:
    """A library's own message may quote a row or a URL, so it is neither shown nor logged."""
    if isinstance(error, LookupFailed | BefundError):
        return shortened(printable(redact(str(error))), MAX_FAILURE_CHARS) or "the look-up failed"
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("unexpected error", extra={"error": type(error).__name__, "frames": frames})
    return f"unexpected {type(error).__name__} in the tool; try another look-up"


def refuse_over(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise BefundError("TOO_LARGE", f"at most {limit:,} {what} are allowed, not {amount:,}")
