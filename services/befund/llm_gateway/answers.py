"""Finding the JSON object in a model's reply."""

import json
import math
import re
from typing import Any

MAX_DEPTH = 48
_MAX_FALSE_STARTS = 100

_THOUGHT_START = re.compile(r"\s*<(think|thinking|reasoning)>")
# A chat template may have opened the thought itself, so that only its end shows.
_OBJECT_OR_THOUGHT_END = re.compile(r"""\{\s*["'}]|</(?:think|thinking|reasoning)>""")
_FIRST_OBJECT = re.compile(r"""(?:\A|```(?:json)?)\s*\{|\{(?=\s*["'}])""")
_LAST_COMMA = re.compile(r",\s*([}\]])")
_TOO_DEEP = f"this object is nested more than {MAX_DEPTH} deep"


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("not a finite number")
    return number


# Not strict: a line break inside a string can mean only one thing.
_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite, strict=False)


def parse_object(text: str) -> dict[str, Any] | None:
    """The object that `text` is as a whole."""
    try:
        value = _DECODER.decode(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) and _is_shallow(value) else None


def unwrap(reply: str, schema: dict[str, Any]) -> dict[str, Any] | None:
    """The answer, whatever thoughts, prose or code fences surround it."""
    if (whole := parse_object(reply)) is not None:
        return whole
    if thought := _THOUGHT_START.match(reply):
        reply = reply.partition(f"</{thought[1]}>")[2]
    objects, broken = _objects_in(reply)
    if broken:
        # What is left may be an inner piece of the broken answer, which must not pass for it.
        objects = [found for found in objects if has_outline_of(schema, found)]
    names = schema.get("properties", {}).keys()
    return max(reversed(objects), key=lambda found: len(names & found.keys()), default=None)


def flaw_in(reply: str) -> json.JSONDecodeError | None:
    """What is wrong with its first object, and where."""
    if not (start := _FIRST_OBJECT.search(reply)):
        return None
    at = start.end() - 1
    try:
        value, end = _DECODER.raw_decode(reply, at)
    except json.JSONDecodeError as error:
        # Python points at the comma or at the bracket, depending on its version.
        for place in (error.pos, len(reply[: error.pos].rstrip()) - 1):
            if comma := _LAST_COMMA.match(reply, place):
                return json.JSONDecodeError(f"a comma stands before {comma[1]}", reply, place)
        return error
    except ValueError as error:
        return json.JSONDecodeError(f"this object has a bad value: {error}", reply, at)
    except RecursionError:
        return json.JSONDecodeError(_TOO_DEEP, reply, at)
    if reply[end:].lstrip().startswith(","):
        return json.JSONDecodeError("the object is closed too early", reply, end)
    return None if _is_shallow(value) else json.JSONDecodeError(_TOO_DEEP, reply, at)


def has_outline_of(schema: dict[str, Any], answer: dict[str, Any]) -> bool:
    names = set(schema.get("properties", answer))
    return bool(answer) and set(schema.get("required", ())) <= answer.keys() <= names


def _objects_in(text: str) -> tuple[list[dict[str, Any]], bool]:
    """The objects after the last thought, and whether something there only began like one."""
    objects: list[dict[str, Any]] = []
    broken, position, false_starts = False, 0, 0
    while mark := _OBJECT_OR_THOUGHT_END.search(text, position):
        if mark[0].startswith("<"):
            objects, broken, position = [], False, mark.end()
            continue
        try:
            value, position = _DECODER.raw_decode(text, mark.start())
        except (ValueError, RecursionError) as error:
            broken, position = True, max(getattr(error, "pos", 0), mark.start() + 1)
            if (false_starts := false_starts + 1) > _MAX_FALSE_STARTS:
                return [], True
            continue
        if _is_shallow(value):
            objects.append(value)
    return objects, broken


def _is_shallow(value: object) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
        if not level:
            return True
    return False
