"""Unary calls in turn on a gRPC stream that stays open, for services in one process.

To start a call costs about as much as its request and response. Such a line is no part of the API:
between machines, each call must stand alone to be balanced, and to let a service shut down.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import ExitStack, asynccontextmanager, closing
from types import SimpleNamespace
from typing import Any, cast

import grpc

_SUFFIX = ".line"
# A stream that refuses a request as too large may lose the reason (grpc#36066).
_MAX_REQUEST_BYTES = 2**20


def line_handlers(service: str, handlers: Mapping[str, Any]) -> grpc.GenericRpcHandler:
    """One for each unary method. An error ends the line, with the method's own status."""

    def in_turn(handler: Any) -> Any:
        async def serve(_: object, context: grpc.aio.ServicerContext[Any, Any]) -> None:
            while (request := await context.read()) is not grpc.aio.EOF:
                await context.write(await handler.unary_unary(request, context))

        return grpc.stream_stream_rpc_method_handler(
            serve, handler.request_deserializer, handler.response_serializer
        )

    lines = {name + _SUFFIX: in_turn(each) for name, each in handlers.items() if each.unary_unary}
    return grpc.method_handlers_generic_handler(service, lines)


@asynccontextmanager
async def lined(channel: grpc.aio.Channel) -> AsyncIterator[grpc.aio.Channel]:
    """The channel, with a line for each unary method. Its server must have `line_handlers`."""
    with ExitStack() as lines:

        def unary_unary(path: str, **options: Any) -> _Line:
            return lines.enter_context(closing(_Line(channel, path, options)))

        streams = ("unary_stream", "stream_unary", "stream_stream")
        others = {name: getattr(channel, name) for name in streams}
        yield cast(grpc.aio.Channel, SimpleNamespace(unary_unary=unary_unary, **others))


class _Line:
    """Stands in for a unary method. While it is busy, further calls go the usual way."""

    def __init__(self, channel: grpc.aio.Channel, path: str, options: Mapping[str, Any]) -> None:
        self._serialise = options["request_serializer"]
        parse = options["response_deserializer"]
        self._alone: Callable[..., Awaitable[Any]] = channel.unary_unary(path, None, parse)
        self._open: Callable[..., Any] = channel.stream_stream(path + _SUFFIX, None, parse)
        self._stream: Any = None
        self._headers: grpc.aio.Metadata | None = None
        self._is_busy = False

    async def __call__(
        self, request: object, *, timeout: float | None, metadata: grpc.aio.Metadata
    ) -> object:
        data = self._serialise(request)
        if self._is_busy or len(data) > _MAX_REQUEST_BYTES:
            return await self._alone(data, timeout=timeout, metadata=metadata)
        # The headers say who calls, and a stream has them only once.
        if metadata != self._headers or self._stream.done():
            self.close()
            self._stream, self._headers = self._open(metadata=metadata), metadata
        self._is_busy = True
        try:
            async with asyncio.timeout(timeout):
                await self._stream.write(data)
                return await self._stream.read()
        except BaseException as error:
            self.close()  # or the next call would get this one's response
            if isinstance(error, TimeoutError):
                code, nothing = grpc.StatusCode.DEADLINE_EXCEEDED, grpc.aio.Metadata()
                raise grpc.aio.AioRpcError(code, nothing, nothing, "Deadline Exceeded") from None
            raise
        finally:
            self._is_busy = False

    def close(self) -> None:
        if self._stream is not None:
            self._stream.cancel()
