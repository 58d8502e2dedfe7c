"""Rows as sections of a capture, with as few characters as say it all."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from befund.captures import sections_text
from befund.literals import is_cut
from befund.text import printable
from befund.tool_gateway.coverage import covered
from befund.tool_gateway.database.access import gap_of, merged
from befund.tool_gateway.database.catalog import Table
from befund.tool_gateway.database.cells import Row, literal
from befund.v1.capture_pb2 import (
    COVERAGE_KIND_COMPLETE_FILTERED_ROWS,
    COVERAGE_KIND_PARTIAL,
    GAP_KIND_MORE,
    GAP_KIND_SIZE_LIMIT,
    GAP_KIND_TIME_LIMIT,
    SECTION_KIND_ROWS,
    SECTION_KIND_TEXT,
    Capture,
    Gap,
    Line,
    Section,
)

_CUT_SHORT = (GAP_KIND_MORE, GAP_KIND_SIZE_LIMIT, GAP_KIND_TIME_LIMIT)
_BLANK = ("NULL", "''")
_LONGEST_SHARED_CELL = 60


def rows_section(
    name: str, columns: Sequence[str], rows: Sequence[Sequence[str]], note: str = "", *, fold: bool
) -> Section:
    """With `fold`, what all rows share is said once, in the note."""
    shared = defaultdict(list)
    kept = []
    for at, column in enumerate(columns if rows else ()):
        cell = rows[0][at]
        same = all(row[at] == cell for row in rows) if len(rows) > 1 else cell in _BLANK
        if fold and at and same and len(cell) <= _LONGEST_SHARED_CELL and not is_cut(cell):
            shared[cell].append(column)
        else:
            kept.append(at)
    if shared:
        said = " ".join(f"{','.join(names)}={cell}" for cell, names in shared.items())
        note = "; ".join(filter(None, [note, f"{'all' if len(rows) > 1 else 'and'} {said}"]))
    return Section(
        kind=SECTION_KIND_ROWS,
        name=printable(name),
        columns=[printable(columns[at]) for at in kept],
        lines=[Line(cells=[row[at] for at in kept]) for row in rows],
        note=printable(note),
    )


def table_section(
    table: Table, rows: Sequence[Row], note: str = "", chars: int = 80, focus: str = ""
) -> Section:
    cells = [[literal(value, chars, focus) for value in row.values()] for row in rows]
    return rows_section(table.name, list(rows[0]) if rows else [], cells, note, fold=True)


def text_section(lines: Iterable[str], note: str = "") -> Section:
    texts = [Line(text=printable(line)) for line in lines]
    return Section(kind=SECTION_KIND_TEXT, note=printable(note), lines=texts)


def numbered(sections: Iterable[Section]) -> list[Section]:
    sections = list(sections)
    for number, line in enumerate((line for each in sections for line in each.lines), 1):
        line.number = number
    return sections


def size(section: Section) -> int:
    """As rendered, with room for line numbers that are still to be given."""
    return len(sections_text([section])) + 1 + 2 * len(section.lines)


def has_cut_cells(sections: Iterable[Section]) -> bool:
    return any(is_cut(cell) for each in sections for line in each.lines for cell in line.cells)


def rows_capture(
    sections: Sequence[Section], gaps: Iterable[Gap], scopes: Iterable[str], note: str = ""
) -> Capture:
    cut = ["cells cut at …"] * has_cut_cells(sections)
    gaps = merged([*gaps, *gap_of(GAP_KIND_MORE, cut)])
    kind = COVERAGE_KIND_PARTIAL if gaps else COVERAGE_KIND_COMPLETE_FILTERED_ROWS
    scope = printable(", ".join(filter(None, scopes)))
    coverage = covered(kind, gaps=gaps, scope=scope, note=printable(note))
    coverage.truncated = any(gap.kind in _CUT_SHORT for gap in gaps)
    return Capture(sections=numbered(sections), coverage=coverage)
