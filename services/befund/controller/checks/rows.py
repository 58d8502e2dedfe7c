"""A row's cells, with those that its section's heading holds for all rows."""

from typing import NamedTuple

from befund.captures import origins_of
from befund.literals import folded_cells
from befund.v1.capture_pb2 import SECTION_KIND_ROWS, Line, Section


class Column(NamedTuple):
    # Empty for a computed value.
    table: str
    name: str
    # Tells the parts of a table that is joined to itself apart.
    prefix: str = ""


def cells_of(section: Section, line: Line) -> dict[Column, str]:
    cells = {}
    origins = origins_of(section)
    for origin, label, cell in zip(origins, section.columns, line.cells, strict=False):
        table, _, name = origin.rpartition(".")
        prefix = label.rpartition(".")[0] if origin else ""
        cells[Column(table, name or label, prefix)] = cell
    shared = folded_cells(section.note) if section.kind == SECTION_KIND_ROWS else {}
    for label, cell in shared.items():
        prefix, _, name = label.rpartition(".")
        cells[Column(prefix or section.name, name, prefix)] = cell
    return cells
