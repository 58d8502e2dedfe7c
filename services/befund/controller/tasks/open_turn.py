"""What the default profile's tasks share.

Every result is in the next request, each part of an answer stands or falls alone, and evidence is
dropped only once carrying it has cost as much as starting afresh. A request holds evidence and
notes but no earlier answer or rating, so the diagnosis reads all of it from the provider's cache.
"""

from abc import abstractmethod
from contextlib import suppress

from befund.controller.budget.accounts import settlements
from befund.controller.case.state import State
from befund.controller.checks import schemas
from befund.controller.checks.form import Invalid
from befund.controller.checks.lookups import Plan, placed_lookups
from befund.controller.checks.references import resolve_reference
from befund.controller.prompt.briefs import show_new_notes
from befund.controller.prompt.builder import ANSWER_BYTES, Draft
from befund.controller.prompt.kept import show_unweighed
from befund.controller.prompt.prefix import case_parts, instructions_part
from befund.controller.tasks.reading import Reading
from befund.controller.tasks.task import Task
from befund.provider_names import AGENT
from befund.v1 import events_pb2 as ev
from befund.v1.exchange_pb2 import Part

ASSESSMENT = schemas.listed(schemas.VALUE, 200)
KEEP = schemas.listed(schemas.text(1000), 100)
# Models share 100 out among their hypotheses, so the best of some wrong ones still gets 40.
SURE = 60
# What a cached token costs, in fresh ones.
_CACHED_PRICE = 0.1
# A fresh sitting pays again for the notes, and for the evidence that is kept or read again.
_RESTART_BYTES = 6_000
_KEPT_SHARE = 0.35
# However much a model has read, it keeps a few passages.
_MOST_KEPT_BYTES = 10_000
_ROOMY_BYTES = 20_000


class OpenTurn(Task):
    entries_stand_alone = True
    describes_answer = True
    needs_source = True

    def prefix(self, state: State) -> list[Part]:
        instructions = instructions_part(state, self.instructions, {"short": True})
        return [instructions, *case_parts(state, described=True)]

    def is_dialogue(self, state: State) -> bool:
        return self.model(state.settings).name == AGENT  # it remembers all the same

    def goes_on(self, state: State) -> bool:
        return not state.current.over and self.wanted(state) is not None

    def fill(self, state: State, draft: Draft) -> None:
        window = draft.window
        if draft.first:
            with window.keeping(min(window.size_of(state.wants), window.room * 2 // 3)):
                self.begin(state, draft)
                with window.keeping(0 if state.cut else window.room // 3):
                    show_unweighed(state, window)
        elif not draft.dialogue:
            show_new_notes(state, window)
        room = window.room
        if draft.first:
            draft.held_back = window.share_out(state.wants)
            # What is not listed gets looked up again.
            window.add_catalogue(more=3 if window.room > _ROOMY_BYTES else 0)
        else:
            draft.overflows = bool(window.add_wanted(state.wants, clip=False))
        # Results as large as the last ones should still fit.
        is_full = window.room < room - window.room + ANSWER_BYTES
        draft.template = "open_turn"
        draft.to_rate = [name for name in state.open_results if window.has(name)]
        draft.turn |= dict.fromkeys(["focus", "scarce", "can_add", "final"], "")
        draft.turn["weak"] = _all_are_weak(state)
        self.end(state, draft, forgetting=is_full or _forgetting_pays(state, room - window.room))

    @abstractmethod
    def begin(self, state: State, draft: Draft) -> None:
        """Shows what a sitting starts with."""

    @abstractmethod
    def end(self, state: State, draft: Draft, *, forgetting: bool) -> None:
        """Says what the answer must do."""

    def go_on(self, reading: Reading, step: ev.StepTaken, payers: list[str]) -> list[ev.Event]:
        """The step, its settlements and its valid look-ups. The first payer that can, pays."""
        state, answer = reading.state, reading.answer
        values = dict(zip(reading.call.to_rate, answer.get("assessment", []), strict=False))
        settled = settlements(state, dict.fromkeys(reading.call.to_rate, 0) | values, ())
        balances = reading.balances_after(settled)
        plan = Plan(state, balances)
        for path, asked in placed_lookups(answer):
            named = [asked["for"]] if asked.get("for") in payers else payers

            def payer_for(cost: int, named: list[str] = named) -> str:
                return next((name for name in named if balances[name] >= cost), "nobody")

            with reading.apart():
                reading.require_valid_arguments(path)
                plan.add(asked, path, payer_for)
        step.MergeFrom(reading.step(plan.recalls).step_taken)
        if reading.call.last:
            step.kept.extend(filter(None, (_kept(state, each) for each in answer.get("keep", []))))
        return [ev.Event(step_taken=step), *settled, *plan.lookups]


def lookups_left(state: State, name: str) -> int:
    return state.hypotheses[name].balance // state.policy.tool_cost


def _all_are_weak(state: State) -> bool:
    ratings = [each.confidence for each in state.undecided]
    return bool(ratings) and all(each is not None and each < SURE for each in ratings)


def _forgetting_pays(state: State, added_bytes: int) -> bool:
    """Nobody knows how long a case will go on. This rule never costs over twice the best one."""
    sitting = state.current
    if sitting.remembers or not sitting.sizes:
        return False
    carried = [size - sitting.prefix_bytes for size in sitting.sizes]
    kept = min(_KEPT_SHARE * (carried[-1] + added_bytes), _MOST_KEPT_BYTES)
    return _CACHED_PRICE * sum(carried) >= _RESTART_BYTES + kept


def _kept(state: State, reference: str) -> ev.Span | None:
    """It claims nothing, so a reference that is not exact keeps all of its evidence."""
    with suppress(Invalid):
        return resolve_reference(reference, "", state.evidence, state.current.shown).span
    name = reference.partition(":")[0].upper()
    return state.whole(name) if name in state.evidence else None
