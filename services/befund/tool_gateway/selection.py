"""All that a look-up selects, as a stream."""

import asyncio
import math
import sys
import threading
import time
from collections.abc import AsyncGenerator, Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import cache

from befund.errors import BefundError
from befund.tool_gateway import work
from befund.tool_gateway.named_sources import NamedSource
from befund.tool_gateway.personal.marks import Marks, marking
from befund.v1.capture_pb2 import GAP_KIND_SIZE_LIMIT, Coverage, Gap, Line, Section
from befund.v1.tool_gateway_pb2 import SelectRequest, SelectResponse

# None stands for a sign of life from a tool that has no records yet.
Items = Generator[SelectResponse | None, None, None]

_WATCH_SECONDS = 0.1


def select(request: SelectRequest, sources: list[NamedSource]) -> Items:
    call = work.checked(request.call, sources)
    if call.tool.select is None:
        raise BefundError("INVALID_ARGUMENT", f"{call.tool.name} selects no records")
    room, keys = request.most_records or sys.maxsize, set(request.keys)
    deadline = time.monotonic() + (request.most_seconds or math.inf)
    try:
        source = work.at_revision(call.source, request.revisions).source
        marks, header_of = Marks(call.source.personal), cache(source.header)
        with closing(call.tool.select(source, call.arguments, deadline)) as batches:
            while room >= 0:
                with marking(marks):
                    batch = next(batches)
                lines = [line for line in batch.lines[:room] if not keys or line.key in keys]
                for message in _messages(batch, lines):
                    if message and not request.unmarked:
                        message.records.personal.extend(
                            marks.found([message.records], (), header_of)
                        )
                    yield message
                # A log may sign that it is alive while its next batch is half made.
                if batch.lines:
                    marks.forget()
                room -= len(batch.lines)
        cut = Gap(kind=GAP_KIND_SIZE_LIMIT, detail=f"over {request.most_records:,} records")
        last = SelectResponse(coverage=Coverage(gaps=[cut]))
    except StopIteration as end:
        last = SelectResponse(coverage=end.value or Coverage())
    except Exception as error:
        last = SelectResponse(failure=work.failure(error))
    yield last


def _messages(batch: Section, lines: Sequence[Line]) -> Iterator[SelectResponse | None]:
    """Each within what any client takes, unless one record alone is larger."""
    if not lines:
        yield None
        return
    message = SelectResponse(records=batch)
    if len(lines) < len(batch.lines):
        del message.records.lines[:]
        message.records.lines.extend(lines)
    if len(lines) == 1 or message.ByteSize() <= work.MAX_RESULT_BYTES:
        yield message
        return
    for half in (lines[: len(lines) // 2], lines[len(lines) // 2 :]):
        yield from _messages(message.records, half)


async def streamed(
    items: Items,
    in_thread: Callable[[Callable[[], None]], asyncio.Future[None]],
    gateway_closing: threading.Event,
) -> AsyncGenerator[SelectResponse, None]:
    """One thread reads from start to end, as a database's connection may need, and stays at most
    a message ahead of the caller."""
    loop, ready = asyncio.get_running_loop(), asyncio.Queue[SelectResponse | None]()
    wanted, caller_left = threading.Semaphore(), threading.Event()

    def stop_if_unwanted() -> None:
        # A source that is closed under a tool may look like one that has no more records.
        if gateway_closing.is_set() or caller_left.is_set():
            raise BefundError("UNAVAILABLE", "the tool gateway is shutting down")

    def read() -> None:
        with closing(items):
            for item in items:
                while item and not wanted.acquire(timeout=_WATCH_SECONDS):
                    stop_if_unwanted()
                stop_if_unwanted()
                if item:
                    loop.call_soon_threadsafe(ready.put_nowait, item)

    reading = in_thread(read)
    reading.add_done_callback(lambda _: ready.put_nowait(None))
    try:
        while item := await ready.get():
            wanted.release()
            yield item
        reading.result()
    finally:
        caller_left.set()
        reading.cancel()
