"""Building the next request of a sitting. It only ever adds to the one before."""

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

    def __init__(self, state: State, prefix: Callable[[], list[ex.Part]], most_bytes: int) -> None:
        self._state, sitting = state, state.current
        self._pseudonyms = None if state.settings.real_values else state.pseudonym_table()
        self.first = not sitting.asked
        self._parts = list(state.request.parts) if sitting.asked or sitting.continues else []
        if sitting.echo:
            self._parts.append(_changing(ex.ROLE_ASSISTANT, sitting.echo))
        if self._pseudonyms and state.request_says_too_much:
            self._parts = [_hidden_again(self._pseudonyms, each) for each in self._parts]
        if self.first:
            self._add_prefix(prefix())
        used = sum(size_of(part.text) for part in self._parts)
        self.window = Window(state, most_bytes - used - SPARE_BYTES, self._is_personal)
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
        state = self._state
        news = self.first or state.current.echo or state.corrections or self.window.texts
        if (
            not (news or state.request_says_too_much)
            and state.call
            and state.call.last == self.last
        ):
            return self._parts
        texts = [_corrections(state), *self.window.texts, self.window.last, self._closing_lines()]
        text = self._hidden("\n".join(filter(None, texts)))
        if self._pseudonyms and self._pseudonyms.issued:
            legend = render(state.opened.templates, "pseudonyms")
            if not any(legend in part.text for part in self._parts):
                text = f"{legend}\n{text}"
        return [*self._parts, _changing(ex.ROLE_USER, text)]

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
