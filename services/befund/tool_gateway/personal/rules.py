"""What is personal in a text: by befund's own names, and by the lists in the config."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import Annotated, Any

import re2
from pydantic import AfterValidator

from befund.hashing import digest
from befund.pseudonyms.escapes import Unescaped
from befund.pseudonyms.shapes import Found
from befund.pseudonyms.spellings import STREET, part_of
from befund.redaction.columns import names_column
from befund.redaction.names import words
from befund.tool_gateway.key_paths import KeyPaths, is_under, keys_under, patterns_in
from befund.tool_gateway.personal.fields import NO_HEADER, Field, Header, fields_in, inserted
from befund.tool_gateway.personal.names import (
    CUES,
    is_label,
    kind_by_name,
    looks_the_part,
    values_in,
)

# The kind of what a pattern finds, unless its group has a name.
ANY_KIND = "personal"
_DEEPEST = 8


class Proof(IntEnum):
    # All of the text is personal.
    LISTED = 1
    # What in it has the form of its kind.
    COLUMN = 2
    # The same, unless the text is a label, a message or code.
    KEY = 3


@dataclass(frozen=True)
class Claim:
    """What a text's place says about it."""

    kind: str = ""
    proof: Proof = Proof.KEY
    # For a document: the names that lead to it, and the listed keys in it.
    path: tuple[str, ...] = ()
    keys: KeyPaths = frozenset()
    # The texts in the expression that gives it, which are nobody's.
    constants: frozenset[str] = frozenset()

    def at(self, steps: Sequence[str]) -> "Claim":
        """For what stands under these keys."""
        return _within(self, tuple(steps))

    def part(self) -> "Claim":
        """For what is computed from such a text."""
        return replace(self, kind=part_of(self.kind), proof=Proof.LISTED)


@lru_cache(maxsize=4096)
def _within(claim: Claim, steps: tuple[str, ...]) -> Claim:
    if claim.proof is Proof.LISTED or not steps:
        return claim
    path = (*claim.path, *steps)[-_DEEPEST:]
    kind = kind_by_name(path[-1], path[-2] if path[1:] else "")
    if is_under(claim.keys, path) or is_under(claim.keys, [words("_".join(path[-2:]))]):
        return Claim(kind or _word_for(path[-1]), Proof.LISTED, path)
    return replace(claim, kind=kind, proof=Proof.KEY, path=path)


def _word_for(name: str) -> str:
    return "_".join(words(name).split("_")[-2:]) or ANY_KIND


