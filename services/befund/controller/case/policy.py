"""The policy: the limits of one investigation, frozen into its case."""

from functools import lru_cache

from pydantic import ConfigDict, Field, PositiveInt

from befund.configuration import StrictModel

# Raise it with any change that would ask, or judge an answer, differently.
RULES = 4
LARGE = 1_000_000


class Policy(StrictModel):
    # The keys that pick the tasks are for `profiles` alone.
    model_config = ConfigDict(extra="ignore")

    version: int = Field(RULES, ge=1, le=RULES)

    account_size: int = Field(120, ge=1, le=LARGE)
    tool_cost: PositiveInt = 10
    tool_costs: dict[str, PositiveInt] = Field(default_factory=dict)
    reward_cap: int = Field(6, ge=0)

    max_hypotheses: int = Field(8, ge=2, le=100)
    max_lookups_per_step: int = Field(6, ge=1, le=20)
    max_iterations: int = Field(40, ge=1, le=LARGE)
    max_invalid_answers: int = Field(3, ge=1, le=100)
    max_attempts: int = Field(7, ge=1, le=100)
    backoff_seconds: float = Field(1.0, ge=0, le=60)
    context_tokens: int = Field(14_000, ge=4_000, le=200_000)

    @property
    def cheapest(self) -> int:
        return min([self.tool_cost, *self.tool_costs.values()])

    def cost_of(self, tool: str) -> int:
        return self.tool_costs.get(tool, self.tool_cost)

    def reward_for(self, value: int) -> int:
        return self.reward_cap * value // 3


@lru_cache(maxsize=64)
def stored_policy(text: str) -> Policy:
    return Policy.model_validate_json(text)
