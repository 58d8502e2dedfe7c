"""Running the controller again on a journal, with no model, repository or database."""

from collections.abc import Sequence
from difflib import unified_diff

from befund.controller.archive.packages import verify_case
from befund.controller.case.fold import apply, fold
from befund.controller.case.policy import RULES
from befund.controller.case.state import State, as_journalled
from befund.controller.loop.journal import read_entries
from befund.controller.loop.next_action import Effect, next_action
from befund.controller.peers import Peers
from befund.errors import BefundError
from befund.text import printable
from befund.v1 import events_pb2 as ev
from befund.v1.controller_pb2 import ReplayCaseResponse
from befund.v1.exchange_pb2 import OUTCOME_LOST
from befund.v1.llm_gateway_pb2 import CompleteRequest

# What people did, and what the tools returned, is taken from the record.
_GIVEN = (
    "case_opened",
    "settings_changed",
    "sources_seen",
    "lists_changed",
    "test_answered",
    "question_asked",
    "rechecked",
)
_RESULTS = {
    Effect.GATHER_LEADS: "leads_gathered",
    Effect.LOOK_UP: "evidence_published",
    Effect.COUNT_PROBES: "probes_counted",
}


async def replay(peers: Peers, case_id: str) -> ReplayCaseResponse:
    """A case that was opened under older rules is only verified."""
    events = [entry.event async for entry in read_entries(peers, case_id)]
    rules = fold(events[:1]).rules
    if rules == RULES:
        replayed = await _run_again(peers, case_id, events)
    else:
        verified = await verify_case(peers, case_id)
        replayed = ReplayCaseResponse(entries=verified.entries, calls=verified.answers)
    replayed.recorded_rules, replayed.current_rules = rules, RULES
    return replayed


async def _run_again(peers: Peers, case_id: str, events: Sequence[ev.Event]) -> ReplayCaseResponse:
    state, calls = State(), 0
    due: list[ev.Event] = []
    for recorded in events:
        kind, difference = recorded.WhichOneof("kind"), ""
        if not due and not _is_given(state, recorded):
            action = next_action(state)
            if isinstance(action, list):
                due = action
            elif action is Effect.CALL_MODEL and kind == "call_finished":
                difference = await _ask_again(peers, case_id, state, recorded.call_finished)
                calls += not difference
            elif _RESULTS.get(action) != kind:
                difference = f"the controller would {action.name.lower().replace('_', ' ')}"
        if due:
            difference = _difference(recorded, due.pop(0))
        if difference:
            where = f"entry {state.length + 1} ({kind}): {difference}"
            return ReplayCaseResponse(entries=state.length, calls=calls, difference=where)
        apply(state, recorded)
    return ReplayCaseResponse(entries=state.length, calls=calls)


def _is_given(state: State, event: ev.Event) -> bool:
    if event.HasField("evidence_published"):
        return event.evidence_published.id not in state.reserved
    by_a_person = event.status_changed.status in (ev.STATUS_OPEN, ev.STATUS_CANCELLED)
    return by_a_person or event.status_changed.for_reply or event.WhichOneof("kind") in _GIVEN


async def _ask_again(peers: Peers, case_id: str, state: State, recorded: ev.CallFinished) -> str:
    if recorded.reply.outcome == OUTCOME_LOST:
        return ""
    request = CompleteRequest(
        case_id=case_id, request_id=recorded.call_id, request=state.request, replay_only=True
    )
    try:
        reply = (await peers.llm.Complete(request)).reply
    except BefundError as error:
        if error.reason not in ("NOT_RECORDED", "REQUEST_ID_REUSED"):
            raise
        return error.message
    return "" if as_journalled(reply) == recorded.reply else "the recorded answer is another"


def _difference(recorded: ev.Event, rebuilt: ev.Event) -> str:
    if recorded == rebuilt:
        return ""
    if recorded.WhichOneof("kind") != rebuilt.WhichOneof("kind"):
        return f"the controller now gives {rebuilt.WhichOneof('kind')}"
    was, now = (str(event).replace("\\n", "\n").splitlines() for event in (recorded, rebuilt))
    changes = list(unified_diff(was, now, n=0))[3:]
    old, new = (next((c[1:].strip() for c in changes if c[0] == sign), "") for sign in "-+")
    return printable(f"recorded '{old[:200]}', now '{new[:200]}'")
