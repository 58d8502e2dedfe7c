"""Which of the values that a query computes are personal, or parts of personal ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from befund.pseudonyms.spellings import BIRTHDATE
from befund.tool_gateway.database.query.joins import Field
from befund.tool_gateway.database.query.plan import Output
from befund.tool_gateway.database.query.traces import Trace, shown_args, shown_parts
from befund.tool_gateway.database.query.tree import PATHS, Node, Tree, Value, path_of
from befund.tool_gateway.personal.marks import current_marks, text_of
from befund.tool_gateway.personal.rules import Claim

# These give a value as it is, but for case and blanks.
_KEEPING = (
    "lower",
    "upper",
    "trim",
    "ltrim",
    "rtrim",
    "text",
    "binary",
    "coalesce",
    "case",
    "min",
    "max",
)
_KEEPING_A_DATE = ("time", "start")


def note_personal(
    outputs: Sequence[Output], rows: Sequence[Sequence[Any]], traces: Sequence[Trace]
) -> None:
    marks = current_marks()
    for at, tree in enumerate(each.tree for each in outputs):
        parts = list(shown_parts(tree))
        constants = {str(x.value).strip().casefold() for x in parts if isinstance(x, Value)}
        claims = [replace(each, constants=frozenset(constants)) for each in _claims(tree)]
        own = [each for each in traces if each.field in parts and each.kind]
        if not (claims or own):
            continue
        is_piece = all(x.op in (*_KEEPING, *PATHS, "substr") for x in parts if isinstance(x, Node))
        for cell in dict.fromkeys(text_of(row[at]) for row in rows if row[at] is not None):
            marks.note(claims, cell)
            for trace in own if cell.strip().casefold() not in constants else ():
                if is_piece and trace.is_whole:
                    marks.note_places(cell, trace.places_in(cell), 0, len(cell))
                else:
                    marks.note([Claim(trace.kind).part()], cell)


def _claims(tree: Tree) -> Iterator[Claim]:
    if isinstance(tree, Field):
        yield from tree.column.personal
    elif isinstance(tree, Node) and tree.op in PATHS:
        keys = [step for step in path_of(tree) if isinstance(step, str)]
        yield from (each.at(keys) for each in (Claim(), *_claims(tree.args[0])))
    elif isinstance(tree, Node):
        for claim in (each for arg in shown_args(tree) for each in _claims(arg)):
            is_date = tree.op in _KEEPING_A_DATE and claim.kind == BIRTHDATE
            yield claim if tree.op in _KEEPING or is_date or not claim.kind else claim.part()
