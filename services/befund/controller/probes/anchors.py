"""Whether a probe selects a row or line that the diagnosis cites."""

from collections import defaultdict
from collections.abc import Iterable

from befund.captures import excerpt
from befund.controller.case.state import State
from befund.controller.checks.rows import cells_of
from befund.literals import is_cut
from befund.v1.capture_pb2 import Line, Section
from befund.v1.events_pb2 import CITATION_KIND_SHOWS, Citation

# For each table in a joined row, its parts' cells by column. Computed ones stand under "table()".
_Row = dict[str, list[dict[str, str]]]


class Anchors:
    def __init__(self, state: State, citations: Iterable[Citation], source: str) -> None:
        self._lines: set[tuple[str, int]] = set()
        self._rows: list[_Row] = []
        for citation in citations:
            capture = state.evidence[citation.span.evidence_id].capture
            if citation.kind == CITATION_KIND_SHOWS and capture.origin.source == source:
                for section in excerpt(capture, citation.span.positions):
                    self._add(section)

    def _add(self, section: Section) -> None:
        for line in section.lines:
            if line.cells:
                self._rows.append(_row(section, line))
            else:
                self._lines.add((section.name, line.number))

    def any_in(self, records: Section) -> bool:
        if not records.columns:
            return any((records.name, line.number) in self._lines for line in records.lines)
        return any(self._agreements(records))

    def surely_not_in(self, records: Section) -> bool:
        """Of rows. Those that have no column in common cannot be told apart."""
        return all(each is False for each in self._agreements(records))

    def _agreements(self, records: Section) -> Iterable[bool | None]:
        rows = (_row(records, line) for line in records.lines)
        return (_agree(row, cited) for row in rows for cited in self._rows)


def _row(section: Section, line: Line) -> _Row:
    parts = defaultdict[tuple[str, str], dict[str, str]](dict)
    for column, cell in cells_of(section, line).items():
        if not is_cut(cell):
            parts[column.table, column.prefix][column.name] = cell
    row: _Row = {}
    for (table, _), part in parts.items():
        row.setdefault(table or f"{section.name}()", []).append(part)
    return row


def _agree(row: _Row, cited: _Row) -> bool | None:
    """In each table that both have. None if they have no column in common."""
    agreed = {}
    for table in row.keys() & cited.keys():
        pairs = [(a, b) for a in row[table] for b in cited[table] if a.keys() & b.keys()]
        if pairs:
            agreed[table] = any(all(a[x] == b[x] for x in a.keys() & b.keys()) for a, b in pairs)
    # A sum or count depends on the query, so it counts only where nothing else does.
    stored = [same for table, same in agreed.items() if not table.endswith("()")]
    return all(stored or agreed.values()) if agreed else None
