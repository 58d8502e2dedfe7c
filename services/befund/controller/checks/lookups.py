"""The `next` of an answer: tool calls to check and reserve, and recalls."""

from collections.abc import Callable

from befund.controller.case.state import State
from befund.controller.checks.form import Answer, Invalid, check_form, normalise
from befund.controller.checks.schemas import ID, number, record
from befund.text import canonical_json
from befund.v1 import events_pb2 as ev
from befund.v1.capture_pb2 import ToolCall
from befund.v1.tool_gateway_pb2 import PlacedCall

_RECALL = record({}, id=ID, offset=number(0, 10**6), page=number(1, 10**6))


def placed_lookups(answer: Answer) -> list[tuple[str, Answer]]:
    asked = answer.get("next")
    if isinstance(asked, list):
        return [(f"/next/{i}", each) for i, each in enumerate(asked) if isinstance(each, dict)]
    return [("/next", asked)] if isinstance(asked, dict) else []


def tool_call(asked: Answer) -> ToolCall:
    return ToolCall(tool=asked["operation"], arguments=canonical_json(asked["arguments"]))


def calls_to_validate(state: State, answer: Answer) -> list[PlacedCall]:
    """Those that the tool gateway can judge. Any others fail the controller's own checks."""
    offered = list(state.offered_tools())
    return [
        PlacedCall(call=tool_call(asked), path=path)
        for path, asked in placed_lookups(answer)[: state.policy.max_lookups_per_step]
        if asked.get("operation") in offered and isinstance(asked.get("arguments"), dict)
    ]


class Plan:
    """The look-ups and recalls of one answer, paid for from `balances` as they are added."""

    def __init__(self, state: State, balances: dict[str, int]) -> None:
        self._state, self._balances = state, balances
        self.lookups: list[ev.Event] = []
        self.recalls: list[ev.Recall] = []
        self._count = 0

    def add(self, asked: Answer, path: str, payer_for: Callable[[int], str]) -> None:
        """`payer_for` takes the cost."""
        state = self._state
        assert state.call is not None
        self._count += 1
        if self._count > state.policy.max_lookups_per_step:
            raise Invalid("invalid_value", "/next", hint="too many look-ups")
        if "arguments" not in asked:
            raise Invalid("missing_field", path, "arguments")
        if asked["operation"] == "recall":
            self.recalls.append(_recall(state, asked["arguments"], f"{path}/arguments"))
            return
        if asked["operation"] not in state.offered_tools():
            raise Invalid("invalid_form", f"{path}/operation")
        cost = state.policy.cost_of(asked["operation"])
        payer = payer_for(cost)
        if self._balances.get(payer, 0) < cost:
            raise Invalid("over_budget", path)
        self._balances[payer] -= cost
        reserved = ev.LookupReserved(
            call_id=state.call.call_id,
            evidence_id=state.evidence_id(len(self.lookups)),
            hypothesis=payer,
            cost=cost,
            call=tool_call(asked),
        )
        self.lookups.append(ev.Event(lookup_reserved=reserved))


def _recall(state: State, arguments: Answer, path: str) -> ev.Recall:
    arguments = normalise(arguments, _RECALL)
    check_form(arguments, _RECALL, path)
    if "page" in arguments and "id" not in arguments:
        return ev.Recall(page=arguments["page"])
    if "id" not in arguments:
        raise Invalid("missing_field", path, "id")
    if arguments["id"] not in state.evidence:
        raise Invalid("invalid_value", f"{path}/id", hint="the id of stored evidence")
    return ev.Recall(evidence_id=arguments["id"], offset=arguments.get("offset"))