def _compiled(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(pattern, options)
    except re2.error as error:
        raise ValueError(f"is no RE2 pattern: {error.args[0].decode(errors='replace')}") from None
    return re2.compile(f"(?m){pattern}", options)


Pattern = Annotated[str, AfterValidator(lambda pattern: _compiled(pattern) and pattern)]


class Rules:
    def __init__(self, columns: Iterable[str] = (), patterns: Iterable[str] = ()) -> None:
        self._columns = list(dict.fromkeys(patterns_in(columns)))
        self._patterns = list(dict.fromkeys(patterns))

    def __add__(self, other: "Rules") -> "Rules":
        return Rules([*self._columns, *other._columns], [*self._patterns, *other._patterns])

    @property
    def hash(self) -> str:
        return digest([*sorted(self._columns), "", *sorted(self._patterns)])

    @property
    def spelt_out(self) -> list[str]:
        """The patterns that are plain text."""
        return [each for each in self._patterns if not re.search(r"[\\^$*+?()\[\]{}|]", each)]

    def of_column(self, table: str, column: str) -> Claim:
        kind, path = kind_by_name(column, table), (column,)
        if any(names_column(each, table.casefold(), column.casefold()) for each in self._columns):
            return Claim(kind or _word_for(column), Proof.LISTED, path)
        return Claim(kind, Proof.COLUMN, path, keys_under(self._columns, table, column))

    @cached_property
    def anywhere(self) -> Claim:
        """Outside a database, `customers.name` is also `customer.name` and `customer_name`."""
        entries = [each.split(".") for each in self._columns]
        entries += [[each[-2].removesuffix("s"), each[-1]] for each in entries if each[1:]]
        entries += [["_".join(each)] for each in entries if "*" not in "".join(each)]
        return Claim(keys=frozenset(map(tuple, entries)))

    def places(self, text: str, claim: Claim, *, is_code: bool = False) -> Iterator[Found]:
        """In code, only a quoted text under one of befund's own names is a value."""
        is_document = re.match(r'[\s\[]*\{\s*"', text) is not None
        if claim.kind and (claim.proof is Proof.LISTED or not is_document):
            yield from _claimed(text, 0, len(text), claim)
        yield from self._matches(text)
        if _may_name_one(text, claim):
            for field in fields_in(text):
                inner = Claim(path=claim.path, keys=frozenset() if is_code else claim.keys)
                inner = inner.at(field.path)
                if inner.kind and _is_a_value(text, field, inner, is_code):
                    yield from _claimed(text, field.start, field.end, inner)

    def in_tables(self, text: str, header: str = "") -> Iterator[tuple[str, Claim]]:
        """The cells of personal columns. A header in the text holds for as long as rows follow."""
        if not _may_name_one(f"{header}\n{text}", self.anywhere):
            return
        for table, name, cell in inserted(text):
            yield cell, self.anywhere.at((table, name))
        first = table_header = self._header(header)
        for at, line in enumerate(text.split("\n")):
            if table_header and (cells := table_header.cells(line)):
                claims = (self.anywhere.at((name,)) for name in table_header.names)
                yield from zip(cells, claims, strict=True)
            else:
                opens_file = not at and line.count(",") + line.count(";") > 1
                own = self._header(line) if opens_file or not NO_HEADER.search(line) else None
                is_rule = line and not line.strip("-+|:= ")
                table_header = own or (table_header if is_rule else first)

    def _header(self, line: str) -> Header | None:
        if len(line) > 4000 or not _may_name_one(line, self.anywhere):
            return None
        header = Header(line)
        return header if any(self.anywhere.at((name,)).kind for name in header.names) else None

    @cached_property
    def _regexes(self) -> list[Any]:
        return list(map(_compiled, self._patterns))

    def _matches(self, text: str) -> Iterator[Found]:
        if not self._patterns:
            return
        # RE2 takes no lone surrogate.
        text = text.encode(errors="replace").decode()
        yield from self._matches_as_written(text)
        if (plain := Unescaped(text)).text != text:
            for start, end, kind in self._matches_as_written(plain.text):
                yield Found(plain.as_written(start), plain.as_written(end), kind)

    def _matches_as_written(self, text: str) -> Iterator[Found]:
        for regex in self._regexes:
            groups = regex.groupindex or {ANY_KIND: 0}
            for found in regex.finditer(text):
                for kind, group in groups.items():
                    start, end = found.span(group)
                    yield from [Found(start, end, kind)] * (start < end)


def _may_name_one(text: str, claim: Claim) -> bool:
    lowered = text.casefold()
    cues = (max(re.split(r"[*?_]|\[.*\]", key[-1]), key=len) for key in claim.keys)
    return claim.kind == STREET or any(cue in lowered for cue in (*CUES, *cues))


def _is_a_value(text: str, field: Field, claim: Claim, is_code: bool) -> bool:
    value = text[field.start : field.end]
    if is_label(claim.path, value):
        return False
    if field.form == "quotes":
        return True
    if is_code or re.search(r"\w[(\[]", value):
        return False
    # "cannot resolve address: Timeout"
    is_numbered = re.search(r"\d", value) and " " in value
    return field.form == "=" or claim.kind != STREET or bool(is_numbered)


def _claimed(text: str, start: int, end: int, claim: Claim) -> Iterator[Found]:
    value = text[start:end]
    if value.strip().casefold() in claim.constants:
        return
    if claim.proof is Proof.LISTED:
        yield Found(start, end, claim.kind)
    elif claim.proof is Proof.COLUMN or looks_the_part(claim.kind, value):
        for first, last in values_in(claim.kind, value):
            yield Found(start + first, start + last, claim.kind)
