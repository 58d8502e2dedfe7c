"""The shape of a database in few words: likely tables with their columns, the others by name."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby

from befund.tool_gateway.database.catalog import Table, squeeze
from befund.tool_gateway.database.leads.nearness import Scores
from befund.tool_gateway.database.leads.samples import Sample
from befund.tool_gateway.database.sections import size, text_section
from befund.v1.capture_pb2 import Section

_TOP_TABLES = 5
_MOST_DESCRIBED = 11
# After the top tables, a chance of this much pays for a hundred characters.
_CHANCE_PER_100_CHARS = 0.05
# Of a wider table, the columns that are the same in every row are only counted.
_VERY_WIDE = 24
_NAMES_SHARE = 0.33
# The least likely tables are only counted.
_MOST_NAMED = 40
_MOST_WITH_TRIGGERS = 4


def outline(
    samples: Mapping[Table, Sample], ranking: Scores, told: Collection[Table], room: int
) -> list[Section]:
    """`told` are the tables whose columns are shown elsewhere."""
    tables = [t for at, t in enumerate(ranking) if at < _TOP_TABLES or not samples[t].is_empty]
    empty = len(ranking) - len(tables)
    tables = [table for table in tables if table not in told]
    triggers = _triggers([table for table in ranking if table.triggers])
    described: dict[Table, str] = {}

    def section(others: Sequence[Table]) -> Section:
        unnamed = len(tables) - len(described) - len(others)
        rest = [_names(others), unnamed and f"+{unnamed} more", empty and f"+{empty} empty"]
        names = " ".join(each for each in rest if isinstance(each, str) and each)
        return text_section(
            filter(None, [*described.values(), triggers, names and f"other tables: {names}"])
        )

    top = list(ranking)[:_TOP_TABLES]
    names_room = min(int(room * _NAMES_SHARE), len(_names(tables)))
    for table in tables[:_MOST_DESCRIBED]:
        line = _described(samples[table])
        is_worth_it = table in top or ranking[table] >= _CHANCE_PER_100_CHARS * len(line) / 100
        kept_free = 0 if table in top else names_room
        if is_worth_it and size(section([])) + len(line) + 5 + kept_free <= room:
            described[table] = line
    others = [table for table in tables if table not in described][:_MOST_NAMED]
    while others and size(section(others)) > room:
        others.pop()
    return (
        [section(others)] if described or others or (triggers and size(section([])) <= room) else []
    )


def _triggers(tables: Sequence[Table]) -> str:
    """A trigger changes rows, and no search of the code finds it."""
    named = [
        f"{table.name}({', '.join(each.name for each in table.triggers[:3])}"
        f"{', …' * (len(table.triggers) > 3)})"
        for table in tables[:_MOST_WITH_TRIGGERS]
    ]
    more = f" +{len(tables) - len(named)} more" * (len(tables) > len(named))
    return f"triggers on: {' '.join(named)}{more}" if tables else ""


def _described(sample: Sample) -> str:
    table = sample.table
    # A key's target is left out where the column's name tells it.
    targets = {
        link.columns[0]: f">{link.target.name}"
        for link in table.links
        if squeeze(link.columns[0]).removesuffix("id") not in squeeze(link.target.name)
    }
    names = [column.name for column in table.visible]
    kept = [name for name in names if len(names) <= _VERY_WIDE or not sample.is_constant(name)]
    columns = " ".join(name + targets.get(name, "") for name in kept)
    if len(kept) < len(names):
        columns += f" (and {len(names) - len(kept)} that never vary)"
    rows = "view" if table.is_view else sample.size and f"{sample.size} rows"
    return f"{table.name}({rows}) {columns}" if rows else f"{table.name}: {columns}"


def _names(tables: Iterable[Table]) -> str:
    """With a shared prefix written once: shop_{order,payment}."""
    parts = []
    split = sorted(table.name.partition("_") for table in tables)
    for prefix, group in groupby(split, key=lambda name: name[0] + name[1]):
        rests = [rest for *_, rest in group]
        parts.append(f"{prefix}{{{','.join(rests)}}}" if len(rests) > 1 else prefix + rests[0])
    return " ".join(parts)
