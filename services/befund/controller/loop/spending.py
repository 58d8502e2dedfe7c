"""Deciding whether the caps allow the next call, with enough held back to end the case well.

A call is reserved at the most that it can cost, so a cap is never passed. What is held back for
later calls has only to be likely to do.
"""

from befund.controller.budget.cap import Cost, Meter, limit_passed
from befund.controller.case.bill import usd_text
from befund.controller.case.state import State, shared_parts, text_bytes
from befund.controller.profiles import profile_of
from befund.controller.prompt.briefs import LEADS_BYTES
from befund.controller.prompt.builder import ANSWER_BYTES, SPARE_BYTES, Draft
from befund.controller.tasks.step import LeanStep
from befund.controller.tasks.task import Kind, Task
from befund.hashing import request_hash
from befund.v1 import events_pb2 as ev
from befund.v1 import exchange_pb2 as ex

# Findings and excerpts that a diagnosis can always count on, and results that make a step worth it.
_LEAST_BYTES_AFTER_PREFIX = 2_000 + SPARE_BYTES
_USUAL_LEADS_BYTES = 8_000
# By how much a diagnosis or a consolidation is longer than a step.
_CLOSING_OUTPUT_TOKENS = 600
# A call whose cost is never reported counts in full, so none takes all that is left.
_OUTPUT_SHARE = 2 / 3


class _Call:
    """The sitting's next request, and what it costs."""

    def __init__(self, state: State, most_bytes: int | None = None, *, last: bool = False) -> None:
        self._state, profile = state, profile_of(state)
        limit = _meter(state, state.current.task).context_bytes
        if state.current.remembers:
            limit += text_bytes(state.request.parts)  # that takes no room from what is new
        most_bytes = limit if most_bytes is None else min(limit, most_bytes)
        self.draft: Draft = profile[state.current.task].draft(state, most_bytes, last=last)
        self.parts, self._task = self.draft.finish(), profile[self.draft.kind]
        self._meter = _meter(state, self.draft.kind)
        self._most_input = self._meter.most_input(self.parts)
        likely = self._meter.likely_input(self.parts)
        self._inputs = self._meter.cost(self._most_input, 0), self._meter.cost(likely, 0)
        self.closes = self.draft.kind == state.closing_task
        is_long = self.closes or self.draft.kind == ex.TASK_CONSOLIDATION
        self._needed = self._meter.needed_output(_CLOSING_OUTPUT_TOKENS * is_long)

    def limit_passed(self, held_back: Cost) -> ev.Limit.ValueType:
        worst, likely = (each + self._meter.cost(0, self._needed) for each in self._inputs)
        return limit_passed(self._state, worst) or limit_passed(self._state, likely + held_back)

    def reserve(self, held_back: Cost) -> ev.Event:
        state, draft, meter = self._state, self.draft, self._meter
        worst, likely = self._inputs
        spare = min(meter.affordable_output(worst), meter.affordable_output(likely + held_back))
        share = _OUTPUT_SHARE ** (1 + 2 * state.failed_attempts)
        output = min(max(self._needed, int(spare * share)), meter.output_ceiling)
        request = ex.ModelRequest(
            model=self._task.model(state.settings),
            task=draft.kind,
            parts=self.parts,
            answer_schema=self._task.schema_text,
            max_output_tokens=output,
            schema_withheld=self._task.describes_answer and not state.needs_schema,
            turn=0 if draft.dialogue else state.current.turn + bool(state.current.echo),
        )
        cost = meter.cost(self._most_input, output)
        call = ev.CallReserved(
            call_id=f"C{state.bill.calls + 1}",
            hypotheses=draft.in_hand,
            request=request,
            reused_parts=shared_parts(self.parts, state.request.parts),
            request_hash=request_hash(request),
            shown=draft.window.spans,
            to_rate=draft.to_rate,
            reserved_tokens=cost.tokens,
            reserved_usd=usd_text(cost.usd) if request.model.name in state.settings.prices else "",
            last=draft.last,
            pseudonyms=draft.new_pseudonyms,
            passing_parts=draft.passing_parts,
        )
        del call.request.parts[: call.reused_parts]
        if request.answer_schema == state.request.answer_schema:
            call.request.answer_schema = ""
        return ev.Event(call_reserved=call)


