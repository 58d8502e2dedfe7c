"""Whether rows, or lines of stored code, that were cited earlier are still there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import sqlalchemy as sa

from befund.captures import origins_of
from befund.literals import CUT, folded_cells, is_cut, value_in
from befund.redaction.values import MARK
from befund.tool_gateway.database.access import gap_of, merged, reading_gaps, trouble_gap
from befund.tool_gateway.database.catalog import Column, Table
from befund.tool_gateway.database.cells import Row, literal, redacted
from befund.tool_gateway.database.code import (
    file_section,
    lines_in,
    stored_code,
    unlisted_code,
    unread_code,
)
from befund.tool_gateway.database.dialects.driver import Expression
from befund.tool_gateway.database.sections import numbered, table_section
from befund.tool_gateway.database.session import HUGE_CELL_CHARS, Session
from befund.tool_gateway.tool import LookupFailed
from befund.v1 import capture_pb2 as pb
from befund.v1.tool_gateway_pb2 import (
    PRESENCE_CHANGED,
    PRESENCE_REMOVED,
    PRESENCE_THERE,
    FindAgainResponse,
    Presence,
)

_ROWS_SHOWN = 20
_LINES_SHOWN = 200

# Cited literals, by the name of their column.
Cells = dict[str, str]


@dataclass
class _Finding:
    """With a gap, the presence is unknown."""

    presence: Presence.ValueType = PRESENCE_THERE
    row: Row | None = None
    gaps: list[pb.Gap] = field(default_factory=list)


def find_again(session: Session, cited: pb.Section) -> FindAgainResponse:
    if cited.kind == pb.SECTION_KIND_ROWS and cited.lines:
        return _rows_again(session, cited)
    if cited.kind == pb.SECTION_KIND_FILE and any(line.text for line in cited.lines):
        return _lines_again(session, cited)
    return FindAgainResponse(gaps=_unknown("a summary or a schema cannot be looked at again"))


def _unknown(why: str) -> list[pb.Gap]:
    return gap_of(pb.GAP_KIND_UNREADABLE, [why])


def _rows_again(session: Session, cited: pb.Section) -> FindAgainResponse:
    table = session.catalog.named(cited.name)
    if not table:
        # It may have been renamed.
        return FindAgainResponse(gaps=_unknown(f"there is no table {cited.name} now"))
    if table.denied:
        return FindAgainResponse(gaps=reading_gaps(session, [table]))
    findings = [_row_again(session, table, cited, line) for line in cited.lines]
    there = [each for each in findings if each.presence == PRESENCE_THERE and not each.gaps]
    rows = [each.row for each in there or findings if each.row][:_ROWS_SHOWN]
    now = numbered([table_section(table, rows)])[0] if rows else None
    if there:
        return FindAgainResponse(presence=PRESENCE_THERE, now=now)
    if gaps := merged(gap for each in findings for gap in each.gaps):
        return FindAgainResponse(gaps=gaps)
    return FindAgainResponse(presence=PRESENCE_CHANGED if rows else PRESENCE_REMOVED, now=now)


def _row_again(session: Session, table: Table, cited: pb.Section, line: pb.Line) -> _Finding:
    """A joined row is there if its part of each table is."""
    parts: dict[tuple[Table, str], Cells] = {(table, ""): {}}
    unplaced, shared = [], folded_cells(cited.note)
    origins = [*origins_of(cited), *(f"{cited.name}.{label}" for label in shared)]
    for label, origin, cell in zip(
        [*cited.columns, *shared], origins, [*line.cells, *shared.values()], strict=True
    ):
        own = origin.startswith(f"{cited.name}.") and origin[len(cited.name) + 1 :] in table.columns
        name = origin[len(cited.name) + 1 :] if own else origin.rpartition(".")[2]
        owner = table if own else session.catalog.named(origin.rpartition(".")[0])
        if owner and name in owner.columns and not owner.columns[name].hidden:
            # One table can take part twice, under two prefixes.
            parts.setdefault((owner, label.removesuffix(name)), {})[name] = cell
        else:
            unplaced.append(label)
    first, *joined = (
        _part_again(session, owner, cells, is_joined=bool(at))
        for at, ((owner, _), cells) in enumerate(parts.items())
    )
    for each in (first, *joined):
        if each.presence != PRESENCE_THERE and not each.gaps:
            return _Finding(each.presence, first.row)
    gaps = [gap for each in (first, *joined) for gap in each.gaps]
    gaps += _unknown(f"no column now gives {', '.join(unplaced)}") if unplaced else []
    return _Finding(PRESENCE_THERE, first.row, gaps)


def _part_again(session: Session, table: Table, cells: Cells, *, is_joined: bool) -> _Finding:
    if not cells:
        return _Finding()
    if is_joined and set(cells.values()) == {"NULL"}:
        return _Finding(gaps=_unknown(f"whether {table.name} still has no such row"))
    tests = {n: _test(session, table, table.columns[n], cell) for n, cell in cells.items()}
    usable = {name: test for name, test in tests.items() if test is not None}
    keys = [key for key in (table.key, *table.unique) if key and usable.keys() >= set(key)]
    key = next((key for key in keys if all(cells[name] != "NULL" for name in key)), None)

    def is_it(row: Row) -> bool:
        # As it is shown, so that the right guess of a secret finds no more than a wrong one.
        return not any(MARK in literal(row[name]) for name in key) if key else _same(cells, row)

    condition = sa.and_(sa.true(), *(usable[name] for name in key or usable))
    rows, finished = session.sift(table, condition, 1, is_it, cell_chars=HUGE_CELL_CHARS)
    if rows and _same(cells, rows[0]):
        return _Finding(PRESENCE_THERE, rows[0])
    if not finished:
        return _Finding(gaps=[trouble_gap(session, table)])
    # What counts as a secret may have changed since.
    unsure = {name for name, cell in cells.items() if MARK in cell or redacted(cell) != cell}
    if rows:
        unsure |= {name for name in cells if MARK in literal(rows[0][name])}
        if not _same({n: cell for n, cell in cells.items() if n not in unsure}, rows[0]):
            return _Finding(PRESENCE_CHANGED, rows[0])
    elif key:
        unsure &= set(key)
    gaps = gap_of(pb.GAP_KIND_REDACTED, (f"in {table.name}.{name}" for name in sorted(unsure)))
    return _Finding(PRESENCE_REMOVED, None, gaps + reading_gaps(session, [table]))


def _test(session: Session, table: Table, column: Column, cell: str) -> Expression | None:
    """None if the database might not find the cell by its literal."""
    if cell == "NULL":
        return table.sql.c[column.name].is_(None)
    if is_cut(cell) or MARK in cell or column.kind == "document":
        return None
    try:
        value = value_in(cell)
        is_exact = isinstance(value, int | str | bytes)
        return session.equals(table, {column.name: value}) if is_exact else None
    except (LookupFailed, ValueError, ArithmeticError):
        return None


def _same(cells: Mapping[str, str], row: Row) -> bool:
    return all(_shows(row[name], cell) for name, cell in cells.items())


def _shows(now: object, cited: str) -> bool:
    if not is_cut(cited):
        return literal(now) == cited
    piece = value_in(cited.strip(CUT).replace(f"b{CUT}'", "b'", cited.startswith("b")))
    if isinstance(piece, bytes):
        return isinstance(now, bytes) and piece in now
    return str(piece) in str(now)


def _lines_again(session: Session, cited: pb.Section) -> FindAgainResponse:
    routines = stored_code(session)
    same = [routine for routine in routines if routine.path == cited.name]
    wanted = [line for line in cited.lines if line.text]
    # One that is gone may have been renamed.
    for routine in same or routines:
        if lines := _found_in(lines_in(routine), wanted):
            return FindAgainResponse(presence=PRESENCE_THERE, now=file_section(routine, lines))
    if same and same[0].text:
        lines = lines_in(same[0])[max(0, wanted[0].number - 1) : wanted[-1].number][:_LINES_SHOWN]
        return FindAgainResponse(presence=PRESENCE_CHANGED, now=file_section(same[0], lines))
    catalog = session.catalog
    gaps = merged([*unlisted_code(catalog), *unread_code(catalog, same or routines)])
    return FindAgainResponse(gaps=gaps) if gaps else FindAgainResponse(presence=PRESENCE_REMOVED)


def _found_in(lines: Sequence[pb.Line], wanted: Sequence[pb.Line]) -> list[pb.Line]:
    """Lines that followed each other still have to."""
    lines, found = [line for line in lines if line.text], list[pb.Line]()
    texts = [line.text.split() for line in lines]
    for _, run in groupby(enumerate(wanted), key=lambda each: each[1].number - each[0]):
        sought = [line.text.split() for _, line in run]
        starts = (at for at in range(len(texts)) if texts[at : at + len(sought)] == sought)
        if (start := next(starts, None)) is None:
            return []
        found += lines[start : start + len(sought)]
    return found
