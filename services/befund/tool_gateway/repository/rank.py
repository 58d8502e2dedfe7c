"""source.rank: the functions that fit a description."""

from befund.tool_gateway.repository.arguments import Rank
from befund.tool_gateway.repository.clues import clues_in
from befund.tool_gateway.repository.excerpts import ASKED_FOR, excerpts
from befund.tool_gateway.repository.existing_paths import existing_path
from befund.tool_gateway.repository.index import Index, Selection
from befund.tool_gateway.repository.pages import Page
from befund.tool_gateway.repository.ranking import rank_files
from befund.tool_gateway.repository.repository import Repository
from befund.v1.capture_pb2 import COVERAGE_KIND_EXCERPT, Capture

_CHARS = 4000


def rank(repository: Repository, arguments: Rank) -> Capture:
    prefix = existing_path(repository, arguments.path_prefix)

    def look_up(index: Index, selection: Selection) -> Capture:
        ranking = rank_files(index, selection, clues_in(arguments.text), prefix)
        page = excerpts(index, ranking, Page(selection.snapshot, _CHARS), ASKED_FOR)
        return page.finish(COVERAGE_KIND_EXCERPT, "" if page.capture.sections else "no code fits")

    # How rare a word is depends on the whole repository.
    return repository.look(repository.home_of(prefix), look_up)
