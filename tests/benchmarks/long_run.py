"""Scripted models that make a fixed list of look-ups, through befund or through a shell."""

import json
import re
from itertools import cycle, islice

from tests.controller.answers import as_asked, is_diagnosis
from tests.support.scripted_model import Reply

REPORT = (
    "Aggregating over an annotation that contains a subquery gives wrong SQL\n\n"
    "After annotate() with a Subquery, aggregate() drops the annotation from the inner SELECT, and "
    "the database reports an unknown column. It only happens together with order_by().\n"
)
FINDING_EVERY = 4
_LINES_OF_A_FILE = re.compile(r"^@ (\S+\.\w+).*\n((?:(?:\d+:|in ).*\n?)+)", re.MULTILINE)
# Mean lengths in characters, from the answers of a real model.
SIZES = {
    "interpretation": 66,
    "hypothesis": 44,
    "observation": 50,
    "claim": 70,
    "question": 70,
    "cause": 141,
    "fix": 111,
    "remark": 97,
    "conclusion": 1918,
}


def words(kind, number=0):
    return (f"{kind} {number}: " + "the annotation is resolved too late, " * 60)[: SIZES[kind]]


class Shell:
    def __init__(self, lookups, per_call):
        self._lookups, self._per_call, self._made = iter(lookups), per_call, 0

    def __call__(self, _):
        commands = [each["shell"] for each in islice(self._lookups, self._per_call)]
        calls = []
        for command in commands or ["echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"]:
            self._made += 1
            function = {"name": "bash", "arguments": json.dumps({"command": command})}
            calls.append({"id": f"call_{self._made}", "type": "function", "function": function})
        text = words("remark" if commands else "conclusion")
        return Reply(text, tool_calls=calls, finish_reason="tool_calls")


class Befund:
    """Works through the look-ups for H1, in any profile, and rejects two rivals on the way."""

    def __init__(self, lookups, per_call):
        self._lookups, self._per_call = list(lookups), per_call
        self._seen, self._found = set(), 0

    def __call__(self, request):
        self._request = request
        self._seen.update(request.to_rate)
        return json.dumps(
            self._answer(request, request.fields, request.in_hand), separators=(",", ":")
        )

    def _answer(self, request, fields, hand):
        if is_diagnosis(request):
            return as_asked(request, self._diagnosis())
        if "Open the case" in request.last:
            rivals = [words("hypothesis", number) for number in range(3)]
            opening = {"interpretation": words("interpretation"), "hypotheses": rivals}
            return opening | ({"next": self._next()} if "next" in fields else {})
        if "done" in fields:
            return self._inquiry(request)
        if fields == {"next"}:
            return {"next": self._next(1)[0]}
        if fields == {"reviews"}:
            self._seen.update(range(len(hand)))
            return {
                "reviews": [
                    {"hypothesis": h, "value": 2, "confidence": 60 if h == "H1" else 70}
                    for h in hand
                ]
            }
        if "checkpoint" in fields:
            return self._batch_step(request, hand)
        value = {"assessment": 2 if request.to_rate else None}
        if "observation" in fields:
            going_on = hand == ["H1"] and self._lookups
            action = self._next(1)[0] if going_on else {"operation": "checkpoint"}
            return value | {"observation": words("observation"), "next": action}
        return value | self._whole_brief(request, fields, hand[0])

    def _inquiry(self, request):
        answer = {"assessment": [2] * len(request.to_rate), "confidence": [60, 5, 5]}
        if "are dropped after" in request.last or not self._lookups:
            found = self._rating("H1")["findings"]
            answer["findings"] = [{"hypothesis": "H1", **each} for each in found]
            answer["keep"] = [cite for each in found for cite in each["cite"]]
        return answer | ({"next": self._next()} if self._lookups else {"done": True})

    def _batch_step(self, request, hand):
        answer = {"assessment": [2] * len(request.to_rate)}
        if self._lookups and "H1" in hand and "Checkpoint now" not in request.last:
            return answer | {"observation": words("observation"), "next": self._next()}
        answer["checkpoint"] = [{"hypothesis": name, **self._rating(name)} for name in hand]
        if self._lookups and "H1" in hand and "no room here" not in request.last:
            answer["next"] = self._next()
        return answer

    def _whole_brief(self, request, fields, name):
        rating = {"findings": [], "counter": []} | self._rating(name)
        kept = list(dict.fromkeys(re.findall(r"^(B\d{4}) ", request.text, re.MULTILINE)))
        for number, entry in enumerate([*rating["findings"], *rating["counter"]], len(kept) + 1):
            entry["id"] = f"B{number:04}"
        rating["findings"][:0] = [{"id": each} for each in kept]
        if "reason" in fields:
            going_on = rating["decision"] == "defer"
            rating |= {"next": self._next(1)[0]} if going_on else {"reason": words("question")}
        return rating

    def _rating(self, name):
        if name != "H1":
            return {"confidence": 5, "decision": "reject", "counter": self._claims(1)}
        due = len(self._seen) // FINDING_EVERY - self._found
        self._found += due
        rating = {"confidence": 60, "decision": "complete", "findings": self._claims(due)}
        if self._lookups or "no room here" in self._request.last:
            rating |= {"decision": "defer", "question": words("question", self._found)}
        return rating

    def _claims(self, count):
        """Each cites two places of eight lines, in the latest results."""
        cites = []
        for block in re.split(r"^## ", self._request.text, flags=re.MULTILINE)[1:]:
            if section := _LINES_OF_A_FILE.search(block):
                numbers = re.findall(r"^(\d+):", section[2], re.MULTILINE)[:8]
                cites.append(f"{block.split()[0]}:{section[1]}:{numbers[0]}-{numbers[-1]}")
        latest = cycle(reversed(cites))
        return [
            {"claim": words("claim", self._found + number), "cite": list(islice(latest, 2))}
            for number in range(count)
        ]

    def _diagnosis(self):
        rivals = [{"hypothesis": f"H{n}", **claim} for n, claim in enumerate(self._claims(2), 2)]
        chain = self._claims(3)
        return {
            "verdict": "code",
            "cause": words("cause"),
            "chain": chain,
            "at": chain[0]["cite"][:1],
            "ruled_out": rivals,
            "fix": words("fix"),
        }

    def _next(self, count=None):
        count = count or self._per_call
        batch, self._lookups = self._lookups[:count], self._lookups[count:]
        return [_operation(each) for each in batch]


def _operation(lookup):
    if "read" in lookup:
        arguments = {"path": lookup["read"], "first": lookup["first"], "last": lookup["last"]}
        return {"operation": "source.read", "arguments": arguments}
    arguments = {
        "pattern": lookup["search"],
        "path_prefix": lookup["under"],
        "glob": lookup["glob"],
        "limit": lookup["max_hits"],
    }
    return {"operation": "source.search", "arguments": arguments}
