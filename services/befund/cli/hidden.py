"""A stored case with pseudonyms, for output that a model or the public reads."""

from copy import deepcopy
from typing import TYPE_CHECKING

from befund.cli import lazy
from befund.cli.connection import closable
from befund.cli.output import warn
from befund.v1.controller_pb2 import Case, MarkCaseRequest, ReadCaseRequest

if TYPE_CHECKING:
    from befund.pseudonyms import Pseudonyms
    from befund.v1.controller_pb2_grpc import ControllerServiceAsyncStub as Controller

_LIMITS = (
    "This case was stored under other lists than today's. Today's are applied, but they miss "
    "very short values, those of a view's columns, and what is left of a pattern's match in a "
    "clipped text. Read the copy before you publish it."
)


async def marked(controller: "Controller", case: Case, *, is_copy: bool = False) -> Case:
    """With what today's lists make personal in it. `is_copy` if a person has asked for one."""
    more = await controller.MarkCase(MarkCaseRequest(case_id=case.case_id))
    if is_copy and more.lists_changed:
        warn(_LIMITS)
    result = deepcopy(case)
    result.personal.extend(more.personal)
    return result


async def request_says_too_much(controller: "Controller", case: Case) -> bool:
    """Whether its pending request was written before some of its values became personal."""
    if not case.HasField("pending") or case.settings.real_values:
        return False
    request = MarkCaseRequest(case_id=case.case_id, if_changed=True)
    return bool((await controller.MarkCase(request)).personal)


async def hidden_case(
    controller: "Controller",
    case: Case,
    table: "Pseudonyms | None" = None,
    *,
    is_copy: bool = False,
) -> Case:
    case = await marked(controller, case, is_copy=is_copy)
    async with closable(controller.ReadCase(ReadCaseRequest(case_id=case.case_id))) as record:
        opening = await anext(record)
    # A value that the model has not met must not get a token that the case may yet give another.
    table = table or lazy.pseudonyms.Pseudonyms(case.pseudonyms, namespace="r")
    return lazy.hiding.with_pseudonyms(case, [opening], table)[0]
