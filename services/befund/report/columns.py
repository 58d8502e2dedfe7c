"""Which columns of a quoted row a claim needs: the keys, and those that it names or quotes."""

import calendar
import re
from collections.abc import Sequence
from decimal import Decimal

from befund.literals import folded_cells, without_folded_cells

_KEY = re.compile(r"(?i:(?:^|[._])id$)|[a-z]I[dD]$|\(|^count$")
_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[^\W\d_][^\W\dA-Z_]*|\d+")
# A sentence names `surcharge_cents` or `added_on` without these.
_FILLERS = "at on is has of from to first last cents code ms"
_STEM_CHARS = 7
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_QUOTED = re.compile(r"`([^`]{3,})`|\"([^\"]{3,})\"|(?<!\w)'([^']{3,})'(?!\w)")
_DATE = re.compile(r"(\d{4}-(0[1-9]|1[0-2])-(\d\d))")
_NOTHING = re.compile(r"\b(?:null|none|empty|missing|blank|unset)\b")


def needed(columns: Sequence[str], rows: Sequence[Sequence[str]], claim: str) -> list[int]:
    said = _Said(claim)
    return [
        at
        for at, column in enumerate(columns)
        if at == 0
        or _KEY.search(column)
        or said.names(column)
        or any(said.quotes(row[at]) for row in rows if at < len(row))
    ]


def needed_of_note(note: str, claim: str) -> str:
    """A note may hold the cells that all rows share."""
    said = _Said(claim)
    shared = folded_cells(note).items()
    kept = " ".join(f"{x}={cell}" for x, cell in shared if said.names(x) or said.is_about(cell))
    return "; ".join(filter(None, [without_folded_cells(note), kept and f"with {kept}"]))


class _Said:
    def __init__(self, claim: str) -> None:
        self._text, self._words = claim.lower(), _stems(claim)
        self._quoted = [found[found.lastindex or 0] for found in _QUOTED.finditer(self._text)]
        # A comma may group digits or be the decimal point.
        readings = f"{claim.replace(',', '')} {claim.replace(',', '.')}"
        numbers = set(map(Decimal, _NUMBER.findall(readings)))
        self._numbers = numbers | {100 * each for each in numbers}  # money is often kept in cents

    def names(self, column: str) -> bool:
        name = column.rpartition(".")[2]
        telling = _stems(name) - _stems(_FILLERS)
        return self._has(name.lower()) or bool(telling and telling <= self._words)

    def is_about(self, cell: str) -> bool:
        """Too many cells are blank, 0 or 1 for a sentence to point at one by its value."""
        return cell not in ("NULL", "''", "0", "1") and self.quotes(cell)

    def quotes(self, cell: str) -> bool:
        value = cell.removeprefix("'").removesuffix("'").replace("''", "'").strip().lower()
        if cell == "NULL" or not value:
            return bool(_NOTHING.search(self._text))
        if _NUMBER.fullmatch(value.removeprefix("-")):
            return abs(Decimal(value)) in self._numbers
        if date := _DATE.match(value):
            month, day = calendar.month_name[int(date[2])].lower(), int(date[3])
            return date[1] in self._text or any(
                map(self._has, (f"{day} {month}", f"{month} {day}"))
            )
        return self._has(value) or any(piece in value for piece in self._quoted)

    def _has(self, text: str) -> bool:
        whole = rf"(?<![a-z0-9]){re.escape(text)}(?![a-z0-9])"
        return text in self._text and re.search(whole, self._text) is not None


def _stems(text: str) -> set[str]:
    """The start of a word is the same in "escalated" and `last_escalation`."""
    return {word.lower().removesuffix("s")[:_STEM_CHARS] for word in _WORD.findall(text)}
