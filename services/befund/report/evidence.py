"""Evidence and citations as plain, printable data."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby
from textwrap import dedent

from befund.captures import excerpt
from befund.enums import name_of
from befund.gaps import gap_text
from befund.report import words
from befund.report.columns import needed, needed_of_note
from befund.text import printable
from befund.v1 import capture_pb2, controller_pb2, events_pb2

_KEY_CHARS = 40


@dataclass(frozen=True)
class Line:
    number: int
    # For a row: its cells, each behind its column's name.
    text: str
    cells: list[str]
    scope: str


@dataclass(frozen=True)
class Quote:
    kind: str
    name: str
    note: str
    columns: list[str]
    lines: list[Line]
    # The other tables in these rows. The fault may lie in one of them.
    joined: list[str]

    def dedented(self) -> "Quote":
        texts = dedent("\n".join(line.text for line in self.lines)).split("\n")
        pairs = zip(self.lines, texts, strict=False)
        return replace(self, lines=[replace(line, text=text) for line, text in pairs])

    def narrowed(self, claim: str) -> "Quote":
        """With only the columns that the claim needs."""
        kept = needed(self.columns, [line.cells for line in self.lines], claim)
        note = needed_of_note(self.note, claim) if self.columns else self.note
        if len(kept) == len(self.columns):
            return replace(self, note=note)
        columns, lines = [self.columns[at] for at in kept], []
        for line in self.lines:
            cells = [line.cells[at] for at in kept if at < len(line.cells)]
            lines.append(replace(line, cells=cells, text=_pairs(columns, cells) or line.text))
        return replace(self, note=note, columns=columns, lines=lines)

    @property
    def where(self) -> str:
        """A file or log with its lines, as editors take it; a table with its rows' first cells."""
        keys = ", ".join(line.cells[0] for line in self.lines if line.cells)
        joined = f" joined with {', '.join(self.joined)}" if self.joined else ""
        if self.columns and 0 < len(keys) <= _KEY_CHARS:
            return f"{self.name} {self.columns[0]}={keys}{joined}"
        if self.kind not in ("file", "log") or not self.lines:
            return self.name + joined
        runs = groupby(enumerate(self.lines), lambda pair: pair[1].number - pair[0])
        numbers = [[line.number for _, line in run] for _, run in runs]
        spans = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in numbers]
        return f"{self.name}:{','.join(spans[:4])}{',...' if len(spans) > 4 else ''}"


@dataclass(frozen=True)
class Gap:
    kind: str
    detail: str
    # Both, in words.
    text: str


@dataclass(frozen=True)
class Lookup:
    evidence: str
    tool: str
    arguments: str
    source: str
    completeness: str
    # In words: how much of what was asked for it holds, with its scope and gaps.
    coverage: str
    scope: str
    gaps: list[Gap]
    failure: str

    @property
    def call(self) -> str:
        return call_text(self.tool, self.arguments)


@dataclass(frozen=True)
class Citation(Lookup):
    kind: str
    where: str
    # For people: `where` with its source, if the case has several of that kind; or the absence.
    place: str
    # The text that the result lacks, if the citation names one.
    absent: str
    positions: list[int]
    quotes: list[Quote]

    def shown(self, claim: str | None) -> list[Quote]:
        """What to quote beside a claim; with none, whole rows. An absence has nothing to quote."""
        quotes = [] if self.kind == "absent" else self.quotes
        return [(each if claim is None else each.narrowed(claim)).dedented() for each in quotes]

    def caption(self, quote: Quote) -> str:
        names_source = self.place.startswith(f"{self.source}: ")
        return f"{self.source}: " * names_source + (quote.where or self.call)


