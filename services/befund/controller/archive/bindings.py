"""Whether an event says only what the model's recorded answer says, of lines that it was shown.

It knows no task and no schema, so it holds for answers given under any rules.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from befund.controller.case.state import State
from befund.controller.checks.form import Invalid
from befund.controller.checks.references import resolve_reference
from befund.controller.checks.shorthand import spelt_out
from befund.enums import name_of
from befund.text import canonical_json, printable_lines
from befund.v1 import events_pb2 as ev
from befund.v1.capture_pb2 import ToolCall

_Object = dict[str, Any]


class Unfounded(Exception):
    pass


def require(condition: object, problem: str) -> None:
    if not condition:
        raise Unfounded(problem)


class RecordedAnswer:
    def __init__(self, state: State, answer: str) -> None:
        self._state, self._shown = state, state.current.shown
        self._objects = list(_objects(state.with_real_values(spelt_out(json.loads(answer)))))

    def check(self, event: ev.Event) -> None:
        require(self._says(event), "it does not follow from the model's answer")

    def _says(self, event: ev.Event) -> bool:
        call = self._state.call
        assert call is not None
        match said := getattr(event, event.WhichOneof("kind") or ""):
            case ev.CaseInterpreted():
                return self._has("hypotheses", said.hypotheses) and self._has(
                    "interpretation", [said.interpretation]
                )
            case ev.StepTaken():
                as_sent = said.rated == call.to_rate and set(said.shown) == set(self._shown)
                observed = self._has("observation", [said.observation])
                return as_sent and observed and all(map(self._says_note, said.notes))
            case ev.LookupReserved():
                return self._asks(said.call)
            case ev.QuestionAnswered():
                return all(self._says_claim(each.text, each.citations) for each in said.answer)
            case ev.BriefConsolidated():
                return self._says_brief(said)
            case ev.TestRequest():
                return any(self._has(key, [said.instructions]) for key in ("question", "test"))
            case ev.HypothesisClosed():
                return self._has("reason", [said.reason])
            case ev.Diagnosis():
                return self._says_diagnosis(said)
        return True

    def _asks(self, call: ToolCall) -> bool:
        return any(
            _plain(each.get("operation")) == call.tool
            and canonical_json(each.get("arguments")) == call.arguments
            for each in self._objects
        )

    def _says_note(self, note: ev.Note) -> bool:
        rated = self._has("confidence", [note.confidence] if note.HasField("confidence") else [])
        return rated and all(self._says_claim(each.claim, each.citations) for each in note.findings)

    def _says_brief(self, brief: ev.BriefConsolidated) -> bool:
        before = self._state.hypotheses[brief.hypothesis]
        decision = name_of(ev.Decision, brief.decision).removeprefix("defer")
        return (
            self._has("confidence", [brief.confidence])
            and self._has("decision", [decision])
            and self._has("question", [brief.next_question])
            and self._has("open", set(brief.open_questions) - set(before.open_questions))
            and self._has("solved", brief.solved_questions)
            and all(self._says_finding(f, before.findings.get(f.id)) for f in brief.findings)
        )

    def _says_finding(self, finding: ev.Finding, old: ev.Finding | None) -> bool:
        if old is None or old.claim != finding.claim:
            return self._says_claim(finding.claim, finding.citations)
        added = [citation for citation in finding.citations if citation not in old.citations]
        return all(any(each in self._cited(o, "cite") for o in self._objects) for each in added)

    def _says_claim(self, text: str, citations: Sequence[ev.Citation]) -> bool:
        claims = (each for each in self._objects if _plain(each.get("claim")) == _plain(text))
        return any(self._cited(each, "cite") == list(citations) != [] for each in claims)

    def _says_diagnosis(self, diagnosis: ev.Diagnosis) -> bool:
        answer = next(filter(lambda each: "verdict" in each, self._objects), {})
        lists = {"chain": diagnosis.chain, "ruled_out": diagnosis.ruled_out}
        return (
            _plain(answer["verdict"]).lower() == name_of(ev.Verdict, diagnosis.verdict)
            and _plain(answer["cause"]) == _plain(diagnosis.cause)
            and _plain(answer.get("fix")) == _plain(diagnosis.fix)
            and [*map(_plain, _items(answer.get("unchecked")))]
            == [*map(_plain, diagnosis.unchecked)]
            and self._cited(answer, "at") == list(diagnosis.locations)
            and all(len(_items(answer.get(name))) == len(claims) for name, claims in lists.items())
            and all(self._asks(each.call) for each in diagnosis.probes)
            and self._has("label", [each.label.text for each in diagnosis.probes])
            and all(self._says_claim(c.text, c.citations) for cs in lists.values() for c in cs)
        )

    def _has(self, key: str, values: Iterable[object]) -> bool:
        given = {_plain(item).lower() for each in self._objects for item in _items(each.get(key))}
        return {_plain(value).lower() for value in values} <= {"", *given}

    def _cited(self, holder: _Object, key: str) -> list[ev.Citation]:
        citations = []
        for reference in _items(holder.get(key)):
            with suppress(Invalid):
                citations.append(
                    resolve_reference(_plain(reference), "", self._state.evidence, self._shown)
                )
        return citations


def _objects(value: object) -> Iterator[_Object]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _objects(inner)


def _items(value: object) -> list[object]:
    return [] if value is None else value if isinstance(value, list) else [value]


def _plain(value: object) -> str:
    """Without the differences of form that the controller mends."""
    text = " ".join(printable_lines("" if value is None else str(value).strip()))
    return str(int(float(text))) if text.removesuffix(".0").isdecimal() and len(text) < 10 else text
