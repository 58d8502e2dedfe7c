"""The model `agent`: whoever called befund reads each request and hands in the reply."""

from itertools import takewhile

from befund.errors import BefundError
from befund.llm_gateway.answers import flaw_in
from befund.llm_gateway.replies import CHARS_PER_TOKEN, MAX_REPLY_BYTES, Completion, reply_of
from befund.text import printable
from befund.v1.exchange_pb2 import (
    OUTCOME_ANSWERED,
    ROLE_ASSISTANT,
    ModelReply,
    ModelRequest,
    PriceCeiling,
    Sent,
    Usage,
)
from befund.v1.llm_gateway_pb2 import DescribeModelResponse

DESCRIPTION = DescribeModelResponse(price=PriceCeiling(input_usd="0", output_usd="0"))
_QUOTED_CHARS = 40


def require_usable(request: ModelRequest, given: str) -> None:
    """Unlike a provider's model, an agent can mend its reply before that counts as a call."""
    is_usable = reply_to(request, given).outcome == OUTCOME_ANSWERED
    flaw = flaw_in(given) if len(given) <= MAX_REPLY_BYTES else None
    # A piece of a flawed answer may pass for all of it. Only prose may quote a flawed draft.
    if flaw and (not is_usable or given.lstrip().startswith(("{", "```"))):
        before = " ".join(given[max(0, flaw.pos - _QUOTED_CHARS) : flaw.pos].split())
        where = f"line {flaw.lineno}, column {flaw.colno}" + (before and f", after `{before}`")
        problem = f"is not valid JSON at {where}: {flaw.msg.removesuffix(' starting at')}"
    elif is_usable:
        return
    elif len(given.encode()) > MAX_REPLY_BYTES:
        problem = f"is longer than {MAX_REPLY_BYTES:,} bytes"
    else:
        problem = "holds no JSON object"
    message = f"the reply {problem}. It was not stored and cost nothing; mend it and reply again"
    raise BefundError("INVALID_ARGUMENT", printable(message))


def reply_to(request: ModelRequest, given: str) -> ModelReply:
    # An agent remembers what it was sent before.
    new = takewhile(lambda part: part.role != ROLE_ASSISTANT, reversed(request.parts))
    usage = Usage(
        fresh_tokens=sum(len(part.text) for part in new) // CHARS_PER_TOKEN,
        output_tokens=len(given) // CHARS_PER_TOKEN,
        cost_usd="0",
    )
    schema = "" if request.schema_withheld else request.answer_schema
    sent = Sent(answer_schema=schema, schema_in_instructions=bool(schema))
    return reply_of(request, sent, Completion(OUTCOME_ANSWERED, given, usage))
