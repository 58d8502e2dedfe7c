"""What the model said, as plain, printable data: diagnoses, hypotheses and follow-ups."""

from dataclasses import dataclass

from befund.enums import name_of
from befund.report import words
from befund.report.evidence import Citation, Cited
from befund.report.marks import OwnNumber, marked, own_numbers, prose
from befund.text import printable
from befund.v1 import controller_pb2 as api
from befund.v1 import events_pb2 as ev


@dataclass(frozen=True)
class Claim:
    text: str
    own_numbers: list[OwnNumber]
    citations: list[Citation]

    @property
    def marked(self) -> str:
        return marked(self.text, self.own_numbers)


@dataclass(frozen=True)
class Rival(Claim):
    hypothesis: str
    mechanism: str


@dataclass(frozen=True)
class Diagnosis:
    call_id: str
    verdict: str
    cause: str
    cause_own_numbers: list[OwnNumber]
    chain: list[Claim]
    locations: list[Citation]
    ruled_out: list[Rival]
    unchecked: list[str]
    fix: str
    fix_own_numbers: list[OwnNumber]
    partial: bool
    cut_by: str | None
    # If not, only its citations were checked.
    statements_checked: bool
    independent: bool

    @property
    def headline(self) -> str:
        return words.VERDICTS.get(self.verdict, "No verdict")

    @property
    def marked_cause(self) -> str:
        return marked(self.cause, self.cause_own_numbers)

    @property
    def marked_fix(self) -> str:
        return marked(self.fix, self.fix_own_numbers)

    @property
    def places(self) -> list[str]:
        return list(dict.fromkeys(each.place for each in self.locations))

    @property
    def said(self) -> str:
        """All that it says of the fault, which decides the columns that a recheck quotes."""
        return " ".join([self.cause, self.fix, *(claim.text for claim in self.chain)])

    @property
    def caveats(self) -> list[str]:
        """For when it stands beside a later one."""
        partial = f"It was partial: {words.LIMITS.get(self.cut_by or '')} ended the investigation."
        caveats = {
            partial: self.partial,
            words.DEPENDENT: not self.independent,
            words.CITATIONS_CHECKED: not self.statements_checked,
        }
        return [caveat for caveat, holds in caveats.items() if holds]


@dataclass(frozen=True)
class Reference:
    evidence: str
    kind: str
    positions: list[int]
    place: str


@dataclass(frozen=True)
class Finding:
    id: str
    claim: str
    own_numbers: list[OwnNumber]
    counter: bool
    citations: list[Reference]

    @property
    def marked(self) -> str:
        return marked(self.claim, self.own_numbers)


@dataclass(frozen=True)
class Hypothesis:
    id: str
    mechanism: str
    status: str
    confidence: int | None
    balance: int
    findings: list[Finding]
    # Why it was closed, if the diagnosis does not say so.
    reason: str
    open_questions: list[str]
    # It was ruled out or set aside, and nobody said why.
    closed_without_reason: bool

    @property
    def rating(self) -> str:
        confidence = "" if self.confidence is None else f", {self.confidence}%"
        return words.standing(self.status) + confidence

    @property
    def loose_ends(self) -> list[str]:
        ends = [f"{self.id}: {question}" for question in self.open_questions]
        if self.closed_without_reason:
            how = words.standing(self.status)
            ends.append(f"{self.id} was {how} with no reason given: {self.mechanism}")
        elif self.status == "exhausted":
            ends.append(f"{self.id} ran out of budget before it was decided: {self.mechanism}")
        return ends


@dataclass(frozen=True)
class FollowUp:
    id: str
    question: str
    # open, answered, revised or cut_short
    state: str
    answer: list[Claim]
    # The `call_id` of the diagnosis that it led to.
    revised_by: str | None

    @property
    def outcome(self) -> str:
        return {
            "open": "Not answered yet.",
            "answered": "The diagnosis stands.",
            "revised": "The diagnosis was revised.",
            "cut_short": "Not answered: a limit left no room for it.",
        }[self.state]


def _claim(claim: ev.Claim, cited: Cited) -> Claim:
    numbers = own_numbers(claim.text, claim.own_numbers)
    return Claim(prose(claim.text), numbers, cited.citations(claim.citations))


def diagnosis_of(diagnosis: ev.Diagnosis, case: api.Case, cited: Cited) -> Diagnosis:
    mechanisms = {hypothesis.id: hypothesis.mechanism for hypothesis in case.hypotheses}
    cut_by = name_of(ev.Limit, diagnosis.cut_by)
    return Diagnosis(
        call_id=printable(diagnosis.call_id),
        verdict=name_of(ev.Verdict, diagnosis.verdict),
        cause=prose(diagnosis.cause),
        cause_own_numbers=own_numbers(diagnosis.cause, diagnosis.cause_own_numbers),
        chain=[_claim(claim, cited) for claim in diagnosis.chain],
        locations=cited.citations(diagnosis.locations),
        ruled_out=[
            Rival(
                **vars(_claim(claim, cited)),
                hypothesis=printable(claim.hypothesis) if claim.hypothesis in mechanisms else "",
                mechanism=prose(mechanisms.get(claim.hypothesis, claim.hypothesis)),
            )
            for claim in diagnosis.ruled_out
        ],
        unchecked=[prose(text) for text in diagnosis.unchecked],
        fix=prose(diagnosis.fix),
        fix_own_numbers=own_numbers(diagnosis.fix, diagnosis.fix_own_numbers),
        partial=bool(cut_by),
        cut_by=cut_by or None,
        statements_checked=diagnosis.statements_checked,
        independent=not diagnosis.dependent,
    )


def hypothesis_of(hypothesis: api.Hypothesis, case: api.Case, cited: Cited) -> Hypothesis:
    def reference(citation: ev.Citation) -> Reference:
        full = cited.citation(citation)
        return Reference(full.evidence, full.kind, full.positions, full.place)

    status = name_of(ev.HypothesisStatus, hypothesis.status)
    has_reason = (
        hypothesis.reason.strip()
        or any(rival.hypothesis == hypothesis.id for rival in case.diagnosis.ruled_out)
        or any(finding.counter for finding in hypothesis.findings)
    )
    return Hypothesis(
        id=printable(hypothesis.id),
        mechanism=prose(hypothesis.mechanism),
        status=status,
        confidence=hypothesis.confidence if hypothesis.HasField("confidence") else None,
        balance=hypothesis.balance,
        findings=[
            Finding(
                id=printable(finding.id),
                claim=prose(finding.claim),
                own_numbers=own_numbers(finding.claim, finding.own_numbers),
                counter=finding.counter,
                citations=[reference(each) for each in finding.citations],
            )
            for finding in hypothesis.findings
        ],
        reason=prose(hypothesis.reason),
        open_questions=[prose(each) for each in hypothesis.open_questions],
        closed_without_reason=status in ("rejected", "set_aside") and not has_reason,
    )


def follow_up_of(follow_up: api.FollowUp, cited: Cited) -> FollowUp:
    states = {"open": follow_up.open, "revised": follow_up.revised_by, "answered": follow_up.answer}
    return FollowUp(
        id=printable(follow_up.id),
        question=prose(follow_up.question),
        state=next((state for state, holds in states.items() if holds), "cut_short"),
        answer=[_claim(claim, cited) for claim in follow_up.answer],
        revised_by=printable(follow_up.revised_by) or None,
    )
