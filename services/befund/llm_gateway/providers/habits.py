"""What the gateway learns of one model while it runs, from refusals and from replies."""

import re
from dataclasses import dataclass

from befund.llm_gateway.answers import has_outline_of, parse_object
from befund.llm_gateway.apis.call import HEEDS_SCHEMA, OPEN_OBJECTS, STREAMING, Call
from befund.llm_gateway.schemas import open_objects_in, parse_schema
from befund.llm_gateway.transport.failures import Failure
from befund.v1.exchange_pb2 import (
    OUTCOME_ANSWERED,
    OUTCOME_CONTEXT_EXCEEDED,
    OUTCOME_UNPARSABLE,
    ModelReply,
    ModelRequest,
)

_LOWER_LIMITS = (16_384, 8192, 4096, 2048, 1024)
_LIMIT = r"max(imum)?[ _]?(new|completion|output)?[ _]?tokens"
_TOO_HIGH = r"too (large|high|big)|at most|maximum|exceed|\bless|fewer|greater|range|<="
_LIMIT_TOO_HIGH = re.compile(
    rf"{_LIMIT}.{{0,60}}({_TOO_HIGH})|({_TOO_HIGH}).{{0,40}}{_LIMIT}", re.I
)
# The output limit counts towards a key's tokens per minute.
_OVER_RATE = "Request too large for"


@dataclass
class Habits:
    lacking: frozenset[str] = frozenset()
    # 0 unless it has turned a higher one down.
    output_limit: int = 0
    _has_replied = False
    _has_given_arguments = False

    def first_call(self, model: str, request: ModelRequest) -> Call:
        asked = request.max_output_tokens
        return Call(model, request, min(asked, self.output_limit or asked), self.lacking)

    def learn_from_success(self, call: Call, refusals: list[Failure], reply: ModelReply) -> None:
        """Only now is it certain that what `call` did without was the cause of the refusals."""
        self.lacking |= call.lacking
        if any(f.is_of_form and _is_over_limit(call, f) for f in refusals):
            self.output_limit = call.limit
        if reply.outcome not in (OUTCOME_ANSWERED, OUTCOME_UNPARSABLE):
            return
        if not reply.HasField("usage"):
            # It may count tokens only for a reply that comes whole.
            self.lacking |= {STREAMING}
        if not (call.request.schema_withheld or (self._has_replied and self._has_given_arguments)):
            self._learn_from_answer(call, parse_object(reply.answer) or {})

    def _learn_from_answer(self, call: Call, answer: dict[str, object]) -> None:
        schema = parse_schema(call.request.answer_schema)
        if not self._has_replied and not has_outline_of(schema, answer):
            self.lacking |= {HEEDS_SCHEMA}
        self._has_replied = True
        if arguments := list(open_objects_in(answer, schema)):
            # Some proxies close an open object, so that only {} fits it.
            if not self._has_given_arguments and not any(arguments):
                self.lacking |= {OPEN_OBJECTS}
            self._has_given_arguments = True


def next_call(call: Call, refusal: Failure) -> Call | None:
    """The same request, less what the server objects to."""
    if _is_over_limit(call, refusal):
        lower = next((limit for limit in _LOWER_LIMITS if limit < call.limit), None)
        return Call(call.model, call.request, lower, call.lacking) if lower else None
    if refusal.is_of_form and (feature := call.blamed_in(refusal.objection)):
        return Call(call.model, call.request, call.limit, call.lacking | {feature})
    return None


def _is_over_limit(call: Call, refusal: Failure) -> bool:
    words = refusal.objection
    if refusal.outcome == OUTCOME_CONTEXT_EXCEEDED and re.search(rf"\b{call.limit}\b", words):
        return True
    return _OVER_RATE in words or bool(_LIMIT_TOO_HIGH.search(words))
