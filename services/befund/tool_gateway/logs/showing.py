"""A record's lines as they are shown: what tells most comes first, and what is long is cut."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from befund.text import printable
from befund.tool_gateway.clipping import whole_units
from befund.tool_gateway.logs.escapes import unescaped
from befund.tool_gateway.logs.fields import TIME_KEY, members_of
from befund.tool_gateway.logs.folding import Group
from befund.tool_gateway.logs.layout import Line
from befund.tool_gateway.logs.patterns import Pattern
from befund.tool_gateway.logs.reader import Reader
from befund.v1 import capture_pb2 as pb

CUT = "…"
REPEATS = re.compile(r" \[(?:[\d,]+x|\+\d+ similar), last line \d+[^\]]*\]$")
_RANKS = [
    re.compile(rf'(?i)"?(?:{names})"? ?[:=]')
    for names in (
        rf"{TIME_KEY}|level(?:name)?|severity|lvl|log\.level|@l",
        r"msg|message|event|@mt?",
        r"(?:err(?:or)?|exception|exc)(?:[._]?(?:message|msg|type|class|kind))?|reason|cause",
        r"(?:error[._]?)?(?:stack[._]?(?:trace)?|traceback|backtrace)|exc_(?:info|text)|@x",
    )
]
_OTHER = len(_RANKS)
_FEWEST_CHARS = 24


def shown(line: Line, chars: int = 2**30, pattern: Pattern | None = None) -> tuple[str, bool]:
    """In about `chars`, and whether it was cut."""
    if not (parts := members_of(line.text)):
        whole = line.label + line.text
        text = _clipped(whole, chars, pattern)
        return printable(text), text != whole
    before, members, comma, after = parts
    ranked = sorted(((_rank(x), unescaped(x)) for x in members), key=lambda pair: pair[0])
    whole = line.label + before + comma.join(text for _, text in ranked) + after
    if len(whole) <= chars:
        return printable(whole), False
    before, after = (
        _clipped(x, max(60, chars // 3), pattern) for x in (line.label + before, after)
    )
    kept = _shared_out(ranked, chars - len(before + after), pattern)
    return printable(before + comma.join(kept) + after), True


def _rank(member: str) -> int:
    return next((rank for rank, names in enumerate(_RANKS) if names.match(member)), _OTHER)


def _shared_out(ranked: list[tuple[int, str]], room: int, pattern: Pattern | None) -> list[str]:
    """The telling members, and the first that matches, share the room. Others get what is left."""
    matching = next((at for at, (_, x) in enumerate(ranked) if pattern and pattern.search(x)), -1)
    telling = [at for at, (rank, _) in enumerate(ranked) if rank < _OTHER or at == matching][:12]
    kept: dict[int, str] = {}
    for done, at in enumerate(sorted(telling, key=lambda at: len(ranked[at][1]))):
        # The time stays whole.
        least = _FEWEST_CHARS if ranked[at][0] else 2 * _FEWEST_CHARS
        kept[at] = _clipped(ranked[at][1], max(least, room // (len(telling) - done)), pattern)
        room -= len(kept[at]) + 1
    for at, (_, text) in enumerate(ranked):
        if at not in kept and (len(text) < room or not kept):
            kept[at] = _clipped(text, room, None)
            room -= len(text) + 1
    return [kept[at] for at in sorted(kept)] + [CUT] * (len(kept) < len(ranked))


def _clipped(text: str, chars: int, pattern: Pattern | None) -> str:
    """Its start, and what is around the match. A stack tells most at both its ends."""
    if len(text) <= chars:
        return text
    at = pattern.place_in(text) if pattern else None
    if at is not None and at > chars * 2 // 3:
        start = min(at - chars // 6, len(text) - chars * 2 // 3)
        spans = [(0, chars // 3), (start, start + chars * 2 // 3)]
    elif "\n" in text:
        spans = [(0, chars // 2), (len(text) - chars // 2, len(text))]
        if at is not None and at > chars // 3:
            spans = [(0, chars * 5 // 6), (len(text) - chars // 6, len(text))]
    else:
        spans = [(0, chars)]
    spans = [whole_units(text, start, end) for start, end in spans]
    return CUT.join(text[start:end] for start, end in spans) + CUT * (spans[-1][1] < len(text))


def telling(lines: Sequence[Line], most: int) -> list[Line]:
    """A record's first line, and the telling end of its trace: Python's last, others' first."""
    head, *trace = (line for line in lines if line is lines[0] or line.text.strip(" ^~"))
    if len(trace) <= most:
        return [head, *trace]
    if any(line.text.lstrip().startswith('File "') for line in trace):
        return [head, *trace[len(trace) - most :]]
    causes = [at for at, line in enumerate(trace) if line.text.startswith("Caused by")]
    root = trace[causes[-1] :][: most // 2] if causes and causes[-1] >= most - 1 else []
    return [head, *trace[: most - len(root)], *root]


@dataclass
class Page:
    """Groups of hits as sections, one for each file."""

    pattern: Pattern | None
    line_chars: int
    trace_lines: int
    has_cut_lines: bool = False
    has_cut_traces: bool = False

    def sections(
        self,
        groups: Iterable[Group],
        order: Sequence[Reader],
        around: Mapping[Reader, Iterable[Line]] | None = None,
    ) -> list[pb.Section]:
        files: dict[Reader, dict[int, pb.Line]] = {reader: {} for reader in order}
        for reader, near in (around or {}).items():
            files[reader] |= {line.number: self._line(line, is_context=True) for line in near}
        for group in groups:
            hit, lines = group.first, files[group.first.reader]
            own, matching = hit.record.lines, set(hit.numbers)
            context = telling(own, self.trace_lines)
            self.has_cut_traces |= len({x.number for x in context} | matching) < len(
                telling(own, len(own))
            )
            for line in context:
                lines.setdefault(line.number, self._line(line, is_context=True))
            lines |= {
                x.number: self._line(x, is_context=False) for x in own if x.number in matching
            }
            lines[hit.numbers[0]].text += _repeats(group)
        return [
            pb.Section(
                kind=pb.SECTION_KIND_LOG,
                name=reader.file.name,
                lines=[lines[n] for n in sorted(lines)],
            )
            for reader, lines in files.items()
            if lines
        ]

    def _line(self, line: Line, *, is_context: bool) -> pb.Line:
        text, is_cut = shown(line, self.line_chars, self.pattern)
        self.has_cut_lines |= is_cut and not is_context
        return pb.Line(number=line.number, text=text, context=is_context)


def _repeats(group: Group) -> str:
    if group.count == 1:
        return ""
    last = group.last
    where = f" of {last.reader.file.name}" if last.reader is not group.first.reader else ""
    when = f" at {last.record.time.text}" if last.record.time else ""
    count = f"{group.count}x" if group.is_exact else f"+{group.count - 1} similar"
    return printable(f" [{count}, last line {last.numbers[0]}{where}{when}]")
