"""Repeating a call that has failed, with growing pauses."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import stamina

Result = TypeVar("Result")

_FIRST_PAUSE_SECONDS = 0.025
# By default stamina logs a warning with each retry, which holds the call's arguments.
stamina.instrumentation.set_on_retry_hooks([])
_RETRYING = stamina.AsyncRetryingCaller(
    attempts=None, timeout=None, wait_initial=2 * _FIRST_PAUSE_SECONDS, wait_max=2, wait_jitter=0.05
)


async def patiently(
    attempt: Callable[[], Awaitable[Result]], patience_with: Callable[[BaseException], float]
) -> Result:
    """`patience_with` says for how many seconds after the first failure an error is borne."""
    # To set up retries costs a good part of a call, so only a failure pays for that.
    try:
        return await attempt()
    except Exception as error:
        if not patience_with(error):
            raise
    start = time.monotonic()
    await asyncio.sleep(_FIRST_PAUSE_SECONDS)
    return await _RETRYING(lambda error: time.monotonic() - start < patience_with(error), attempt)
