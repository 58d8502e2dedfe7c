"""Running a case until it stops, and saying how it stands."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import TYPE_CHECKING

import stamina

from befund.cli.hidden import hidden_case
from befund.cli.options import Flags
from befund.cli.output import note
from befund.cli.printing import outcome
from befund.cli.printing.progress import watching
from befund.cli.settings import bindings
from befund.cli.settings.setup import Setup, user_config
from befund.errors import BefundError
from befund.provider_names import AGENT, PROVIDERS
from befund.report import words
from befund.report.view import case_view
from befund.text import printable
from befund.v1 import controller_pb2 as api

if TYPE_CHECKING:
    from befund.v1.controller_pb2_grpc import ControllerServiceAsyncStub as Controller

# Failures after which the case can go on as it is.
_PASSING = ("UNAVAILABLE", "INTERNAL", "RATE_LIMITED")
_RECONNECTS = 5
_BACKOFF_SECONDS = 0.5


def how_to_name_a_model() -> str:
    return (
        f"Name one with --model PROVIDER:NAME, with BEFUND_MODEL, or as `model` in {user_config()}"
        f"; PROVIDER is one of {', '.join(PROVIDERS.names())} (local needs --base-url). "
        f"With --model {AGENT}, a coding agent is the model. `befund leads` needs no model."
    )


def require_model(setup: Setup) -> None:
    if not setup.preferences.model and not setup.preferences.controller:
        problem = "no model is named, and befund never picks one for you."
        raise BefundError("MODEL_REQUIRED", f"{problem}\n{how_to_name_a_model()}")


@dataclass(frozen=True)
class Run:
    flags: Flags
    setup: Setup
    # What to say after a command that goes on with the case.
    again: str
    known_warnings: Sequence[str] = ()
    # Whether `setup` becomes the case's own, once the controller has taken it.
    remembers: bool = False
    # The run is about a follow-up question.
    answers: bool = False

    @property
    def is_agents(self) -> bool:
        """Then a model reads the output, and pays for every line."""
        return self.setup.preferences.model == AGENT

    def way_on(self, case_id: str) -> str:
        command = outcome.command(self.flags, "resume", case_id)
        return f"All work is kept. To go on: {command}{self.again}"

    async def to_its_stop(self, controller: "Controller", request: api.RunCaseRequest) -> int:
        try:
            case = await self._watched(controller, request)
        except asyncio.CancelledError:
            note(f"Interrupted. {self.way_on(request.case_id)}")
            raise
        except BefundError as error:
            if error.reason not in _PASSING:
                raise
            message = f"{error.message}\n{self.way_on(request.case_id)}"
            raise BefundError(error.reason, message) from None
        if not self.is_agents:
            note("")
        if case.HasField("pending") and not self.flags.json:
            outcome.present_request(case, case.pending.text, self.flags, self.again)
        else:
            hides = self.is_agents and not case.settings.real_values
            view = case_view(await hidden_case(controller, case) if hides else case)
            part: outcome.Part = "follow_up" if self.answers else "result"
            outcome.present(view, self.flags, self.again, pending=case.pending, part=part)
        return outcome.exit_status(case)

    async def _watched(self, controller: "Controller", request: api.RunCaseRequest) -> api.Case:
        case = None
        with watching(quiet=self.is_agents, known_warnings=self.known_warnings) as watcher:
            async with aclosing(_updates(controller, request)) as updates:
                async for update in updates:
                    if update.HasField("case"):
                        if case is None:
                            self._begin(update.case)
                        case = update.case
                    watcher.update(update)
        if case is None:
            raise BefundError("INTERNAL", "the controller ended the run without a word")
        return case

    def _begin(self, case: api.Case) -> None:
        if self.remembers:
            bindings.remember(self.setup, case.case_id)
        if not self.is_agents:
            _introduce(case)


async def _updates(
    controller: "Controller", request: api.RunCaseRequest
) -> AsyncGenerator[api.RunCaseResponse, None]:
    """A broken stream is taken up again, for as long as the case gets further in between."""
    fruitless, request.batched = 0, True

    def pause(error: BaseException) -> float | bool:
        is_broken = isinstance(error, BefundError) and error.reason == "UNAVAILABLE"
        if not is_broken or fruitless > _RECONNECTS:
            return False
        note("The connection broke; taking the case up again.")
        return _BACKOFF_SECONDS * fruitless

    async for attempt in stamina.retry_context(on=pause, attempts=None, timeout=None):
        fruitless += 1
        with attempt:
            async for response in controller.RunCase(request):
                for update in response.batch.updates or [response]:
                    fruitless = 1 if update.HasField("event") else fruitless
                    yield update


def _introduce(case: api.Case) -> None:
    settings = case.settings
    cap, warning = words.count(settings.max_tokens, "token"), outcome.price_warning(settings)
    if not warning:
        cap = f"{words.money(settings.max_cost_usd or None)} and {cap}"
    sources = ", ".join(
        each.name + (each.revision and f" at {each.revision[:10]}") for each in settings.sources
    )
    line = f"Case {case.case_id}: {settings.model.name} on {sources or 'no source'}; at most {cap}"
    note(printable(line))
    if warning:
        note(warning)
