"""Reading a row's cells, which a capture holds as exact literals."""

import re
from decimal import Decimal

CUT = "…"
_FOLDED = re.compile(r"(?:^|; )(?:all|and) ([^=;]+=.*)")
_FOLDED_CELL = re.compile(r"([^=]+)=([bx]?'(?:[^']|'')*'|[-+.\w]+)(?: |$)")
_WORDS = {"NULL": None, "true": True, "false": False}


def is_cut(cell: str) -> bool:
    return cell.endswith(CUT) or cell.startswith((CUT, f"b{CUT}"))


def value_in(cell: str) -> object:
    """What an uncut literal stands for."""
    if cell in _WORDS:
        return _WORDS[cell]
    if not cell.endswith("'"):
        return int(cell) if re.fullmatch(r"-?\d+", cell) else Decimal(cell)
    if cell.startswith("x"):
        return bytes.fromhex(cell[2:-1])
    text = cell[cell.index("'") + 1 : -1].replace("''", "'")
    text = text.encode("latin-1", "backslashreplace").decode("unicode_escape")
    return text.encode() if cell.startswith("b") else text


def folded_cells(note: str) -> dict[str, str]:
    """The cells that all rows share, which stand in their section's note, by column."""
    shared = _FOLDED.search(note)
    said = _FOLDED_CELL.findall(shared[1]) if shared else ()
    return {name: cell for names, cell in said for name in names.split(",")}


def without_folded_cells(note: str) -> str:
    return _FOLDED.sub("", note)
