"""One look-up's connection: read-only, and with one deadline for all its statements."""

import re
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import sqlalchemy as sa

from befund.literals import CUT
from befund.tool_gateway.clipping import unit_around
from befund.tool_gateway.database.catalog import Catalog, Column, Table
from befund.tool_gateway.database.cells import Row, bytes_in, visible_row
from befund.tool_gateway.database.dialects.driver import Driver, Expression
from befund.tool_gateway.tool import LookupFailed

Result = TypeVar("Result")
Select = sa.Select[*tuple[Any, ...]]

# Far more than is ever shown, so that redaction sees a secret whole.
MAX_CELL_CHARS = 65_536
# A search reads a cell this far.
HUGE_CELL_CHARS = 2**20
# For each statement of a look-up that visits many tables. MySQL waits a second for a lock.
GENTLE_SECONDS = 1.2
SMALL_TABLE_ROWS = 200
_SHORT_CELL_CHARS = 10_000
_LONGEST_UNIT = 170
_FIRST_ROWS = 100
_POLICY_SECONDS = 5.0
_LONGEST_SECONDS = 24 * 3600.0
MAX_COUNTED_ROWS = 10_000


class TimedOut(LookupFailed):
    def __init__(self) -> None:
        super().__init__(
            "cancelled at the time limit; narrow it with a filter on an indexed column"
        )


class _GaveUp(Exception):
    """A statement failed or took long, and the session can go on."""


