"""db.schema: tables with their columns, keys and sizes, and the rules that the database applies."""

import re
from collections.abc import Sequence

from befund.literals import CUT
from befund.redaction.secrets import redact
from befund.text import printable
from befund.tool_gateway.clipping import whole_units
from befund.tool_gateway.coverage import covered
from befund.tool_gateway.database.access import (
    gap_of,
    merged,
    reading_gaps,
    trouble_gap,
    unlisted_tables,
)
from befund.tool_gateway.database.arguments import listed
from befund.tool_gateway.database.catalog import Column, Table
from befund.tool_gateway.database.cells import literal
from befund.tool_gateway.database.dialects.driver import Details
from befund.tool_gateway.database.explore_arguments import Schema
from befund.tool_gateway.database.hits import some
from befund.tool_gateway.database.sections import numbered, text_section
from befund.tool_gateway.database.session import Session
from befund.tool_gateway.database.sizes import table_size
from befund.tool_gateway.tool import MAX_RESULT_CHARS
from befund.v1 import capture_pb2 as pb

LEGEND = "table(rows): column type, ? if nullable, >key target"
# Of more tables than this, only the names are listed unless they were asked for.
_MOST_DESCRIBED = 12
_NAMES_PER_LINE = 10
_ROOM = MAX_RESULT_CHARS - 500
_LONGEST_SQL = 1500
_LONGEST_COMMENT = 400


def look_up(session: Session, arguments: Schema) -> pb.Capture:
    patterns, catalog = listed(arguments.tables), session.catalog
    named, unknown = catalog.selected(patterns)
    tables = [table for table in named if not table.denied]
    session.row_policies(tables)
    described = bool(patterns) or len(tables) <= _MOST_DESCRIBED
    entries: list[list[str]] = []
    gaps, room = _denied(session, named, patterns), _ROOM
    for table in tables[arguments.offset :]:
        if described:
            lines, unread = table_lines(session, table, in_full=bool(patterns))
        else:
            lines, unread = [f"{table.name}({_size(session, table)})"], []
        room -= sum(len(line) + (5 if described else 2) for line in lines)
        if room < 0 and entries:
            break
        if room < 0:
            lines = _fitted(lines)
            unread += gap_of(pb.GAP_KIND_SIZE_LIMIT, [table.name])
        entries.append(lines)
        gaps += unread
    texts = [line for lines in entries for line in lines]
    if described:
        section = text_section(texts, note=LEGEND)
    else:
        starts = range(0, len(texts), _NAMES_PER_LINE)
        joined = (" ".join(texts[at : at + _NAMES_PER_LINE]) for at in starts)
        section = text_section(joined, note="table(rows); name tables to see columns")
    end, others = arguments.offset + len(entries), catalog.listing.unread_schemas
    notes = [
        f"{len(tables)} tables" * (end < len(tables)),
        f"no table matches {', '.join(unknown)}" * bool(unknown),
        f"other databases, read as name.table: {some(others)}" * bool(others and not patterns),
    ]
    coverage = covered(
        pb.COVERAGE_KIND_SCHEMA,
        gaps=merged(gaps),
        scope=_scope(session, described=described, in_full=bool(patterns)),
        offset=arguments.offset,
        next_offset=end if end < len(tables) else None,
        note=printable("; ".join(filter(None, notes))),
    )
    coverage.truncated |= room < 0
    return pb.Capture(sections=numbered([section]), coverage=coverage)


def _scope(session: Session, *, described: bool, in_full: bool) -> str:
    if described and session.catalog.lacks("triggers"):
        return "without triggers, which the account may not see"
    return "name tables for defaults and constraints" if described and not in_full else ""


def _denied(session: Session, tables: Sequence[Table], patterns: Sequence[str]) -> list[pb.Gap]:
    gaps = [gap for table in tables if table.denied for gap in reading_gaps(session, [table])]
    if not patterns or not all(map(session.catalog.named, patterns)):
        gaps += unlisted_tables(session.catalog)
    return gaps


