"""db.query as a probe: all that it selects, streamed, each record with a key that lasts."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from befund.hashing import digest
from befund.literals import CUT, is_cut
from befund.redaction.values import MARK
from befund.tool_gateway.coverage import covered
from befund.tool_gateway.database.access import columns_left_out
from befund.tool_gateway.database.arguments import Query
from befund.tool_gateway.database.cells import literal
from befund.tool_gateway.database.query.caveats import caveats_of
from befund.tool_gateway.database.query.dialects import sql_for
from befund.tool_gateway.database.query.groups import Groups
from befund.tool_gateway.database.query.joins import Field
from befund.tool_gateway.database.query.page import set_origins
from befund.tool_gateway.database.query.personal import note_personal
from befund.tool_gateway.database.query.plan import Output, Plan
from befund.tool_gateway.database.query.rows import Row, Rows, cell_of
from befund.tool_gateway.database.query.selection import Selection
from befund.tool_gateway.database.query.times import EPOCH, moment_in, origin_column
from befund.tool_gateway.database.sections import rows_section
from befund.tool_gateway.database.session import Select, Session, TimedOut
from befund.tool_gateway.tool import Selection as Stream
from befund.v1 import capture_pb2 as pb

# One record has to fit into one message.
MAX_CELL_CHARS = 200_000
_BATCH_ROWS = 200
# Smaller numbers are flags and durations, or stand for "never".
_LEAST_STAMP = 10**6


@dataclass(frozen=True)
class _Records:
    statement: Select
    outputs: Sequence[Output]
    cells: Callable[[Row], list[Any]]
    # The positions of the cells that make the key; None if only all of them do.
    key: Sequence[int] | None
    time: int | None = None
    are_groups: bool = False


def select(session: Session, query: Query) -> Stream:
    sql = sql_for(session)
    plan = Plan(sql, query)
    count, has_cut = 0, False
    try:
        selection = Selection(sql, plan)
        records = (_groups if plan.groups or plan.having else _rows)(selection, plan)
        with closing(session.batches(records.statement, _BATCH_ROWS)) as batches:
            for batch in batches:
                rows = list(map(records.cells, batch))
                note_personal(records.outputs, rows, selection.traces)
                cells = [[literal(cell, MAX_CELL_CHARS) for cell in row] for row in rows]
                section = _section(plan, records, rows, cells, count)
                count += len(batch)
                has_cut = has_cut or any(is_cut(x) for row in cells for x in row if CUT in x)
                yield section
        caveats = caveats_of(plan, selection, has_hits=count > 0, is_paged=False, seconds=None)
    except TimedOut:
        late = pb.Gap(kind=pb.GAP_KIND_TIME_LIMIT, detail=f"after {count:,} records")
        return covered(pb.COVERAGE_KIND_PARTIAL, gaps=[late])
    if not plan.groups:
        caveats.scopes.append(columns_left_out([plan.joins.first.table]))
    if has_cut:
        detail = f"cells cut after {MAX_CELL_CHARS:,} characters"
        caveats.gaps.append(pb.Gap(kind=pb.GAP_KIND_SIZE_LIMIT, detail=detail))
    kind = pb.COVERAGE_KIND_PARTIAL if caveats.gaps else pb.COVERAGE_KIND_COMPLETE_FILTERED_ROWS
    coverage = covered(kind, gaps=caveats.gaps, scope=caveats.scope)
    coverage.matched_rows = count
    return coverage


def _groups(selection: Selection, plan: Plan) -> _Records:
    groups = Groups(selection, plan)
    trees = [each.tree for each in groups.outputs]
    key = range(len(plan.groups))
    return _Records(
        groups.statement(),
        groups.outputs,
        lambda row: list(map(cell_of, trees, row)),
        key,
        are_groups=True,
    )


def _rows(selection: Selection, plan: Plan) -> _Records:
    """Of a plain count, these are the rows that it counts."""
    joins, first = plan.joins, plan.joins.first
    own = [Output(column.name, Field(first, column)) for column in first.table.visible]
    keys = [
        Output(f"{member.alias}.{field.column.name}", field)
        for member in joins.named[1:]
        for field in member.key
    ]
    outputs: dict[object, Output] = {}
    for each in (*own, *keys, *([] if plan.is_count else plan.columns)):
        is_taken = any(each.label == other.label for other in outputs.values())
        label = (
            f"{each.tree.member.alias}.{each.label}"
            if is_taken and isinstance(each.tree, Field)
            else each.label + "_" * is_taken
        )
        outputs.setdefault(each.tree, Output(label, each.tree))
    trees = [each.tree for each in outputs.values()]
    rows = Rows(selection, plan, [] if plan.is_count else plan.order)
    # Redaction has to see whole what begins before the cut.
    statement, cells = rows.all(trees, 2 * MAX_CELL_CHARS)
    # A row of a table that adds at most one stays the same record if that one changes.
    members = [first, *(each for each in joins.named[1:] if not joins.is_to_one(each))]
    has_keys = all(member.key for member in members)
    key = [trees.index(field) for member in members for field in member.key] if has_keys else None
    time = origin_column(first.table)
    return _Records(
        statement,
        list(outputs.values()),
        cells.of,
        key,
        trees.index(Field(first, time)) if time else None,
    )


def _section(
    plan: Plan, records: _Records, rows: Sequence[Row], cells: list[list[str]], before: int
) -> pb.Section:
    labels = [each.label for each in records.outputs]
    section = rows_section(plan.joins.first.table.name, labels, cells, fold=False)
    set_origins(section, plan, records.outputs)
    section.time_column = "" if records.time is None else section.columns[records.time]
    for number, (line, row, texts) in enumerate(
        zip(section.lines, rows, cells, strict=True), before + 1
    ):
        line.number, line.key = number, _key(records, texts)
        if records.time is not None and (time_ms := _milliseconds(row[records.time])) is not None:
            line.time_ms = time_ms
    return section


def _key(records: _Records, cells: list[str]) -> str:
    key = "|".join(cells if records.key is None else (cells[at] for at in records.key))
    # Rows may differ in nothing but the secret in their key. Groups cannot.
    if records.key is None or (MARK in key and not records.are_groups):
        return digest(cells)[:32]
    return digest([key])[:32] if len(key) > 200 else key or "all"


def _milliseconds(cell: object) -> int | None:
    if isinstance(cell, int | float) and cell < _LEAST_STAMP:
        return None
    moment = moment_in(cell)
    return (moment - EPOCH) // timedelta(milliseconds=1) if moment else None
