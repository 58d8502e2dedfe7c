"""A probe's records, and their CSV, in which a spreadsheet finds no formula."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING

from befund.cli.connection import closable
from befund.errors import BefundError
from befund.gaps import gap_text
from befund.literals import value_in
from befund.outputs import LIST_MARK
from befund.report import words
from befund.v1.capture_pb2 import GAP_KIND_MORE, Coverage, Line, Section
from befund.v1.controller_pb2 import ReadAffectedRequest
from befund.v1.events_pb2 import Probe

if TYPE_CHECKING:
    from befund.v1.controller_pb2_grpc import ControllerServiceAsyncStub as Controller

_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
# Where a spreadsheet splits at semicolons or tabs, a cell can start in the middle of a value.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ \xa0"]{0,200}+[-=+@\uff0d\uff1d\uff0b\uff20])')
# Most cells are such a text: with no quote, no escape, and no place where a formula could start.
_PLAIN = re.compile(r"""'\w(?:[^'"\\;\t\r\n]++|; ?\w)*+'""")


@dataclass
class Read:
    probe: Probe = field(default_factory=Probe)
    records: int = 0
    coverage: Coverage = field(default_factory=Coverage)

    @property
    def left_out(self) -> str:
        gaps = "; ".join(map(gap_text, self.coverage.gaps))
        return gaps and f"This list is partial: {gaps}"


async def affected_records(
    controller: "Controller",
    case_id: str,
    probe: int,
    take: Callable[[Section], None] = lambda _: None,
    most: float = math.inf,
) -> Read:
    """A source that fails, at once or halfway, is an error."""
    read, request = Read(), ReadAffectedRequest(case_id=case_id, probe=probe)
    async with closable(controller.ReadAffected(request)) as items:
        async for item in items:
            read.probe.MergeFrom(item.probe)
            read.coverage.MergeFrom(item.coverage)
            if item.HasField("records"):
                read.records += len(item.records.lines)
                take(item.records)
            if read.records > most:
                read.coverage.gaps.add(kind=GAP_KIND_MORE, detail="the count stops here")
                return read
    if not read.coverage.kind:
        problem = "; ".join(gap.detail for gap in read.coverage.gaps)
        raise BefundError("UNAVAILABLE", f"the records cannot be read: {problem}")
    return read


class RecordList:
    """The first column numbers the records. Its heading is how befund knows the file again."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._has_heading = file, False
        self._number = 0

    def add(self, section: Section) -> None:
        self._head(section.columns or ("file", "line", "time", "text"))
        for line in section.lines:
            self._number += 1
            cells = map(_value, line.cells) if section.columns else _placed(section, line)
            self._write(str(self._number), cells)

    def close(self, left_out: str) -> None:
        """A list that is handed on still says that it is partial."""
        self._head(())
        if left_out:
            self._write(_quoted(left_out), ())

    def _head(self, columns: Iterable[str]) -> None:
        if not self._has_heading:
            self._has_heading = True
            self._write(LIST_MARK, map(_quoted, columns))

    def _write(self, first: str, cells: Iterable[str]) -> None:
        self._file.write(f"{','.join([first, *cells])}\r\n".encode(errors="backslashreplace"))


def _quoted(text: str) -> str:
    inert = text if _NUMBER.fullmatch(text) else _FORMULA.sub("'", text)
    return '"' + inert.replace('"', '""') + '"'


def _value(cell: str) -> str:
    """NULL is nothing, and so differs from an empty text."""
    if _PLAIN.fullmatch(cell):
        return f'"{cell[1:-1]}"'
    if cell == "NULL" or _NUMBER.fullmatch(cell):
        return "" if cell == "NULL" else cell
    whole, mark = cell.removesuffix("…"), "…" * cell.endswith("…")
    if not whole.startswith(("'", "b'")):
        return _quoted(cell)
    value = value_in(whole)
    return _quoted(f"{value.decode() if isinstance(value, bytes) else value}{mark}")


def _placed(section: Section, line: Line) -> list[str]:
    when = words.timestamp(line.time_ms) if line.HasField("time_ms") else ""
    return [_quoted(section.name), str(line.number), when, _quoted(line.indent + line.text)]
