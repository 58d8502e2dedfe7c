"""How a case went, step by step, from its journal and its model exchanges."""

import json
from dataclasses import dataclass, field

from befund.enums import name_of
from befund.faults import correction_text
from befund.report import words
from befund.report.evidence import Lookup, Quote, lookup_of, quotes_of
from befund.report.marks import marked, own_numbers, prose
from befund.report.view import Usage, tokens_of, usage_of
from befund.text import printable, printable_lines
from befund.v1 import events_pb2 as events
from befund.v1.controller_pb2 import Bill, ReadCaseResponse
from befund.v1.exchange_pb2 import OUTCOME_ANSWERED, ModelReply, Outcome, Role, Task

_OWN_SCHEMA = "befund's answer schema (the form that the provider got is not recorded)"


@dataclass
class Step:
    """One model call and what came of it."""

    id: str
    task: str
    model: str
    effort: str
    output_limit: int
    hypotheses: list[str]
    usage: Usage
    # The request's parts and schema, then the reply: each a label and a place in `History.texts`.
    exchange: list[tuple[str, int]]
    summary: str = ""
    problem: str = ""
    lookups: list[str] = field(default_factory=list)
    ratings: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Evidence:
    lookup: Lookup
    sections: list[Quote]


class History:
    def __init__(self) -> None:
        self.opened: str | None = None
        self.report = ""
        self.steps: dict[str, Step] = {}
        self.evidence: dict[str, Evidence] = {}
        # Requests repeat most of the one before, so each text is kept once.
        self.texts: list[str] = []
        self._places: dict[str, int] = {}
        self._parts: list[tuple[str, int]] = []
        self._schema = self._place("")

    def add(self, item: ReadCaseResponse) -> None:
        if item.HasField("exchange"):
            if step := self.steps.get(item.exchange.request_id):
                self._add_reply(step, item.exchange.reply)
            return
        event = item.entry.event
        match event.WhichOneof("kind"):
            case "case_opened":
                self.opened = words.timestamp(item.entry.time_ms)
                self.report = prose(event.case_opened.report)
            case "evidence_published":
                published = event.evidence_published
                sections = quotes_of(published.capture)
                self.evidence[published.id] = Evidence(lookup_of(published), sections)
            case "call_reserved":
                self._reserve(event.call_reserved)
            case str(kind) if step := self.steps.get(getattr(getattr(event, kind), "call_id", "")):
                _follow(step, event)

    def _place(self, text: str, *, is_json: bool = False) -> int:
        if text not in self._places:
            self._places[text] = len(self.texts)
            self.texts.append("\n".join(printable_lines((is_json and _indented(text)) or text)))
        return self._places[text]

    def _add_reply(self, step: Step, reply: ModelReply) -> None:
        if reply.HasField("sent"):
            sent = reply.sent
            step.effort, step.output_limit = printable(sent.effort), sent.max_output_tokens
            how = "added to the instructions" if sent.schema_in_instructions else "as it was sent"
            if sent.answer_schema:
                schema = self._place(sent.answer_schema, is_json=True)
                step.exchange[-1] = (f"answer schema, {how}", schema)
        if reply.raw:
            step.exchange.append(("reply", self._place(reply.raw, is_json=True)))
        if reply.answer and not _indented(reply.raw):
            step.exchange.append(("the answer in it", self._place(reply.answer, is_json=True)))

    def _reserve(self, call: events.CallReserved) -> None:
        request = call.request
        added = [(name_of(Role, part.role), self._place(part.text)) for part in request.parts]
        self._parts = self._parts[: call.reused_parts] + added
        if request.answer_schema:
            self._schema = self._place(request.answer_schema, is_json=True)
        worst_case = Bill(
            calls=1,
            tokens=call.reserved_tokens,
            cost_usd=call.reserved_usd,
            unreported_calls=1,
            unpriced_calls=0 if call.reserved_usd else 1,
        )
        self.steps[call.call_id] = Step(
            id=printable(call.call_id),
            task=words.task(name_of(Task, request.task)),
            model=printable(request.model.name),
            effort=printable(request.model.effort),
            output_limit=request.max_output_tokens,
            hypotheses=[printable(name) for name in call.hypotheses],
            usage=usage_of(worst_case),
            exchange=[*self._parts, *[(_OWN_SCHEMA, self._schema)] * (not request.schema_withheld)],
        )


def _indented(text: str) -> str:
    """Empty if it is no JSON."""
    try:
        return json.dumps(json.loads(text), indent=2, ensure_ascii=False)
    except (ValueError, RecursionError):
        return ""


def _follow(step: Step, event: events.Event) -> None:
    match event.WhichOneof("kind"):
        case "call_finished":
            reply = event.call_finished.reply
            if reply.outcome != OUTCOME_ANSWERED:
                step.problem = prose(reply.problem) or words.spaced(name_of(Outcome, reply.outcome))
            if reply.HasField("usage"):
                used = reply.usage
                bill = Bill(calls=1, reported=used, tokens=tokens_of(used), cost_usd=used.cost_usd)
                bill.unpriced_calls = step.usage.unpriced_calls
                step.usage = usage_of(bill)
        case "answer_rejected":
            faults = (correction_text(each.category) for each in event.answer_rejected.corrections)
            refusal = f"befund refused the answer: it {', and '.join(dict.fromkeys(faults))}."
            step.problem = step.problem or refusal
        case "case_interpreted":
            step.summary = prose(event.case_interpreted.interpretation)
        case "step_taken":
            step.summary = step.summary or prose(event.step_taken.observation)
            for note in event.step_taken.notes:
                if note.HasField("confidence"):
                    step.ratings[printable(note.hypothesis)] = min(note.confidence, 100)
        case "lookup_reserved":
            step.lookups.append(event.lookup_reserved.evidence_id)
        case "brief_consolidated":
            brief = event.brief_consolidated
            step.ratings[printable(brief.hypothesis)] = min(brief.confidence, 100)
        case "diagnosed":
            cause, numbers = event.diagnosed.cause, event.diagnosed.cause_own_numbers
            step.summary = marked(prose(cause), own_numbers(cause, numbers))
