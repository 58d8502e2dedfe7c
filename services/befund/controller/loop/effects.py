"""The controller's dealings with the gateways. Each ends with the events that record its result."""

import asyncio
import random
from collections.abc import AsyncIterator, Sequence

from befund.controller.case.policy import RULES
from befund.controller.case.state import State, as_journalled
from befund.controller.checks.lookups import calls_to_validate
from befund.controller.loop.stops import backoff_seconds
from befund.controller.peers import Peers
from befund.controller.probes.counting import count_probes
from befund.controller.profiles import profile_of
from befund.controller.prompt.brought import brought_captures
from befund.errors import BefundError
from befund.preflight import preflights, query_key
from befund.provider_names import AGENT
from befund.v1 import events_pb2 as ev
from befund.v1 import exchange_pb2 as ex
from befund.v1 import tool_gateway_pb2 as tools
from befund.v1.capture_pb2 import Correction
from befund.v1.llm_gateway_pb2 import CompleteRequest, StreamCompletionRequest

Updates = AsyncIterator[tools.Progress | list[ev.Event]]
_FOR_THE_AGENT = ev.StatusChanged(
    status=ev.STATUS_WAITING, for_reply=True, message="The case waits for the agent's reply."
)


async def gather_leads(peers: Peers, case_id: str, state: State) -> Updates:
    captures, gathered = brought_captures(state), ev.LeadsGathered()
    if names := state.source_names:
        request = tools.GatherLeadsRequest(
            request_id=f"{case_id}/leads",
            sources=names,
            report=state.opened.report,
            revisions=state.revisions,
        )
        async for update in peers.tools.GatherLeads(request):
            if update.HasField("progress"):
                yield update.progress
            captures += update.leads.captures
            gathered.warnings.extend(update.leads.warnings)
    found = [ev.Evidence(id=state.evidence_id(i), capture=each) for i, each in enumerate(captures)]
    yield [ev.Event(leads_gathered=gathered), *publish(state, found)]


async def look_up(peers: Peers, case_id: str, state: State) -> Updates:
    async def run(lookup: ev.LookupReserved) -> ev.Evidence:
        capture = await peers.look_up(state, f"{case_id}/{lookup.evidence_id}", lookup.call)
        return ev.Evidence(id=lookup.evidence_id, hypothesis=lookup.hypothesis, capture=capture)

    yield publish(state, await asyncio.gather(*map(run, state.reserved.values())))


async def run_probes(peers: Peers, case_id: str, state: State) -> Updates:
    yield tools.Progress(activity="counting who is affected")
    evidence, counted = await count_probes(peers, case_id, state)
    yield [*publish(state, evidence), ev.Event(probes_counted=counted)]


def publish(state: State, found: Sequence[ev.Evidence]) -> list[ev.Event]:
    """Adds the preflight to new evidence."""
    # Only schemas and earlier runs of the same query can matter, so a step's cost stays flat.
    keys = filter(None, (query_key(each.capture) for each in found))
    names = dict.fromkeys(
        [*state.schemas, *(n for key in keys for n in state.by_query.get(key, []))]
    )
    earlier = [tools.NamedCapture(id=n, capture=state.evidence[n].capture) for n in names]
    current = [tools.NamedCapture(id=each.id, capture=each.capture) for each in found]
    for each, preflight in zip(found, preflights(current, earlier), strict=True):
        each.preflight.CopyFrom(preflight)
    return [ev.Event(evidence_published=each) for each in found]


async def call_model(peers: Peers, case_id: str, state: State) -> Updates:
    assert state.call is not None
    await asyncio.sleep(backoff_seconds(state) * random.uniform(1, 1.25))
    # A call that was reserved under other settings, rules or lists is not sent under these.
    outdated = state.settings_sequence > state.call_sequence or state.rules != RULES
    outdated |= state.request_says_too_much
    call = CompleteRequest(
        case_id=case_id, request_id=state.call.call_id, request=state.request, replay_only=outdated
    )
    reply = ex.ModelReply(outcome=ex.OUTCOME_LOST, problem="The call was interrupted.")
    try:
        async for update in peers.llm.StreamCompletion(StreamCompletionRequest(call=call)):
            if update.HasField("reply"):
                reply = as_journalled(update.reply)
            else:
                yield update.progress
    except BefundError as error:
        if error.reason != "NOT_RECORDED":
            raise
        if state.rules == RULES and _is_the_agents(state) and not state.request_says_too_much:
            yield [ev.Event(status_changed=_FOR_THE_AGENT)]
            return
    errors = await _argument_errors(peers, state, reply)
    finished = ev.CallFinished(call_id=state.call.call_id, reply=reply, argument_errors=errors)
    yield [ev.Event(call_finished=finished)]


def _is_the_agents(state: State) -> bool:
    chosen = profile_of(state)[state.request.task].model(state.settings)
    return state.request.model.name == chosen.name == AGENT


async def _argument_errors(peers: Peers, state: State, reply: ex.ModelReply) -> list[Correction]:
    if reply.outcome != ex.OUTCOME_ANSWERED or state.rules != RULES:
        return []
    calls = calls_to_validate(
        state, profile_of(state)[state.request.task].read(state, reply.answer)
    )
    if not calls:
        return []
    request = tools.ValidateCallsRequest(sources=state.source_names, calls=calls)
    return list((await peers.tools.ValidateCalls(request)).corrections)
