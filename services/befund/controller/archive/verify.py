"""Checking a journal against its own record. No prompt is rendered and no answer judged again.

The store vouches for the bytes. Here each event must be bound to a model's recorded answer, and
each citation to lines that the recorded request holds.
"""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from befund.captures import excerpt
from befund.controller.archive.bindings import RecordedAnswer, Unfounded, require
from befund.controller.case.bill import usd
from befund.controller.case.fold import apply
from befund.controller.case.policy import RULES
from befund.controller.case.state import State, as_journalled, input_hash, text_bytes
from befund.controller.case.summary import case_of, citations_of
from befund.controller.prompt.packing import packed
from befund.errors import BefundError
from befund.hashing import request_hash
from befund.preflight import completeness
from befund.v1 import events_pb2 as ev
from befund.v1 import exchange_pb2 as ex
from befund.v1.capture_pb2 import COMPLETENESS_PARTIAL_OR_UNKNOWN, Section
from befund.v1.controller_pb2 import Case

_MAX_REQUESTED_BYTES = 1 << 30
_REPORT_START_CHARS = 1_000
# What folding events that no controller wrote can raise.
_MISFITS = (
    *(LookupError, ValueError, TypeError, ArithmeticError),
    *(AssertionError, AttributeError, RecursionError),
)
# These follow from an answer, but do not name its call.
_SEQUELS = ("test_requested", "hypothesis_closed")


def verify_journal(
    events: Sequence[ev.Event], exchanges: Mapping[str, ex.Exchange]
) -> tuple[Case, int]:
    """The case, without its id, and how many citations were checked."""
    check, sequence = _Check(exchanges), 0
    try:
        for sequence, event in enumerate(events, 1):  # noqa: B007
            check.add(event)
        require(check.state.length >= 2 and not check.unjudged, "the journal ends too early")
        reserved = {event.call_reserved.call_id for event in events}
        require(exchanges.keys() <= reserved, "it holds an answer to a call that was never made")
        return case_of("", check.state), check.citations
    except Unfounded as problem:
        raise BefundError("DAMAGED_PACKAGE", f"entry {sequence}: {problem}") from None
    except _MISFITS:
        message = f"entry {sequence}: it does not fit the entries before it"
        raise BefundError("DAMAGED_PACKAGE", message) from None


class _Check:
    def __init__(self, exchanges: Mapping[str, ex.Exchange]) -> None:
        self.state, self.citations, self._requested = State(), 0, 0
        self._exchanges = exchanges
        # The latest answer, for as long as events can follow from it.
        self._answer: RecordedAnswer | None = None
        self._costs: dict[str, int] = {}

    @property
    def unjudged(self) -> bool:
        return self._answer is not None and self.state.last_kind == "call_finished"

    def add(self, event: ev.Event) -> None:
        state, kind = self.state, event.WhichOneof("kind") or ""
        require((kind == "case_opened") == (state.length == 0), "a case opens once, at its start")
        require(state.length != 1 or kind == "settings_changed", "the settings are missing")
        fact = getattr(event, kind)
        if kind in ("call_reserved", "call_finished") or not _is_models(kind, fact):
            require(not self.unjudged or kind == "rules_changed", "an answer has been left out")
            self._answer = None
            self._check_own(fact)
        else:
            self._check_models(event, fact)
        apply(state, event)
        if state.rules > RULES:
            message = "the case follows the rules of a newer befund; upgrade to open it"
            raise BefundError("NEWER_FORMAT", message)
        if kind == "call_reserved":
            self._check_request(fact)
        self.citations += len(citations_of(event.diagnosed))
        findings = (each for note in event.step_taken.notes for each in note.findings)
        claims = chain[Any](
            findings, event.brief_consolidated.findings, event.question_answered.answer
        )
        self.citations += sum(len(each.citations) for each in claims)

    def _check_models(self, event: ev.Event, fact: object) -> None:
        state = self.state
        assert state.finished is not None
        call_id = state.finished.call_id
        require(getattr(fact, "call_id", call_id) == call_id, "it is bound to another answer")
        if isinstance(fact, ev.AnswerRejected):
            return
        if self._answer is None:
            raise Unfounded("it is bound to no model answer")
        self._answer.check(event)
        if isinstance(fact, ev.LookupReserved):
            self._costs[fact.evidence_id] = fact.cost
            require(fact.cost <= state.hypotheses[fact.hypothesis].balance, "nobody can pay for it")
        elif isinstance(fact, ev.ResultSettled):
            require(fact.reward < self._costs[fact.evidence_id], "its reward is above its cost")

    def _check_own(self, fact: object) -> None:
        """What the controller or a person did."""
        state = self.state
        match fact:
            case ev.CaseOpened():
                require(input_hash(fact) == fact.input_hash, "the input hash does not match")
            case ev.Settings():
                usd(fact.max_cost_usd)
                for price in fact.prices.values():
                    usd(price.input_usd), usd(price.output_usd)
            case ev.StatusChanged():
                _check_status(state, fact.status)
            case ev.CallReserved():
                in_order = fact.call_id == f"C{state.bill.calls + 1}" and not state.call_under_way
                require(in_order, "the calls are out of order")
                _check_carried(state, fact)
            case ev.CallFinished():
                self._check_reply(fact)
            case ev.Evidence():
                _check_evidence(state, fact)
            case ev.TestAnswered():
                asker = state.hypotheses[fact.hypothesis]
                require(asker.status == ev.HYPOTHESIS_STATUS_WAITING, "no such test was requested")
            case ev.LeadsGathered():
                require(state.leads is None, "leads are gathered once")
            case ev.InvestigationCut():
                require(fact.limit in ev.Limit.values()[1:], "its limit is unknown")
            case ev.ResultSettled():
                require(not fact.reward, "no model gave this reward")
            case ev.Diagnosis():
                own = ev.Diagnosis(cause=fact.cause, cut_by=state.cut, chain=state.claims())
                own.verdict = ev.VERDICT_INCONCLUSIVE
                require(state.cut and fact == own, "it is bound to no model answer")
            case ev.QuestionAnswered():
                require(state.cut and not fact.answer, "it is bound to no model answer")
            case ev.QuestionAsked() | ev.Recheck():
                ended = state.status.status in (ev.STATUS_DONE, ev.STATUS_CUT_SHORT)
                require(ended, "the case had no diagnosis")
            case ev.ProbesCounted():
                asked = [each.call for each in state.diagnosis.probes] if state.diagnosis else []
                require(
                    [each.probe.call for each in fact.counts] == asked, "they are not its probes"
                )
            case ev.SittingStarted() | ev.HypothesisClosed() | ev.SourcesSeen():
                pass
            case ev.RulesChanged() | ev.ListsChanged():
                pass
            case _:
                raise Unfounded("it is bound to no model answer")

    def _check_request(self, call: ev.CallReserved) -> None:
        state = self.state
        self._requested += text_bytes(state.request.parts)
        require(self._requested <= _MAX_REQUESTED_BYTES, "the requests are too large")
        require(request_hash(state.request) == call.request_hash, "its request cannot be rebuilt")
        if exchange := self._exchanges.get(call.call_id):
            require(exchange.request_hash == call.request_hash, "the model got another request")
        sent = state.with_real_values("".join(f"{part.text}\n" for part in state.lasting_parts))
        if call.call_id == "C1":
            lines = state.opened.report[:_REPORT_START_CHARS].split("\n")
            require(all(line.strip() in sent for line in lines), "the model got another report")
        for span in call.shown:
            sections = excerpt(state.evidence[span.evidence_id].capture, span.positions)
            held = any(all(_holds(sent, x) for x in form) for form in (packed(sections), sections))
            require(held, "it lists evidence that its request does not hold")

    def _check_reply(self, finished: ev.CallFinished) -> None:
        state = self.state
        under_way = state.call_under_way and state.call and state.call.call_id == finished.call_id
        require(under_way, "no such call is under way")
        if finished.reply.outcome == ex.OUTCOME_LOST and not finished.reply.HasField("usage"):
            return  # charged in full, and nothing follows from it
        recorded = as_journalled(self._exchanges.get(finished.call_id, ex.Exchange()).reply)
        require(recorded.outcome and recorded == finished.reply, "the model gave another answer")
        if recorded.outcome == ex.OUTCOME_ANSWERED:
            self._answer = RecordedAnswer(state, recorded.answer)


