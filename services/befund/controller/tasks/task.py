"""What a task is: when it has its turn, what it shows, and what becomes of its answer."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar, TypeAlias

from befund.controller.case.state import Hypothesis, State
from befund.controller.checks.form import Answer, Invalid, check_form, normalise
from befund.controller.checks.schemas import Schema
from befund.controller.checks.shorthand import spelt_out
from befund.controller.prompt.builder import Draft
from befund.controller.prompt.prefix import case_parts, instructions_part, interpretation_parts
from befund.controller.tasks.reading import Reading
from befund.corrections import placed
from befund.enums import name_of
from befund.text import compact_json
from befund.v1 import events_pb2 as ev
from befund.v1 import exchange_pb2 as ex
from befund.v1.capture_pb2 import Correction

Kind: TypeAlias = ex.Task.ValueType


class Task(ABC):
    # The kinds of call that it answers for. They share a prompt, and so the model of the first.
    serves: ClassVar[tuple[Kind, ...]]
    # The names of its templates.
    instructions: ClassVar[tuple[str, ...]]
    schema: ClassVar[Schema]
    # Its instructions say all that the schema does, and allow the short forms.
    describes_answer: ClassVar[bool] = False
    template_values: ClassVar[dict[str, object]] = {}
    # The list in its answer whose blocks stand or fall one by one.
    blocks: ClassVar[str] = ""
    # So does each look-up and finding, and an answer that gets corrections is repeated.
    entries_stand_alone: ClassVar[bool] = False
    effort: ClassVar[str] = ""
    needs_source: ClassVar[bool] = False
    # Any of its calls can be the last of its sitting.
    ends_at_once: ClassVar[bool] = False

    @cached_property
    def schema_text(self) -> str:
        return compact_json(self.schema)

    def model(self, settings: ev.Settings) -> ex.ModelChoice:
        own = settings.task_models.get(name_of(ex.Task, self.serves[0]), ex.ModelChoice())
        effort = own.effort or self.effort or settings.model.effort
        return ex.ModelChoice(name=own.name or settings.model.name, effort=effort)

    def wanted(self, state: State) -> ev.SittingStarted | None:
        """The sitting that it would begin now, if any."""
        return None

    def goes_on(self, state: State) -> bool:
        """Whether its sitting does."""
        return self.wanted(state) is not None

    def sitting(self, hypotheses: Iterable[Hypothesis] = ()) -> ev.SittingStarted:
        return ev.SittingStarted(task=self.serves[0], hypotheses=[each.id for each in hypotheses])

    def prefix(self, state: State) -> list[ex.Part]:
        return [
            instructions_part(state, self.instructions, self.template_values),
            *case_parts(state, described="tools" in self.instructions),
            *interpretation_parts(state),
        ]

    def is_dialogue(self, state: State) -> bool:
        """Whether each request repeats the sitting's earlier answers."""
        return True

    def draft(self, state: State, most_bytes: int, *, last: bool = False) -> Draft:
        dialogue = self.is_dialogue(state)
        draft = Draft(state, lambda: self.prefix(state), most_bytes, dialogue=dialogue)
        draft.last = last
        self.fill(state, draft)
        return draft

    def fill(self, state: State, draft: Draft) -> None:
        """Shows what the model needs."""
        return

    def read(self, state: State, text: str) -> Answer:
        given = spelt_out(json.loads(text)) if self.describes_answer else json.loads(text)
        answer: Answer = normalise(state.with_real_values(given), self.schema)
        return answer

    def judge(self, state: State) -> list[ev.Event]:
        """An answer becomes events, or a correction and nothing else."""
        assert state.call is not None and state.finished is not None
        answer = self.read(state, state.finished.reply.answer)
        reading, repeated = Reading(state, state.call, answer), False
        try:
            has_blocks = isinstance(answer.get(self.blocks), list)
            check_form(answer | {self.blocks: []} if has_blocks else answer, self.schema)
            if not (repeated := self.entries_stand_alone):
                reading.require_valid_arguments()
            events = self.accept(reading)
        except Invalid as invalid:
            return [rejection(state.call, invalid.corrections, repeated=repeated)]
        if reading.corrections:
            return [rejection(state.call, reading.corrections, repeated=repeated), *events]
        return events

    @abstractmethod
    def accept(self, reading: Reading) -> list[ev.Event]:
        """What follows from an answer of the right form. Raises Invalid."""


def rejection(
    call: ev.CallReserved, corrections: list[Correction], *, repeated: bool = False
) -> ev.Event:
    rejected = ev.AnswerRejected(
        call_id=call.call_id, corrections=placed(corrections, ""), repeated=repeated
    )
    return ev.Event(answer_rejected=rejected)
