"""Building the next request of a sitting. Its evidence only ever adds to that of the one before."""

from collections.abc import Callable

from befund.controller.case.state import State, Want
from befund.controller.prompt.templates import render
from befund.controller.prompt.window import Window, size_of
from befund.enums import name_of
from befund.pseudonyms import Pseudonyms
from befund.v1 import exchange_pb2 as ex
from befund.v1.events_pb2 import Pseudonym

# Room kept for a turn's closing lines, the catalogue and corrections.
SPARE_BYTES = 2_500
# Room that a step's answer and the turn after it need, results aside.
ANSWER_BYTES = 2_500


class Draft:
    """A request in the making. A task fills its window, and says what the answer must do."""

    def __init__(
        self, state: State, prefix: Callable[[], list[ex.Part]], most_bytes: int, *, dialogue: bool
    ) -> None:
        """A `dialogue` keeps each answer and turn. Without, only evidence and notes last."""
        self._state, sitting = state, state.current
        self._pseudonyms = None if state.settings.real_values else state.pseudonym_table()
        self.first, self.dialogue = not (sitting.asked or sitting.inherits), dialogue
        self._parts = state.lasting_parts if not self.first or sitting.continues else []
        # A correction makes sense only beside the answer.
        is_repeated = sitting.echo and (dialogue or state.corrections)
        self._echo = [_changing(ex.ROLE_ASSISTANT, sitting.echo)] if is_repeated else []
        if self._pseudonyms and state.request_says_too_much:
            for parts in (self._parts, self._echo):
                parts[:] = [_hidden_again(self._pseudonyms, each) for each in parts]
        if dialogue:
            self._parts, self._echo = [*self._parts, *self._echo], []
        if self.first:
            self._add_prefix(prefix())
        used = sum(size_of(part.text) for part in (*self._parts, *self._echo))
        self.window = Window(state, most_bytes - used - SPARE_BYTES, self._is_personal)
        self.window.has_answers = dialogue
        self.passing_parts = 0
        self.kind = sitting.task
        self.in_hand = sitting.hypotheses
        self.to_rate: list[str] = []
        # What had to wait for lack of room.
        self.held_back: list[Want] = []
        # The answer has to end the sitting.
        self.last = False
        # It cannot show all that it must, and a fresh sitting could.
        self.overflows = False
        # The template of the closing lines, and more values for it.
        self.template = "turn"
        self.turn: dict[str, object] = {"protocol": 0, "balances": ""}

    @property
    def new_pseudonyms(self) -> list[Pseudonym]:
        return self._pseudonyms.issued[len(self._state.pseudonyms) :] if self._pseudonyms else []

    def close_prefix(self) -> None:
        """What the window holds so far becomes a part of its own, which other sittings share."""
        if text := "\n".join(self.window.texts):
            self._add_prefix([ex.Part(role=ex.ROLE_USER, stability=ex.STABILITY_CASE, text=text)])
            self.window.texts.clear()

    def finish(self) -> list[ex.Part]:
        state, sitting, evidence = self._state, self._state.current, self.window.texts
        news = not sitting.asked or sitting.echo or state.corrections or evidence
        if (
            state.call
            and state.call.last == self.last
            and not (news or state.request_says_too_much)
        ):
            self.passing_parts = state.call.passing_parts
            return list(state.request.parts)
        if self.dialogue:
            turn = self._user_text(_corrections(state), *evidence, self._closing_lines())
            return [*self._parts, _changing(ex.ROLE_USER, turn)]
        if evidence:
            stability = max(ex.STABILITY_CASE, self._parts[-1].stability)
            text = self._user_text(*evidence)
            self._parts.append(ex.Part(role=ex.ROLE_USER, stability=stability, text=text))
        turn = self._user_text(_corrections(state), self._closing_lines())
        self.passing_parts = len(self._echo) + 1
        return [*self._parts, *self._echo, _changing(ex.ROLE_USER, turn)]

    def _user_text(self, *texts: str) -> str:
        text = self._hidden("\n".join(filter(None, texts)))
        if self._pseudonyms and self._pseudonyms.issued:
            legend = render(self._state.opened.templates, "pseudonyms")
            if not any(legend in part.text for part in self._parts):
                return f"{legend}\n{text}"
        return text

    def _add_prefix(self, parts: list[ex.Part]) -> None:
        for part in parts:
            if part.stability != ex.STABILITY_SHARED:
                part.text = self._hidden(part.text)
            if not self._state.current.continues:
                self._parts.append(part)
            elif all(part.text != sent.text for sent in self._parts):
                self._parts.append(_changing(ex.ROLE_USER, part.text))

    def _hidden(self, text: str) -> str:
        return self._pseudonyms.hide(text, raw=True) if self._pseudonyms else text

    def _is_personal(self, text: str) -> bool:
        return self._pseudonyms is not None and self._pseudonyms.copy().hide(text) != text

    def _closing_lines(self) -> str:
        state, to_rate = self._state, self.to_rate
        schemas = state.evidence[to_rate[-1]].preflight.schema_captures if to_rate else []
        return render(
            state.opened.templates,
            self.template,
            task=name_of(ex.Task, self.kind),
            last=self.last,
            cut=bool(state.cut),
            in_hand=" ".join(self.in_hand),
            to_rate=" ".join(to_rate),
            held_back=" ".join(want.evidence_id for want in self.held_back),
            schemas=" ".join([name for name in schemas if not self.window.has(name)][-6:]),
            **self.turn,
        )


def _changing(role: ex.Role.ValueType, text: str) -> ex.Part:
    return ex.Part(role=role, stability=ex.STABILITY_CHANGING, text=text)


def _hidden_again(table: Pseudonyms, part: ex.Part) -> ex.Part:
    text = part.text if part.stability == ex.STABILITY_SHARED else table.hide_again(part.text)
    return ex.Part(role=part.role, stability=part.stability, text=text)


def _corrections(state: State) -> str:
    if not state.corrections:
        return ""
    corrections = [
        {
            "category": each.category,
            "path": each.validation_path,
            "fields": ",".join(each.validation_fields),
            "hint": each.hint,
        }
        for each in state.corrections
    ]
    # Unless its answer is repeated, the model may never have seen its own hypotheses.
    unseen = state.partly_accepted and not state.current.echo
    pending = [state.hypotheses[name] for name in state.current.hypotheses if unseen]
    return render(
        state.opened.templates,
        "corrections",
        corrections=corrections,
        partly=state.partly_accepted,
        pending=[{"id": each.id, "mechanism": each.mechanism} for each in pending],
    )
