"""Cells as exact literals, with their secrets taken out."""

import json
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from befund.literals import CUT
from befund.redaction.columns import HiddenColumns
from befund.redaction.names import Secrecy, secrecy
from befund.redaction.secrets import redact
from befund.redaction.values import MARK
from befund.tool_gateway.clipping import whole_units
from befund.tool_gateway.database.catalog import Column, Table
from befund.tool_gateway.database.hidden_keys import without_keys
from befund.tool_gateway.key_paths import KeyPaths, is_under
from befund.tool_gateway.personal.marks import current_marks, text_of
from befund.tool_gateway.personal.rules import Claim

# The visible columns' redacted values, by name.
Row = dict[str, Any]

# The one secret that a number can be is a card's, of 13 digits or more.
LEAST_CARD = 10**12
_NO_CARD = 10**19
_ANY = Claim()
_JSON_ESCAPES = re.compile(r'(?:\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))+')


def redacted(value: Any, hidden_keys: KeyPaths = frozenset()) -> Any:
    if isinstance(value, str):
        return redact(without_keys(value, hidden_keys))
    if isinstance(value, bytes):
        # Hexadecimal would hide a secret from the eye only.
        return redacted(value.decode("latin-1"), hidden_keys).encode("latin-1", "backslashreplace")
    return value


def names_a_secret(table: Table, name: object, hidden: HiddenColumns) -> bool:
    """Whether the setting of this name, in a name/value table, is a secret."""
    name = name.decode("latin-1") if isinstance(name, bytes) else name
    return isinstance(name, str) and (
        secrecy(name) is Secrecy.CERTAIN
        or hidden.hides(table.name, name)
        or any(is_under(table.columns[each].hidden_keys, [name]) for each in table.setting_names)
    )


def setting_claims(column: Column, names: Iterable[object]) -> list[Claim]:
    """For the value of a setting with these names, if that is personal."""
    steps = [text_of(name).split(".") for name in names if name is not None]
    claims = (claim.at(each) for claim in (_ANY, *column.personal) for each in steps)
    return [claim for claim in claims if claim.kind]


def is_card(number: object) -> bool:
    if not isinstance(number, (int, float, Decimal)) or number != number:
        return False
    is_long = not -LEAST_CARD < number < LEAST_CARD and -_NO_CARD < number < _NO_CARD
    return is_long and not number % 1 and redact(digits := str(abs(int(number)))) != digits


def redacted_cell(table: Table, name: str, value: Any) -> Any:
    """A number, too, can be a card's. An id only looks like one by chance."""
    column = table.columns[name]
    shown = (
        MARK if is_card(value) and name not in table.ids else redacted(value, column.hidden_keys)
    )
    if column.personal:
        current_marks().note(column.personal, shown)
    return shown


def holds_secret(value: object) -> bool:
    """Of a redacted value."""
    return (
        MARK.encode() in value
        if isinstance(value, bytes)
        else isinstance(value, str) and MARK in value
    )


def visible_row(table: Table, raw: Row, hidden: HiddenColumns) -> Row:
    row = {c.name: redacted_cell(table, c.name, raw[c.name]) for c in table.visible}
    for value, names in table.setting_names.items():
        secret = any(names_a_secret(table, raw[name], hidden) for name in names)
        if secret and row.get(value) is not None:
            row[value] = MARK
        elif value in row:
            claims = setting_claims(table.columns[value], map(raw.get, names))
            current_marks().note(claims, row[value])
    return row


def literal(value: object, chars: int = 10**9, focus: str = "") -> str:
    """Long text is cut to `chars`, around `focus` if it has that; the cut stands outside quotes."""
    match value:
        case str() if len(value) <= chars:
            return _quoted(value)
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case int() | float():
            return repr(value)
        case Decimal():
            return f"{value:f}"
        case bytes():
            text = value.decode(errors="replace")
            if len(text) > 3 and "\ufffd" not in text and "".join(text.split()).isprintable():
                return f"b{literal(text, chars, focus)}"
            return f"x'{value[: chars // 2].hex()}'{CUT * (len(value) > chars // 2)}"
    text = str(value)
    found = text.lower().find(focus.lower()) if len(text) > chars else 0
    start = max(0, min(found - chars // 3, len(text) - chars))
    start, end = whole_units(text, start, min(start + chars, len(text)))
    return f"{CUT * (start > 0)}{_quoted(text[start:end])}{CUT * (end < len(text))}"


def unescaped(text: str) -> str:
    """With the escapes of JSON undone, wherever they stand."""
    return _JSON_ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text)


def bytes_in(text: str) -> bytes | None:
    """The bytes that a literal such as x'00ff' stands for."""
    found = re.fullmatch(r"x'((?:[0-9a-fA-F]{2})+)'", text)
    return bytes.fromhex(found[1]) if found else None


def _quoted(text: str) -> str:
    return "'" + _escaped(text).replace("'", "''") + "'"


def _escaped(text: str) -> str:
    """Shows what the eye misses: odd spaces, and accents that stand apart from their letter."""
    text = text.replace("\\", "\\\\")
    decomposed = not unicodedata.is_normalized("NFC", text)
    if text.isprintable() and not decomposed:
        return text
    return "".join(
        ascii(each)[1:-1]
        if not each.isprintable() or (decomposed and unicodedata.combining(each))
        else each
        for each in text
    )
