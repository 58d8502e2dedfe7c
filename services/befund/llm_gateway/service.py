"""The LLM gateway's gRPC face."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import TYPE_CHECKING

from befund.errors import BefundError
from befund.llm_gateway import agent
from befund.llm_gateway.config import Config
from befund.llm_gateway.exchanges import Exchanges
from befund.llm_gateway.models import Models
from befund.llm_gateway.requests import check_request
from befund.provider_names import AGENT
from befund.v1.llm_gateway_pb2 import (
    CompleteRequest,
    CompleteResponse,
    DescribeModelRequest,
    DescribeModelResponse,
    StreamCompletionRequest,
    StreamCompletionResponse,
)

if TYPE_CHECKING:
    from befund.v1.evidence_store_pb2_grpc import EvidenceStoreServiceAsyncStub

PULSE_SECONDS = 1.0


class LlmGateway:
    def __init__(self, models: Models, exchanges: Exchanges, replay_only: bool) -> None:
        self._models, self._exchanges, self._replay_only = models, exchanges, replay_only

    async def DescribeModel(
        self, request: DescribeModelRequest, context: object
    ) -> DescribeModelResponse:
        return await self._models.describe(request)

    async def Complete(self, request: CompleteRequest, context: object) -> CompleteResponse:
        is_agent, is_given = request.request.model.name == AGENT, request.HasField("given_reply")
        if is_given and not is_agent:
            raise BefundError("INVALID_ARGUMENT", f"only the model '{AGENT}' takes a given reply")
        if request.replay_only or self._replay_only or (is_agent and not is_given):
            return CompleteResponse(reply=await self._exchanges.recorded(request))
        check_request(request.request)
        if is_given:
            agent.require_usable(request.request, request.given_reply)
        return CompleteResponse(reply=await self._exchanges.once(request))

    async def StreamCompletion(
        self, request: StreamCompletionRequest, context: object
    ) -> AsyncIterator[StreamCompletionResponse]:
        completing = asyncio.create_task(self.Complete(request.call, context))
        try:
            while not (await asyncio.wait([completing], timeout=PULSE_SECONDS))[0]:
                yield StreamCompletionResponse(progress=self._exchanges.progress(request.call))
            yield StreamCompletionResponse(reply=completing.result().reply)
        finally:
            completing.cancel()


@asynccontextmanager
async def open_service(
    config: Config, store: EvidenceStoreServiceAsyncStub
) -> AsyncIterator[LlmGateway]:
    """Leave it while `store` still answers: calls under way are then recorded as lost."""
    async with (
        aclosing(Models(config)) as models,
        aclosing(Exchanges(store, models.attempt, config.claim_seconds)) as exchanges,
    ):
        yield LlmGateway(models, exchanges, config.replay_only)
