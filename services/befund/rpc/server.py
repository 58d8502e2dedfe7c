"""Serving one servicer: who may call it, and how its calls are logged and fail."""

import asyncio
import inspect
import logging
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from types import SimpleNamespace
from typing import Any, cast

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from befund.errors import BefundError
from befund.rpc.address import Address
from befund.rpc.identity import CASE_HEADER, NAME, TEAM_HEADER, current_case, current_team
from befund.rpc.limits import KEEPALIVE_MS, MAX_MESSAGE_BYTES
from befund.rpc.lines import line_handlers
from befund.rpc.status import explained, log, to_status
from befund.rpc.tokens import Tokens
from befund.rpc.tracing import span

Context = grpc.aio.ServicerContext[Any, Any]
Register = Callable[[Any, Any], None]

_OPTIONS = (
    ("grpc.so_reuseport", 0),  # or a second server would silently share the port
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.http2.min_ping_interval_without_data_ms", KEEPALIVE_MS // 2),
)
_CLEANUP_SECONDS = 10


@asynccontextmanager
async def serve(
    servicer: object,
    register: Register,
    address: str,
    *,
    credentials: grpc.ServerCredentials | None = None,
    tokens: Tokens | None = None,
    grace_seconds: float | None = None,
    beside: Sequence[tuple[object, Register]] = (),
    lines: bool = False,
) -> AsyncIterator[str]:
    """`register` is the generated add_..._to_server function. Yields the address that was bound.

    On leaving, calls under way get `grace_seconds` to finish, and are then cancelled.
    """
    place = Address.parse(address)
    refuse_exposure(place, credentials, tokens)
    server = grpc.aio.server(options=_OPTIONS)
    calls, routes = _Calls(tokens or Tokens()), _by_name_only(server, lines)
    services = [calls.add(routes, *each) for each in ((servicer, register), *beside)]

    # Both are open to anyone: probes have no token, and the protos are public.
    status = health.aio.HealthServicer()
    for service in services:
        await status.set(service, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(status, routes)
    reflection.enable_server_reflection((*services, health.SERVICE_NAME), routes)

    bound = _bind(server, place, credentials)
    await server.start()
    try:
        yield bound
    finally:
        await status.enter_graceful_shutdown()
        await server.stop(grace_seconds)
        await calls.unwound()


def refuse_exposure(
    place: Address, credentials: grpc.ServerCredentials | None, tokens: Tokens | None
) -> None:
    if not place.is_loopback and not (credentials and tokens):
        raise BefundError(
            "INVALID_CONFIG",
            f"{place.text} is not loopback: listening there needs both [tls] and [tokens]",
        )


def _by_name_only(server: grpc.aio.Server, lines: bool) -> grpc.aio.Server:
    """Generated code adds each method twice. Of the two ways, this keeps the cheaper.

    With registered methods, grpc.aio goes through all of them again at every call.
    """

    def add_lines(service: str, handlers: Mapping[str, Any]) -> None:
        server.add_generic_rpc_handlers([line_handlers(service, handlers)] if lines else [])

    routes = SimpleNamespace(
        add_generic_rpc_handlers=server.add_generic_rpc_handlers,
        add_registered_method_handlers=add_lines,
    )
    return cast(grpc.aio.Server, routes)


def _bind(
    server: grpc.aio.Server, place: Address, credentials: grpc.ServerCredentials | None
) -> str:
    try:
        if credentials:
            port = server.add_secure_port(place.text, credentials)
        else:
            port = server.add_insecure_port(place.text)
    except RuntimeError:
        problem = f"cannot listen on {place.text}: it is in use, or not on this machine"
        raise BefundError("INVALID_CONFIG", problem) from None
    return f"{place.host}:{port}" if place.host else place.text


class _Calls:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._running: set[Any] = set()

    def add(self, server: grpc.aio.Server, servicer: object, register: Register) -> str:
        """Returns the service's full name."""
        service = "befund.v1." + register.__name__.split("_")[1].removesuffix("Servicer")
        handlers = {
            name: self._handler(service, name, getattr(servicer, name))
            for name in dir(servicer)
            if name[0].isupper()
        }
        register(SimpleNamespace(**handlers), server)
        return service

    def _handler(self, service: str, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        full_name = f"{service}/{name}"
        run = _writing(method) if inspect.isasyncgenfunction(method) else method

        # Each call or line has a task of its own, so the context variables need no reset.
        async def handle(request: object, context: Context) -> object:
            started, outcome = time.perf_counter(), "CANCELLED"
            self._watch(asyncio.current_task())
            try:
                headers = self._identify(request, context)
                with span(full_name, headers):
                    response = await run(request, context)
                outcome = "OK"
                return response
            except grpc.aio.BaseError:
                raise  # the caller has gone
            except Exception as error:
                failure = explained(error)
                outcome = failure.reason
                if isinstance(request, AsyncIterable):
                    await _drain(context)
                await context.abort(*to_status(failure))
            finally:
                if log.isEnabledFor(logging.INFO):
                    took = round((time.perf_counter() - started) * 1000, 1)
                    log.info("call", extra={"method": name, "outcome": outcome, "ms": took})

        return handle

    def _watch(self, task: Any) -> None:
        """It outlives the handler, to send the status. gRPC logs an error if it is cut off."""
        if task not in self._running:
            self._running.add(task)
            task.add_done_callback(self._running.discard)

    def _identify(self, request: object, context: Context) -> dict[str, Any]:
        headers: dict[str, Any] = dict(context.invocation_metadata() or ())
        current_team.set("")  # what a refused call is logged with
        team = self._tokens.team_for(headers.get("authorization", ""), headers.get(TEAM_HEADER))
        current_team.set(team)
        case = getattr(request, "case_id", "") or headers.get(CASE_HEADER, "")
        current_case.set(case if NAME.fullmatch(case) else "")
        return headers

    async def unwound(self) -> None:
        """Cancelled calls may still use what the servicer is about to close."""
        if self._running:
            await asyncio.wait(self._running, timeout=_CLEANUP_SECONDS)


async def _drain(context: Context) -> None:
    """A Python client that is refused while it still uploads may lose the reason (grpc#36066)."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_CLEANUP_SECONDS):
            while await context.read() is not grpc.aio.EOF:
                pass


def _writing(method: Callable[..., Any]) -> Callable[..., Any]:
    """Closes the generator when the call ends, which gRPC would leave to the garbage collector."""

    async def write(request: object, context: Context) -> None:
        async with aclosing(method(request, context)) as responses:
            async for response in responses:
                await context.write(response)

    return write
