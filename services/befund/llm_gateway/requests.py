"""What a logical request must look like, and how its parts fall into turns and cached prefixes."""

from collections.abc import Iterable
from itertools import groupby, pairwise
from typing import Any

from befund.errors import BefundError
from befund.llm_gateway.schemas import parse_schema
from befund.v1.exchange_pb2 import (
    ROLE_ASSISTANT,
    ROLE_SYSTEM,
    ROLE_USER,
    STABILITY_CASE,
    STABILITY_CHANGING,
    STABILITY_SHARED,
    TASK_FOLLOW_UP,
    TASK_OPENING,
    TASK_STEP,
    ModelChoice,
    ModelRequest,
    Part,
    Task,
)

EFFORTS = ("none", "minimal", "low", "medium", "high")
_MOST_MARKS = 4
ROLES = {ROLE_SYSTEM: "system", ROLE_USER: "user", ROLE_ASSISTANT: "assistant"}


def check_effort(model: ModelChoice) -> None:
    if model.effort and model.effort not in EFFORTS:
        raise _invalid(f"the effort {model.effort!r} is none of {', '.join(EFFORTS)}")


def check_request(request: ModelRequest) -> None:
    check_effort(request.model)
    parse_schema(request.answer_schema)
    if not request.max_output_tokens:
        raise _invalid("a request needs max_output_tokens")
    stabilities = [part.stability for part in request.parts]
    known = {STABILITY_SHARED, STABILITY_CASE, STABILITY_CHANGING}
    if stabilities != sorted(stabilities) or not known.issuperset(stabilities):
        raise _invalid("a request's parts go in order of stability: shared, case, changing")
    roles = [role for role, _ in groupby(part.role for part in request.parts if part.text)]
    dialogue = roles[1:] if roles[:1] == [ROLE_SYSTEM] else roles
    if dialogue != [ROLE_USER, ROLE_ASSISTANT] * (len(dialogue) // 2) + [ROLE_USER]:
        raise _invalid("system parts come first; the rest starts and ends with a user part")


def turns(parts: Iterable[Part]) -> list[tuple[str, list[Part]]]:
    """Neighbours of one role share a turn, so roles alternate, and each part stays whole."""
    return [(ROLES[role], list(group)) for role, group in groupby(parts, lambda part: part.role)]


def marked_turns(task: Task.ValueType, parts: list[Part], *, marked: bool) -> list[dict[str, Any]]:
    """As messages of text blocks, with Anthropic's cache breakpoints if `marked`."""
    blocks: list[dict[str, Any]] = [{"type": "text", "text": part.text} for part in parts]
    for at in cache_marks(task, parts) if marked else ():
        blocks[at]["cache_control"] = {"type": "ephemeral"}
    remaining = iter(blocks)
    return [
        {"role": role, "content": [next(remaining) for _ in group]} for role, group in turns(parts)
    ]


def cache_marks(task: Task.ValueType, parts: list[Part]) -> set[int]:
    """The parts, by position, that end a prefix which other requests share."""
    last = {part.stability: at for at, part in enumerate(parts)}
    marks = {last[level] for level in (STABILITY_SHARED, STABILITY_CASE) if level in last}
    # Where each earlier request of the sitting ended.
    earlier = [
        at
        for at, (part, following) in enumerate(pairwise(parts))
        if part.role == ROLE_USER and following.role == ROLE_ASSISTANT
    ]
    marks.update(earlier[-1:])
    # Writing to a cache costs extra, so the end is marked only where more is likely to follow.
    if earlier or task in (TASK_OPENING, TASK_STEP, TASK_FOLLOW_UP):
        marks.add(len(parts) - 1)
    # A case's part may be new, and GPT finds a prefix only where it is marked again.
    of_case = [at for at, part in enumerate(parts) if part.stability == STABILITY_CASE]
    marks.update(of_case[-2:-1] if len(marks) < _MOST_MARKS else ())
    return marks


def _invalid(message: str) -> BefundError:
    return BefundError("INVALID_ARGUMENT", message)