def _fitted(lines: Sequence[str]) -> list[str]:
    kept, room = [], _ROOM
    for line in lines:
        if room > 0:
            kept.append(_clipped(line, room))
        room -= len(line) + 5
    return kept


def _size(session: Session, table: Table) -> str:
    rows = "view" if table.is_view else table_size(session, table) or "?"
    return rows + ", some hidden by a policy" * bool(session.row_policies([table]))


def table_lines(session: Session, table: Table, *, in_full: bool) -> tuple[list[str], list[pb.Gap]]:
    """The first line has its columns."""
    gaps = gap_of(
        pb.GAP_KIND_NOT_PERMITTED, [f"some columns of {table.name}"] * table.has_unlisted_columns
    )
    details: Details | None = Details()
    if in_full:
        details = session.try_asking(
            lambda connection: session.driver.read_details(connection, table)
        )
    if details is None:
        details = Details()
        gaps.append(trouble_gap(session, table))
    targets = {}
    for link in [
        *table.links,
        *(each for each in table.blocked_links if each.declared and each.table is table),
    ]:
        to_key = link.target_columns == link.target.key
        target = link.target.name + ("" if to_key else f".{','.join(link.target_columns)}")
        targets[link.columns] = f">{target}{'' if link.declared else ' (by name)'}"
    parts = [_column(table, c, targets.get((c.name,), ""), details) for c in table.columns.values()]
    parts += [f"{column.name} not permitted" for column in table.denied_columns]
    groups = [("key", table.key), *(("unique", names) for names in table.unique)]
    parts += [f"{role}({','.join(names)})" for role, names in groups if len(names) > 1]
    parts += [f"({','.join(names)}){target}" for names, target in targets.items() if len(names) > 1]
    head = f"{table.name}({_size(session, table)}): {', '.join(parts)}"
    if table.is_view and table.definition:
        head += f" = {_sql(table.definition)}"
    elif table.is_view:
        gaps += table.doubts
    rules = [f"trigger {trigger}" for trigger in table.triggers]
    indexes = [rule for rule in details.rules if rule.startswith("index ")]
    rules += [_sql(rule) for rule in dict.fromkeys(details.rules) if rule not in indexes]
    rules += (
        [f"index {', '.join(_sql(each.partition(' ')[2]) for each in indexes)}"] if indexes else []
    )
    rules += [f"comment {_comment(details.comment)}"] if details.comment else []
    lines = [head, *(f"{table.name} {rule}" for rule in rules)]
    if any(CUT in line for line in lines):
        way_on = "db.code has all of it" * table.is_view
        gaps += gap_of(pb.GAP_KIND_MORE, [f"{table.name} is cut at {CUT}"], way_on)
    return lines, gaps


def _column(table: Table, column: Column, target: str, details: Details) -> str:
    name, own = column.name, (column.name,)
    if column.hidden:
        return f"{name} hidden"
    default, choices, comment = (
        each.get(name) for each in (details.defaults, details.choices, details.comments)
    )
    declared = re.sub(r"^integer\b", "int", column.type)
    words = [
        name,
        declared
        + f"({','.join(map(literal, choices or ()))})" * bool(choices)
        + "?" * column.nullable
        + target,
        "key" if own == table.key else "unique" if own in table.unique else "",
        f"as {_sql(column.generated)}" if column.generated else "",
        f"default {_sql(str(default))}" if default else "",
        f"comment {_comment(str(comment))}" if comment else "",
    ]
    return " ".join(filter(None, words))


def _comment(text: str) -> str:
    return literal(redact(text), _LONGEST_COMMENT)


def _sql(text: str) -> str:
    """On one line. Blanks within a literal may be the bug, so they stay."""
    plain = re.sub(r"('[^']*')|(?:\s|--[^\n]*)+", lambda found: found[1] or " ", redact(text))
    return _clipped(plain.strip(), _LONGEST_SQL)


def _clipped(text: str, chars: int) -> str:
    return text if len(text) <= chars else text[: whole_units(text, 0, chars)[1]] + CUT
