"""A stored case with pseudonyms in place of personal values, before any report is made of it."""

import re
from collections.abc import Iterable, Mapping
from copy import deepcopy
from textwrap import shorten
from typing import Any

from google.protobuf.message import Message

from befund.pseudonyms import Pseudonyms
from befund.v1 import events_pb2 as ev
from befund.v1.capture_pb2 import Personal, SourceState
from befund.v1.controller_pb2 import Case, ReadCaseResponse

# befund's own ids and amounts. Every other text is hidden, also in fields that are added later.
_OURS = re.compile(r"(?:\w+_)?(?:id|hash|usd)|hypothesis|revised_by|tool|policy|answer_schema")
# No report shows these, and two of them hold the real values.
_LEFT_OUT = ("pseudonyms", "personal", "templates", "tools", "pending")
_MARKS = {
    "text": "own_numbers",
    "claim": "own_numbers",
    "cause": "cause_own_numbers",
    "fix": "fix_own_numbers",
}
_TITLE_CHARS = 100


def with_pseudonyms(
    case: Case, record: Iterable[ReadCaseResponse], table: Pseudonyms | None = None
) -> tuple[Case, list[ReadCaseResponse]]:
    """Copies of both. `record` is from ReadCase; only the page needs more than its first item.

    The tokens are those that the case's model saw, or else those of `table`.
    """
    case, record = deepcopy(case), [deepcopy(item) for item in record]
    table = table or Pseudonyms(case.pseudonyms)
    used = [each for each in case.pseudonyms if each.token != each.value]
    table.learn([*(Personal(kind=each.kind, value=each.value) for each in used), *case.personal])
    for item in record:
        if item.HasField("exchange"):
            item.exchange.ClearField("request")  # the journal has it too
    hider, known = _Hider(table), len(table.issued)
    # A value that its shape gives away late may stand earlier in a spelling without that shape.
    for _ in range(2):
        for message in (*record, case):
            hider.hide(message)
        if len(table.issued) == known:
            break
    for event in (item.entry.event for item in record[:1]):
        if case.title.endswith("…") and event.HasField("case_opened"):
            # The cut may have gone through a value.
            first_line = event.case_opened.report.partition("\n")[0].lstrip("# ")
            case.title = shorten(first_line, _TITLE_CHARS, placeholder="…")
            event.case_opened.title = case.title
    return case, record


class _Hider:
    def __init__(self, table: Pseudonyms) -> None:
        self._table = table

    def hide(self, message: Message) -> None:
        for field, value in message.ListFields():
            name = field.name
            if name in _LEFT_OUT:
                message.ClearField(name)
            elif isinstance(value, Message):
                self.hide(value)
            elif isinstance(value, str):
                if not _OURS.fullmatch(name):
                    self._hide_text(message, name, value)
            elif isinstance(value, Mapping):
                self._hide_map(value)
            elif field.message_type:
                for each in value:
                    self.hide(each)
            elif field.type == field.TYPE_STRING:
                value[:] = map(self._table.hide, value)

    def _hide_map(self, entries: Any) -> None:
        for key, value in list(entries.items()):
            if isinstance(value, Message):
                self.hide(value)
            # Such a key is a source's name, which may come from a file's.
            if isinstance(value, SourceState) and (hidden := self._table.hide(key)) != key:
                entries[hidden].CopyFrom(value)
                del entries[key]

    def _hide_text(self, message: Message, name: str, text: str) -> None:
        hidden = self._table.hide_again(text)
        setattr(message, name, hidden)
        if hidden != text and (marks := getattr(message, _MARKS.get(name, "_"), None)):
            moved = [new for old in marks for new in self._moved(old, text, hidden)]
            del marks[:]
            marks.extend(moved)

    def _moved(self, mark: ev.TextRange, text: str, hidden: str) -> list[ev.TextRange]:
        """Its place in the hidden text; none if the number was part of a personal value."""
        before = self._table.restore(text[: mark.start])
        return [
            ev.TextRange(start=found.start(), end=found.end())
            for found in re.finditer(re.escape(text[mark.start : mark.end]), hidden)
            if self._table.restore(hidden[: found.start()]) == before
        ]
