"""A profile is a list of tasks. This is the one place that reads the keys that pick them."""

import json
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from befund.configuration import parse_config
from befund.controller.case.policy import LARGE, RULES, Policy
from befund.controller.case.state import State
from befund.controller.tasks.batch_step import BatchStep
from befund.controller.tasks.diagnosis import Diagnosis, OpenDiagnosis
from befund.controller.tasks.early_review import EarlyReview
from befund.controller.tasks.focused_step import FocusedStep
from befund.controller.tasks.follow_up import FollowUp
from befund.controller.tasks.inquiry import Inquiry
from befund.controller.tasks.opening import Opening
from befund.controller.tasks.short_step import Consolidation, ShortStep
from befund.controller.tasks.startup import Startup, StartupReview
from befund.controller.tasks.task import Kind, Task
from befund.errors import BefundError
from befund.provider_names import AGENT
from befund.text import canonical_json
from befund.v1.events_pb2 import Event, SittingStarted
from befund.v1.exchange_pb2 import TASK_CONSOLIDATION, TASK_UNSPECIFIED


class _Keys(Policy):
    model_config = ConfigDict(extra="forbid")

    lean_loop: bool = True
    lean_protocol: Literal[1, 2] = 2
    lean_checkpoint_steps: int = Field(4, ge=1, le=LARGE)
    startup_batch_review: bool = False
    joint_opening: bool = True

    @model_validator(mode="before")
    @classmethod
    def _open_jointly_where_possible(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        batched = keys.get("lean_loop", True) and keys.get("lean_protocol", 2) == 2
        keys = {"joint_opening": bool(batched and not keys.get("startup_batch_review")), **keys}
        # This profile forgets when that pays, so its limit is only a backstop.
        return {"context_tokens": 40_000, **keys} if keys["joint_opening"] else keys

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for key in ("joint_opening", "startup_batch_review"):
            if getattr(self, key) and not (self.lean_loop and self.lean_protocol == 2):
                raise ValueError(f"{key} needs lean_loop = true and lean_protocol = 2")
        if self.joint_opening and self.startup_batch_review:
            raise ValueError("joint_opening and startup_batch_review exclude each other")
        if self.reward_cap >= self.cheapest:
            raise ValueError("reward_cap must be below every tool's cost")
        if self.account_size < max([self.tool_cost, *self.tool_costs.values()]):
            raise ValueError("account_size must cover every tool's cost")
        return self

    def tasks(self) -> list[Task]:
        steps, ending = self.lean_checkpoint_steps, [Diagnosis(), EarlyReview()]
        if not self.lean_loop:
            return [Opening(), Diagnosis(), EarlyReview(with_questions=True), FocusedStep()]
        if self.lean_protocol == 1:
            return [Opening(), *ending, ShortStep(steps), Consolidation()]
        if self.joint_opening:
            return [OpenDiagnosis(), Inquiry()]
        startup = [Startup(), StartupReview()] if self.startup_batch_review else []
        return [Opening(), *startup, *ending, BatchStep(steps)]


@dataclass(frozen=True)
class Profile:
    # Of those that want a sitting, the first gets it.
    tasks: list[Task]
    policy: Policy
    # Every key spelled out, as a case stores it.
    text: str

    def __getitem__(self, kind: Kind) -> Task:
        return next(task for task in self.tasks if kind in task.serves)

    @property
    def consolidates(self) -> bool:
        return any(TASK_CONSOLIDATION in task.serves for task in self.tasks)

    def wanted_sitting(self, state: State) -> SittingStarted | None:
        """None if all that is left is to wait for a test."""
        return next(filter(None, (task.wanted(state) for task in self.tasks)), None)

    def fresh_sitting(self, state: State, kind: Kind = TASK_UNSPECIFIED) -> Event:
        """Of the task whose turn it is, or of this kind."""
        wanted = self[kind].wanted(state) if kind else self.wanted_sitting(state)
        sitting = wanted or SittingStarted(task=kind)
        models = (state.request.model.name, self[sitting.task].model(state.settings).name)
        sitting.continues = models == (AGENT, AGENT)
        # Another model has no cache of that evidence, and perhaps no room for it.
        sitting.inherits &= models[0] == models[1] != AGENT
        return Event(sitting_started=sitting)


@lru_cache(maxsize=64)
def resolve_profile(text: str) -> Profile:
    """From a profile's keys as JSON, under today's rules. No keys give the default."""
    try:
        given = json.loads(text or "{}")
    except (ValueError, RecursionError):
        raise BefundError("INVALID_CONFIG", "the policy is not JSON") from None
    keys = parse_config(_Keys, given, "investigation config")
    return Profile(
        [FollowUp(), *keys.tasks()], keys, canonical_json(keys.model_dump() | {"version": RULES})
    )


def profile_of(state: State) -> Profile:
    return resolve_profile(state.opened.policy)


def require_same_profile(state: State, text: str) -> None:
    stored, given = json.loads(profile_of(state).text), json.loads(resolve_profile(text).text)
    if "context_tokens" not in json.loads(text):
        given["context_tokens"] = stored["context_tokens"]  # its default is not every version's
    if keys := [key for key in _Keys.model_fields if given[key] != stored[key]]:
        raise BefundError(
            "POLICY_MISMATCH",
            f"this case keeps the policy it began with, and the given one differs in "
            f"{', '.join(keys)}; resume without it, or start a new case",
        )
