"""The hard cap on money and tokens: the most that a call can cost, and what is left for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from befund.controller.case.bill import usd
from befund.controller.case.state import State, shared_parts, text_bytes
from befund.v1.events_pb2 import LIMIT_COST, LIMIT_TOKENS, LIMIT_UNSPECIFIED, Limit
from befund.v1.exchange_pb2 import ModelRequest, Part

# The provider's framing of the request and of each part.
_FRAMING_TOKENS = 512
_PART_TOKENS = 16
# Room to think, where the user has set no limit.
_MOST_OUTPUT_TOKENS = 32_000
# An answer is expected to be as long as the longest so far and a quarter more, and at least this.
_LEAST_OUTPUT_TOKENS = 500
# Once a sitting is long, its schema weighs less in the ratio of bytes to tokens than at its start.
_SCHEMA_SHARE_BYTES = 900


@dataclass(frozen=True)
class Cost:
    tokens: int = 0
    usd: Decimal = Decimal(0)

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.tokens + other.tokens, self.usd + other.usd)


def limit_passed(state: State, cost: Cost) -> Limit.ValueType:
    """The cap that spending `cost` would pass, if any."""
    left = _left(state, cost)
    return LIMIT_COST if left.usd < 0 else LIMIT_TOKENS if left.tokens < 0 else LIMIT_UNSPECIFIED


def nearest_limit(state: State) -> Limit.ValueType:
    settings, bill = state.settings, state.bill
    by_cost = bill.cost * settings.max_tokens > bill.tokens * usd(settings.max_cost_usd)
    return LIMIT_COST if by_cost else LIMIT_TOKENS


def _left(state: State, cost: Cost) -> Cost:
    tokens = state.settings.max_tokens - state.bill.tokens - cost.tokens
    return Cost(tokens, usd(state.settings.max_cost_usd) - state.bill.cost - cost.usd)


class Meter:
    """Sizes and prices of calls to one model, under one schema."""

    def __init__(self, state: State, model: str, schema: str) -> None:
        self._state, self._model, self._schema = state, model, schema
        price = state.settings.prices.get(model)
        self._price_in = usd(price.input_usd if price else "")
        self._price_out = usd(price.output_usd if price else "")

    def cost(self, tokens_in: int, tokens_out: int) -> Cost:
        price = tokens_in * self._price_in + tokens_out * self._price_out
        return Cost(tokens_in + tokens_out, price)

    def most_input(self, parts: Sequence[Part], more_bytes: int = 0) -> int:
        """A token is at least one byte. What the provider has counted before is no more now."""
        # A provider's form of the schema may double it.
        bounds = [_unmeasured(parts) + 2 * len(self._schema)]
        for request, tokens in self._measured():
            if shared := shared_parts(parts, request.parts):
                bounds.append(tokens + _unmeasured(parts[shared:]) + len(self._schema) // 2)
        return min(bounds) + more_bytes

    def likely_input(self, parts: Sequence[Part], more_bytes: int = 0) -> int:
        size = text_bytes(parts) + more_bytes + _SCHEMA_SHARE_BYTES
        likely = int(1.1 * size / self._state.bytes_per_token)
        return min(likely, self.most_input(parts, more_bytes))

    def _measured(self) -> list[tuple[ModelRequest, int]]:
        return [
            (request, tokens)
            for request, tokens in self._state.measured
            if (request.model.name, request.answer_schema) == (self._model, self._schema)
            and not (request.schema_withheld and self._state.needs_schema)
        ]

    @property
    def output_ceiling(self) -> int:
        settings = self._state.settings
        chosen = settings.max_output_tokens * self._state.output_boost or _MOST_OUTPUT_TOKENS
        limits = (chosen, settings.output_limits.get(self._model), settings.context_size // 4)
        return min(filter(None, limits))

    def needed_output(self, more: int = 0) -> int:
        """No call is made with less room, or it would be cut off and paid for in vain."""
        longest = self._state.longest_output
        likely = max(longest * 5 // 4, _LEAST_OUTPUT_TOKENS * (1 if longest else 2))
        return min(likely + more, self.output_ceiling)

    def affordable_output(self, spent: Cost) -> int:
        return self._affordable(spent, self._price_out)

    def affordable_input(self, spent: Cost) -> int:
        return self._affordable(spent, self._price_in)

    def _affordable(self, spent: Cost, price: Decimal) -> int:
        left = _left(self._state, spent)
        if left.usd < 0:
            return -1
        return min(left.tokens, int(left.usd / price)) if price else left.tokens

    @property
    def context_bytes(self) -> int:
        """The largest request's text. The ratio of bytes to tokens is the one last reported."""
        state = self._state
        limit = state.policy.context_tokens * state.bytes_per_token
        if window := state.settings.context_size:
            # Overrunning a real window fails the call, so the guess is more careful here.
            limit = min(limit, (window - self.output_ceiling) * min(state.bytes_per_token, 3))
        return int(limit * 0.97) - _SCHEMA_SHARE_BYTES


def _unmeasured(parts: Sequence[Part]) -> int:
    return text_bytes(parts) + _PART_TOKENS * len(parts) + _FRAMING_TOKENS
