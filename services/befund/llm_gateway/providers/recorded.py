"""Plays answers from a file, by task and turn, whatever the prompt's wording."""

from decimal import Decimal
from typing import Any

from befund.enums import name_of
from befund.errors import BefundError
from befund.llm_gateway.answers import parse_object
from befund.llm_gateway.config import Config, Price
from befund.llm_gateway.prices import ConfiguredTariff, Tariff
from befund.llm_gateway.providers.provider import Provider
from befund.text import compact_json, decode, printable
from befund.v1.exchange_pb2 import (
    OUTCOME_ANSWERED,
    OUTCOME_REJECTED,
    ROLE_ASSISTANT,
    ModelReply,
    ModelRequest,
    Task,
    Usage,
)
from befund.v1.tool_gateway_pb2 import Progress

_TASKS = {name_of(Task, number): number for number in Task.values() if number}


class Adapter(Provider):
    needs_key = False

    def __init__(self, name: str, config: Config) -> None:
        super().__init__(name, config)
        if config.recording is None:
            raise BefundError("INVALID_CONFIG", f"the provider '{name}' needs a `recording` file")
        self._file = printable(config.recording.name)
        try:
            text = decode(config.recording.read_bytes())
        except OSError as error:
            raise self._invalid(f"cannot be read: {error.strerror}") from None
        self._answers: dict[tuple[int, int], str] = {}
        for number, line in enumerate((text or "").split("\n"), 1):
            if line.strip():
                self._add(number, parse_object(line))
        if not self._answers:
            raise self._invalid("holds no answers")

    def _add(self, number: int, entry: dict[str, Any] | None) -> None:
        match entry:
            case {"task": str(task), "turn": int(turn), "answer": dict(answer)} if task in _TASKS:
                if (_TASKS[task], turn) in self._answers:
                    raise self._invalid(f"repeats a task and turn in line {number}")
                self._answers[_TASKS[task], turn] = compact_json(answer)
            case _:
                raise self._invalid(f"needs a known task, a turn and an answer in line {number}")

    def _invalid(self, fault: str) -> BefundError:
        return BefundError("INVALID_CONFIG", f"the recording {self._file} {fault}")

    @classmethod
    def tariff(cls, model: str, base_url: str) -> Tariff:
        return ConfiguredTariff(
            Price.model_construct(input=Decimal(0), output=Decimal(0)), cls.cache_write_factor
        )

    async def complete(self, model: str, request: ModelRequest, progress: Progress) -> ModelReply:
        turn = request.turn or sum(part.role == ROLE_ASSISTANT for part in request.parts)
        if answer := self._answers.get((request.task, turn)):
            return ModelReply(outcome=OUTCOME_ANSWERED, raw=answer, answer=answer, usage=Usage())
        task = next((name for name, number in _TASKS.items() if number == request.task), "unknown")
        problem = (
            f"The recording has no answer for the task {task} at turn {turn}; "
            "name a live model with --model."
        )
        return ModelReply(outcome=OUTCOME_REJECTED, problem=problem, usage=Usage())
