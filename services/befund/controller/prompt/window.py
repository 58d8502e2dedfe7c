"""Putting evidence into a request, as far as there is room, and noting exactly what was shown."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, islice

from befund.captures import excerpt, line_count, lines_of, sections_text
from befund.controller.case.state import State, Want
from befund.controller.prompt.packing import packed
from befund.controller.prompt.templates import Lines, render
from befund.gaps import gap_text
from befund.text import compact_json
from befund.v1 import capture_pb2 as cap
from befund.v1.events_pb2 import Evidence, Span

_CATALOGUE_PAGE = 10
# Above any tool's result; a long report or attachment is read in pieces.
MAX_VIEW_BYTES = 16_000
_HEADER_BYTES = 700
_QUOTED_KEY = re.compile(r'(?<=[{,])"(\w+)"(?=:)')
_READS = (cap.COVERAGE_KIND_EXCERPT, cap.COVERAGE_KIND_WHOLE_TEXT)
_COMPLETENESS = {
    cap.COMPLETENESS_COMPLETE_FOR_EXACT_QUERY: "complete",
    cap.COMPLETENESS_SCHEMA_ONLY: "schema only",
    cap.COMPLETENESS_COUNT_ONLY: "count only",
}


def size_of(text: str) -> int:
    return len(text.encode()) + 1


class Window:
    def __init__(self, state: State, room: int, is_personal: Callable[[str], bool]) -> None:
        self._state, self._is_personal = state, is_personal
        self._shown = {name: set(lines) for name, lines in state.current.shown.items()}
        self.room = room
        self.texts: list[str] = []
        # The model sees its own answers, and so knows what it asked for.
        self.has_answers = True
        self.spans: list[Span] = []

    def has(self, evidence_id: str) -> bool:
        return evidence_id in self._shown

    def has_all(self, evidence_id: str) -> bool:
        size = line_count(self._state.evidence[evidence_id].capture)
        return self.has(evidence_id) and len(self._shown[evidence_id]) >= size

    def size_of(self, wants: Iterable[Want]) -> int:
        """About the room that they take."""
        captures = (
            self._state.evidence[each.evidence_id].capture for each in wants if not each.page
        )
        return sum(min(each.ByteSize(), MAX_VIEW_BYTES) + _HEADER_BYTES for each in captures)

    @contextmanager
    def keeping(self, size: int) -> Iterator[None]:
        """What is added meanwhile leaves this much room free."""
        self.room -= size
        yield
        self.room += size

    def add_text(self, text: str) -> None:
        if text:
            self.texts.append(text)
            self.room -= size_of(text)

    def add(self, evidence_id: str, *, offset: int = 0, clip: bool = False) -> bool:
        """Shows the capture from `offset` on. With `clip`, what fits of it is enough."""
        evidence = self._state.evidence[evidence_id]
        total = line_count(evidence.capture)
        positions = range(min(offset, total), total)
        if twin := self._twin(evidence, positions):
            return self._place(evidence, positions, shown_as=twin)
        if evidence.capture.ByteSize() <= 2 * MAX_VIEW_BYTES and self._place(evidence, positions):
            return True
        most = min(MAX_VIEW_BYTES, self.room) if clip else MAX_VIEW_BYTES
        lines = islice(lines_of(evidence.capture), positions.start, None)
        sizes = accumulate(line.ByteSize() + 8 for _, line in lines)
        count = sum(size <= most - _HEADER_BYTES for size in sizes)
        while count:
            end = positions.start + count
            if self._place(evidence, positions[:count], next_offset=end if end < total else 0):
                return True
            count = count * 3 // 4 if clip else 0
        return False

    def add_wanted(self, wants: Iterable[Want], *, clip: bool) -> list[Want]:
        """Returns those for which there was no room."""
        held_back = []
        for want in wants:
            if not self._state.current.asked and not want.page and self.has_all(want.evidence_id):
                continue
            if want.page:
                self.add_catalogue(want.page)
            elif not self.add(want.evidence_id, offset=want.offset, clip=clip):
                held_back.append(want)
        return held_back

    def share_out(self, wants: Sequence[Want]) -> list[Want]:
        """Shows something of each, if they do not all fit."""
        held_back = []
        for at, want in enumerate(wants):
            rest = wants[at + 1 :]
            with self.keeping(min(self.size_of(rest), self.room * len(rest) // (len(rest) + 1))):
                held_back += self.add_wanted([want], clip=True)
        return held_back

    def add_lines(self, evidence_id: str, positions: Sequence[int]) -> None:
        if not (self.has(evidence_id) and self._shown[evidence_id].issuperset(positions)):
            self._place(self._state.evidence[evidence_id], positions)

    def add_catalogue(self, page: int = 1, *, more: int = 0) -> None:
        """Lists what is not shown, the newest first: one page, and `more` after it."""
        hidden = [name for name in reversed(self._state.evidence) if not self.has(name)]
        pages = -(-len(hidden) // _CATALOGUE_PAGE)
        first, page = min(page, pages), min(page + more, pages)
        listed = hidden[(first - 1) * _CATALOGUE_PAGE : page * _CATALOGUE_PAGE]
        entries = [
            {
                "id": name,
                "call": self._shortened(_in_brief(capture.call), 90),
                "failed": bool(capture.failure),
            }
            for name in reversed(listed)
            for capture in [self._state.evidence[name].capture]
        ]
        if entries:
            place = {"page": page, "pages": pages, "paged": len(listed) < len(hidden)}
            self.add_text(self._render("catalogue", entries=entries, **place))

    def _twin(self, evidence: Evidence, positions: range) -> str:
        """The same result, if this sitting has shown it."""
        capture = evidence.capture
        for name, seen in self._shown.items():
            other = self._state.evidence[name].capture
            same = other.call == capture.call and other.sections == capture.sections
            if same and positions and seen.issuperset(positions):
                return name
        return ""

    def _place(
        self, evidence: Evidence, positions: Sequence[int], shown_as: str = "", next_offset: int = 0
    ) -> bool:
        capture, preflight = evidence.capture, evidence.preflight
        whole = len(positions) == line_count(capture)
        # An excerpt speaks for itself.
        known = (self.has_answers and evidence.id in self._state.current.own_lookups) or not whole
        sections = capture.sections if whole else excerpt(capture, positions)
        text = self._render(
            "result",
            id=evidence.id,
            call=capture.call.tool + ("" if known else self._shortened(_arguments(capture), 500)),
            lead=evidence.id in (self._state.leads or ()),
            failure=capture.failure,
            completeness=_completeness(evidence),
            excerpt=not whole,
            note=capture.coverage.note if whole else "",
            # With hits, it is not worth its words.
            scope="" if preflight.returned_records else capture.coverage.scope,
            gaps=[gap_text(gap) for gap in capture.coverage.gaps if whole],
            changed=(capture.origin.source, capture.origin.fingerprint) in self._state.fingerprints,
            same_query=" ".join(preflight.same_query_and_origin_ids[-3:]),
            shown_as=shown_as,
            body=Lines(sections_text(packed(sections))),
            next_offset=next_offset,
        )
        if size_of(text) > self.room:
            return False
        self.add_text(text)
        self.spans.append(Span(evidence_id=evidence.id, positions=positions))
        self._shown.setdefault(evidence.id, set()).update(positions)
        return True

    def _shortened(self, text: str, most: int) -> str:
        """A personal value that is cut in two would no longer be known as one."""
        if len(text) <= most or self._is_personal(text):
            return text
        return f"{text[: most - 30]}…{text[-29:]}"

    def _render(self, name: str, **values: object) -> str:
        return render(self._state.opened.templates, name, **values)


def _completeness(evidence: Evidence) -> str:
    coverage, records = evidence.capture.coverage, evidence.preflight.returned_records
    if word := _COMPLETENESS.get(evidence.preflight.completeness):
        return f"{word}({records})"
    if coverage.kind == cap.COVERAGE_KIND_EXCERPT and not (coverage.gaps or coverage.truncated):
        return "as asked"  # "partial" would have the model read it again
    return "partial"


def _arguments(capture: cap.Capture) -> str:
    """A read's heading and line numbers already say what was asked for."""
    excerpted = capture.coverage.kind in _READS and capture.sections
    if excerpted or capture.call.arguments == "{}":
        return ""
    given = json.loads(capture.call.arguments)
    if [given.get("columns")] == [list(each.columns) for each in capture.sections]:
        del given["columns"]
    return " " + _QUOTED_KEY.sub(r"\1", compact_json(given))


def _in_brief(call: cap.ToolCall) -> str:
    values = (value for value in json.loads(call.arguments).values() if value != "")
    words = (value if isinstance(value, str) else compact_json(value) for value in values)
    return " ".join([call.tool, *words])
