"""A request id is sent at most once: claim it in the store, call, record, and then reply."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, NamedTuple

from befund.errors import BefundError
from befund.hashing import request_hash
from befund.llm_gateway.apis.reader import WAITING
from befund.rpc.identity import current_team
from befund.rpc.retries import patiently
from befund.v1.evidence_store_pb2 import (
    ClaimExchangeRequest,
    ReadExchangesRequest,
    RecordReplyRequest,
)
from befund.v1.exchange_pb2 import OUTCOME_LOST, ModelReply, ModelRequest
from befund.v1.llm_gateway_pb2 import CompleteRequest
from befund.v1.tool_gateway_pb2 import Progress

if TYPE_CHECKING:
    from befund.v1.evidence_store_pb2_grpc import EvidenceStoreServiceAsyncStub

POLL_SECONDS = 0.25
# A reply has been paid for, so it is held this long for a store that is away.
RECORD_PATIENCE_SECONDS = 900
SHUTDOWN_SECONDS = 3

# Team, case and request id.
Key = tuple[str, str, str]
Attempt = Callable[[CompleteRequest, Progress], Coroutine[Any, Any, ModelReply]]


class _Running(NamedTuple):
    request: ModelRequest
    task: asyncio.Task[ModelReply]
    progress: Progress


def _patience_with_store(error: BaseException) -> float:
    away = isinstance(error, BefundError) and error.reason in ("UNAVAILABLE", "RATE_LIMITED")
    return RECORD_PATIENCE_SECONDS if away else 0


class Exchanges:
    def __init__(
        self, store: EvidenceStoreServiceAsyncStub, attempt: Attempt, claim_seconds: float
    ) -> None:
        self._store, self._attempt, self._claim_seconds = store, attempt, claim_seconds
        self._running: dict[Key, _Running] = {}
        self._stopping: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def recorded(self, call: CompleteRequest) -> ModelReply:
        """The reply on record. Nothing is sent or stored."""
        wanted = ReadExchangesRequest(
            case_id=call.case_id, request_id=call.request_id, without_requests=True
        )
        # An empty id would select every exchange of the case.
        found = (
            [r.exchange async for r in self._store.ReadExchanges(wanted)] if call.request_id else []
        )
        if found and found[0].request_hash != request_hash(call.request):
            raise _reused(call)
        if not found or not found[0].HasField("reply"):
            raise BefundError("NOT_RECORDED", f"no answer to {call.request_id!r} is on record")
        return found[0].reply

    async def once(self, call: CompleteRequest) -> ModelReply:
        self._refuse_if_stopping()
        if (key := _key(call)) not in self._running:
            progress = Progress(activity=WAITING)
            # A task of its own, so that a paid call is recorded even if its caller goes away.
            task = asyncio.create_task(self._exchange(call, progress))
            self._running[key] = _Running(call.request, task, progress)
            task.add_done_callback(lambda _: self._forget(key))
        elif self._running[key].request != call.request:
            raise _reused(call)
        return await asyncio.shield(self._running[key].task)

    def progress(self, call: CompleteRequest) -> Progress:
        running = self._running.get(_key(call))
        return running.progress if running else Progress(activity=WAITING)

    async def aclose(self) -> None:
        self._stopping.set_result(None)
        if tasks := [running.task for running in self._running.values()]:
            await asyncio.wait(tasks, timeout=SHUTDOWN_SECONDS)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _forget(self, key: Key) -> None:
        task = self._running.pop(key).task
        if not task.cancelled():
            task.exception()  # or asyncio prints it, if the caller has gone

    async def _exchange(self, call: CompleteRequest, progress: Progress) -> ModelReply:
        claim = ClaimExchangeRequest(
            case_id=call.case_id,
            request_id=call.request_id,
            request=call.request,
            holder=secrets.token_hex(12),
            claim_seconds=self._claim_seconds,
        )
        while True:
            state = await self._store.ClaimExchange(claim)
            if state.HasField("reply"):
                return state.reply
            if state.granted:
                claim.ClearField("request")
                attempt = asyncio.create_task(self._attempt(call, progress))
                return await self._record(call, await self._under(claim, attempt))
            await asyncio.sleep(POLL_SECONDS)
            self._refuse_if_stopping()

    async def _under(
        self, claim: ClaimExchangeRequest, attempt: asyncio.Task[ModelReply]
    ) -> ModelReply:
        renewals = asyncio.create_task(self._renew(claim))
        ends: list[asyncio.Future[Any]] = [attempt, renewals, self._stopping]
        try:
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            for task in (attempt, renewals):
                if task.done():
                    return task.result()
            return ModelReply(
                outcome=OUTCOME_LOST,
                problem="befund stopped while the model was answering; resume the case.",
            )
        finally:
            attempt.cancel()
            renewals.cancel()

    async def _renew(self, claim: ClaimExchangeRequest) -> ModelReply:
        """Ends only if the exchange was closed or deleted, when the call is of no more use."""
        pause = self._claim_seconds / 2
        while True:
            await asyncio.sleep(pause)
            pause = self._claim_seconds / 3
            try:
                state = await self._store.ClaimExchange(claim)
            except BefundError as error:
                if error.reason == "NOT_FOUND":
                    raise
                continue
            if state.HasField("reply"):
                return state.reply

    async def _record(self, call: CompleteRequest, reply: ModelReply) -> ModelReply:
        record = RecordReplyRequest(case_id=call.case_id, request_id=call.request_id, reply=reply)
        return (
            await patiently(lambda: self._store.RecordReply(record), _patience_with_store)
        ).reply

    def _refuse_if_stopping(self) -> None:
        if self._stopping.done():
            raise BefundError("UNAVAILABLE", "the LLM gateway is shutting down")


def _key(call: CompleteRequest) -> Key:
    return current_team.get(), call.case_id, call.request_id


def _reused(call: CompleteRequest) -> BefundError:
    return BefundError("REQUEST_ID_REUSED", f"{call.request_id!r} stands for a different request")
