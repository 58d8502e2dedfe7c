"""Checking what a sentence names and quotes against what its writer was shown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property

from befund.captures import excerpt
from befund.controller.case.state import State
from befund.controller.checks.form import Invalid
from befund.controller.checks.rows import Column, cells_of
from befund.controller.checks.specifics import Specific, specifics
from befund.gaps import gap_text
from befund.v1.capture_pb2 import (
    SECTION_KIND_FILE,
    SECTION_KIND_LOG,
    SECTION_KIND_TEXT,
    Capture,
    Section,
)
from befund.v1.events_pb2 import Citation, TextRange

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_ELLIPSIS = re.compile(r"\.\.\.|…")
_COINED = re.compile(r"(?i)\b(?:new|neue[nrs]?)\b(?: \w+){0,2} \W?$")
# It ends in a letter or digit, but is no part of the word after it.
_ESCAPE = re.compile(r"(?:%[0-9a-fA-F]{2}|\\[nrt]|\\u[0-9a-fA-F]{4})$")
_CELL = re.compile(r"(?:\w+\.)?(\w+) ?(?:==?|:| is ) ?['\"]?(.*?)['\"]?")
_FRACTION = re.compile(r"\.0*[1-9]")
_PAGING = re.compile(r'"(?:limit|offset|context|tail)":\d+')


def occurs(word: str, text: str, joiners: str = "") -> bool:
    """As a whole, and not as a part of a longer word or number. `joiners` also make one."""

    def goes_on(end: str, beside: str) -> bool:
        is_joined = beside[:1] in tuple(joiners) and beside[1:].isalnum()
        return end.isalnum() and (beside[:1].isalnum() or is_joined)

    # 0 is not 0.19, but a time or version may be named without its last part.
    is_whole_number = re.search(r"(?<![\d:.])\d+$", word)
    at = text.find(word)
    while at >= 0:
        end = at + len(word)
        before = _ESCAPE.sub(" ", text[max(at - 6, 0) : at])[:-3:-1]
        is_fraction = is_whole_number and _FRACTION.match(text, end)
        if not (
            goes_on(word[:1], before) or goes_on(word[-1:], text[end : end + 2]) or is_fraction
        ):
            return True
        at = text.find(word, at + 1)
    return False


def occurs_as_code(code: str, text: str) -> bool:
    """Code may be spaced, wrapped and quoted otherwise. Blanks in and around a value matter."""
    if code != code.strip() or re.fullmatch(r"[\w ]*", code):
        return False
    tokens = re.findall(r"'[\w ]*'|\w+|\S", code.replace('"', "'"))
    loose = r"\s*".join(map(re.escape, tokens))
    start = r"(?<!\w)" if code[0].isalnum() else ""
    return bool(
        re.search(
            rf"{start}{loose}(?!(?<=\w)\w|(?<=\d){_FRACTION.pattern})", text.replace('"', "'")
        )
    )


class Statements:
    """What one call was shown. The model's own earlier words are no part of it."""

    def __init__(self, state: State) -> None:
        self._state = state

    def own_numbers(
        self, text: str, path: str, citations: Sequence[Citation], *, coining: bool = False
    ) -> list[TextRange]:
        """Raises Invalid for what was not shown. With `coining`, as in a fix, only for places."""
        asked = "\n".join(self._asked_for(each) for each in citations)
        found = list(specifics(text))
        for each in found:
            may_be_new = each.kind in ("quote", "name") or _COINED.search(text[: each.start])
            if not (coining and may_be_new) and not self._is_shown(each, asked):
                category = "unshown_quote" if each.kind == "quote" else "unshown_name"
                word = len(text[: each.start + 1].split())
                raise Invalid(category, path, hint=f"word {word}")
        numbers = [each for each in found if each.kind == "number"]
        cited = "\n".join([self._state.opened.report, asked, *map(self._cited_text, citations)])
        values = {value for each in _NUMBER.findall(cited) for value in _values(each)}
        return [
            TextRange(start=each.start, end=each.start + len(each.text))
            for each in numbers
            if not _is_among(each.text, values, cited)
        ]

    def _is_shown(self, specific: Specific, asked: str) -> bool:
        def has(word: str) -> bool:
            return any(occurs(word.lower(), each, "_") for each in (self._lower, asked.lower()))

        word = specific.text
        match specific.kind:
            case "quote":
                return self._has_quote(word, asked)
            case "evidence":
                return word in self._state.current.shown or has(word)
            case "path":
                return self._has_path(word.lower(), asked.lower())
            case "line":
                return self._has_line(specific.path, int(word))
            case "table":
                return word.lower().removesuffix("s") in self._lower
            case "name":
                return not self._is_in_another_table(word) and all(
                    has(each) or (has(each[:-1]) and each[-1] == "s") for each in _parts(word)
                )
        return True

    def _has_path(self, path: str, asked: str) -> bool:
        text = f"{self._lower}\n{asked}".replace("\\\\", "/").replace("\\", "/")
        path = path.removeprefix("./").rstrip("/")
        source, _, rest = path.partition("/")
        paths = [path, *([rest] if rest and source in self._state.source_names else [])]
        listed = (
            each for s in self._sections if s.kind == SECTION_KIND_TEXT for each in _listed(s)
        )
        text = "\n".join([text, *listed]).lower()
        return any(occurs(each, text, "_-") for each in paths)

    def _is_in_another_table(self, name: str) -> bool:
        """As `orders.country` is, if only rows of `customers` show such a column."""
        table, _, column = name.rpartition(".")
        tables = {each.table for each, _ in self._cells}
        owners = {each.table for each, _ in self._cells if each.name == column}
        if table not in tables or not owners or table in owners or column == "id":
            return False
        # Code or a schema may show it all the same.
        about = (_text_of([each]) for each in self._sections if each.name == table)
        texts = [*self._text.splitlines(), *about]
        return not any(occurs(table, each) and occurs(column, each) for each in texts)

    def _has_quote(self, quote: str, asked: str) -> bool:
        cells = {(column.name, value) for column, value in self._cells}
        if (cell := _CELL.fullmatch(quote)) and cell.groups() in cells:
            return True
        pieces = [each.rstrip(".,;").removesuffix("()") for each in _ELLIPSIS.split(quote)]
        return all(self._has_piece(each, asked) for each in pieces if each.strip())

    def _has_piece(self, piece: str, asked: str) -> bool:
        if occurs(piece, self._text) or occurs(piece, asked):
            return True
        if occurs(piece.lower(), self._state.opened.report.lower()):
            return True
        if re.fullmatch(r"[\w/-]+(?:(?:\.|::|->)\w+)+(?::\d[\d-]*)?", piece):
            return any(each.kind != "number" for each in specifics(piece))  # checked as such
        return occurs_as_code(piece, self._text)

    def _has_line(self, path: str, number: int) -> bool:
        if shown := self._state.current.shown.get(path):
            sections = excerpt(self._state.evidence[path].capture, shown)
            return any(line.number == number for each in sections for line in each.lines)
        path = path.removeprefix("./")
        name = path.rpartition("/")[2]
        numbered = (s for s in self._sections if s.kind in (SECTION_KIND_FILE, SECTION_KIND_LOG))
        if any(
            line.number == number
            for section in numbered
            if f"/{section.name}".endswith(f"/{path}") or not path
            for line in section.lines
        ):
            return True
        # As in a stack trace.
        mention = rf"{re.escape(name)}(?::|\W{{1,3}}line |\()" if name else r"(?:line |\w\.\w+:)"
        return bool(re.search(rf"{mention}{number}\b", self._text))

    def _asked_for(self, citation: Citation) -> str:
        """The model wrote a look-up's arguments, so they count only beside its result."""
        evidence = self._state.evidence[citation.span.evidence_id]
        records = evidence.preflight.returned_records
        whole = len(citation.span.positions) >= records
        arguments = _PAGING.sub("", evidence.capture.call.arguments)
        return f"{arguments} {citation.absent} {records if whole else ''}"

    def _cited_text(self, citation: Citation) -> str:
        capture = self._state.evidence[citation.span.evidence_id].capture
        return _text_of(excerpt(capture, citation.span.positions))

    @cached_property
    def _sections(self) -> list[Section]:
        evidence, shown = self._state.evidence, self._state.current.shown
        return [s for name in shown for s in excerpt(evidence[name].capture, shown[name])]

    @cached_property
    def _cells(self) -> set[tuple[Column, str]]:
        return {
            (column, cell.removeprefix("'").removesuffix("'"))
            for section in self._sections
            for line in section.lines
            for column, cell in cells_of(section, line).items()
        }

    @cached_property
    def _text(self) -> str:
        state = self._state
        remarks = (_remarks(state.evidence[name].capture) for name in state.current.shown)
        about = (f"{each.name} {each.description}\n{each.notes}" for each in state.settings.sources)
        return "\n".join([state.opened.report, *about, *remarks, _text_of(self._sections)])

    @cached_property
    def _lower(self) -> str:
        return self._text.lower()