def _is_models(kind: str, fact: object) -> bool:
    ran_out = isinstance(fact, ev.HypothesisClosed) and (
        fact.status == ev.HYPOTHESIS_STATUS_EXHAUSTED and not fact.reason
    )
    return bool(getattr(fact, "call_id", "")) or (kind in _SEQUELS and not ran_out)


def _check_carried(state: State, call: ev.CallReserved) -> None:
    """What a sitting has shown stays citable, so it must stay in its requests."""
    sitting = state.current
    carries = sitting.inherits or (sitting.asked and state.call and state.call.passing_parts)
    if carries and not state.request_says_too_much:
        require(call.reused_parts >= len(state.lasting_parts), "its request has lost evidence")


def _holds(sent: str, section: Section) -> bool:
    """Its name, columns, line numbers and content, in this order, whatever stands between them."""
    pieces = [section.name, *section.columns]
    for line in section.lines:
        *leading, last = line.cells or [line.text]
        pieces += [str(line.number), *leading, f"{last}\n"]
    at = 0
    for piece in pieces:
        if (at := sent.find(piece, at)) < 0:
            return False
        at += len(piece)
    return True


def _check_status(state: State, status: ev.Status.ValueType) -> None:
    require(status in ev.Status.values()[1:], "its status is unknown")
    ended = state.status.status in (ev.STATUS_DONE, ev.STATUS_CANCELLED)
    require(not ended or state.question, "the case had ended")
    if status in (ev.STATUS_DONE, ev.STATUS_CUT_SHORT):
        fits = state.diagnosis and bool(state.diagnosis.cut_by) == (status == ev.STATUS_CUT_SHORT)
        require(fits, "the case does not end this way")


def _check_evidence(state: State, evidence: ev.Evidence) -> None:
    capture = evidence.capture
    require(capture.call.arguments.startswith("{"), "its arguments are no object")
    require(not (capture.failure and capture.sections), "a failed look-up has a result")
    claimed = evidence.preflight.completeness
    earned = claimed in (completeness(capture), COMPLETENESS_PARTIAL_OR_UNKNOWN)
    require(earned, "it is not as complete as it claims")
    if lookup := state.reserved.get(evidence.id):
        same = (lookup.hypothesis, lookup.call) == (evidence.hypothesis, capture.call)
        require(same, "it is not the look-up that was reserved")
    else:
        require(evidence.id == state.evidence_id(), "its evidence id is out of order")
        brought = state.last_kind == "test_answered" or state.call is None
        asked = state.question and state.status.status != ev.STATUS_OPEN
        probes = state.diagnosis.probes if state.diagnosis and state.probes is None else []
        require(
            brought or asked or capture.call in [each.call for each in probes],
            "nobody asked for this evidence",
        )
