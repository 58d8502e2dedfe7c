"""A capture as text: the one rendering that models and people both read."""

from collections.abc import Iterable, Iterator, Sequence

from befund.text import printable
from befund.v1.capture_pb2 import Capture, Line, Section


def lines_of(capture: Capture) -> Iterator[tuple[Section, Line]]:
    """Every line, in the order that gives it its position."""
    return ((section, line) for section in capture.sections for line in section.lines)


def line_count(capture: Capture) -> int:
    return sum(len(section.lines) for section in capture.sections)


def origins_of(section: Section) -> Sequence[str]:
    """For each column, the `table.column` that it is read from; empty for a computed one."""
    return section.origins or [f"{section.name}.{label}" for label in section.columns]


def excerpt(capture: Capture, positions: Iterable[int]) -> list[Section]:
    """The capture's sections, cut down to the lines at `positions`."""
    wanted, start, sections = set(positions), 0, []
    for section in capture.sections:
        lines = [line for at, line in enumerate(section.lines, start) if at in wanted]
        start += len(section.lines)
        if lines or not section.lines:
            sections.append(
                Section(
                    kind=section.kind,
                    name=section.name,
                    columns=section.columns,
                    note=section.note,
                    origins=section.origins,
                    lines=lines,
                )
            )
    return sections


def line_text(line: Line) -> str:
    return "|".join(line.cells) if line.cells else line.text


def sections_text(sections: Iterable[Section]) -> str:
    """Each line starts with a mark of ours, so content cannot pose as anything else."""
    out = []
    for section in sections:
        columns = f"({'|'.join(section.columns)})" if section.columns else ""
        if heading := " ".join(filter(None, [section.name + columns, section.note])):
            out.append(f"@ {heading}")
        scope = ""
        for line in section.lines:
            if line.scope != scope:
                scope = line.scope
                out.append(f"in {scope or 'top level'}")
            out.append(f"{line.number}:{line_text(line)}")
    return "\n".join(map(printable, out))
