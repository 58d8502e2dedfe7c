"""Whether lines that were cited earlier are still there, wherever they have moved."""

import posixpath
import re
from typing import NamedTuple

from befund.redaction.values import MARK
from befund.tool_gateway.coverage import gap_in
from befund.tool_gateway.repository.cited_lines import CitedLines
from befund.tool_gateway.repository.derived import package_of
from befund.tool_gateway.repository.globs import Globs
from befund.tool_gateway.repository.index import Index, Selection
from befund.tool_gateway.repository.omissions import omissions
from befund.tool_gateway.repository.pages import LINE_CHARS, Page, shown
from befund.tool_gateway.repository.repository import Repository
from befund.tool_gateway.repository.symbols import Symbol
from befund.tool_gateway.tool import LookupFailed
from befund.v1 import capture_pb2 as pb
from befund.v1.tool_gateway_pb2 import (
    PRESENCE_CHANGED,
    PRESENCE_REMOVED,
    PRESENCE_THERE,
    FindAgainResponse,
)

# Lines with fewer letters and digits, or in more places, do not show by themselves where they went.
_TELLING_CHARS = 16
_TELLING_PLACES = 3
_SHOWN_LINES = 200


class _Place(NamedTuple):
    path: str
    numbers: list[int]


def find_again(repository: Repository, cited: pb.Section) -> FindAgainResponse:
    lines = CitedLines(cited)
    if cited.kind != pb.SECTION_KIND_FILE or not lines.texts:
        return _unknown(pb.GAP_KIND_UNREADABLE, "history or a listing cannot be looked at again")
    path = repository.dependency_path(cited.name) or cited.name
    home = repository.home_of(path)

    def look_up(index: Index, selection: Selection) -> FindAgainResponse:
        finder = _Finder(index, selection, cited, lines, path)
        if (found := finder.there()) is not None:
            return found
        # Lines move within one language, so a hidden .env cannot hold those of a .py file.
        ending = posixpath.splitext(path)[1]
        kin = Globs([f"*{ending}"] if re.fullmatch(r"\.\w+", ending) else [])
        if gaps := omissions(repository.disk, selection.scan, home, kin).gaps:
            return FindAgainResponse(gaps=gaps)
        if not finder.has_the_file:
            # Fails if the file is now hidden or ignored.
            exists = index.tree.exists(index.tree.locate(path))
            if exists or not selection.paths or (package_of(path) and not home):
                raise LookupFailed(f"{cited.name} cannot be read, and may only be missing here")
        return finder.not_there()

    return repository.look(home, look_up)


class _Finder:
    def __init__(
        self, index: Index, selection: Selection, cited: pb.Section, lines: CitedLines, path: str
    ) -> None:
        self._index, self._guessed, self._lines = index, selection.guessed, lines
        files = set(selection.paths.values())
        self._path = path if path in files else next((x for x in files if shown(x) == path), path)
        self.has_the_file = self._path in files
        piece = lines.longest_piece()
        self._places = [
            _Place(each, numbers)
            for each in index.may_contain(selection, [piece])
            if piece.encode() in index.text(each)
            for numbers in lines.places_in(index.lines(each))
        ]
        self._here = [each for each in self._places if each.path == self._path]
        self._here.sort(key=lambda each: abs(each.numbers[0] - lines.first))
        first = next(line for line in cited.lines if line.number == lines.first)
        self._function = first.scope or cited.note.removeprefix("in ").partition(" ")[0]
        self._keeps_function = self.has_the_file and bool(self._functions(self._path))
        # A read's heading and a line around a hit may name the function before or after theirs.
        self._is_pinned = self._keeps_function and bool(first.scope) and not first.context

    def there(self) -> FindAgainResponse | None:
        if not (likely := self._likely()):
            return None
        now = self._section(likely[0])
        if any(MARK in text for text in self._lines.texts):
            return _unknown(pb.GAP_KIND_REDACTED, "the lines hold one, which may have changed", now)
        return FindAgainResponse(presence=PRESENCE_THERE, now=now)

    def not_there(self) -> FindAgainResponse:
        file = self._index.lines(self._path) if self.has_the_file else []
        edited = _Place(self._path, self._lines.edited_in(file))
        is_copy = any(edited.numbers[:1] == each.numbers[:1] for each in self._here)
        now = self._section(edited) if edited.numbers and not is_copy else None
        texts = [*self._lines.texts, *(line.text for line in (now.lines if now else ()))]
        if any(MARK in text for text in texts):
            return _unknown(pb.GAP_KIND_REDACTED, "the lines hold one", now)
        doubted = [path for path in self._guessed if path == self._path or now is None]
        if doubted and not all(map(str.isascii, texts)):
            return _unknown(pb.GAP_KIND_ENCODING_GUESSED, shown(min(doubted)), now)
        is_edited_in_place = now and (
            edited.numbers[0] == self._lines.first or self._is_long or self._is_in_function(edited)
        )
        if self._places and not self._is_pinned and (self._here or not is_edited_in_place):
            detail = f"the same text stands in {len(self._places):,} other places"
            return _unknown(pb.GAP_KIND_COMPARISON, detail, now)
        presence = PRESENCE_CHANGED if self.has_the_file else PRESENCE_REMOVED
        return FindAgainResponse(presence=presence, now=now)

    def _likely(self) -> list[_Place]:
        """Of the places that have the same text, those that can be the cited ones."""
        here, places = self._here, self._places
        named = list(filter(self._is_in_function, here if self._keeps_function else places))
        if self._is_long and len(places) <= _TELLING_PLACES:
            return named or here or places
        if named or self._is_pinned:
            return named
        if not self.has_the_file:
            name = posixpath.basename(self._path)
            return [each for each in places if posixpath.basename(each.path) == name]
        is_sole = len(here if self._is_long else places) == 1
        return [each for each in here if is_sole or each.numbers[0] == self._lines.first]

    @property
    def _is_long(self) -> bool:
        return len(re.sub(r"\W", "", "".join(self._lines.texts))) >= _TELLING_CHARS

    def _functions(self, path: str) -> list[Symbol]:
        symbols = self._index.symbols(path) if self._function else []
        return [each for each in symbols if each.is_function and each.name == self._function]

    def _is_in_function(self, place: _Place) -> bool:
        return any(x.first <= place.numbers[0] <= x.last for x in self._functions(place.path))

    def _section(self, place: _Place) -> pb.Section:
        page, lines = Page(""), self._index.lines(place.path)
        found = [page.line(n, lines[n - 1], LINE_CHARS) for n in place.numbers[:_SHOWN_LINES]]
        return pb.Section(kind=pb.SECTION_KIND_FILE, name=shown(place.path), lines=found)


def _unknown(
    kind: pb.GapKind.ValueType, detail: str, now: pb.Section | None = None
) -> FindAgainResponse:
    return FindAgainResponse(gaps=gap_in(kind, [detail]), now=now)
