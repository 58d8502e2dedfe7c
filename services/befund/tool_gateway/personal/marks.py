"""The personal values of one result.

A tool tells what its result no longer shows: a cell's column, and a text as it was before a cut.
The rest is read from the result.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from decimal import Decimal

from befund.literals import value_in
from befund.pseudonyms.escapes import Unescaped
from befund.pseudonyms.known import KnownValues
from befund.pseudonyms.shapes import Found, by_shape
from befund.pseudonyms.spellings import part_of
from befund.tool_gateway.personal.rules import ANY_KIND, Claim, Rules
from befund.v1.capture_pb2 import SECTION_KIND_LOG, Capture, Personal, Section

# How far before and behind a cut a value and its name are looked for.
_REACH = 2000
_LONGEST_SHAPE = 120
_RUN = r"[^\W\d_]+|\d+"
_DATA_FILE = r"(?i)\.(?:json[lc]?|ndjson|ya?ml|xml|[ct]sv|sql|log|txt|eml)$"

# Gives the first line of the file that a section is from, if it is a table.
HeaderOf = Callable[[str], str]


def _no_header(name: str) -> str:
    return ""


class Marks:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        # These are marked if the result turns out to hold them.
        self._cells: defaultdict[Claim, set[str]] = defaultdict(set)
        self._values: dict[str, str] = {}
        self._uncut: set[str] = set()

    def note(self, claims: Iterable[Claim], cell: object) -> None:
        for claim in claims if cell is not None and not isinstance(cell, bool) else ():
            text = text_of(cell)
            if claim.kind or "{" in text:
                self._cells[claim].add(text)

    def note_value(self, value: str) -> None:
        self._values.setdefault(value, ANY_KIND)

    def note_places(self, text: str, places: Iterable[Found], start: int, end: int) -> None:
        """What is left of them between `start` and `end`."""
        for place in places:
            first, last = max(start, place.start), min(end, place.end)
            if first < last:
                is_whole = (first, last) == place[:2]
                self._values.setdefault(
                    text[first:last], place.kind if is_whole else part_of(place.kind)
                )

    def note_cut(self, text: str, start: int, end: int) -> None:
        """Only `text[start:end]` is shown."""
        claims = [claim for claim, cells in self._cells.items() if text in cells]
        for claim in claims:
            self.note_places(text, self.rules.places(text, claim), start, end)
        lead = max(0, start - _REACH)
        near = text[lead : end + _REACH]
        places = self.rules.places(near, self.rules.anywhere)
        self.note_places(near, places, start - lead, end - lead)
        for at in {start, end} - {0, len(text)}:
            edge = max(0, at - _LONGEST_SHAPE)
            around = text[edge : at + _LONGEST_SHAPE]
            parted = (each for each in by_shape(around) if each.start < at - edge < each.end)
            self.note_places(around, parted, start - edge, end - edge)
        if len(near) == len(text):
            self._uncut.add(text)

    def note_rows(self, header: str, lines: Iterable[str]) -> None:
        """Of a table with this first line, or with a header among them."""
        for cell, claim in self.rules.in_tables("\n".join(lines), header):
            if claim.kind:
                self.note_places(cell, self.rules.places(cell, claim), 0, len(cell))

    def forget(self) -> None:
        for each in (self._cells, self._values, self._uncut):
            each.clear()

    def mark(self, capture: Capture, header_of: HeaderOf = _no_header) -> None:
        coverage = capture.coverage
        remarks = [capture.failure, coverage.note, coverage.scope]
        remarks += [gap.detail for gap in coverage.gaps]
        capture.personal.extend(self.found(capture.sections, remarks, header_of))

    def found(
        self,
        sections: Iterable[Section] = (),
        texts: Iterable[str] = (),
        header_of: HeaderOf = _no_header,
    ) -> list[Personal]:
        """Each value as it is written there."""
        shown = list(filter(None, texts))
        found = [each for text in shown for each in self._in_text(text)]
        for section in sections:
            lines = "\n".join(line.text for line in section.lines if line.text)
            is_file = section.kind != SECTION_KIND_LOG and bool(section.name)
            is_program = is_file and not re.search(_DATA_FILE, section.name)
            found += self._in_text(lines, header_of(section.name) if lines else "", is_program)
            scopes = dict.fromkeys(line.scope for line in section.lines)
            about = "\n".join([section.name, section.note, *scopes])
            found += self._in_text(about)
            shown += [lines, about, *self._cells_of(section)]
        found += self._noted_in("\n|".join(shown))
        kinds: dict[str, str] = {}
        for kind, value in found:
            kinds.setdefault(value.strip(), kind)
        return [Personal(kind=kind, value=value) for value, kind in kinds.items() if value]

    def _in_text(self, text: str, header: str = "", is_code: bool = False) -> list[tuple[str, str]]:
        rules = self.rules
        if header or not is_code:
            self.note_rows(header, [text, *sorted(self._uncut if header else ())])
        places = rules.places(text, rules.anywhere, is_code=is_code)
        return [(kind, text[start:end]) for start, end, kind in places]

    def _cells_of(self, section: Section) -> Iterator[str]:
        """Their columns' names count too, for a source that tells nothing else."""
        claims = [self.rules.anywhere.at(name.split(".")) for name in section.columns]
        for line in section.lines:
            for claim, cell in zip(claims, line.cells, strict=False):
                if text := uncut_value(cell):
                    self.note_places(text, self.rules.places(text, claim), 0, len(text))
            yield from line.cells

    def _noted_in(self, shown: str) -> list[tuple[str, str]]:
        if not (self._cells or self._values):
            return []
        runs = set(re.findall(_RUN, f"{shown} {Unescaped(shown).text}".lower()))
        known = KnownValues()
        # The surest claim names a value's kind.
        for claim, cells in sorted(self._cells.items(), key=lambda each: each[0].proof):
            for cell in sorted(
                x for x in cells if all(y[0] in runs for y in re.finditer(_RUN, x.lower()))
            ):
                for start, end, kind in self.rules.places(cell, claim):
                    known.learn(kind, cell[start:end])
        for value, kind in self._values.items():
            known.learn(kind, value)
        return [(kind, shown[start:end]) for start, end, kind in known.find(shown)]


def text_of(cell: object) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return f"{cell:f}" if isinstance(cell, Decimal) else str(cell)


def uncut_value(cell: str) -> str:
    with suppress(ValueError):
        if literal := re.fullmatch(r"b?…?('.*')…?", cell):
            return str(value_in(literal[1]))
    return "" if cell in ("NULL", "true", "false") else cell


_current: ContextVar[Marks | None] = ContextVar("marks", default=None)


@contextmanager
def marking(marks: Marks) -> Iterator[Marks]:
    """What a tool notes meanwhile goes to `marks`."""
    before = _current.set(marks)
    try:
        yield marks
    finally:
        _current.reset(before)


def current_marks() -> Marks:
    return _current.get() or Marks(Rules())
