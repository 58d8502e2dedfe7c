"""Stubs whose calls carry the caller's identity, are retried, and raise BefundError."""

import asyncio
import re
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

import grpc

from befund.errors import BefundError
from befund.rpc.address import Address
from befund.rpc.identity import CASE_HEADER, DEFAULT_TEAM, TEAM_HEADER, current_case, current_team
from befund.rpc.limits import KEEPALIVE_MS, MAX_MESSAGE_BYTES, deadline_seconds
from befund.rpc.lines import lined
from befund.rpc.retries import patiently
from befund.rpc.status import from_status
from befund.rpc.tls import read_authority
from befund.rpc.tracing import trace_headers

Hook = Callable[[], Awaitable[None]]
Requests = AsyncIterable[object] | Iterable[object]


@dataclass(frozen=True)
class Patience:
    """For how many seconds after its first failure a call is repeated."""

    # While the peer has never answered, the address may simply be wrong.
    unknown_peer: float
    restart: float
    rate_limit: float


COMMAND = Patience(unknown_peer=1, restart=60, rate_limit=0)
SERVICE = Patience(unknown_peer=60, restart=60, rate_limit=60)

_OPTIONS = (
    ("grpc.enable_retries", 0),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.service_config_disable_resolution", 1),
)
_NETWORK_OPTIONS = (
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.min_reconnect_backoff_ms", 5000),  # in fact, the time that connecting may take
    ("grpc.dns_min_time_between_resolutions_ms", 1000),  # a restarted container may have moved
    ("grpc.keepalive_time_ms", KEEPALIVE_MS),
    ("grpc.keepalive_timeout_ms", KEEPALIVE_MS),
    ("grpc.http2.ping_timeout_ms", KEEPALIVE_MS),
    ("grpc.http2.max_pings_without_data", 0),
)


def uses_tls(place: Address, ca_file: Path | None) -> bool:
    """Nothing leaves the machine in clear text."""
    return ca_file is not None or not place.is_loopback


@asynccontextmanager
async def connect(
    address: str,
    *,
    token: str | None = None,
    ca_file: Path | None = None,
    patience: Patience = COMMAND,
    before_call: Hook | None = None,
    lines: bool = False,
) -> AsyncIterator[grpc.aio.Channel]:
    """A channel to hand to a generated stub. Without `ca_file`, TLS trusts the public CAs."""
    place = Address.parse(address)
    token = (token or "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise BefundError("INVALID_CONFIG", "a token may hold only visible ASCII characters")
    options = [*_OPTIONS, *(_NETWORK_OPTIONS if place.host else ())]
    if place.is_loopback:
        options.append(("grpc.enable_http_proxy", 0))
    if uses_tls(place, ca_file):
        credentials = grpc.ssl_channel_credentials(read_authority(ca_file) if ca_file else None)
        channel = grpc.aio.secure_channel(place.target, credentials, options)
    else:
        channel = grpc.aio.insecure_channel(place.target, options)
    async with channel, lined(channel) if lines else nullcontext(channel) as used:
        yield cast(grpc.aio.Channel, _Channel(used, address, token, patience, before_call))


class _Channel:
    """Stands in for a channel in a generated stub. It costs less than client interceptors."""

    def __init__(
        self,
        channel: grpc.aio.Channel,
        address: str,
        token: str,
        patience: Patience,
        before_call: Hook | None,
    ) -> None:
        self._channel, self._address, self._before_call = channel, address, before_call
        self._authorization = {"authorization": f"Bearer {token}"} if token else {}
        self._patience = patience
        self._has_answered = False

    def unary_unary(self, path: str, **options: Any) -> Callable[..., Any]:
        start = self._starter("unary_unary", path, options)

        async def once(request: object) -> object:
            return await (await start(request))

        return partial(self._patiently, once)

    def unary_stream(self, path: str, **options: Any) -> Callable[..., Any]:
        start = self._starter("unary_stream", path, options)

        async def begin(request: object) -> tuple[Any, object]:
            stream = await start(request)
            return stream, await anext(aiter(stream), None)

        # Repeated only up to its first response: after that, only the caller knows what to do.
        async def call(request: object) -> AsyncIterator[object]:
            stream, response = await self._patiently(begin, request)
            try:
                while response is not None:
                    yield response
                    response = await anext(aiter(stream), None)
            except grpc.aio.AioRpcError as error:
                raise from_status(error, self._address) from None
            finally:
                stream.cancel()

        return call

    def stream_unary(self, path: str, **options: Any) -> Callable[..., Any]:
        start = self._starter("stream_unary", path, options)

        async def call(requests: Requests) -> object:
            async with self._uploading(start, requests) as pending:
                return await pending

        return call

    def stream_stream(self, path: str, **options: Any) -> Callable[..., Any]:
        start = self._starter("stream_stream", path, options)

        async def call(requests: Requests) -> AsyncIterator[object]:
            async with self._uploading(start, requests) as stream:
                async for response in stream:
                    yield response

        return call

    def _starter(self, kind: str, path: str, options: dict[str, Any]) -> Callable[..., Any]:
        method = getattr(self._channel, kind)(path, **options)
        timeout = deadline_seconds(path.rpartition("/")[2])

        async def start(request: object) -> object:
            if self._before_call:
                await self._before_call()
            headers = self._authorization | trace_headers()
            # Unsaid, it leaves the choice to the token.
            if (team := current_team.get()) != DEFAULT_TEAM:
                headers[TEAM_HEADER] = team
            if case := current_case.get():
                headers[CASE_HEADER] = case
            return method(request, timeout=timeout, metadata=grpc.aio.Metadata(*headers.items()))

        return start

    async def _patiently(self, once: Callable[[object], Awaitable[Any]], request: object) -> Any:
        try:
            response = await patiently(partial(once, request), self._patience_with)
        except grpc.aio.AioRpcError as error:
            raise from_status(error, self._address) from None
        self._has_answered = True
        return response

    def _patience_with(self, error: BaseException) -> float:
        if not isinstance(error, grpc.aio.AioRpcError):
            return 0
        reason = from_status(error, self._address).reason
        if reason == "UNAVAILABLE" and error.code() != grpc.StatusCode.DEADLINE_EXCEEDED:
            return self._patience.restart if self._has_answered else self._patience.unknown_peer
        return self._patience.rate_limit if reason == "RATE_LIMITED" else 0

    @asynccontextmanager
    async def _uploading(self, start: Callable[..., Any], requests: Requests) -> AsyncIterator[Any]:
        """Never retried, as `requests` can be read only once."""
        own_errors: list[Exception] = []

        async def watched() -> AsyncIterator[object]:
            try:
                if isinstance(requests, AsyncIterable):
                    async for request in requests:
                        yield request
                else:
                    for request in requests:
                        yield request
            except Exception as error:
                own_errors.append(error)
                raise

        call = await start(watched())
        try:
            yield call
        except grpc.aio.AioRpcError as error:
            raise from_status(error, self._address) from None
        except asyncio.CancelledError:
            # gRPC swallows an error in the requests and cancels the call.
            if own_errors:
                raise own_errors[0] from None
            raise
        finally:
            call.cancel()
