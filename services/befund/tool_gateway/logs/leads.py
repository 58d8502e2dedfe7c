"""The entries of a log that have the report's ids and names, and its latest errors."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from befund.captures import sections_text
from befund.tool_gateway.coverage import covered, gap_in
from befund.tool_gateway.lead_finder import LeadsRequest
from befund.tool_gateway.logs.arguments import Search
from befund.tool_gateway.logs.blocks import Block
from befund.tool_gateway.logs.choosing import NOTABLE, SEVERE, Similar, best, level
from befund.tool_gateway.logs.folding import Group, message, shape
from befund.tool_gateway.logs.index import FEWEST_BLOCKS
from befund.tool_gateway.logs.latest import from_the_end
from befund.tool_gateway.logs.log import Log
from befund.tool_gateway.logs.names import (
    READ_CHARS,
    Names,
    any_of,
    lines_naming,
    names_in,
    names_of,
)
from befund.tool_gateway.logs.reader import Reader
from befund.tool_gateway.logs.records import Record
from befund.tool_gateway.logs.scan import Hit, Scan
from befund.tool_gateway.logs.showing import Page
from befund.tool_gateway.logs.streams import Deadline, OutOfTime
from befund.tool_gateway.logs.view import View
from befund.tool_gateway.mentions import mentions_in
from befund.v1 import capture_pb2 as pb
from befund.v1.tool_gateway_pb2 import Leads

NAME_SECONDS, ERROR_SECONDS, INDEX_SECONDS = 20.0, 5.0, 15.0
# Errors are looked for at the end of each log, where the report's events most likely are.
RECENT_BYTES = 2**25
_MOST_ERRORS = 3000
# A name in more entries than this tells nothing, and is no longer looked for.
_COMMON = 200
_MOST_KINDS = 2000


def log_leads(log: Log, request: LeadsRequest) -> Leads:
    view = log.view()
    if whole := _everything(view, request.chars):
        return _leads(view, pb.COVERAGE_KIND_COMPLETE_SELECTED_TEXT_SEARCH, whole, [])
    names = names_of(mentions_in(request.report))
    named, common, gaps = _named(view, names.wanted, request)
    names = names.among([message(hit) for hit in named])
    named = [hit for hit in named if names.found_in(_text(hit.record))]
    errors, has_all_errors = _errors(view)
    _index_times(view)
    hits = {(view.readers.index(x.reader), x.record.number): x for x in [*errors, *named]}
    kinds: dict[tuple[str, str], Similar] = {}
    for _, hit in sorted(hits.items(), key=lambda item: item[0]):
        text = message(hit)
        kinds.setdefault((hit.reader.file.family, _kind(text, names)), []).append((hit, text))
    cuts = {
        "errors are from its end only": not has_all_errors,
        f"a name is counted only {_COMMON} times": any(
            common.intersection(names.found_in(_text(hit.record))) for hit in named if common
        ),
    }
    room = request.chars - 60 * sum(cuts.values())
    sections = best(list(kinds.values())[:_MOST_KINDS], names, room)
    gaps += [pb.Gap(kind=pb.GAP_KIND_SIZE_LIMIT, detail=x) for x in cuts if cuts[x]]
    return _leads(view, pb.COVERAGE_KIND_EXCERPT, sections, gaps)


def _leads(
    view: View, kind: pb.CoverageKind.ValueType, sections: list[pb.Section], gaps: list[pb.Gap]
) -> Leads:
    coverage = covered(kind, gaps=gaps + view.close())
    coverage.truncated = kind == pb.COVERAGE_KIND_EXCERPT
    coverage.skipped_files = len(view.left_out)
    capture = pb.Capture(
        call=pb.ToolCall(tool="leads.log", arguments="{}"),
        sections=sections,
        coverage=coverage,
        origin=pb.Origin(snapshot=view.snapshot()),
    )
    return Leads(captures=[capture] if sections or coverage.gaps else [])


def _everything(view: View, room: int) -> list[pb.Section]:
    """All of the log, if it fits."""
    if sum(reader.file.size for reader in view.readers) > 4 * room:
        return []
    scan, groups, lines = Scan(view, Search(), Deadline.after(ERROR_SECONDS)), [], 0
    for hit in scan.hits():
        groups.append(Group(hit, hit))
        if (lines := lines + len(hit.numbers)) > room:
            return []
    page = Page(None, room, room)
    sections = page.sections(groups, view.readers)
    is_whole = scan.stopped_after is None and not page.has_cut_lines
    return sections if is_whole and len(sections_text(sections)) <= room else []


def _named(
    view: View, names: Sequence[str], request: LeadsRequest
) -> tuple[list[Hit], set[str], list[pb.Gap]]:
    """From the whole log, newest file first, and the names that were too common to go on with."""
    deadline = Deadline.after(NAME_SECONDS)
    counts, hits, unread = Counter[str](), list[Hit](), [x.file.name for x in view.readers]
    with suppress(OutOfTime):
        for done, reader in enumerate(sorted(view.readers, key=lambda x: -x.file.changed[0])):
            request.progress("reading logs", done, len(view.readers))
            with view.reading(reader):
                for _, block in reader.blocks(deadline):
                    rare = [name for name in names if counts[name] < _COMMON]
                    for hit, found in _with_names(reader, block, rare):
                        if any(counts[name] < _COMMON for name in found):
                            hits.append(hit)
                        counts.update(found)
            unread.remove(reader.file.name)
    common = {name for name in names if counts[name] >= _COMMON}
    return hits, common, gap_in(pb.GAP_KIND_TIME_LIMIT, unread, "not searched to the end")


def _with_names(reader: Reader, block: Block, names: list[str]) -> Iterator[tuple[Hit, list[str]]]:
    for record in block.records(lines_naming(block, names)):
        if found := names_in(_text(record), names):
            numbers = record.matching(any_of(tuple(found))) or record.numbers
            yield Hit(reader, record, numbers[:2], ()), found


def _text(record: Record) -> str:
    return "\n".join(line.text for line in record.lines)


def _errors(view: View) -> tuple[list[Hit], bool]:
    """The latest, and whether these are all. A log with many warnings still shows its errors."""
    hits, has_all, deadline = list[Hit](), True, Deadline.after(ERROR_SECONDS)
    families = {reader.file.family for reader in view.readers}
    try:
        for regex in (SEVERE, NOTABLE):
            scan = Scan(view, Search(pattern=regex, regex=True), deadline)
            for family in sorted(families):
                found, is_all = _recent(scan, family, len(families))
                hits, has_all = hits + found, has_all and is_all
    except OutOfTime:
        has_all = False
    return hits, has_all


def _recent(scan: Scan, family: str, shares: int) -> tuple[list[Hit], bool]:
    hits, room = list[Hit](), RECENT_BYTES // shares
    for reader in (x for x in reversed(scan.view.readers) if x.file.family == family):
        for entries in from_the_end(reader, 32):
            if room <= 0 or len(hits) >= _MOST_ERRORS // shares:
                return hits, False
            room -= sum(entry.size for entry in entries)
            found = scan.hits_in(reader, {entry.offset for entry in entries})
            errors = (replace(x, numbers=x.numbers[:1]) for x in found if level(message(x)))
            latest = deque(errors, _MOST_ERRORS // shares + 1)
            hits += latest
            if len(latest) == latest.maxlen:
                return hits, False
    return hits, True


def _index_times(view: View) -> None:
    """So that the case's time windows read only what they need."""
    deadline = Deadline.after(INDEX_SECONDS)
    with suppress(OutOfTime):
        for reader in (x for x in reversed(view.readers) if len(x.entries) >= FEWEST_BLOCKS):
            with view.reading(reader):
                for entry, block in reader.blocks(deadline, lambda x: not x.is_surveyed):
                    entry.survey(block)


def _kind(text: str, names: Names) -> str:
    """An entry with one of the report's own numbers is no repeat of those with others."""
    return " ".join([shape(text[:READ_CHARS]), *names.found_in(text)])