class Session:
    catalog: Catalog

    def __init__(self, driver: Driver, connection: sa.Connection, deadline: float) -> None:
        self.driver, self.connection, self._deadline = driver, connection, deadline
        # Why the last statement that was tried gently gave nothing.
        self.trouble: LookupFailed = TimedOut()
        self._gentle_seconds = GENTLE_SECONDS
        self._policies: dict[Table, list[str]] = {}
        with self._failures():
            driver.begin(connection)
            self.snapshot = driver.snapshot(connection)

    def snapshot_so_far(self) -> str:
        if not self.snapshot:
            return ""
        with self._failures():
            return self.snapshot if self.snapshot == self.driver.snapshot(self.connection) else ""

    def uses(self, table: Table) -> None:
        if table.is_view:
            # It may depend on the time of day.
            self.snapshot = ""

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def end_within(self, seconds: float) -> None:
        self._deadline = min(self._deadline, time.monotonic() + seconds)

    def share_time(self, statements: int) -> None:
        """Lets the next gentle ones take longer, if only so many are still to come."""
        self._gentle_seconds = max(GENTLE_SECONDS, min(self.seconds_left(), 60) / statements)

    def ask(self, question: Callable[[sa.Connection], Result]) -> Result:
        """For the driver's own statements."""
        with self._limited():
            return question(self.connection)

    def try_asking(self, question: Callable[[sa.Connection], Result]) -> Result | None:
        """None if it fails or takes long. The session goes on."""
        with suppress(_GaveUp), self._gently():
            return question(self.connection)
        return None

    def row_policies(self, tables: Sequence[Table]) -> dict[Table, list[str]]:
        """Not from the catalog, which may be some seconds old. Answered even when time is up."""
        if new := [table for table in tables if table not in self._policies]:
            with self._failures():
                self._limit_to(_POLICY_SECONDS)
                found = self.driver.row_policies(self.connection, new)
            self._policies |= {table: found.get(table, []) for table in new}
        return {table: self._policies[table] for table in tables if self._policies[table]}

    def rows(self, statement: Select) -> Sequence[Sequence[Any]]:
        with self._limited():
            return self.connection.execute(statement).all()

    def try_rows(self, statement: Select) -> Sequence[Sequence[Any]] | None:
        return self.try_asking(lambda connection: connection.execute(statement).all())

    def batches(
        self, statement: Select, size: int = 2000
    ) -> Generator[Sequence[Sequence[Any]], None, None]:
        """All rows, however many. Until it ends or is closed, no other statement can run."""
        options, wanted = {"stream_results": True, "max_row_buffer": size}, min(size, 100)
        with self._limited():
            found = self.connection.execute(statement, execution_options=options)
            is_open = True
            try:
                while is_open and (batch := found.fetchmany(wanted)):
                    if not (is_open := len(batch) == wanted):
                        found.close()
                    yield batch
                    if is_open and self.seconds_left() <= 0:
                        raise TimedOut
                    wanted = size
            except (GeneratorExit, TimedOut):
                if is_open:
                    self.driver.abandon(self.connection)
                raise
            finally:
                if not self.connection.invalidated:
                    found.close()

    def count_up_to(self, statement: Select, most: int = MAX_COUNTED_ROWS) -> int | None:
        """Stops at one more than `most`."""
        ones = statement.with_only_columns(
            sa.literal_column("1", sa.Integer), maintain_column_froms=True
        )
        some = ones.order_by(None).offset(None).limit(most + 1).subquery()
        counted = self.try_rows(sa.select(sa.func.count()).select_from(some))
        return int(counted[0][0]) if counted else None

    def fetch(
        self,
        table: Table,
        condition: Expression | None,
        limit: int,
        source: sa.FromClause | None = None,
        cell_chars: int = MAX_CELL_CHARS,
    ) -> list[Row] | None:
        """The newest whole rows, redacted; None if they cannot be had gently."""
        statement, names = self._newest(table, condition, source, cell_chars)
        found = self.try_rows(statement.limit(limit)) if names else []
        if found is None:
            return None
        cells = ([_cut_cleanly(cell, cell_chars) for cell in row] for row in found)
        rows = (dict(zip(names, row, strict=True)) for row in cells)
        return [visible_row(table, row, self.catalog.hidden) for row in rows]

    def small_table(self, table: Table) -> list[Row] | None:
        """All its rows as they are stored, not redacted. None unless they are few and short."""
        statement, names = self._newest(table, None, None, _SHORT_CELL_CHARS)
        found = self.try_rows(statement.limit(SMALL_TABLE_ROWS + 1))
        if found is None or len(found) > SMALL_TABLE_ROWS:
            return None
        texts = (cell for row in found for cell in row if isinstance(cell, str | bytes))
        if any(len(text) >= _SHORT_CELL_CHARS for text in texts):
            return None
        return [dict(zip(names, row, strict=True)) for row in found]

    def sift(
        self,
        table: Table,
        condition: Expression,
        limit: int,
        wanted: Callable[[Row], bool],
        *,
        promising: Callable[[Row], bool] = bool,
        source: sa.FromClause | None = None,
        cell_chars: int = MAX_CELL_CHARS,
    ) -> tuple[list[Row], bool]:
        """As `fetch`, but only `wanted` rows count towards the limit. False if it gave up.

        Redaction takes time, so `promising` first sees each row as it is stored.
        """
        statement, names = self._newest(table, condition, source, cell_chars)
        rows: list[Row] = []
        # Mostly the first rows suffice, and a limit spares the database the rest.
        first = statement.limit(_FIRST_ROWS + limit)
        for attempt, options in ((first, {}), (statement, {"yield_per": 200})):
            before, rows, read = rows, [], 0
            try:
                with (
                    self._gently() as deadline,
                    self.connection.execute(attempt, execution_options=options) as found,
                ):
                    for cells in found:
                        read += 1
                        if promising(raw := dict(zip(names, cells, strict=True))):
                            row = visible_row(table, raw, self.catalog.hidden)
                            rows += [row] if wanted(row) else []
                        if len(rows) == limit:
                            return rows, True
                        if time.monotonic() > deadline:
                            raise TimedOut
            except _GaveUp:
                return max(before, rows, key=len), False
            if read < _FIRST_ROWS + limit:
                break
        return rows, True

    def _newest(
        self, table: Table, condition: Expression | None, source: sa.FromClause | None, chars: int
    ) -> tuple[Select, list[str]]:
        """A statement, and the names of its columns."""
        self.uses(table)
        source = table.sql if source is None else source
        # The names of settings are needed even if they are hidden.
        names = {name for names in table.setting_names.values() for name in names}
        columns = [c for c in table.columns.values() if not c.hidden or c.name in names]
        statement = sa.select(*(bounded(c, self.value_of(c, source), chars) for c in columns))
        statement = statement.order_by(*(source.c[name].desc() for name in table.visible_key))
        statement = statement if condition is None else statement.where(condition)
        return statement, [column.name for column in columns]

    def value_of(self, column: Column, source: sa.FromClause) -> Expression:
        return self.driver.readable(column, source.c[column.name])

    def bind(self, column: Column, value: object) -> Expression:
        if column.kind == "bytes" and isinstance(value, str):
            value = bytes_in(value) or value
        return self.driver.bind(self.driver.comparable(column, value))

    def equals(self, table: Table, values: Mapping[str, object]) -> Expression:
        columns = table.columns
        return sa.and_(*(self._equals(table, columns[n], value) for n, value in values.items()))

    def _equals(self, table: Table, column: Column, value: object) -> Expression:
        cell = table.sql.c[column.name]
        if not self.driver.enforces_types and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", str(value)):
            # A column without a type keeps 7 and '7' apart, but a foreign key does not.
            return cell.in_([self.driver.bind(str(value)), self.driver.bind(int(str(value)))])
        return cell == self.bind(column, value)

    @contextmanager
    def _gently(self) -> Iterator[float]:
        """Yields the time at which to give up."""
        seconds = self._gentle_seconds
        try:
            with self._limited(seconds):
                yield min(self._deadline, time.monotonic() + seconds)
        except LookupFailed as error:
            self.trouble = error
            raise _GaveUp from None

    @contextmanager
    def _limited(self, seconds: float = _LONGEST_SECONDS) -> Iterator[None]:
        seconds = min(seconds, self.seconds_left())
        if seconds <= 0:
            raise TimedOut
        with self._failures():
            self._limit_to(seconds)
            yield

    def _limit_to(self, seconds: float) -> None:
        if self.connection.invalidated:
            self.snapshot = ""
            self.connection.rollback()
            self.driver.begin(self.connection)
        self.driver.limit_time(self.connection, seconds)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        """The session can go on after each."""
        driver = self.driver
        try:
            yield
        except driver.errors as wrapped:
            error = getattr(wrapped, "orig", wrapped)
            cause = driver.explain(error)
            if not self.connection.invalidated:
                with suppress(*driver.errors):
                    driver.recover(self.connection)
                    cause = (
                        driver.describe_locks(self.connection) if driver.met_lock(error) else cause
                    )
            if driver.timed_out(error):
                raise TimedOut from None
            raise LookupFailed(f"{driver.name}: {cause}") from None


def _cut_cleanly(cell: Any, chars: int) -> Any:
    """The database's cut may have gone through an address."""
    is_cut = isinstance(cell, str) and len(cell) == chars
    return cell[: unit_around(cell, chars - _LONGEST_UNIT)[0]] + CUT if is_cut else cell


def may_be_huge(column: Column) -> bool:
    return column.is_free_text and not ("char(" in column.type and column.kind == "text")


def bounded(column: Column, value: Expression, chars: int = MAX_CELL_CHARS) -> Expression:
    """So that a huge cell stays in the database."""
    if not may_be_huge(column):
        return value
    most = sa.literal_column(str(chars), sa.Integer)
    start = sa.func.substr(value, sa.literal_column("1"), most)
    return sa.case((sa.func.length(value) > most, start), else_=value)
