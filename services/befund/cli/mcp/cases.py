"""The cases of an MCP client. They run on while it does other things."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from befund.cli import going_on
from befund.cli.connection import find_case, get_case
from befund.cli.hidden import request_says_too_much
from befund.cli.mcp.own import OwnCases
from befund.cli.output import warning_text
from befund.cli.settings.bindings import remember
from befund.cli.settings.setup import models_of
from befund.errors import BefundError
from befund.provider_names import AGENT
from befund.report.markdown import follow_up_markdown, markdown
from befund.report.view import case_view
from befund.text import compact_json, printable_lines
from befund.v1 import controller_pb2 as pb
from befund.v1.events_pb2 import STATUS_BLOCKED, STATUS_OPEN, STATUS_PAUSED, STATUS_WAITING

# The cap holds per case, so this bounds what an agent in a loop has under way.
MAX_RUNNING_CASES = 4
# Clients cut or set aside a longer result, and the case would count it as read.
PAGE_CHARS = 30_000


class Investigations:
    def __init__(self, own: OwnCases) -> None:
        self._own, self._controller, self._privacy = own, own.controller, own.privacy
        # Each run gives the message of the error that ended it, if any.
        self._runs: dict[str, asyncio.Task[str]] = {}
        self._starting = asyncio.Lock()
        self._warned: set[tuple[str, str]] = set()

    async def aclose(self) -> None:
        for run in self._runs.values():
            run.cancel()
        await asyncio.gather(*self._runs.values(), return_exceptions=True)

    async def start(self, report: str, wait_seconds: float) -> str:
        setup, report = self._own.setup, self._privacy.in_prose(report)
        new = pb.NewCase(report=report, policy=setup.policy, settings=setup.settings)
        async with self._room():
            request = pb.CreateCaseRequest(request_id=uuid.uuid4().hex, case=new)
            case_id = (await self._controller.CreateCase(request)).case.case_id
            remember(setup, case_id)
            self._launch(case_id)
        return await self.read(case_id, wait_seconds)

    async def answer_test(self, case_id: str, result: str | None, wait_seconds: float) -> str:
        case = await self._own.case(case_id, "answer")
        async with self._room(case.case_id):
            result = result and self._privacy.in_prose(result)
            await going_on.answer_test(self._controller, case, result)
            self._launch(case.case_id)
        return await self._result(case, wait_seconds)

    async def ask(self, case_id: str, question: str, wait_seconds: float) -> str:
        case = await self._own.case(case_id, "ask")
        async with self._room(case.case_id):
            await going_on.ask_question(self._controller, case, self._privacy.in_prose(question))
            self._launch(case.case_id)
        return await self.read(case.case_id, wait_seconds, answers=True)

    async def reply(
        self, case_id: str, call_id: str, reply: dict[str, Any] | str, wait_seconds: float
    ) -> str:
        case = await self._own.case(case_id, "reply")
        text = self._privacy.in_reply(
            reply if isinstance(reply, str) else compact_json(reply), case
        )
        is_due = call_id == case.pending.call_id
        async with self._room(case.case_id):
            await self._controller.Reply(
                pb.ReplyRequest(case_id=case.case_id, call_id=call_id, reply=text)
            )
            if is_due or self._is_stalled(case):
                self._launch(case.case_id)
        repeat = "" if is_due else f"{call_id} has its reply already, so this one was not stored.\n"
        return repeat + await self._result(case, wait_seconds)

    async def request(self, case_id: str, new: bool, page: int, wait_seconds: float) -> str:
        case = await self._own.case(case_id, "request")
        if self._is_stalled(case):
            async with self._room(case.case_id):
                self._launch(case.case_id)
            await asyncio.wait([self._runs[case.case_id]], timeout=wait_seconds)
            case = await get_case(self._controller, case.case_id)
        case = await self._renewed(case)
        if case.HasField("pending"):
            return request_page(case, new, page)
        return await self._result(case, 0)

    async def read(self, case_id: str, wait_seconds: float, *, answers: bool = False) -> str:
        case_id = (await find_case(self._controller, case_id)).case_id
        if run := self._runs.get(case_id):
            await asyncio.wait([run], timeout=wait_seconds)
        run, running = self._runs.get(case_id), self._is_running(case_id)
        case = await get_case(self._controller, case_id)
        is_own = (
            case.HasField("pending") or self._is_stalled(case)
        ) and not await self._own.difference(case)
        case = await self._renewed(case) if is_own else case
        if is_own and case.HasField("pending"):
            return "\n".join([*self._new_warnings(case), request_page(case, True, 1)])
        view = case_view(await self._own.shown(case))
        lines = [f"Case {case_id} is {'running' if running else view.status}."]
        if running:
            lines.append("Call `diagnosis` with this id to wait for its end.")
        elif is_own:
            lines += [run.result() if run else "", "`request` goes on with it."]
        elif case.status.status == STATUS_WAITING and not case.HasField("pending"):
            lines.append("Give the result of its test to `answer_test`.")
        elif case.status.status in (STATUS_OPEN, STATUS_WAITING, STATUS_BLOCKED, STATUS_PAUSED):
            lines += [run.result() if run else "", f"`befund resume {case_id}` goes on with it."]
        text = follow_up_markdown(view) if answers else markdown(view)
        return f"{self._privacy.hide(' '.join(filter(None, lines)))}\n\n{text}"

    async def _result(self, before: pb.Case, wait_seconds: float) -> str:
        answers = any(each.open for each in before.follow_ups)
        return await self.read(before.case_id, wait_seconds, answers=answers)

    async def _renewed(self, case: pb.Case) -> pb.Case:
        """With a pending request that follows today's lists."""
        if not await request_says_too_much(self._controller, case):
            return case
        async with self._room(case.case_id):
            self._launch(case.case_id)
        await asyncio.wait([run := self._runs[case.case_id]])
        case = await get_case(self._controller, case.case_id)
        if await request_says_too_much(self._controller, case):
            problem = f"its request holds values that are personal by now. {run.result()}"
            raise BefundError("WRONG_STATUS", problem)
        return case

    def _new_warnings(self, case: pb.Case) -> list[str]:
        new = [each for each in case.warnings if (case.case_id, each) not in self._warned]
        self._warned.update((case.case_id, each) for each in new)
        self._privacy.learn_from(case)
        return [self._privacy.hide(warning_text(each)) for each in new]

    @asynccontextmanager
    async def _room(self, case_id: str = "") -> AsyncIterator[None]:
        async with self._starting:
            others = [each for each in self._runs if each != case_id and self._is_running(each)]
            if len(others) >= MAX_RUNNING_CASES:
                problem = f"wait for one of the running cases to end: {', '.join(others)}"
                raise BefundError("RATE_LIMITED", problem)
            yield

    def _is_running(self, case_id: str) -> bool:
        return case_id in self._runs and not self._runs[case_id].done()

    def _is_stalled(self, case: pb.Case) -> bool:
        """By a restart or unusable replies, and with the client as its model, at no cost."""
        has_stopped = case.status.status in (STATUS_OPEN, STATUS_BLOCKED)
        return (
            has_stopped
            and models_of(case.settings) == {AGENT}
            and not self._is_running(case.case_id)
        )

    def _launch(self, case_id: str) -> None:
        if earlier := self._runs.get(case_id):
            earlier.cancel()
        self._runs[case_id] = asyncio.create_task(self._run(case_id))

    async def _run(self, case_id: str) -> str:
        try:
            async for _ in self._controller.RunCase(pb.RunCaseRequest(case_id=case_id)):
                pass
        except BefundError as error:
            return f"It stopped: {error.message}."
        return ""


def request_page(case: pb.Case, new: bool, page: int) -> str:
    pages, pending = [""], case.pending
    for line in printable_lines(pending.text if new else pending.whole_text):
        if pages[-1] and len(pages[-1]) + len(line) > PAGE_CHARS:
            pages.append("")
        pages[-1] += f"{line}\n"
    if page > len(pages):
        raise BefundError("INVALID_ARGUMENT", f"the pages are numbered 1 to {len(pages)}")
    if page < len(pages):
        way_on = "The request goes on. First call `request`"
        arguments = {"case_id": case.case_id, "new": new, "page": page + 1}
    else:
        way_on = "Give your JSON answer to `reply`"
        arguments = {"case_id": case.case_id, "call_id": pending.call_id}
    return f"{pages[page - 1]}{way_on}, with {compact_json(arguments)}."
