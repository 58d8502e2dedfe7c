"""The short forms of an answer, since output is the dearest part of a call.

`verify` reads stored answers with this, so a form may be added here, and none changed.
"""

from typing import Any

_LOOKUP_LISTS = ("next", "probes")
# What stands before the citations.
_CLAIM_LISTS = {"chain": ["claim"], "answer": ["claim"], "ruled_out": ["hypothesis", "claim"]}


def spelt_out(answer: Any) -> Any:
    """Reads {"db.find":{…}} as a look-up, and ["sentence","E3:12",…] as a claim."""
    if not isinstance(answer, dict):
        return answer
    result = dict(answer)
    for name, value in answer.items():
        if name == "diagnosis":
            result[name] = spelt_out(value)
        elif name in _LOOKUP_LISTS:
            result[name] = list(map(_lookup, value)) if isinstance(value, list) else _lookup(value)
        elif name in _CLAIM_LISTS and isinstance(value, list):
            result[name] = [_claim(each, _CLAIM_LISTS[name]) for each in value]
    return result


def _lookup(entry: Any) -> Any:
    if not isinstance(entry, dict) or entry.keys() & {"operation", "arguments"}:
        return entry
    tools = [name for name, value in entry.items() if isinstance(value, dict)]
    if len(tools) != 1:
        return entry
    rest = {name: value for name, value in entry.items() if name not in tools}
    return rest | {"operation": tools[0], "arguments": entry[tools[0]]}


def _claim(entry: Any, fields: list[str]) -> Any:
    if not isinstance(entry, list):
        return entry
    cites = entry[len(fields) :]
    is_nested = len(cites) == 1 and isinstance(cites[0], list)
    return dict(zip(fields, entry, strict=False)) | {"cite": cites[0] if is_nested else cites}
