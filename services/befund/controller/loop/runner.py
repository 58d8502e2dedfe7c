"""The thin loop around the core: do what `next_action` says, and store what came of it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable

from befund.controller.case.fold import apply
from befund.controller.case.state import State
from befund.controller.case.summary import case_of, progress_of
from befund.controller.loop.effects import call_model, gather_leads, look_up, run_probes
from befund.controller.loop.journal import Writer, load_state, read_entries
from befund.controller.loop.next_action import Effect, next_action
from befund.controller.peers import Peers
from befund.errors import BefundError
from befund.hashing import request_hash
from befund.v1.controller_pb2 import RunCaseResponse
from befund.v1.events_pb2 import Event

_POLL_SECONDS = 0.25
_EFFECTS = {
    Effect.GATHER_LEADS: gather_leads,
    Effect.CALL_MODEL: call_model,
    Effect.LOOK_UP: look_up,
    Effect.COUNT_PROBES: run_probes,
}


async def run_case(peers: Peers, case_id: str) -> AsyncIterator[RunCaseResponse]:
    writer = await Writer.take_over(peers, case_id)
    state = writer.state
    if state.call and request_hash(state.request) != state.call.request_hash:
        raise BefundError("DAMAGED_PACKAGE", f"request {state.call.call_id} cannot be rebuilt")
    yield RunCaseResponse(case=progress_of(case_id, state))
    while True:
        action = next_action(state)
        if isinstance(action, list):
            writer.record(action)
            continue
        if events := await writer.save():
            yield _batch(case_id, state, events)
        if action is Effect.STOP:
            yield RunCaseResponse(case=case_of(case_id, state))
            return
        async for result in _EFFECTS[action](peers, case_id, state):
            if isinstance(result, list):
                writer.record(result)
            else:
                yield RunCaseResponse(progress=result)


async def follow_case(
    peers: Peers, case_id: str, finished: Awaitable[object]
) -> AsyncIterator[RunCaseResponse]:
    """The same updates for a case that runs elsewhere, read from its journal."""
    running = asyncio.ensure_future(finished)
    try:
        state = await load_state(peers, case_id)
        yield RunCaseResponse(case=progress_of(case_id, state))
        done = False
        while not done:
            done = bool((await asyncio.wait([running], timeout=_POLL_SECONDS))[0])
            events = [entry.event async for entry in read_entries(peers, case_id, state.length)]
            for event in events:
                apply(state, event)
            if events:
                yield _batch(case_id, state, events)
        running.result()
        yield RunCaseResponse(case=case_of(case_id, state))
    finally:
        running.cancel()


def _batch(case_id: str, state: State, events: list[Event]) -> RunCaseResponse:
    updates = [RunCaseResponse(event=event) for event in events]
    if any(event.WhichOneof("kind") in ("call_finished", "leads_gathered") for event in events):
        updates.append(RunCaseResponse(case=progress_of(case_id, state)))
    return RunCaseResponse(batch=RunCaseResponse.Batch(updates=updates))
