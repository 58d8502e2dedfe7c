"""The services that the controller calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from befund.controller.case.state import State
from befund.errors import BefundError
from befund.v1.capture_pb2 import Capture, Personal, ToolCall
from befund.v1.tool_gateway_pb2 import CallToolRequest, MarkPersonalRequest

if TYPE_CHECKING:
    from befund.v1.evidence_store_pb2_grpc import EvidenceStoreServiceAsyncStub
    from befund.v1.llm_gateway_pb2_grpc import LlmGatewayServiceAsyncStub
    from befund.v1.tool_gateway_pb2_grpc import ToolGatewayServiceAsyncStub


@dataclass(frozen=True)
class Peers:
    store: "EvidenceStoreServiceAsyncStub"
    tools: "ToolGatewayServiceAsyncStub"
    llm: "LlmGatewayServiceAsyncStub"

    async def personal_in(self, *texts: str) -> Sequence[Personal]:
        request = MarkPersonalRequest(texts=texts)
        return (await self.tools.MarkPersonal(request)).personal

    async def lists_hash(self) -> str:
        return (await self.tools.MarkPersonal(MarkPersonalRequest())).lists_hash

    async def look_up(self, state: State, request_id: str, call: ToolCall) -> Capture:
        request = CallToolRequest(
            request_id=request_id, sources=state.source_names, call=call, revisions=state.revisions
        )
        try:
            return (await self.tools.CallTool(request)).capture
        except BefundError as error:
            if error.reason != "INVALID_ARGUMENT":
                raise
            # A probe is not checked beforehand, and the sources may have changed since a check.
            return Capture(call=call, failure=error.message)