def afford_call(state: State) -> ev.Event:
    """The sitting's next call, or the cut or the fresh sitting that takes its place."""
    task, call = profile_of(state)[state.current.task], _Call(state)
    if call.draft.overflows:
        return profile_of(state).fresh_sitting(state)
    held_back = _held_back(state, call)
    if not (limit := call.limit_passed(held_back)):
        return call.reserve(held_back)
    if state.current.inherits and not state.current.asked:
        return profile_of(state).fresh_sitting(state)
    if task.entries_stand_alone and not call.closes:
        # A shorter prompt may still be paid for.
        prefix = task.prefix(state)
        size = _affordable_bytes(state, task, prefix, held_back)
        if size >= text_bytes(prefix) + _LEAST_BYTES_AFTER_PREFIX:
            if state.current.asked:
                return profile_of(state).fresh_sitting(state)
            call = _Call(state, size)
            limit = call.limit_passed(held_back)
    elif task.ends_at_once and state.hypotheses and not state.question:
        # No room for the call that would end this sitting, so this one has to end it.
        call = _Call(state, last=True)
        limit = call.limit_passed(held_back := _held_back(state, call))
    if limit:
        return ev.Event(investigation_cut=ev.InvestigationCut(limit=limit))
    return call.reserve(held_back)


def afford_closing_call(state: State) -> ev.Event | None:
    """The last consolidation or the diagnosis, shrunk to what the caps leave."""
    kind = ex.TASK_CONSOLIDATION if state.stepping else state.closing_task
    task, held_back = profile_of(state)[kind], closing_reserve(state) if state.stepping else Cost()
    sent = list(state.request.parts) if state.current.asked else task.prefix(state)
    call = _Call(state, _affordable_bytes(state, task, sent, held_back))
    return None if call.limit_passed(held_back) else call.reserve(held_back)


def without_a_model(state: State) -> ev.Event:
    """When failed calls have eaten what was held back, the findings stand as they are."""
    if state.question:
        return ev.Event(question_answered=ev.QuestionAnswered())
    diagnosis = ev.Diagnosis(
        verdict=ev.VERDICT_INCONCLUSIVE,
        cause="The cap left no room for a diagnosis by the model; these are the findings so far.",
        chain=state.claims(),
        cut_by=state.cut,
    )
    return ev.Event(diagnosed=diagnosis)


def closing_reserve(state: State) -> Cost:
    """For the shortest diagnosis, or answer to a follow-up, that is worth having."""
    task, meter = profile_of(state)[state.closing_task], _meter(state, state.closing_task)
    tokens = meter.most_input(task.prefix(state), _LEAST_BYTES_AFTER_PREFIX)
    return meter.cost(tokens, meter.needed_output(_CLOSING_OUTPUT_TOKENS))


def least_cost(state: State) -> Cost:
    """Of a case that has not begun: an opening, one step and a diagnosis. Else, of its end."""
    if state.hypotheses:
        return closing_reserve(state)
    attached = sum(len(each.text.encode()) for each in state.opened.attachments)
    leads = min(_USUAL_LEADS_BYTES + attached, LEADS_BYTES)
    opening, step = (_meter(state, kind) for kind in (ex.TASK_OPENING, ex.TASK_STEP))
    prefix = profile_of(state)[ex.TASK_STEP].prefix(state)
    first = opening.cost(opening.likely_input(prefix, leads), opening.needed_output())
    more = leads + _LEAST_BYTES_AFTER_PREFIX
    second = step.cost(step.likely_input(prefix, more), step.needed_output())
    worst = opening.cost(opening.most_input(prefix, leads + SPARE_BYTES), opening.needed_output())
    likely = first + second + closing_reserve(state)
    return Cost(max(worst.tokens, likely.tokens), max(worst.usd, likely.usd))


def _meter(state: State, kind: Kind) -> Meter:
    task = profile_of(state)[kind]
    return Meter(state, task.model(state.settings).name, task.schema_text)


def _affordable_bytes(state: State, task: Task, start: list[ex.Part], held_back: Cost) -> int:
    """The largest request that begins with these parts."""
    meter = _meter(state, task.serves[0])
    output = meter.needed_output(_CLOSING_OUTPUT_TOKENS if state.cut else 0)
    safe = meter.affordable_input(meter.cost(meter.most_input(start) + 100, output))
    likely = meter.affordable_input(meter.cost(meter.likely_input(start), output) + held_back)
    return text_bytes(start) + min(safe, int(likely * state.bytes_per_token / 1.1))


def _held_back(state: State, call: _Call) -> Cost:
    is_final = call.closes and call.draft.last and not state.question
    if is_final:
        return Cost()
    if call.draft.last or not isinstance(profile_of(state)[state.current.task], LeanStep):
        return closing_reserve(state)
    meter = _meter(state, ex.TASK_CONSOLIDATION)
    consolidation = meter.cost(
        meter.most_input(call.parts, ANSWER_BYTES), meter.needed_output(_CLOSING_OUTPUT_TOKENS)
    )
    return consolidation + closing_reserve(state)
