"""A query's rows, in order and redacted."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from befund.redaction.values import MARK
from befund.tool_gateway.database.cells import (
    is_card,
    names_a_secret,
    redacted,
    redacted_cell,
    setting_claims,
)
from befund.tool_gateway.database.dialects.driver import Expression
from befund.tool_gateway.database.query.joins import Field, fields_in
from befund.tool_gateway.database.query.plan import Order, Plan
from befund.tool_gateway.database.query.reading import Reading, may_read_secrets, never_fails
from befund.tool_gateway.database.query.selection import Selection
from befund.tool_gateway.database.query.tree import RANGES, Node, Tree, values_of
from befund.tool_gateway.database.query.watches import Scope, every_row, learn
from befund.tool_gateway.database.session import MAX_CELL_CHARS, MAX_COUNTED_ROWS, Select, bounded
from befund.tool_gateway.personal.marks import current_marks

Row = Sequence[Any]

# How far past a page the rows are checked one by one, before all are.
_MOST_SPARE_ROWS = 20_000
# As many rows are counted if each has to be checked, or the table is large.
_MOST_CHECKED_ROWS = 300


class Cells:
    """The values that a row is read with, and the cells that are made of them."""

    def __init__(
        self, reading: Reading, trees: Sequence[Tree], chars: int = MAX_CELL_CHARS
    ) -> None:
        self._hidden, self._trees = reading.sql.session.catalog.hidden, trees
        # A setting's name decides whether its value is shown, so it is read too.
        self._naming = [
            (at, name)
            for at, tree in enumerate(trees)
            if isinstance(tree, Field)
            for name in tree.naming
        ]
        self.values = [
            bounded(tree.column, reading.stored(tree), chars)
            if isinstance(tree, Field)
            else reading.term(tree).sql
            for tree in (*trees, *(name for _, name in self._naming))
        ]

    def of(self, raw: Row) -> list[Any]:
        row = [cell_of(tree, value) for tree, value in zip(self._trees, raw, strict=False)]
        for (at, field), name in zip(self._naming, raw[len(row) :], strict=False):
            if row[at] is not None and names_a_secret(field.member.table, name, self._hidden):
                row[at] = MARK
            elif isinstance(value := self._trees[at], Field):
                current_marks().note(setting_claims(value.column, [name]), row[at])
        return row


def cell_of(tree: Tree, value: Any) -> Any:
    """Databases pad a computed number with zeros, each in its own way."""
    if isinstance(tree, Field):
        return redacted_cell(tree.member.table, tree.column.name, value)
    if isinstance(value, Decimal):
        whole, _, fraction = f"{value:f}".partition(".")
        return Decimal(f"{whole}.{fraction.rstrip('0')}") if len(fraction) > 10 else value
    return MARK if isinstance(value, float) and is_card(value) else redacted(value)


class Rows:
    def __init__(self, selection: Selection, plan: Plan, order: Sequence[Order]) -> None:
        self._selection, self._plan, self._session = selection, plan, selection.sql.session
        self._keys = [field for member in plan.joins.named for field in member.key]
        self._order = order
        trees = [each.tree for each in order]
        self._sorts_safely = all(map(never_fails, trees))
        self._sorting = selection.reading(*trees, blank=True)

    @property
    def sorts_by_text(self) -> bool:
        return not all(subject.is_number for subject in self._sorting.masks)

    def page(self, trees: Sequence[Tree], offset: int, count: int) -> list[list[Any]]:
        late = [tree for tree in trees if not isinstance(tree, Field) and may_read_secrets(tree)]
        has_keys = all(member.key for member in self._plan.joins.named)
        if not (late and has_keys) or any(field.column.nullable for field in self._keys):
            cells = self._cells(trees)
            return list(map(cells.of, self._fetch(cells.values, offset, count)))
        # Only the page's cells need to be looked at before something is computed of them.
        early = [tree for tree in trees if tree not in late]
        cells, keys = self._cells(early), [self._sorting.stored(field) for field in self._keys]
        found = self._fetch([*keys, *cells.values], offset, count)
        computed = self._computed(late, [tuple(row[: len(keys)]) for row in found])
        rows = []
        for row in found:
            values = [*cells.of(row[len(keys) :]), *computed[tuple(row[: len(keys)])]]
            by_tree = dict(zip([*early, *late], values, strict=True))
            rows.append([by_tree[tree] for tree in trees])
        return rows

    def all(self, trees: Sequence[Tree], chars: int) -> tuple[Select, Cells]:
        cells = self._cells(trees, chars)
        self._settle()
        return self._sorted(self._selection.settled(), cells.values), cells

    def total(self) -> tuple[int, bool] | None:
        """How many rows there are, and whether there are more than that."""
        scope, sieves = self._selection.so_far()
        # The same limit with sieves as after them, which tells nothing of what they met.
        is_costly = self._selection.can_wait or self._plan.is_large
        most = _MOST_CHECKED_ROWS if is_costly else MAX_COUNTED_ROWS
        while sieves:
            witnesses = [value for sieve in sieves for value in sieve.witnesses]
            if (rows := self._session.try_rows(scope.select(*witnesses).limit(most + 1))) is None:
                return None
            if not sum(learn(sieves, row) for row in rows):
                return min(len(rows), most), len(rows) > most
            scope, sieves = self._selection.so_far()
        counted = self._session.count_up_to(scope.select(), most)
        return None if counted is None else (min(counted, most), counted > most)

    def _cells(self, trees: Sequence[Tree], chars: int = MAX_CELL_CHARS) -> Cells:
        computed = [tree for tree in trees if not isinstance(tree, Field)]
        reading = self._selection.reading(*computed, is_shown=True)
        if reading.needs_all_cells or reading.sieves:
            reading.settle(self._selection.settled())
        return Cells(reading, trees, chars)

    def _computed(self, trees: list[Tree], keys: list[tuple[Any, ...]]) -> dict[Row, list[Any]]:
        if not keys:
            return {}
        reading, session = self._selection.reading(*trees, is_shown=True), self._session
        columns = [field.member.sql.c[field.column.name] for field in self._keys]

        def is_row(key: Row) -> Expression:
            parts = zip(self._keys, columns, key, strict=True)
            return sa.and_(
                *(c.is_(None) if x is None else c == session.bind(f.column, x) for f, c, x in parts)
            )

        scope = Scope(self._selection.sure.source).within(sa.or_(*map(is_row, keys)))
        reading.settle(scope)
        cells, size = Cells(reading, trees), len(columns)
        found = session.rows(scope.select(*map(reading.stored, self._keys), *cells.values))
        return {tuple(row[:size]): cells.of(row[size:]) for row in found}

    def _settle(self) -> None:
        self._sorting.settle(self._selection.settled())

    def _fetch(self, values: list[Expression], offset: int, count: int) -> list[Row]:
        """Reads the page along with the cells that decided it, until none of them is news."""
        if not self._sorts_safely or self._sorting.sieves:
            self._settle()
        spare, skips_secrets = 0, True
        while True:
            scope, sieves = self._selection.so_far()
            masks = [mask for mask in self._sorting.masks.values() if not mask.settled]
            if not (watches := [*sieves, *masks]):
                statement = self._sorted(scope, values).limit(count).offset(offset or None)
                return list(self._session.rows(statement))
            witnesses = [value for watch in watches for value in watch.witnesses]
            statement = self._sorted(scope, [*values, *witnesses], skips_secrets=skips_secrets)
            page, is_news = [], False
            with self._reading(statement, offset + count + spare) as rows:
                for at, row in enumerate(rows):
                    is_news |= learn(watches, row[len(values) :]) and at < offset + count
                    page += [row[: len(values)]] if offset <= at < offset + count else []
            if is_news:
                spare = max(200, 4 * spare)
                if spare > _MOST_SPARE_ROWS:
                    self._selection.settled() if sieves else self._settle()
                    spare = 0
            elif len(page) < count and skips_secrets and self._secrets_in(self._order[:1]):
                skips_secrets = False
            else:
                return page

    @contextmanager
    def _reading(self, statement: Select, limit: int) -> Iterator[Iterator[Row]]:
        if limit > _MOST_CHECKED_ROWS:
            with every_row(self._session, statement.limit(limit)) as rows:
                yield rows
        else:
            yield iter(self._session.rows(statement.limit(limit)))

    def _sorted(
        self, scope: Scope, values: list[Expression], *, skips_secrets: bool = False
    ) -> Select:
        """A cell with a secret comes last. Left out for now, it keeps no index from the order."""
        sorting: list[Expression] = []
        for at, each in enumerate(self._order):
            value = self._sorting.term(each.tree).sql
            if (secrets := self._secrets_in([each])) and skips_secrets and not at:
                scope = scope.within(sa.not_(sa.or_(*secrets)))
                value = self._sorting.raw.term(each.tree).sql
            elif secrets:
                sorting.append(
                    sa.case(
                        (sa.or_(*secrets), sa.literal_column("1")), else_=sa.literal_column("0")
                    )
                )
            sorting.append(value.desc() if each.descending else value)
        # The keys make pages stable. Running the same way as the order, they can share its index.
        keys = [field.member.sql.c[field.column.name] for field in self._tie_breakers()]
        backwards = bool(self._order) and self._order[-1].descending
        return scope.select(*values).order_by(
            *sorting, *(x.desc() if backwards else x for x in keys)
        )

    def _secrets_in(self, order: Sequence[Order]) -> list[Expression]:
        fields = [field for each in order for field in fields_in(each.tree)]
        masks = self._sorting.masks.values()
        return [
            each.holds_a_secret() for each in masks if each.is_used and each.subject.field in fields
        ]

    def _tie_breakers(self) -> list[Field]:
        """None where they would keep an index from the order, which it alone makes stable."""
        plan, trees = self._plan, [each.tree for each in self._order]
        fields = [
            tree for tree in trees if isinstance(tree, Field) and tree.member is plan.joins.first
        ]
        if plan.query.join or not fields or fields != trees:
            return self._keys
        is_unique = tuple(field.column.name for field in fields) in plan.joins.first.table.unique
        used = {field for tree in (*trees, *plan.where) for field in fields_in(tree)}
        is_alone = used == {fields[0]} and fields[0].column.indexed
        by_index = is_unique or (is_alone and not self._selection.sql.index_ends_with_key)
        return (
            [] if by_index and plan.is_large and not self._secrets_in(self._order) else self._keys
        )


def order_of(plan: Plan) -> Sequence[Order]:
    """Unasked, the rows of a large table come in the order of the index that finds them."""
    tests = [
        (tree.op != "=", tree.args[0])
        for tree in plan.where
        if isinstance(tree, Node) and tree.op in ("=", *RANGES) and values_of(tree.args[1:])
    ]
    served = [
        field
        for _, field in sorted(tests, key=lambda each: each[0])
        if isinstance(field, Field) and field.member is plan.joins.first and field.column.indexed
    ]
    return [Order(served[0])] if served and not plan.order and plan.is_large else plan.order
