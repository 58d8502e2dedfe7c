"""What is known about a case. `fold` builds it from events, and nothing else changes it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from befund.captures import line_count
from befund.controller.case.bill import Tally
from befund.controller.case.policy import Policy, stored_policy
from befund.hashing import digest
from befund.pseudonyms import Ledger, Pseudonyms
from befund.restoring import restore_json
from befund.v1 import events_pb2 as ev
from befund.v1.capture_pb2 import Correction, Personal, SourceState, ToolContract
from befund.v1.controller_pb2 import FollowUp
from befund.v1.exchange_pb2 import (
    TASK_DIAGNOSIS,
    TASK_FOLLOW_UP,
    TASK_STEP,
    ModelReply,
    ModelRequest,
    Part,
    Task,
)

# The positions of the lines that a model has before it, by evidence id.
Shown = dict[str, set[int]]


@dataclass
class Hypothesis:
    id: str
    mechanism: str
    # What it can still spend: reserved costs are already taken off.
    balance: int
    status: ev.HypothesisStatus.ValueType = ev.HYPOTHESIS_STATUS_OPEN
    lookups: int = 0
    test: str = ""
    reason: str = ""

    # The brief.
    confidence: int | None = None
    findings: dict[str, ev.Finding] = field(default_factory=dict)
    last_finding_number: int = 0
    open_questions: list[str] = field(default_factory=list)
    solved_questions: list[str] = field(default_factory=list)
    next_question: str = ""

    @property
    def terminal(self) -> bool:
        return self.status not in (ev.HYPOTHESIS_STATUS_OPEN, ev.HYPOTHESIS_STATUS_WAITING)


@dataclass
class Sitting:
    """One prompt, whose evidence only grows at its end."""

    task: Task.ValueType
    # Those not yet consolidated.
    hypotheses: list[str]
    asked: bool = False
    steps: int = 0
    # That of its latest request.
    turn: int = 0
    closing: bool = False
    shown: Shown = field(default_factory=dict)
    own_lookups: set[str] = field(default_factory=set)
    # The accepted answer that the next request repeats.
    echo: str = ""
    # Its last answer has ended it.
    over: bool = False
    # It goes on from the prompt of the one before.
    continues: bool = False
    # It starts with the evidence of the one before, and nothing else of it.
    inherits: bool = False
    # Its model has a memory of its own.
    remembers: bool = False
    # Of the requests that its model has answered, and of the instructions and the report.
    sizes: list[int] = field(default_factory=list)
    prefix_bytes: int = 0


@dataclass(frozen=True)
class Want:
    """Evidence, or a page of the catalogue, that a model has yet to see."""

    evidence_id: str
    # The hypothesis it is for; empty for whichever sits next.
    owner: str = ""
    offset: int = 0
    page: int = 0


@dataclass
class State:
    opened: ev.CaseOpened = field(default_factory=ev.CaseOpened)
    # The version of the rules that it follows now.
    rules: int = 0
    settings: ev.Settings = field(default_factory=ev.Settings)
    status: ev.StatusChanged = field(
        default_factory=lambda: ev.StatusChanged(status=ev.STATUS_OPEN)
    )
    length: int = 0
    last_kind: str = ""
    settings_sequence: int = 0

    interpretation: str = ""
    hypotheses: dict[str, Hypothesis] = field(default_factory=dict)
    sitting: Sitting | None = None
    iterations: int = 0
    early_diagnosis: bool = False
    cut: ev.Limit.ValueType = ev.LIMIT_UNSPECIFIED
    # The last step has asked for the diagnosis.
    concluded: bool = False
    diagnosis: ev.Diagnosis | None = None
    earlier_diagnoses: list[ev.Diagnosis] = field(default_factory=list)
    # None until the diagnosis's probes are counted.
    probes: list[ev.ProbeCount] | None = None
    rechecks: list[ev.Recheck] = field(default_factory=list)
    follow_ups: list[FollowUp] = field(default_factory=list)
    # Of what people have done to it.
    request_ids: set[str] = field(default_factory=set)

    # As they were first seen, and the fingerprints that they have had.
    sources: dict[str, SourceState] = field(default_factory=dict)
    fingerprints: set[tuple[str, str]] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)
    lead_warnings: list[str] = field(default_factory=list)
    pseudonyms: list[ev.Pseudonym] = field(default_factory=list)
    personal: list[Personal] = field(default_factory=list)
    lists_hash: str = ""
    # The latest request may hold values that have become personal since.
    request_says_too_much: bool = False
    ledger: Ledger = field(default_factory=Ledger, compare=False, repr=False)

    # None until they are gathered; with the attachments.
    leads: list[str] | None = None
    evidence: dict[str, ev.Evidence] = field(default_factory=dict)
    by_query: dict[str, list[str]] = field(default_factory=dict)
    schemas: list[str] = field(default_factory=list)
    reserved: dict[str, ev.LookupReserved] = field(default_factory=dict)
    # Published and not yet settled, with the account that paid.
    open_results: dict[str, str] = field(default_factory=dict)
    # Published, and not yet weighed in a consolidation.
    loose: list[str] = field(default_factory=list)
    kept: list[ev.Span] = field(default_factory=list)
    wants: list[Want] = field(default_factory=list)
    # What no request has listed yet: hypotheses, each with the ids of its new findings.
    unlisted: dict[str, list[str]] = field(default_factory=dict)

    # The latest model call. It is under way until it has `finished`.
    call: ev.CallReserved | None = None
    call_sequence: int = 0
    request: ModelRequest = field(default_factory=ModelRequest)
    finished: ev.CallFinished | None = None
    last_shown: Shown = field(default_factory=dict)
    last_answer: str = ""
    judged_call: str = ""
    corrections: list[Correction] = field(default_factory=list)
    partly_accepted: bool = False
    invalid_answers: int = 0
    # An answer has had the wrong form, so instructions alone will not do for this model.
    needs_schema: bool = False
    failed_attempts: int = 0
    retry_after: float = 0
    output_boost: int = 1
    longest_output: int = 0
    # The first and the latest request whose input tokens a provider has counted.
    measured: list[tuple[ModelRequest, int]] = field(default_factory=list)
    # How many parts of the latest request its model had been sent before.
    known_parts: int = 0
    knows_schema: bool = False
    bytes_per_token: float = 3.0

    bill: Tally = field(default_factory=Tally)
    bill_by_task: defaultdict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    bill_by_hypothesis: defaultdict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))

    @property
    def policy(self) -> Policy:
        """Not for reading a case, which may follow other rules than today's."""
        return stored_policy(self.opened.policy)

    @property
    def current(self) -> Sitting:
        assert self.sitting is not None
        return self.sitting

    @property
    def lasting_parts(self) -> list[Part]:
        """Of the latest request."""
        assert self.call is not None
        return list(self.request.parts[: len(self.request.parts) - self.call.passing_parts])

    @property
    def call_under_way(self) -> bool:
        return self.call is not None and self.finished is None

    @property
    def stepping(self) -> bool:
        return self.sitting is not None and self.sitting.task == TASK_STEP

    def evidence_id(self, ahead: int = 0) -> str:
        """The next free id, or one further on."""
        return f"E{len(self.evidence) + len(self.reserved) + ahead + 1}"

    def with_status(self, *statuses: ev.HypothesisStatus.ValueType) -> list[Hypothesis]:
        """In numeric order."""
        return [each for each in self.rivals if each.status in statuses]

    @property
    def rivals(self) -> list[Hypothesis]:
        """Without the accounts of follow-up questions."""
        return [each for each in self.hypotheses.values() if each.id.startswith("H")]

    @property
    def question(self) -> FollowUp | None:
        return next((each for each in self.follow_ups[-1:] if each.open), None)

    @property
    def closing_task(self) -> Task.ValueType:
        return TASK_FOLLOW_UP if self.question else TASK_DIAGNOSIS

    @property
    def is_spent(self) -> bool:
        """No hypothesis can pay for a look-up, or waits for a test."""
        return bool(self.hypotheses) and not any(
            each.test or self.can_pay(each.id) for each in self.undecided
        )

    @property
    def undecided(self) -> list[Hypothesis]:
        return [each for each in self.rivals if not each.terminal]

    def claims(self) -> list[ev.Claim]:
        """All findings."""
        findings = (f for each in self.hypotheses.values() for f in each.findings.values())
        return [
            ev.Claim(text=each.claim, citations=each.citations, own_numbers=each.own_numbers)
            for each in findings
        ]

    def can_pay(self, hypothesis: str) -> bool:
        return self.hypotheses[hypothesis].balance >= self.policy.cheapest

    @property
    def source_names(self) -> list[str]:
        return [source.name for source in self.settings.sources]

    @property
    def revisions(self) -> dict[str, str]:
        return revisions_of(self.settings)

    def offered_tools(self) -> set[str]:
        frozen = {tool.name for tool in self.opened.tools}
        return frozen & {tool for source in self.settings.sources for tool in source.tools}

    def probing_tools(self) -> list[ToolContract]:
        offered = self.offered_tools()
        return [tool for tool in self.opened.tools if tool.selects and tool.name in offered]

    def whole(self, evidence_id: str) -> ev.Span:
        size = line_count(self.evidence[evidence_id].capture)
        return ev.Span(evidence_id=evidence_id, positions=range(size))

    def pseudonym_table(self) -> Pseudonyms:
        return self.ledger.table.copy()

    def learn(self, personal: Sequence[Personal]) -> None:
        self.personal += personal
        self.ledger.add(personal)

    def with_real_values(self, answer: object) -> Any:
        return restore_json(self.ledger.table, answer) if self.pseudonyms else answer


def input_hash(opened: ev.CaseOpened) -> str:
    return digest(
        [opened.report, *(x for each in opened.attachments for x in (each.name, each.text))]
    )


def revisions_of(settings: ev.Settings) -> dict[str, str]:
    return {source.name: source.revision for source in settings.sources if source.revision}


def shared_parts(parts: Iterable[Part], others: Iterable[Part]) -> int:
    """How many of their first parts are the same."""
    pairs = zip(parts, others, strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def text_bytes(parts: Iterable[Part]) -> int:
    return sum(len(part.text.encode()) for part in parts)


def as_journalled(reply: ModelReply) -> ModelReply:
    """Without what only the recorded exchange keeps."""
    kept = copy(reply)
    kept.ClearField("raw")
    kept.ClearField("sent")
    return kept
