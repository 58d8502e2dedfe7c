"""One request on its way to a model, less the optional features that the model turns down."""

import re
from dataclasses import replace

from befund.llm_gateway.schemas import Dialect, Schema, reduced, smallest
from befund.text import compact_json
from befund.v1.exchange_pb2 import ROLE_SYSTEM, STABILITY_SHARED, ModelRequest, Part, Sent

# Features that a server may lack without saying so.
STREAMING = "streaming"
OPEN_OBJECTS = "open objects"
HEEDS_SCHEMA = "heeds the schema"

_SCHEMA_WORDS = (
    r"schema|response_format|(text|output_config)\.format|output format|grammar|JSON mode"
    # From a Vertex AI project or a Foundry deployment that does not allow them.
    r"|structured[ _]output"
    # From a server that knows no such field at all.
    r"|output_config(: Extra|\])"
    # All that Gemini says of a schema it cannot compile.
    r"|contains an invalid argument"
)
_TOO_COMPLEX = (
    r"too complex|grammar is too large|compilation timed out|too many (optional|param|states)"
)
# Fixed, since Anthropic's cache misses when the budget changes.
_BUDGETS = {"high": 16_384, "medium": 4096, "low": 1024}
_ROOM_FOR_ANSWER = 2000


class Call:
    def __init__(
        self, model: str, request: ModelRequest, limit: int, lacking: frozenset[str]
    ) -> None:
        self.model, self.request, self.limit = model, request, limit
        # Filled in as the body is built.
        self.sent = Sent(max_output_tokens=limit)
        self.requires_lists = False
        self.lacking = lacking
        self._used: dict[str, str] = {}

    def uses(self, feature: str, words: str) -> bool:
        """Whether to use `feature`. A server that objects to it says something like `words`."""
        if feature in self.lacking:
            return False
        self._used[feature] = words
        return True

    def blamed_in(self, objection: str) -> str | None:
        blamed = (name for name, words in self._used.items() if re.search(words, objection, re.I))
        return next(blamed, None)

    def streams(self) -> bool:
        return self.uses(STREAMING, r"\bstream|WithResponseStream|include_usage")

    def effort(self, words: str, *, lowest: str = "none") -> str | None:
        """The effort asked for, else the nearest that the model takes, else none at all."""
        asked = self.request.model.effort
        ladder = ["none", "minimal", "low"]
        efforts = ladder[max(map(ladder.index, (asked, lowest))) :] if asked in ladder else [asked]
        effort = next((e for e in efforts if e and self.uses(f"effort {e}", words)), None)
        self.sent.effort = effort or self.sent.effort
        return effort

    def thinking_budget(self) -> int:
        """For models that take no effort: its budget, or the next lower that fits the limit."""
        most = min(_BUDGETS.get(self.request.model.effort, 0), self.limit - _ROOM_FOR_ANSWER)
        fitting = ((effort, budget) for effort, budget in _BUDGETS.items() if budget <= most)
        self.sent.effort, budget = next(fitting, ("", 0))
        return budget

    def schema(self, dialect: Dialect, *, open_objects: bool = False) -> Schema | None:
        """What the provider is to enforce. That it turns one schema down says nothing of others."""
        full = self.request.answer_schema
        if self.request.schema_withheld:
            return None
        if open_objects and self.uses(OPEN_OBJECTS, _SCHEMA_WORDS):
            schema = smallest(full)
        else:
            optional_lists = self.uses(f"optional lists {hash(full)}", _TOO_COMPLEX)
            if not self.uses(f"schema {hash(full)}", _SCHEMA_WORDS):
                return None
            self.requires_lists = not optional_lists
            schema = reduced(full, replace(dialect, requires_lists=self.requires_lists))
        self.sent.answer_schema = compact_json(schema)
        return schema

    def parts(self) -> list[Part]:
        """Asked after `schema`: one that the provider does not enforce joins the instructions."""
        parts = [part for part in self.request.parts if part.text]
        is_unenforced = not self.sent.answer_schema or HEEDS_SCHEMA in self.lacking
        if is_unenforced and not self.request.schema_withheld:
            at = sum(p.role == ROLE_SYSTEM and p.stability == STABILITY_SHARED for p in parts)
            schema = compact_json(smallest(self.request.answer_schema))
            self.sent.answer_schema, self.sent.schema_in_instructions = schema, True
            text = f"Reply with one JSON object of this JSON Schema, and no other key: {schema}"
            parts.insert(at, Part(role=ROLE_SYSTEM, stability=STABILITY_SHARED, text=text))
        return parts