def _text_of(sections: Iterable[Section]) -> str:
    pieces = []
    for section in sections:
        pieces += [section.name, section.note, *section.columns]
        pieces += dict.fromkeys(line.scope for line in section.lines)
        pieces += (" | ".join(line.cells) or line.text for line in section.lines)
    return "\n".join(pieces)


def _listed(section: Section) -> Iterator[str]:
    """A listing names a folder once, as its heading or as in `src/{api/ db/}`."""
    for line in section.lines:
        folders = [section.name if section.name.endswith("/") else ""]
        for name, mark in re.findall(r"([^\s{}]*)([{}]?)", line.text):
            yield folders[-1] + name
            if mark == "{":
                folders.append(folders[-1] + name)
            elif mark and len(folders) > 1:
                folders.pop()


def _remarks(capture: Capture) -> str:
    return " ".join([capture.call.tool, *map(gap_text, capture.coverage.gaps)])


def _parts(name: str) -> list[str]:
    return re.split(r"\.|::|->", name)


def _values(number: str) -> set[Decimal]:
    """1,234.5 and 1.234,5 are both in use."""
    readings = (
        number.replace(group, "").replace(point, ".")
        for group, point in (",.", ".,")
        if re.fullmatch(rf"(?:\d+|\d{{1,3}}(?:[{group}]\d{{3}})+)(?:[{point}]\d+)?", number)
    )
    return set(map(Decimal, readings))


def _is_among(number: str, values: set[Decimal], cited: str) -> bool:
    if own := _values(number):
        # 1,2,3 is a list, and no number.
        return bool(own & values) or bool(re.search(rf"(?<![\d.]){number}(?![\d.])", cited))
    ends = number.split("-")
    is_range = len(ends) == 2 and all(_values(end) & values for end in ends)
    return is_range or occurs(number, re.sub(r"T|\bv(?=\d)", " ", cited))
