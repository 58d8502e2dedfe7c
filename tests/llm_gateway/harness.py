"""A real LLM gateway and store, over gRPC, in front of a loopback provider."""

import json
import socket
from contextlib import asynccontextmanager, contextmanager
from itertools import count

from befund.launch.local import local_services
from befund.provider_names import PROVIDERS
from befund.v1 import exchange_pb2 as pb
from befund.v1.evidence_store_pb2 import CreateJournalRequest, ReadExchangesRequest
from befund.v1.llm_gateway_pb2 import CompleteRequest, DescribeModelRequest, StreamCompletionRequest

CASE = "case-1"
SCHEMA = {
    "type": "object",
    "properties": {
        "note": {"type": "string", "maxLength": 600},
        "rating": {"type": ["integer", "null"], "minimum": 0, "maximum": 3},
        "verdict": {"enum": ["code", "data"]},
        "calls": {
            "type": "array",
            "maxItems": 6,
            "items": {
                "type": "object",
                "properties": {
                    "account": {"type": "string", "pattern": "^H[0-9]+$"},
                    "arguments": {"type": "object"},
                    "why": {"type": "string"},
                },
                "required": ["account", "arguments"],
                "additionalProperties": False,
            },
        },
    },
    "required": ["note"],
    "additionalProperties": False,
}


def shared(text):
    return pb.Part(role=pb.ROLE_SYSTEM, stability=pb.STABILITY_SHARED, text=text)


def of_case(text):
    return pb.Part(role=pb.ROLE_USER, stability=pb.STABILITY_CASE, text=text)


def user(text):
    return pb.Part(role=pb.ROLE_USER, stability=pb.STABILITY_CHANGING, text=text)


def assistant(text):
    return pb.Part(role=pb.ROLE_ASSISTANT, stability=pb.STABILITY_CHANGING, text=text)


def request_for(
    model, parts=None, *, effort="", task=pb.TASK_STEP, schema=SCHEMA, limit=4000, **more
):
    return pb.ModelRequest(
        model=pb.ModelChoice(name=model, effort=effort),
        task=task,
        parts=parts or [shared("Find the bug."), of_case("The total is wrong."), user("Go on.")],
        answer_schema=json.dumps(schema, separators=(",", ":")),
        max_output_tokens=limit,
        **more,
    )


def counts(usage):
    """Fresh, cached, cache-written, reasoning and output tokens."""
    kinds = ("fresh", "cached", "cache_written", "reasoning", "output")
    return tuple(getattr(usage, f"{kind}_tokens") for kind in kinds)


def is_free(reply):
    return reply.HasField("usage") and not any(counts(reply.usage))


def served_by(model):
    provider, _, name = model.partition(":")
    return PROVIDERS.load(provider).for_model(name, "")


class Gateway:
    def __init__(self, llm, store, model):
        self.llm, self.store, self.model = llm, store, model
        self._numbers = count(1)

    async def ask(
        self, parts=None, *, model=None, request_id=None, replay_only=False, given=None, **options
    ):
        call = CompleteRequest(
            case_id=CASE,
            request_id=f"r{next(self._numbers)}" if request_id is None else request_id,
            request=request_for(model or self.model, parts, **options),
            replay_only=replay_only,
            given_reply=given,
        )
        return (await self.llm.Complete(call)).reply

    def stream(self):
        call = CompleteRequest(case_id=CASE, request_id="s", request=request_for(self.model))
        return aiter(self.llm.StreamCompletion(StreamCompletionRequest(call=call)))

    async def describe(self, model=None, **options):
        choice = pb.ModelChoice(name=model or self.model)
        request = DescribeModelRequest(model=choice, **options)
        return await self.llm.DescribeModel(request)

    async def exchanges(self):
        stream = self.store.ReadExchanges(ReadExchangesRequest(case_id=CASE))
        return [response.exchange async for response in stream]


@asynccontextmanager
async def open_gateway(folder, server=None, *, model=None, **config):
    if server:
        config.setdefault("base_urls", {server.name: server.url})
        model = model or f"{server.name}:{server.models[0]}"
    async with local_services(store={"directory": folder}, llm=config) as services:
        await services.store.CreateJournal(CreateJournalRequest(case_id=CASE))
        yield Gateway(services.llm, services.store, model)


@contextmanager
def refusing_address():
    """A loopback port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"
