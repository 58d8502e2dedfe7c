"""Whether a change to a cited line or row can be a fix."""

import re
from collections.abc import Iterable

from befund.code_tokens import tokens_of
from befund.controller.checks.rows import cells_of
from befund.controller.checks.statements import occurs
from befund.literals import is_cut
from befund.v1.capture_pb2 import SECTION_KIND_FILE, Section
from befund.v1.events_pb2 import Diagnosis

_COMMENT = re.compile(r"\s*(?:#(?:\s|$)|//|--\s|/?\*(?:\s|\*|$))")


def has_only_a_new_layout(then: Section, now: Section) -> bool:
    """As after a formatter has run, or a comment was added."""
    return bool(old := _tokens(then)) and old == _tokens(now)


def is_a_remark(section: Section, text: str) -> bool:
    is_prose = section.name.lower().endswith((".md", ".rst"))
    return section.kind == SECTION_KIND_FILE and (is_prose or bool(_COMMENT.match(text)))


def _tokens(section: Section) -> str:
    tokens = (token for line in section.lines for token in tokens_of(line.text))
    return re.sub(r" ,(?= [\]}])| ;$", "", " ".join(tokens))


def named_columns(diagnosis: Diagnosis, columns: Iterable[str]) -> set[str]:
    """A cause also names the columns that only show the symptom, so the fix comes first."""
    names = set(columns) - {"id"}
    in_words = {name for name in names if occurs(_in_words(name), diagnosis.fix.lower())}
    return _named_in(diagnosis.fix, names) or _named_in(diagnosis.cause, names) | in_words


def _named_in(text: str, columns: Iterable[str]) -> set[str]:
    return {name for name in columns if occurs(name.lower(), text.lower())}


def _in_words(column: str) -> str:
    """A fix may say "its project" for `project_id`."""
    return column.lower().removesuffix("_id").replace("_", " ") or column


def untouched_columns(diagnosis: Diagnosis, then: Section, now: Section) -> list[str]:
    """Those that the fix names. Only a reader can tell whether it meant them to change."""
    if not (then.columns and now.lines):
        return []
    same = cells_of(then, then.lines[0]).items() & cells_of(now, now.lines[0]).items()
    names = {column.name for column, _ in same} - {"id"}
    return sorted(_named_in(diagnosis.fix, names))


def has_changed_as_named(diagnosis: Diagnosis, then: Section, now: Section) -> bool:
    """Of a row that has changed. Rows do all the time, so only some columns count."""
    old = cells_of(then, then.lines[0])
    new = {
        (column.table, column.name): cell
        for line in now.lines[:1]
        for column, cell in cells_of(now, line).items()
        if not is_cut(cell)
    }
    named = named_columns(diagnosis, (column.name for column in old))
    seen = {x: new[x.table, x.name] for x in old if (x.table, x.name) in new and not is_cut(old[x])}
    if changed := {column.name for column, cell in seen.items() if cell != old[column]}:
        return bool(changed & named)
    # Then it is in a cell that is cut or stands in a joined table.
    unseen = {column.name for column in old.keys() - seen.keys() if column.table} - {"id"}
    return bool(unseen) and unseen <= named
