"""A fresh call weighs the evidence, and may contradict every hypothesis."""

from befund.controller.budget.cap import nearest_limit
from befund.controller.case.state import State
from befund.controller.checks.diagnosis import DIAGNOSIS, checked_diagnosis
from befund.controller.checks.form import Invalid
from befund.controller.checks.schemas import ID, listed
from befund.controller.prompt.briefs import leads_to_show, show_findings, show_leads
from befund.controller.prompt.builder import Draft
from befund.controller.prompt.kept import show_lines, show_unweighed
from befund.controller.prompt.prefix import case_parts, instructions_part
from befund.controller.tasks import inquiry
from befund.controller.tasks.open_turn import SURE, OpenTurn, lookups_left
from befund.controller.tasks.opening import added_hypotheses
from befund.controller.tasks.reading import Reading
from befund.controller.tasks.task import Task
from befund.v1 import events_pb2 as ev
from befund.v1.exchange_pb2 import ROLE_ASSISTANT, TASK_DIAGNOSIS, Part

# A diagnosis that wants more rounds of look-ups has become an investigation.
_OWN_ROUNDS = 2


class Diagnosis(Task):
    """After consolidations. It may recall stored evidence once."""

    serves = (TASK_DIAGNOSIS,)
    instructions = ("mission", "tools", "diagnosis", "citing")
    schema = DIAGNOSIS | {"properties": DIAGNOSIS["properties"] | {"recall": listed(ID, 12)}}
    ends_at_once = True

    def wanted(self, state: State) -> ev.SittingStarted | None:
        return self.sitting() if state.hypotheses and not state.undecided else None

    def prefix(self, state: State) -> list[Part]:
        """Without the interpretation: it reads the report for itself."""
        probes = [tool.signature for tool in state.probing_tools()]
        names = [name for name in self.instructions if probes or name != "tools"]
        values = {"signatures": probes, "recall": False}
        return [instructions_part(state, names, values), *case_parts(state)]

    def fill(self, state: State, draft: Draft) -> None:
        window = draft.window
        if draft.first:
            with window.keeping(0 if state.cut else window.room // 4):  # for one round of recall
                cited = show_findings(state, window)
                show_lines(window, cited)
                show_unweighed(state, window, [] if cited else leads_to_show(state))
        window.add_wanted(state.wants, clip=True)
        if draft.first:
            window.add_catalogue()
        draft.last = draft.last or bool(state.current.steps or state.cut)

    def accept(self, reading: Reading) -> list[ev.Event]:
        state, answer = reading.state, reading.answer
        if answer.get("recall") and not reading.call.last:
            if not set(answer["recall"]) <= state.evidence.keys():
                raise Invalid("invalid_value", "/recall", hint="ids of stored evidence")
            return [reading.step([ev.Recall(evidence_id=name) for name in answer["recall"]])]
        return [ev.Event(diagnosed=checked_diagnosis(state, answer))]


class OpenDiagnosis(OpenTurn):
    """After an inquiry. It shares its evidence, and sees none of its answers or ratings."""

    serves = (TASK_DIAGNOSIS,)
    instructions = inquiry.INSTRUCTIONS
    schema = inquiry.SCHEMA
    ends_at_once = True

    def wanted(self, state: State) -> ev.SittingStarted | None:
        if not (state.hypotheses and (state.concluded or state.is_spent)):
            return None
        sitting = self.sitting()
        # The prompt of a model that remembers holds its answers.
        has_answers = any(each.role == ROLE_ASSISTANT for each in state.lasting_parts)
        follows_steps = state.stepping and state.current.asked
        sitting.inherits = follows_steps and not (state.cut or has_answers)
        return sitting

    def fill(self, state: State, draft: Draft) -> None:
        super().fill(state, draft)
        if state.current.inherits and not state.current.asked:
            # Those of findings from before a fresh start.
            show_lines(draft.window, [c.span for each in state.claims() for c in each.citations])

    def begin(self, state: State, draft: Draft) -> None:
        if not state.cut:  # after a cut, the little room goes to what was looked up
            show_leads(state, draft.window)
            draft.close_prefix()
        cited = show_findings(state, draft.window)
        show_lines(draft.window, [*state.kept, *cited])

    def end(self, state: State, draft: Draft, *, forgetting: bool) -> None:
        draft.last = draft.last or bool(state.cut) or (state.is_spent and state.current.steps > 0)
        left = sum(lookups_left(state, each.id) for each in state.undecided)
        scarce = left < state.policy.max_lookups_per_step and not draft.last
        draft.turn |= {"final": draft.last, "balances": str(left) if scarce else ""}

    def accept(self, reading: Reading) -> list[ev.Event]:
        state, answer = reading.state, reading.answer
        if "diagnosis" in answer:
            diagnosis = checked_diagnosis(state, answer["diagnosis"], "/diagnosis")
            was_hurried = reading.call.last and not (state.cut or state.is_spent)
            if was_hurried and diagnosis.verdict == ev.VERDICT_INCONCLUSIVE:
                diagnosis.cut_by = nearest_limit(state)  # with a higher cap, it can look further
            return concluding(state, diagnosis)
        if reading.call.last or not answer.get("next"):
            raise Invalid("missing_field", "", "diagnosis")
        reading.in_hand |= {each.id: each for each in state.undecided}
        added = []
        with reading.apart():
            added = added_hypotheses(reading, first=False)
        notes = inquiry.notes_in(reading).values()
        rated = [each.confidence for each in notes if each.HasField("confidence")]
        is_lost = state.current.steps >= _OWN_ROUNDS or max(rated, default=SURE) < SURE
        step = ev.StepTaken(notes=notes, hands_back=is_lost)
        return [*added, *self.go_on(reading, step, list(reading.in_hand))]


def concluding(state: State, diagnosis: ev.Diagnosis) -> list[ev.Event]:
    """A whole diagnosis has the last word on each hypothesis. After a partial one, they go on."""
    statuses = {each.hypothesis: ev.HYPOTHESIS_STATUS_REJECTED for each in diagnosis.ruled_out}
    statuses[diagnosis.hypothesis] = ev.HYPOTHESIS_STATUS_COMPLETED
    closed = [
        ev.HypothesisClosed(
            hypothesis=each.id, status=statuses.get(each.id, ev.HYPOTHESIS_STATUS_SET_ASIDE)
        )
        for each in state.rivals
        if not diagnosis.cut_by
    ]
    return [*(ev.Event(hypothesis_closed=each) for each in closed), ev.Event(diagnosed=diagnosis)]
