"""How a kind of source takes part in the leads."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from befund.captures import sections_text
from befund.gaps import gap_text
from befund.tool_gateway.tool import ReportProgress
from befund.v1.capture_pb2 import Capture, Gap
from befund.v1.tool_gateway_pb2 import Leads

HEADER_CHARS = 30


class Number(NamedTuple):
    """A number that may be a constant of the code."""

    value: int
    # The column that holds it, or the word before it in the report.
    noun: str
    table: str = ""
    # The column's other values.
    among: frozenset[int] = frozenset()


@dataclass
class Trail:
    """What the sources tell each other about one report."""

    # From databases: how closely tables are tied to the report's rows, up to 1, and the numbers
    # in those rows, the most telling first.
    tables: dict[str, float] = field(default_factory=dict)
    numbers: list[Number] = field(default_factory=list)
    # From repositories: how likely each word of the code is to stand in the faulty function, the
    # likeliest lines, and the names of the numbers.
    identifiers: dict[str, float] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    constants: dict[Number, str] = field(default_factory=dict)


@dataclass(frozen=True)
class LeadsRequest:
    report: str
    chars: int
    progress: ReportProgress
    # From the leads of earlier stages: the lines they quote, and each file with its symbols.
    quoted: str = ""
    places: Sequence[str] = ()
    trail: Trail = field(default_factory=Trail)


@dataclass(frozen=True)
class LeadFinder:
    # The tool's name in the capture of a failure.
    name: str
    find: Callable[[Any, LeadsRequest], Leads]
    # What one source may take, and what it may take beside a source of another kind.
    chars: int
    chars_beside: Mapping[str, int] = field(default_factory=dict)
    # Lower stages run first.
    stage: int = 100
    # Runs before all stages, to add to the trail. `find` gets its result in place of the source.
    scout: Callable[[Any, LeadsRequest], Any] | None = None


def capture_size(capture: Capture) -> int:
    """In characters, as the model reads it."""
    text = sections_text(capture.sections) + capture.coverage.note + capture.failure
    return HEADER_CHARS + len(text) + gaps_size(capture.coverage.gaps)


def gaps_size(gaps: Iterable[Gap]) -> int:
    return sum(len(gap_text(gap)) + 2 for gap in gaps)
