"""Marking a result that was read under other lists, from what it still tells of its columns."""

import re
from collections.abc import Iterator

from befund.captures import origins_of
from befund.literals import folded_cells
from befund.tool_gateway.personal.marks import Marks, uncut_value
from befund.tool_gateway.personal.rules import Claim, Proof, Rules
from befund.v1.capture_pb2 import Capture, Line, Personal, Section

_STRING = r'"((?:[^"\\]|\\.)*)"'
# These tell nothing of the values that they are taken from.
_COUNTED = r"(?i)\b(?:count|length)\([^()]*\)"


def mark_stored(capture: Capture, rules: Rules, of_cells: Rules) -> list[Personal]:
    """`of_cells` has the hidden columns too."""
    marks = Marks(rules)
    # A pattern does not match what a cut has left of its value.
    for value in rules.spelt_out:
        marks.note_value(value)
    for section in capture.sections:
        shared = folded_cells(section.note)
        names = [*shared, *section.columns]
        claims = [_of_shared(section.name, label, of_cells) for label in shared]
        claims += _claims(section, capture.call.arguments, of_cells)
        for line in section.lines or [Line()]:
            cells = list(map(uncut_value, [*shared.values(), *line.cells]))
            for name, own, cell in zip(names, claims, cells, strict=False):
                # In a table of names and values, another cell tells what this one is.
                steps = [each.split(".") for each in cells if "val" in name.lower()]
                named = [claim.at(each) for claim in own for each in steps]
                for claim in (*own, *(each for each in named if each.proof is Proof.LISTED)):
                    marks.note_places(cell, of_cells.places(cell, claim), 0, len(cell))
    del capture.personal[:]
    marks.mark(capture)
    return list(capture.personal)


def _of_shared(table: str, label: str, rules: Rules) -> list[Claim]:
    """A cell that all rows share has no origin, but a joined one has its table in front."""
    prefix, _, column = label.rpartition(".")
    return [rules.of_column(prefix or table, column), rules.anywhere.at(label.split("."))]


def _claims(section: Section, arguments: str, rules: Rules) -> Iterator[list[Claim]]:
    """By column. A computed one has those of the listed columns that its expression names."""
    origins = origins_of(section)
    tables = {section.name, *(each.rpartition(".")[0] for each in origins if each)}
    tables.update(re.findall(r'"table":"([^\s"]+)', arguments))
    for name, origin in zip(section.columns, origins, strict=False):
        if origin:
            table, _, column = origin.rpartition(".")
            yield [rules.of_column(table, column)]
            continue
        texts = re.findall(_STRING, arguments)
        expression = " ".join([name, *(each for each in texts if each.endswith(f" {name}"))])
        words = re.findall(r"\w+", re.sub(_COUNTED, "", expression))
        columns = (rules.of_column(table, word) for table in sorted(tables) for word in words)
        claims = (claim.at(path) for claim in columns for path in ((), words))
        yield [each for each in dict.fromkeys(claims) if each.proof is Proof.LISTED]
