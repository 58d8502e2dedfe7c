"""Running a diagnosis again, against the sources as they are now."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress

from befund.controller.case.state import State
from befund.controller.loop.journal import Writer, load_state
from befund.controller.peers import Peers
from befund.controller.probes.counting import KEY_BYTES, Count, selected
from befund.controller.probes.places import look_again, places_of
from befund.controller.probes.ruling import rule
from befund.errors import BefundError
from befund.v1 import controller_pb2 as api
from befund.v1 import events_pb2 as ev
from befund.v1.capture_pb2 import GAP_KIND_SIZE_LIMIT, GAP_KIND_TIME_LIMIT, Coverage, SourceState
from befund.v1.tool_gateway_pb2 import ListSourcesRequest, SelectRequest

_CUTS = (GAP_KIND_SIZE_LIMIT, GAP_KIND_TIME_LIMIT)


async def recheck(peers: Peers, request: api.RecheckCaseRequest) -> tuple[ev.Recheck, State]:
    state = await load_state(peers, request.case_id)
    for earlier in state.rechecks:
        if request.request_id and earlier.request_id == request.request_id:
            return earlier, state
    diagnosis = finished_diagnosis(state)
    before = [each for each in state.rechecks if each.diagnosis_call_id == diagnosis.call_id]
    request_id, revisions = f"{request.case_id}/recheck", request.revisions
    if unknown := revisions.keys() - {source.name for source in state.settings.sources}:
        raise BefundError("UNKNOWN_SOURCE", f"this case has no source named {min(unknown)!r}")

    async def count_again(at: int, first: ev.ProbeCount) -> ev.ProbeCount:
        earlier = [first, *(each.counts[at] for each in before)]
        keys = b"".join(each.keys for each in earlier)
        known = {keys[i : i + KEY_BYTES] for i in range(0, len(keys), KEY_BYTES)}
        count = Count(first.probe, request_id, _source_of(state, first), revisions, known)
        await count.run(peers)
        count.result.evidence_id = first.evidence_id
        # A record that an earlier count never got to is not new.
        if not all(any(gap.kind in _CUTS for gap in each.gaps) for each in earlier):
            count.result.new_records = len(count.result.keys) // KEY_BYTES
            await count.add_examples(peers)
        return count.result

    places = places_of(state)
    for place in places:
        await look_again(peers, state, request_id, revisions, place)
    result = ev.Recheck(
        request_id=request.request_id,
        time_ms=time.time_ns() // 1_000_000,
        sources=await _states(peers, state, revisions),
        counts=await asyncio.gather(*(count_again(*each) for each in enumerate(_kept(state)))),
        places=places,
        diagnosis_call_id=diagnosis.call_id,
    )
    result.state, result.reason = rule(state, result, before)
    unread = [each.name for each in state.settings.sources if each.name not in result.sources]
    if unread and result.state == ev.RECHECK_STATE_GONE:
        result.state, result.reason = ev.RECHECK_STATE_UNSPECIFIED, f"{unread[0]} cannot be read."

    writer = await Writer.take_over(peers, request.case_id, unless_longer_than=state.length)
    writer.record([ev.Event(rechecked=result)])
    await writer.save()
    return result, writer.state


async def read_affected(
    peers: Peers, request: api.ReadAffectedRequest
) -> AsyncIterator[api.ReadAffectedResponse]:
    state = await load_state(peers, request.case_id)
    if not (kept := _kept(state)):
        raise BefundError("WRONG_STATUS", "this case has no diagnosis with a probe that was kept")
    if request.probe > len(kept):
        raise BefundError("INVALID_ARGUMENT", f"the probes are numbered 1 to {len(kept)}")
    affected = (each for each in kept if each.probe.kind == ev.PROBE_KIND_AFFECTED)
    chosen = kept[request.probe - 1] if request.probe else next(affected, kept[0])
    yield api.ReadAffectedResponse(probe=chosen.probe)
    selection = SelectRequest(
        request_id=f"{request.case_id}/affected",
        sources=[_source_of(state, chosen)],
        call=chosen.probe.call,
        revisions=state.revisions,
        unmarked=True,
    )
    async for item in selected(peers, selection):
        if isinstance(item, Coverage):
            yield api.ReadAffectedResponse(coverage=item)
        else:
            yield api.ReadAffectedResponse(records=item)


def finished_diagnosis(state: State) -> ev.Diagnosis:
    if state.status.status not in (ev.STATUS_DONE, ev.STATUS_CUT_SHORT) or not state.diagnosis:
        waits_for = "the agent's reply" if state.status.for_reply else "the result of a test"
        ways_on = {ev.STATUS_CANCELLED: "", ev.STATUS_WAITING: f"; it waits for {waits_for}"}
        way_on = ways_on.get(state.status.status, "; resume it first")
        raise BefundError("WRONG_STATUS", f"this case has not ended with a diagnosis{way_on}")
    return state.diagnosis


def _kept(state: State) -> list[ev.ProbeCount]:
    return [each for each in state.probes or () if not each.dropped]


def _source_of(state: State, count: ev.ProbeCount) -> str:
    return state.evidence[count.evidence_id].capture.origin.source


async def _states(
    peers: Peers, state: State, revisions: Mapping[str, str]
) -> dict[str, SourceState]:
    """Of the sources that can be read."""
    states = {}
    for name in state.source_names:
        request = ListSourcesRequest(sources=[name], check=True, revisions=revisions)
        with suppress(BefundError):
            states[name] = (await peers.tools.ListSources(request)).sources[0].state
    return states
