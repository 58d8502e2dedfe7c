"""The default profile's step: it may spend on, write about and add any hypothesis."""

from befund.controller.case.state import Hypothesis, State
from befund.controller.checks import schemas
from befund.controller.checks.claims import Claims
from befund.controller.checks.diagnosis import DIAGNOSIS
from befund.controller.checks.form import Invalid
from befund.controller.checks.schemas import ID, listed, record
from befund.controller.prompt.briefs import show_findings, show_leads
from befund.controller.prompt.builder import Draft
from befund.controller.prompt.kept import show_lines
from befund.controller.tasks.open_turn import ASSESSMENT, KEEP, OpenTurn, lookups_left
from befund.controller.tasks.opening import OPENING, added_hypotheses
from befund.controller.tasks.reading import Reading
from befund.controller.tasks.step import pick
from befund.v1 import events_pb2 as ev
from befund.v1.exchange_pb2 import TASK_OPENING, TASK_STEP

# Below this confidence, a hypothesis is not worth a person's test.
_WORTH_A_TEST = 30
_YES: schemas.Schema = {"type": "boolean"}
# The diagnosis has the same, or its request would miss the cache.
SCHEMA = record(
    {},
    **OPENING,
    assessment=ASSESSMENT,
    confidence=listed(schemas.CONFIDENCE, 100),
    findings=listed(record({"hypothesis": ID} | schemas.CLAIM, counter=_YES), 100),
    keep=KEEP,
    next=listed(record(schemas.LOOKUP["properties"], **{"for": ID}), 20),
    test=schemas.text(2000),
    done=_YES,
    diagnosis=DIAGNOSIS,
)
INSTRUCTIONS = ("mission", "tools", "inquiry", "diagnosis", "citing")


class Inquiry(OpenTurn):
    serves = (TASK_STEP, TASK_OPENING)
    instructions = INSTRUCTIONS
    schema = SCHEMA

    def wanted(self, state: State) -> ev.SittingStarted | None:
        if not state.hypotheses:
            return ev.SittingStarted(task=TASK_OPENING)
        waits = state.with_status(ev.HYPOTHESIS_STATUS_WAITING)
        if waits and not (state.wants or state.corrections):
            return None
        return self.sitting(state.undecided)

    def goes_on(self, state: State) -> bool:
        return super().goes_on(state) and not state.is_spent

    def begin(self, state: State, draft: Draft) -> None:
        if state.hypotheses:
            show_findings(state, draft.window)
            show_lines(draft.window, state.kept)
        else:
            show_leads(state, draft.window)
            draft.close_prefix()

    def end(self, state: State, draft: Draft, *, forgetting: bool) -> None:
        if not (undecided := state.undecided):
            return
        draft.last, draft.in_hand = forgetting, [each.id for each in undecided]
        most = state.policy.max_lookups_per_step
        draft.turn |= {
            "balances": ", ".join(f"{h} {lookups_left(state, h)}" for h in draft.in_hand),
            "focus": pick(undecided).id,
            # Until then, it does not matter who pays.
            "scarce": any(lookups_left(state, h) < most for h in draft.in_hand),
            "can_add": len(state.rivals) < state.policy.max_hypotheses,
        }

    def accept(self, reading: Reading) -> list[ev.Event]:
        state, answer = reading.state, reading.answer
        if not state.hypotheses:
            added = added_hypotheses(reading, first=True)
        else:
            added = []
            with reading.apart():
                added = added_hypotheses(reading, first=False)
        notes = notes_in(reading)
        ranked = sorted(
            reading.in_hand.values(), key=lambda each: -_confidence(each, notes, unrated=101)
        )
        tests = []
        if answer.get("test"):
            with reading.apart():
                tests = [_test(reading, notes)]
        done = answer.get("done") or "diagnosis" in answer
        waits = tests or state.with_status(ev.HYPOTHESIS_STATUS_WAITING)
        if not (answer.get("next") or done or waits or reading.corrections):
            reading.corrections += Invalid("missing_field", "", "next", "done").corrections
        step = ev.StepTaken(notes=notes.values())
        events = self.go_on(reading, step, [each.id for each in ranked])
        # The model has to see its corrections before the case moves on.
        events[0].step_taken.concludes = bool(done and not (reading.corrections or tests))
        return [*added, *events, *tests]


def notes_in(reading: Reading) -> dict[str, ev.Note]:
    state, answer = reading.state, reading.answer
    everyone = {each.id: each for each in state.rivals} | reading.in_hand
    notes = {
        name: ev.Note(hypothesis=name, confidence=confidence)
        for name, confidence in zip(everyone, answer.get("confidence", []), strict=False)
    }
    claims = Claims(state)
    for index, entry in enumerate(answer.get("findings", [])):
        with reading.apart():
            if not (owner := everyone.get(entry["hypothesis"])):
                hint = f"one of {' '.join(everyone)}"
                raise Invalid("invalid_value", f"/findings/{index}/hypothesis", hint=hint)
            note = notes.get(owner.id) or ev.Note(hypothesis=owner.id)
            name = f"B{owner.last_finding_number + len(note.findings) + 1:04}"
            counter = entry.get("counter", False)
            note.findings.append(claims.finding(name, entry, counter, f"/findings/{index}"))
            notes[owner.id] = note
    return notes


def _confidence(hypothesis: Hypothesis, notes: dict[str, ev.Note], *, unrated: int) -> int:
    note = notes.get(hypothesis.id, ev.Note())
    confidence = note.confidence if note.HasField("confidence") else hypothesis.confidence
    return unrated if confidence is None else confidence


def _test(reading: Reading, notes: dict[str, ev.Note]) -> ev.Event:
    """A person's time goes to the likeliest hypothesis, and they are told what is known."""
    best = max(reading.in_hand.values(), key=lambda each: _confidence(each, notes, unrated=0))
    if _confidence(best, notes, unrated=0) < _WORTH_A_TEST:
        raise Invalid("weak_test", "/test")
    if not reading.state.claims() and not any(note.findings for note in notes.values()):
        raise Invalid("missing_field", "", "findings")
    request = ev.TestRequest(hypothesis=best.id, instructions=reading.answer["test"])
    return ev.Event(test_requested=request)
