"""All four services in this process, on private Unix sockets.

A service is imported and started by the first call that needs it, so a command pays only for what
it uses. A bad config therefore shows as an error of that call.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from befund.launch.services import CONTROLLER, EVIDENCE_STORE, LLM_GATEWAY, TOOL_GATEWAY, Service
from befund.rpc.address import socket_folder
from befund.rpc.client import Patience, connect
from befund.rpc.server import serve

if TYPE_CHECKING:
    from befund.v1.controller_pb2_grpc import ControllerServiceAsyncStub
    from befund.v1.evidence_store_pb2_grpc import EvidenceStoreServiceAsyncStub
    from befund.v1.llm_gateway_pb2_grpc import LlmGatewayServiceAsyncStub
    from befund.v1.tool_gateway_pb2_grpc import ToolGatewayServiceAsyncStub

Values = Mapping[str, object]

# Nothing here restarts, but a database behind it may stumble.
_PATIENCE = Patience(unknown_peer=1, restart=3, rate_limit=0)


@dataclass(frozen=True)
class Stubs:
    controller: "ControllerServiceAsyncStub"
    tools: "ToolGatewayServiceAsyncStub"
    llm: "LlmGatewayServiceAsyncStub"
    store: "EvidenceStoreServiceAsyncStub"


@asynccontextmanager
async def local_services(
    *, store: Values | None = None, tools: Values | None = None, llm: Values | None = None
) -> AsyncIterator[Stubs]:
    """Callers stop before the services they call."""
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(socket_folder())

        async def add(service: Service, values: Values | None, *peers: object) -> Any:
            return await stack.enter_async_context(_on_demand(service, folder, values, *peers))

        store_stub = await add(EVIDENCE_STORE, store)
        tools_stub = await add(TOOL_GATEWAY, tools)
        llm_stub = await add(LLM_GATEWAY, llm, store_stub)
        controller = await add(CONTROLLER, None, store_stub, tools_stub, llm_stub)
        yield Stubs(controller, tools_stub, llm_stub, store_stub)


@asynccontextmanager
async def _on_demand(
    service: Service, folder: str, values: Values | None, *peers: object
) -> AsyncIterator[object]:
    address = f"unix:{folder}/{service.name}"
    listening, stop = asyncio.Event(), asyncio.Event()
    task: asyncio.Task[None] | None = None

    async def run() -> None:
        try:
            config = service.config(values or {}, f"the {service.title}'s settings")
            async with (
                service.open(config, *peers) as servicer,
                serve(servicer, service.register, address, lines=True),
            ):
                listening.set()
                await stop.wait()
        finally:
            listening.set()

    async def start() -> None:
        nonlocal task
        # A task of its own, because the service outlives the call that wakes it.
        task = task or asyncio.create_task(run())
        await listening.wait()
        if task.done():
            task.result()

    try:
        async with connect(address, patience=_PATIENCE, before_call=start, lines=True) as channel:
            yield service.stub(channel)
    finally:
        stop.set()
        if task and not task.done():
            await task
