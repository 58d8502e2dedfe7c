"""Going on with a stored case: as it is, or with a test's result, a reply or a question."""

import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from befund.cli import brought, lazy
from befund.cli.connection import find_case, get_case, revised, services
from befund.cli.files import read_content
from befund.cli.options import Flags
from befund.cli.output import note
from befund.cli.printing import outcome
from befund.cli.running import Run, require_model
from befund.cli.settings import bindings, kept
from befund.cli.settings.earlier import as_it_was, at_odds_with_case, under_known_names
from befund.cli.settings.repositories import including
from befund.cli.settings.setup import IgnoredKeys, Setup, resolve, warn_of
from befund.errors import BefundError
from befund.report.view import case_view
from befund.text import printable
from befund.v1 import controller_pb2 as api
from befund.v1.capture_pb2 import File
from befund.v1.events_pb2 import STATUS_CANCELLED, STATUS_DONE, Settings
from befund.v1.tool_gateway_pb2 import ValidateCallsRequest

if TYPE_CHECKING:
    from befund.v1.controller_pb2_grpc import ControllerServiceAsyncStub as Controller

# What is stored before the case runs.
First = Callable[["Controller", api.Case, Setup], Awaitable[None]]


@dataclass(frozen=True)
class Stored:
    case: api.Case
    setup: Setup
    imported: bool

    @asynccontextmanager
    async def connected(
        self, flags: Flags, *, lasting: bool = False, set_up_first: bool = False
    ) -> AsyncIterator[tuple["Controller", Setup]]:
        """To its sources. If `lasting`, a log that is piped in stays with the case."""
        with kept.pipes_saved(self.setup, flags, with_case=lasting) as setup:
            async with services(setup) as stubs:
                if set_up_first and not setup.preferences.controller:
                    # Touches no source, and fails if their settings are at fault.
                    await stubs.tools.ValidateCalls(ValidateCallsRequest())
                try:
                    yield stubs.controller, await revised(setup, flags, stubs, self.case)
                except BefundError as error:
                    if error.reason != "WRONG_STATUS" or self.case.status.status == STATUS_DONE:
                        raise
                    steps = outcome.next_steps(case_view(self.case), flags)
                    raise BefundError(error.reason, "\n".join([error.message, *steps])) from None


async def stored_case(flags: Flags, name: str) -> Stored:
    ignored: list[IgnoredKeys] = []
    try:
        setup = resolve(flags, on_ignored=ignored.extend)
        async with services(setup, create_store=False) as stubs:
            head = await find_case(stubs.controller, name)
            case = await get_case(stubs.controller, head.case_id)
        if not head.imported_length:
            ignored = [at_odds_with_case(each, setup, case) for each in ignored]
    finally:
        # An ignored `store` may be why the case is not found.
        warn_of(ignored)
    if head.imported_length:
        given = under_known_names(setup.preferences, flags, case.settings.sources)
        setup = replace(setup, preferences=given)
    else:
        setup = as_it_was(setup, flags, case)
    return Stored(case, including(setup, flags.include), head.imported_length > 0)


async def resume(
    flags: Flags, name: str, first: First | None = None, *, reopens: bool = False
) -> int:
    stored = await stored_case(flags, name)
    case = stored.case
    goes_on = reopens or case.status.status not in (STATUS_DONE, STATUS_CANCELLED)
    if goes_on:
        bindings.require_complete(stored.setup.preferences)
        require_model(stored.setup)
    again = outcome.needed_again(flags, stored.setup, imported=stored.imported)
    is_remembered = goes_on and not stored.imported

    async with stored.connected(flags, lasting=is_remembered) as (controller, setup):
        request = api.RunCaseRequest(case_id=case.case_id, settings=setup.settings)
        if flags.investigation_config or not stored.imported:
            request.policy = setup.policy
        if first:
            await first(controller, case, setup)
        answers = reopens or any(each.open for each in case.follow_ups)
        run = Run(flags, setup, again, case.warnings, remembers=is_remembered, answers=answers)
        return await run.to_its_stop(controller, request)


async def answer(flags: Flags, name: str, file: Path | None, hypothesis: str) -> int:
    brought.refuse_stdin_twice(flags, file)
    result = read_content(file, "the test's result") if file else None

    async def store(controller: "Controller", case: api.Case, _: Setup) -> None:
        await answer_test(controller, case, result, printable(hypothesis.upper()))
        note("The answer is stored. If the case stops from here on, use `befund resume`.")

    return await resume(flags, name, store)


async def answer_test(
    controller: "Controller", case: api.Case, result: str | None, hypothesis: str = ""
) -> None:
    """Without a result, the test cannot be run."""
    request = api.AnswerTestRequest(
        case_id=case.case_id, request_id=uuid.uuid4().hex, hypothesis=hypothesis
    )
    if result is None:
        request.unavailable = True
    else:
        request.result = _restored(case, result)
    await controller.AnswerTest(request)


async def ask(flags: Flags, name: str, question: str, attach: Sequence[Path]) -> int:
    brought.refuse_stdin_twice(flags, *attach)
    question, files = brought.typed(question, "the question"), brought.attached(attach)

    async def store(controller: "Controller", case: api.Case, setup: Setup) -> None:
        if (setup.preferences.model or "").startswith("recorded:"):
            problem = "a recording answers no questions; name a live model with --model"
            raise BefundError("MODEL_REQUIRED", problem)
        await ask_question(controller, case, question, files, setup.settings)

    return await resume(flags, name, store, reopens=True)


async def ask_question(
    controller: "Controller",
    case: api.Case,
    question: str,
    files: Sequence[File] = (),
    settings: Settings | None = None,
) -> None:
    request = api.AskCaseRequest(
        case_id=case.case_id,
        request_id=uuid.uuid4().hex,
        question=_restored(case, question),
        attached_files=files,
        settings=settings,
    )
    await controller.AskCase(request)


def _restored(case: api.Case, text: str) -> str:
    """An agent knows a personal value only by the case's token for it."""
    return lazy.pseudonyms.Pseudonyms(case.pseudonyms).restore(text)


async def reply(flags: Flags, name: str, file: Path, call_id: str) -> int:
    brought.refuse_stdin_twice(flags, file)
    text, named = read_content(file, "the reply"), printable(call_id.strip().upper())

    async def store(controller: "Controller", case: api.Case, _: Setup) -> None:
        pending = case.pending.call_id
        meant = named or await _call_answered_by(controller, case, text) or pending
        await controller.Reply(api.ReplyRequest(case_id=case.case_id, reply=text, call_id=meant))
        if meant != pending:
            hint = f" If it is meant for {pending}, add --call {pending}." if pending else ""
            note(f"{meant} has its reply already, so this one was not stored.{hint * (not named)}")

    return await resume(flags, name, store)


async def _call_answered_by(controller: "Controller", case: api.Case, text: str) -> str:
    """A reply that names no call and equals the latest one was sent twice."""
    replies = [
        (int(item.exchange.request_id.lstrip("C")), item.exchange.reply.raw)
        async for item in controller.ReadCase(api.ReadCaseRequest(case_id=case.case_id))
        if item.exchange.HasField("reply")
    ]
    number, latest = max(replies, default=(0, ""))
    return f"C{number}" if latest == text else ""