class Cited:
    """A case's cited evidence. Quotes come from here, never from the model."""

    def __init__(self, case: controller_pb2.Case) -> None:
        self._stored = case.cited
        kinds = {each.name: each.kind or each.kind_name for each in case.settings.sources}
        alike = Counter(kinds.values())
        self._one_of_a_kind = {name for name, kind in kinds.items() if alike[kind] == 1}

    def evidence(self, name: str) -> events_pb2.Evidence:
        return self._stored.get(name) or events_pb2.Evidence(id=name)

    def citations(self, citations: Iterable[events_pb2.Citation]) -> list[Citation]:
        return [self.citation(each) for each in citations]

    def citation(self, citation: events_pb2.Citation) -> Citation:
        span, absent = citation.span, printable(citation.absent)
        evidence = self.evidence(span.evidence_id)
        lookup, kind = lookup_of(evidence), name_of(events_pb2.CitationKind, citation.kind)
        quotes = [each for each in quotes_of(evidence.capture, span.positions) if each.lines]
        where = ", ".join(dict.fromkeys(each.where for each in quotes if each.where))
        place = where or lookup.call
        if kind == "absent":
            place = _absence(lookup, absent, bool(span.positions))
        if lookup.source and evidence.capture.origin.source not in self._one_of_a_kind:
            place = f"{lookup.source}: {place}"
        return Citation(
            **vars(lookup),
            kind=kind,
            where=where or lookup.tool,
            place=place,
            absent=absent,
            positions=list(span.positions),
            quotes=quotes,
        )


def _absence(lookup: Lookup, absent: str, has_lines: bool) -> str:
    call, scope = lookup.call or "the look-up", lookup.scope and f" ({lookup.scope})"
    if not (absent or has_lines):
        return f"{call} finds nothing{scope}"
    # Citations under the first rules do not name what is absent.
    return (absent and f'"{absent}" is ') + f"not in the result of {call}{scope}"


def call_text(tool: str, arguments: str) -> str:
    return words.BROUGHT.get(tool, tool) if arguments in ("", "{}") else f"{tool} {arguments}"


def gaps_of(gaps: Iterable[capture_pb2.Gap]) -> list[Gap]:
    return [
        Gap(name_of(capture_pb2.GapKind, gap.kind), printable(gap.detail), gap_text(gap))
        for gap in gaps
    ]


def quotes_of(capture: capture_pb2.Capture, positions: Iterable[int] | None = None) -> list[Quote]:
    """All of a capture, or only the lines at `positions`."""
    sections = capture.sections if positions is None else excerpt(capture, positions)
    joined = _joined(capture.call)
    return [quote_of(section, joined) for section in sections]


def quote_of(section: capture_pb2.Section, joined: Iterable[str] = ()) -> Quote:
    columns, lines = [printable(column) for column in section.columns], []
    for line in section.lines:
        cells = [printable(cell) for cell in line.cells]
        text = _pairs(columns, cells) or printable(line.indent + line.text)
        lines.append(Line(line.number, text, cells, printable(line.scope)))
    kind = name_of(capture_pb2.SectionKind, section.kind)
    name, note = printable(section.name), printable(section.note)
    return Quote(kind, name, note, columns, lines, [*map(printable, joined)])


def _pairs(columns: Iterable[str], cells: Iterable[str]) -> str:
    return ", ".join(map("{}={}".format, columns, cells))


def _joined(call: capture_pb2.ToolCall) -> list[str]:
    """Rows bear the name of their first table. Only the call says what was joined to it."""
    try:
        return [each["table"].split()[0] for each in json.loads(call.arguments)["join"]]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []


def lookup_of(evidence: events_pb2.Evidence) -> Lookup:
    capture, covered = evidence.capture, evidence.capture.coverage
    completeness = name_of(capture_pb2.Completeness, evidence.preflight.completeness)
    coverage = [words.COMPLETENESS.get(completeness, words.INCOMPLETE), covered.scope]
    coverage += [*map(gap_text, covered.gaps), covered.note]
    return Lookup(
        evidence=printable(evidence.id),
        tool=printable(capture.call.tool),
        arguments=printable(capture.call.arguments),
        source=printable(capture.origin.source),
        completeness=completeness,
        coverage="failed" if capture.failure else printable("; ".join(filter(None, coverage))),
        scope=printable(covered.scope),
        gaps=gaps_of(covered.gaps),
        failure=printable(capture.failure),
    )
