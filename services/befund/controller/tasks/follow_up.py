"""A person questions a diagnosis: it stands, with an answer, or it is revised."""

from befund.controller.case.state import State
from befund.controller.case.summary import citations_of
from befund.controller.checks import schemas
from befund.controller.checks.claims import Claims
from befund.controller.checks.diagnosis import DIAGNOSIS, checked_diagnosis
from befund.controller.checks.form import Invalid
from befund.controller.prompt.briefs import show_findings
from befund.controller.prompt.builder import Draft
from befund.controller.prompt.kept import show_lines, show_standing
from befund.controller.tasks.diagnosis import concluding
from befund.controller.tasks.open_turn import ASSESSMENT, KEEP, OpenTurn, lookups_left
from befund.controller.tasks.reading import Reading
from befund.v1 import events_pb2 as ev
from befund.v1.exchange_pb2 import TASK_FOLLOW_UP


class FollowUp(OpenTurn):
    serves = (TASK_FOLLOW_UP,)
    instructions = ("mission", "tools", "follow_up", "diagnosis", "citing")
    schema = schemas.record(
        {},
        assessment=ASSESSMENT,
        keep=KEEP,
        next=schemas.listed(schemas.LOOKUP, 20),
        answer=schemas.CLAIMS,
        diagnosis=DIAGNOSIS,
    )
    needs_source = False
    ends_at_once = True

    def wanted(self, state: State) -> ev.SittingStarted | None:
        return self.sitting([state.hypotheses[state.question.id]]) if state.question else None

    def begin(self, state: State, draft: Draft) -> None:
        assert state.diagnosis is not None
        cited = show_findings(state, draft.window)
        show_standing(state, draft.window)
        own = [each.span for each in citations_of(state.diagnosis)]
        show_lines(draft.window, [*own, *state.kept, *cited])

    def end(self, state: State, draft: Draft, *, forgetting: bool) -> None:
        (account,) = draft.in_hand
        final = draft.last or bool(state.cut)
        draft.last = final or forgetting
        draft.turn |= {
            "final": final,
            "balances": "" if final else str(lookups_left(state, account)),
        }

    def accept(self, reading: Reading) -> list[ev.Event]:
        state, answer = reading.state, reading.answer
        if "diagnosis" in answer:
            return concluding(state, checked_diagnosis(state, answer["diagnosis"], "/diagnosis"))
        if entries := answer.get("answer"):
            answered, claims = ev.QuestionAnswered(call_id=reading.call.call_id), Claims(state)
            with Invalid.gathering() as attempt:
                for index, entry in enumerate(entries):
                    with attempt():
                        answered.answer.append(claims.claim(entry, f"/answer/{index}"))
            return [ev.Event(question_answered=answered)]
        if state.cut or not answer.get("next"):
            raise Invalid("missing_field", "", "answer", "diagnosis")
        return self.go_on(reading, ev.StepTaken(), list(reading.in_hand))
