"""db.code: stored functions, triggers and views, listed, read and searched like source files."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from itertools import accumulate

from befund.literals import CUT
from befund.redaction.secrets import redact
from befund.redaction.values import MARK
from befund.text import printable, printable_lines
from befund.tool_gateway.clipping import whole_units
from befund.tool_gateway.coverage import covered
from befund.tool_gateway.database.access import gap_of, merged, unlisted_routines
from befund.tool_gateway.database.catalog import Catalog, Routine
from befund.tool_gateway.database.explore_arguments import Code
from befund.tool_gateway.database.hits import some
from befund.tool_gateway.database.sections import numbered, size, text_section
from befund.tool_gateway.database.session import Session
from befund.tool_gateway.tool import MAX_RESULT_CHARS, LookupFailed
from befund.v1 import capture_pb2 as pb

_ROOM = MAX_RESULT_CHARS - 500
_CONTEXT_LINES = 2
# MySQL keeps a view on one line, however long.
_LONGEST_LINE = 2000
_NAMES_PER_LINE = 10


def look_up(session: Session, arguments: Code) -> pb.Capture:
    # For a name in another database, this has that one read.
    session.catalog.named(arguments.name.rpartition("/")[2])
    routines, gaps = stored_code(session), unlisted_code(session.catalog)
    if arguments.name:
        routines, is_exact = _named(session.catalog, routines, arguments.name)
        gaps = [] if is_exact else gaps
    if not arguments.name and not arguments.text:
        return _listed(routines, gaps, arguments.line)
    gaps += unread_code(session.catalog, routines)
    if arguments.text:
        return _searched(routines, arguments.text, gaps)
    return _read(routines, arguments.line, gaps)


def stored_code(session: Session) -> list[Routine]:
    listing = session.catalog.listing
    routines = session.ask(lambda connection: session.driver.read_routines(connection, listing))
    views = [Routine("view", each.name, each.definition) for each in listing.tables if each.is_view]
    return sorted([*routines, *views], key=lambda routine: routine.path)


def unlisted_code(catalog: Catalog) -> list[pb.Gap]:
    views = ["views without a grant"] * catalog.lacks("tables")
    return unlisted_routines(catalog) + gap_of(pb.GAP_KIND_NOT_PERMITTED, views)


def unread_code(catalog: Catalog, routines: Sequence[Routine]) -> list[pb.Gap]:
    kind = pb.GAP_KIND_UNREADABLE if catalog.listing.is_provisional else pb.GAP_KIND_NOT_PERMITTED
    return gap_of(kind, (routine.path for routine in routines if not routine.text))


def lines_in(routine: Routine) -> list[pb.Line]:
    """A very long line comes in pieces, each with a number of its own."""
    lines: list[pb.Line] = []
    for text in (
        printable_lines(redact(routine.text, "stored.sql").rstrip()) if routine.text else ()
    ):
        indent, text = text[: len(text) - len(text.lstrip())], text.strip()
        while len(text) > _LONGEST_LINE:
            end = whole_units(text, 0, _LONGEST_LINE)[1] or _LONGEST_LINE
            lines.append(pb.Line(number=len(lines) + 1, text=text[:end] + CUT))
            text = text[end:]
        lines.append(pb.Line(number=len(lines) + 1, text=text, indent=indent[:100]))
    return lines


def file_section(routine: Routine, lines: Sequence[pb.Line]) -> pb.Section:
    return pb.Section(kind=pb.SECTION_KIND_FILE, name=printable(routine.path), lines=lines)


def _named(catalog: Catalog, routines: Sequence[Routine], name: str) -> tuple[list[Routine], bool]:
    """A table stands for its triggers, and a trigger comes with the function that it runs."""
    wanted = name.casefold().removesuffix("()").strip()
    found = _called(routines, {wanted})
    is_exact, table = bool(found), catalog.named(name)
    triggers = [
        trigger
        for each in catalog.listing.tables
        for trigger in each.triggers
        if (each is table and not is_exact)
        or wanted.rpartition("/")[2]
        in (trigger.name.casefold(), f"{each.name}.{trigger.name}".casefold())
    ]
    if table and not is_exact:
        own = {each.casefold() for t in triggers for each in (t.name, f"{table.name}.{t.name}")}
        found = [r for r in routines if r.kind == "trigger" and r.name.casefold() in own]
    found += [
        r for r in _called(routines, {t.function.casefold() for t in triggers}) if r not in found
    ]
    found = found or [routine for routine in routines if wanted in routine.path.casefold()]
    if not found:
        unseen = ", ".join(gap.detail for gap in unlisted_code(catalog))
        known = some([routine.path for routine in routines], 30) or "none"
        raise LookupFailed(
            f"no stored code named {name}; there are: {known}"
            + f"; the account may not see {unseen}" * bool(unseen)
        )
    return found, is_exact


def _called(routines: Sequence[Routine], names: Collection[str]) -> list[Routine]:
    def spellings(routine: Routine) -> set[str]:
        plain = routine.name.partition("(")[0]
        own = plain.rpartition(".")[2]
        return {
            each.casefold()
            for each in (routine.path, routine.name, plain, own, f"{routine.kind}/{own}")
        }

    return [routine for routine in routines if not spellings(routine).isdisjoint(names)]


def _listed(routines: Sequence[Routine], gaps: list[pb.Gap], first: int) -> pb.Capture:
    starts = range(0, len(routines), _NAMES_PER_LINE)
    lines = [" ".join(r.path for r in routines[at : at + _NAMES_PER_LINE]) for at in starts]
    end = len(lines)
    while size(section := text_section(lines[first - 1 : end])) > _ROOM:
        end = first - 1 + (end - first + 1) * 3 // 4
    more = [f"go on with line {end + 1}"] * (end < len(lines)) + ["earlier lines"] * (first > 1)
    return _capture(pb.COVERAGE_KIND_WHOLE_TEXT, numbered([section]), gaps, more)


def _read(routines: Sequence[Routine], first: int, gaps: list[pb.Gap]) -> pb.Capture:
    texts = {routine: lines_in(routine) for routine in routines if routine.text}
    if first > 1:
        routine = max(texts, key=lambda each: len(texts[each]), default=None)
        if not routine or first > len(texts[routine]):
            raise LookupFailed(f"it has no line {first}")
        # A line from an error message is best read with all the rest.
        if _fitted(texts)[1]:
            texts = {routine: texts[routine][first - 1 :]}
            gaps = gaps + gap_of(pb.GAP_KIND_MORE, [f"before line {first}"])
    sections, more = _fitted(texts)
    return _capture(pb.COVERAGE_KIND_WHOLE_TEXT, sections, gaps, more)


def _searched(routines: Sequence[Routine], text: str, gaps: list[pb.Gap]) -> pb.Capture:
    found, with_secrets = {}, []
    for routine in routines:
        lines = lines_in(routine)
        hits = _hits(lines, text)
        with_secrets += [routine.path] * any(MARK in line.text for line in lines)
        near = {at + step for at in hits for step in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
        for at, line in enumerate(lines):
            line.context = at not in hits
        if hits:
            found[routine] = [line for at, line in enumerate(lines) if at in near]
    sections, more = _fitted(found)
    gaps = gaps + gap_of(pb.GAP_KIND_REDACTED, () if found else with_secrets)
    scope = "in stored functions, triggers and views" + ", outside removed secrets" * bool(
        found and with_secrets
    )
    return _capture(pb.COVERAGE_KIND_COMPLETE_SELECTED_TEXT_SEARCH, sections, gaps, more, scope)


def _hits(lines: Sequence[pb.Line], wanted: str) -> set[int]:
    """Without regard to blanks and quotes around names: servers write SQL in their own way."""
    texts = [line.text.replace(MARK, "\0").casefold() + "\n" for line in lines]
    # The pieces of a long line belong together.
    texts = [text.removesuffix(f"{CUT}\n") for text in texts]
    starts = list(accumulate(map(len, texts), initial=0))
    tokens = re.findall(r'\w+|[^\s`"]', wanted.casefold())
    pattern = r'(?>[\s`"]+|(?<!\w)|(?!\w))'.join(map(re.escape, tokens))
    found = re.finditer(pattern, "".join(texts))
    return {
        at
        for each in found
        for at in range(bisect_right(starts, each.start()) - 1, bisect_left(starts, each.end()))
    }


def _fitted(texts: dict[Routine, list[pb.Line]]) -> tuple[list[pb.Section], list[str]]:
    """As much as there is room for, and where the rest is."""
    sections, more, room = [], [], _ROOM
    for routine, lines in texts.items():
        lines = [line for line in lines if line.text]
        room -= len(routine.path) + 3
        fitting = [line for line in lines if (room := room - len(line.text) - 7) >= 0]
        sections += [file_section(routine, fitting)] if fitting else []
        if rest := lines[len(fitting) :]:
            more.append(routine.path + f" from line {rest[0].number}" * bool(fitting))
    return sections, more


def _capture(
    kind: pb.CoverageKind.ValueType,
    sections: Sequence[pb.Section],
    gaps: Sequence[pb.Gap],
    more: Sequence[str],
    scope: str = "",
) -> pb.Capture:
    coverage = covered(kind, gaps=merged([*gaps, *gap_of(pb.GAP_KIND_MORE, more)]), scope=scope)
    coverage.truncated = bool(more)
    return pb.Capture(sections=sections, coverage=coverage)
