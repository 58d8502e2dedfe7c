"""Validation errors as corrections: names and text from the schema, and nothing from the call."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from befund.v1.capture_pb2 import Correction

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator

Schema = Mapping[str, Any]

DISCRIMINATORS = ("kind", "operation")
MAX_CORRECTIONS = 8
MAX_HINT_CHARS = 300
_RULES = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "exclusiveMinimum": "more than {}",
    "exclusiveMaximum": "less than {}",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
    "minItems": "at least {} items",
    "maxItems": "at most {} items",
    "pattern": "must match {}",
    "const": "must be {}",
}


class QuickValidator:
    """A compiled validator passes what is valid, and jsonschema says what is wrong with the rest.

    Each is loaded when it is first needed. Neither ever fetches a $ref.
    """

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._compiled = resolve_name("jsonschema_rs:Draft202012Validator")(schema, offline=True)

    @cached_property
    def _explaining(self) -> "Validator":
        draft = resolve_name("jsonschema:Draft202012Validator")
        validator: Validator = draft(self.schema, registry=resolve_name("referencing:Registry")())
        return validator

    def iter_errors(self, value: Any) -> Iterable["ValidationError"]:
        with suppress(ValueError):  # it takes no lone surrogate
            if self._compiled.is_valid(value):
                return ()
        return self._explaining.iter_errors(value)


def validator_for(schema: Schema) -> QuickValidator:
    """Costly to make, cheap to reuse."""
    return QuickValidator(schema)


def corrections_for(
    validator: "Validator | QuickValidator", value: Any, path: str = ""
) -> list[Correction]:
    """Empty if `value` is valid. `path` is where it stands."""
    errors = list(islice(validator.iter_errors(value), 10 * MAX_CORRECTIONS))
    names = field_names(validator.schema) if errors else set()
    return placed((found for error in errors for found in _corrections(error, names)), path)


def placed(corrections: Iterable[Correction], path: str) -> list[Correction]:
    """The first few, each once, with `path` put before their own."""
    distinct = list({found.SerializeToString(): found for found in corrections}.values())
    for found in distinct[:MAX_CORRECTIONS]:
        found.validation_path = path + found.validation_path
    return distinct[:MAX_CORRECTIONS]


def correction(category: str, path: str, fields: Iterable[str] = (), hint: str = "") -> Correction:
    return Correction(
        category=category,
        validation_path=path,
        validation_fields=fields,
        hint=hint[:MAX_HINT_CHARS],
    )


def field_names(schema: object) -> set[str]:
    """All the names that a path may hold."""
    if isinstance(schema, Mapping):
        return set(schema.get("properties", ())) | field_names(list(schema.values()))
    return set().union(*map(field_names, schema)) if isinstance(schema, list) else set()


def pointer(steps: Iterable[str | int], names: set[str]) -> str:
    """It stops before a key that the caller made up."""
    path = ""
    for step in steps:
        if isinstance(step, str) and step not in names:
            break
        path += f"/{step}"
    return path


def _corrections(error: "ValidationError", names: set[str]) -> Iterator[Correction]:
    path, schema = pointer(error.absolute_path, names), _schema(error)
    properties = schema.get("properties", {})
    match error.validator:
        case "oneOf" | "anyOf":
            yield from _union_corrections(error, path, names)
        case "required":
            missing = _missing(error)
            hints = (properties.get(name, {}).get("description", "") for name in missing)
            yield correction("missing_field", path, missing, "; ".join(filter(None, hints)))
        case "additionalProperties":
            yield correction("unknown_field", path, hint=f"allowed: {', '.join(properties)}")
        case "type":
            yield _wrong_type(path, [error])
        case "enum":
            yield correction("invalid_value", path, _own_name(path), _one_of(schema["enum"]))
        case keyword:
            rule = _RULES.get(str(keyword), "").format(error.validator_value)
            hint = "; ".join(filter(None, [rule, schema.get("description")]))
            yield correction("invalid_value", path, _own_name(path), hint)


def _union_corrections(
    error: "ValidationError", path: str, names: set[str]
) -> Iterator[Correction]:
    """Follows the sub-errors that are there: a variant checked alone would lose $defs and paths."""
    variants = list(_variants(error))
    typed = [errors for errors in variants if not any(map(_is_of_another_type, errors))]
    if variants and not typed:
        yield _wrong_type(path, filter(_is_of_another_type, chain(*variants)))
        return
    chosen = typed
    if len(typed) > 1:
        chosen = [errors for errors in typed if not any(map(_discriminator, errors))]
    if len(chosen) == 1:
        for inner in chosen[0]:
            yield from _corrections(inner, names)
        return
    tags: defaultdict[str, list[object]] = defaultdict(list)
    for inner in () if chosen else chain(*typed):
        if name := _discriminator(inner):
            schema = _schema(inner)
            tag = schema["properties"][name] if inner.validator == "required" else schema
            tags[name] += tag.get("enum", [tag["const"]] if "const" in tag else [])
    hint = "; ".join(f"{name} is {_one_of(allowed)}" for name, allowed in tags.items() if allowed)
    yield correction("invalid_form", path, hint=hint)


def _variants(error: "ValidationError") -> Iterator[list["ValidationError"]]:
    """The errors of each variant, with unions in unions flattened."""
    grouped: defaultdict[object, list[ValidationError]] = defaultdict(list)
    for inner in error.context or ():
        grouped[inner.relative_schema_path[0]].append(inner)
    for errors in grouped.values():
        if len(errors) == 1 and errors[0].context and not errors[0].relative_path:
            yield from _variants(errors[0])
        else:
            yield errors


def _is_of_another_type(error: "ValidationError") -> bool:
    return error.validator == "type" and not error.relative_path


def _discriminator(error: "ValidationError") -> str:
    """The discriminator by which this error rules its variant out, if any."""
    at: Sequence[object] = ()
    if error.validator in ("const", "enum") and len(error.relative_path) == 1:
        at = error.relative_path
    elif error.validator == "required" and not error.relative_path:
        at = _missing(error)
    return next((name for name in DISCRIMINATORS if name in at), "")


def _schema(error: "ValidationError") -> Schema:
    return error.schema if isinstance(error.schema, Mapping) else {}


def _missing(error: "ValidationError") -> list[str]:
    given: Any = error.instance
    return [name for name in _schema(error)["required"] if name not in given]


def _wrong_type(path: str, errors: Iterable["ValidationError"]) -> Correction:
    expected = dict.fromkeys(str(error.validator_value) for error in errors)
    return correction("wrong_type", path, _own_name(path), f"expected {' or '.join(expected)}")


def _own_name(path: str) -> list[str]:
    return [step for step in path.split("/") if step and not step.isdigit()][-1:]


def _one_of(allowed: Iterable[object]) -> str:
    return f"one of: {', '.join(dict.fromkeys(map(str, allowed)))}"
