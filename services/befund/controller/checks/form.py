"""The form of an answer: safe normalisation, then the schema."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from befund.controller.checks.schemas import Schema
from befund.corrections import correction, corrections_for, validator_for
from befund.text import printable_lines
from befund.v1.capture_pb2 import Correction

Answer = dict[str, Any]

_ID_FIELDS = ("hypothesis", "for", "id", "retract", "recall")
# By the schema's identity; the schemas are constants.
_validators: dict[int, Any] = {}


class Invalid(Exception):
    """An answer, or one block of it, breaks a rule. It carries nothing that the model wrote."""

    def __init__(self, category: str, path: str = "", *fields: str, hint: str = "") -> None:
        self.corrections = [correction(category, path, fields, hint)]

    @classmethod
    def of(cls, corrections: list[Correction]) -> "Invalid":
        invalid = cls("")
        invalid.corrections = corrections
        return invalid

    @classmethod
    @contextmanager
    def gathering(cls) -> Iterator[Callable[[], AbstractContextManager[None]]]:
        """Lets each attempt fail alone, and raises for all of them at its end."""
        corrections: list[Correction] = []
        yield lambda: noting(corrections)
        if corrections:
            raise cls.of(corrections)


@contextmanager
def noting(corrections: list[Correction]) -> Iterator[None]:
    try:
        yield
    except Invalid as invalid:
        corrections += invalid.corrections


def normalise(value: Any, schema: Schema, field: str = "") -> Any:
    """Mends only what has one possible meaning. Tool arguments are left as they are."""
    kind = schema["type"]
    if isinstance(value, dict) and "properties" in schema:
        known, required = schema["properties"], schema["required"]
        return {
            name: normalise(item, known[name], name) if name in known else item
            for name, item in value.items()
            if item is not None or name in required
        }
    if kind == "array":
        items = [value] if isinstance(value, str | dict | int) else value
        if isinstance(items, list):
            return [normalise(item, schema["items"], field) for item in items]
    if kind == "string" and isinstance(value, str):
        text = " ".join(printable_lines(value.strip()))
        is_id = field in _ID_FIELDS and re.fullmatch(r"[a-z]\d+", text)
        return text.lower() if "enum" in schema else text.upper() if is_id else text
    if "integer" in kind and re.fullmatch(r"\d{1,7}(\.0)?", str(value), re.ASCII):
        return int(float(value))
    return value


def check_form(value: object, schema: Schema, path: str = "") -> None:
    if id(schema) not in _validators:
        _validators[id(schema)] = validator_for(schema)
    if corrections := corrections_for(_validators[id(schema)], value, path):
        raise Invalid.of(corrections)
