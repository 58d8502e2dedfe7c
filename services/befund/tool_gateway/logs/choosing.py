"""Which of the entries that leads found are worth their room."""

import re
from collections import Counter
from dataclasses import dataclass

from befund.captures import sections_text
from befund.tool_gateway.logs.folding import told_apart
from befund.tool_gateway.logs.names import READ_CHARS, Names, any_of
from befund.tool_gateway.logs.scan import Hit
from befund.tool_gateway.logs.showing import Page
from befund.tool_gateway.mentions import stem
from befund.v1 import capture_pb2 as pb

SEVERE = (
    r'\b(?:error|fatal|critical|severe|panic|traceback)\b|\w(?:error|exception)\b|" 5\d\d '
    r'|"level": ?[56]0\b'
)
NOTABLE = r"\b(?:warn|warning|failed|denied|timeout|exception)\b"
# As many records have in each line.
_NO_ERROR = re.compile(r"""(?i)\berror"? ?[:=] ?(?:null|nil|<nil>|none|false|0|"")""")
_ALARM_STEMS = {stem(word) for word in ("error", "failed", "exception", "warning")}
_MOST_TRIED = 20
_MOST_OF_A_KIND = 10
_LINE_CHARS, _TRACE_LINES = 200, 6

# Entries that differ only in their numbers, each with its message.
Similar = list[tuple[Hit, str]]


@dataclass(frozen=True, eq=False)
class _Candidate:
    entries: Similar
    # It has one of the report's names, or two of its words.
    is_about: bool
    score: float


def level(text: str) -> int:
    text = _NO_ERROR.sub("", text)
    return 2 if re.search(SEVERE, text, re.I) else bool(re.search(NOTABLE, text, re.I))


def best(kinds: list[Similar], names: Names, room: int) -> list[pb.Section]:
    """Those that match the report, and apart from them the errors that are merely recent."""
    pattern = any_of(names.wanted) if names.wanted else None
    chosen: dict[_Candidate, list[pb.Section]] = {}

    def show(each: _Candidate, most: int) -> bool:
        """Whether it has room for so many different entries."""
        groups = told_apart(each.entries, most)
        if len(groups) < most:
            return False
        readers = list(dict.fromkeys(group.first.reader for group in groups))
        for trace_lines in (_TRACE_LINES, 1):
            sections = Page(pattern, _LINE_CHARS, trace_lines).sections(groups, readers)
            for section in sections:
                section.note = "" if each.is_about else "other recent errors"
            if len(sections_text(_merged(chosen | {each: sections}))) <= room:
                chosen[each] = sections
                return True
        return False

    first, last = _ranked(kinds, names)
    # Every kind of entry says more than the second of one kind.
    growing = [each for each in first[:_MOST_TRIED] if show(each, 1) and each.is_about]
    for most in range(2, _MOST_OF_A_KIND + 1):
        growing = [each for each in growing if show(each, most)]
    for each in last[: max(0, _MOST_TRIED - len(first))]:
        show(each, 1)
    return _merged(chosen)


def _ranked(kinds: list[Similar], names: Names) -> tuple[list[_Candidate], list[_Candidate]]:
    """Those that get room first, and those that get what is left."""
    weights = names.mentions.weights
    texts = [text[:READ_CHARS] for (_, text), *_ in kinds]
    shared = [names.stems_in(text) for text in texts]
    spread = Counter(each for stems in shared for each in stems)
    candidates = [
        _Candidate(
            entries,
            sum(weights[x] >= 1 for x in stems - _ALARM_STEMS) > 1 or bool(names.found_in(text)),
            level(text) + sum(weights[each] / spread[each] ** 0.5 for each in stems),
        )
        for entries, text, stems in zip(kinds, texts, shared, strict=True)
    ]
    least = max((each.score for each in candidates), default=0) / 3
    # Of equals, the later comes first.
    ranked = [x for x in sorted(candidates, key=lambda x: x.score)[::-1] if x.score >= least]
    about, others = ([x for x in ranked if x.is_about is side] for side in (True, False))
    # An error that names nothing may still be the cause, so the best of them keeps a place.
    return [*about[:2], *others[:1], *about[2:]], others[1:]


def _merged(chosen: dict[_Candidate, list[pb.Section]]) -> list[pb.Section]:
    sections = [section for own in chosen.values() for section in own]
    lines: dict[tuple[str, str], list[pb.Line]] = {}
    for section in sorted(sections, key=lambda section: section.note):
        lines.setdefault((section.name, section.note), []).extend(section.lines)
    return [
        pb.Section(
            kind=pb.SECTION_KIND_LOG,
            name=name,
            note=note,
            lines=sorted(own, key=lambda x: x.number),
        )
        for (name, note), own in lines.items()
    ]
