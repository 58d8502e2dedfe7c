"""Where in the code a report points, found without a model."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from befund.captures import lines_of
from befund.tool_gateway.coverage import gap_in
from befund.tool_gateway.lead_finder import LeadsRequest, Number, capture_size, gaps_size
from befund.tool_gateway.repository.clues import MOST_CHARS, Clues, clues_in
from befund.tool_gateway.repository.constants import constants_for
from befund.tool_gateway.repository.dependency_frames import dependency_lead
from befund.tool_gateway.repository.excerpts import TO_FOLLOW, TO_SHOW, excerpts
from befund.tool_gateway.repository.folders import folder_outline
from befund.tool_gateway.repository.globs import EVERYTHING
from befund.tool_gateway.repository.index import Index, Selection
from befund.tool_gateway.repository.omissions import omissions
from befund.tool_gateway.repository.pages import Page, shown
from befund.tool_gateway.repository.passages import Passage
from befund.tool_gateway.repository.ranking import RankedFile, Ranking, rank_files
from befund.tool_gateway.repository.report_files import is_the_report
from befund.tool_gateway.repository.repository import Repository
from befund.v1 import capture_pb2 as pb
from befund.v1.tool_gateway_pb2 import FileLead, Leads, SymbolLead

_HEADING = "likely places, then folders"
_FILES = 10
_SYMBOLS = 5
_FOLDERS_CHARS = 260
_PLACES_CHARS = 700
_DEPENDENCY_CHARS = 600
_LISTED_FILES, _LISTED_PLACES = 6, 3
# Less likely files and further functions are not worth their names.
_LEAST_FILE, _LEAST_PLACE = 0.005, 0.008
_PASSAGES_ON_THE_TRAIL = 25
_FOLLOWED_CHARS = 2500


def code_leads(repository: Repository, request: LeadsRequest) -> Leads:
    report = f"{request.report}\n{request.quoted}" if request.quoted else request.report
    clues = replace(clues_in(report), tables=request.trail.tables)
    installed = dependency_lead(
        repository, clues.frames, min(_DEPENDENCY_CHARS, request.chars // 3)
    )
    chars = request.chars - (capture_size(installed) if installed else 0)

    def look_up(index: Index, selection: Selection) -> Leads:
        gaps = omissions(repository.disk, selection.scan, "", EVERYTHING).gaps
        gaps += gap_in(pb.GAP_KIND_SIZE_LIMIT, ["the report's middle"] * (len(report) > MOST_CHARS))
        constants = constants_for(index, selection, clues.numbers)
        with_constants = clues.with_constants(constants.values())
        selection, ranking = _ranked(index, selection, with_constants, request.report)
        request.trail.constants |= constants_for(index, selection, request.trail.numbers)
        for name, chance in _identifiers(ranking).items():
            request.trail.identifiers[name] = max(chance, request.trail.identifiers.get(name, 0))
        likely = excerpts(index, ranking, Page(selection.snapshot, _FOLLOWED_CHARS), TO_FOLLOW)
        request.trail.lines += [line.text for _, line in lines_of(likely.capture)]
        captures = _captures(index, selection, ranking, constants, gaps, chars - gaps_size(gaps))
        return Leads(
            captures=[*captures, *([installed] if installed else [])],
            files=[_file_lead(file) for file in ranking.files[:_FILES]],
        )

    return repository.look("", look_up, request.progress)


def _ranked(
    index: Index, selection: Selection, clues: Clues, report: str
) -> tuple[Selection, Ranking]:
    """Without any file that holds the report."""
    ranking = rank_files(index, selection, clues)
    ranked = (file.path for file in ranking.files)
    if copies := [x for x in ranked if is_the_report(x, index.text(x).decode(), report)]:
        others = {key: path for key, path in selection.paths.items() if path not in copies}
        selection = replace(selection, paths=others)
        ranking = rank_files(index, selection, clues, without=copies)
    return selection, ranking


def _identifiers(ranking: Ranking) -> dict[str, float]:
    chances: dict[str, float] = defaultdict(float)
    for passage in ranking.passages()[:_PASSAGES_ON_THE_TRAIL]:
        for word in dict.fromkeys(passage.words):
            chances[word.decode(errors="replace")] += passage.score
    return chances


def _captures(
    index: Index,
    selection: Selection,
    ranking: Ranking,
    constants: Mapping[Number, str],
    gaps: Sequence[pb.Gap],
    chars: int,
) -> list[pb.Capture]:
    """The likely passages; then the other places by name, and the folders."""
    likely = {file.path: file.score for file in ranking.files}
    folders = folder_outline(selection.paths.values(), likely, min(_FOLDERS_CHARS, chars // 7))
    for_places = min(_PLACES_CHARS, chars // 3)
    empty = Page(selection.snapshot, chars - len(folders + _HEADING) - 8 - for_places)
    code = excerpts(index, ranking, empty, TO_SHOW)
    named = "; ".join(f"{x.noun} {x.value} may be {name}" for x, name in constants.items())
    room, texts = min(_PLACES_CHARS, for_places + code.room), []
    for text in filter(None, [shown(named), *_places(ranking, code.capture)]):
        if len(text) + 4 <= room:
            texts.append(text)
            room -= len(text) + 4
    tree = Page(selection.snapshot)
    lines = [pb.Line(number=n, text=x) for n, x in enumerate(filter(None, [*texts, folders]), 1)]
    pages = {"leads.code": code} if code.capture.sections or not lines else {}
    if lines and tree.add("", lines, _HEADING if texts else "", kind=pb.SECTION_KIND_TEXT):
        pages["leads.tree"] = tree
    captures: list[pb.Capture] = []
    for tool, page in pages.items():
        page.capture.call.CopyFrom(pb.ToolCall(tool=tool, arguments="{}"))
        # A line that is cut says so itself.
        page.clipped = False
        note = "" if captures or ranking.files else "no code fits"
        captures.append(page.finish(pb.COVERAGE_KIND_EXCERPT, note, gaps=() if captures else gaps))
    return captures


def _places(ranking: Ranking, code: pb.Capture) -> Iterator[str]:
    """For each of the best files, the functions that fit and are not shown: `name:12-30`."""
    seen = {(section.name, line.number) for section, line in lines_of(code)}
    for file in ranking.files[:_LISTED_FILES]:
        path = shown(file.path)
        numbers = [number for name, number in seen if name == path]
        unseen = [x for x in file.passages if not any(x.first <= n <= x.last for n in numbers)]
        worth = [x for at, x in enumerate(unseen) if x.score >= _LEAST_PLACE or not (at or numbers)]
        worth = [x for x in worth if x.symbol or x.first > 1]
        if file.score >= _LEAST_FILE and (worth or not numbers):
            yield " ".join([path, *(shown(_place(x)) for x in worth[:_LISTED_PLACES])])


def _place(passage: Passage) -> str:
    is_function = passage.symbol and passage.symbol.is_function
    name = f"{passage.symbol.short_name}:" if passage.symbol and is_function else ":"
    return f"{name}{passage.first}-{passage.last}"


def _file_lead(file: RankedFile) -> FileLead:
    lead = FileLead(path=shown(file.path), score=file.score)
    seen: set[object] = set()
    for passage in file.passages:
        symbol = passage.symbol
        if symbol and passage.score > 0 and symbol not in seen and len(seen) < _SYMBOLS:
            seen.add(symbol)
            lead.symbols.append(
                SymbolLead(
                    name=shown(symbol.name),
                    first_line=symbol.first,
                    last_line=symbol.last,
                    score=passage.score,
                )
            )
    return lead
