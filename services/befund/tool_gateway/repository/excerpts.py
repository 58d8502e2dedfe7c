"""The best passages of a ranking on a page, within a number of characters."""

from collections import defaultdict
from typing import NamedTuple

from befund.tool_gateway.repository.commentary import foldable_lines
from befund.tool_gateway.repository.index import Index
from befund.tool_gateway.repository.pages import HIT_CHARS, Page
from befund.tool_gateway.repository.passages import Passage
from befund.tool_gateway.repository.ranking import Ranking
from befund.tool_gateway.repository.words import terms

_FRAMES = 4
# So many passages are at least named, in at most this share of the characters.
_NAMED, _NAMING_SHARE = 8, 0.25
# Of what is left, a passage may take this share.
_SHARE = 0.5
_SMALLEST_EXCERPT = 300
_NEARBY_LINES = 6
_LONGEST_PASSAGE = 2000


class Worth(NamedTuple):
    # Below this score a passage is a guess, and its name is all that it is worth.
    least: float
    # Unasked, a passage is taken at a length that grows with its score.
    chars_if_sure: int | None = None


ASKED_FOR = Worth(0.02)
TO_SHOW = Worth(0.12, 10_000)
# To rank tables by. No model pays for that.
TO_FOLLOW = Worth(0.05, 20_000)


def excerpts(index: Index, ranking: Ranking, page: Page, worth: Worth) -> Page:
    """A page like the empty one given. If they were asked for, unlikely passages get one line."""
    passages, chars = ranking.passages()[: 2 * _NAMED], page.room
    plan = _Plan(index, [file.path for file in ranking.files], page)
    names_guesses = worth is ASKED_FOR

    def name(passage: Passage) -> None:
        if names_guesses:
            plan.take(passage.path, _by_relevance(plan.lines(passage.path), passage, ranking)[:1])

    for frame in ranking.frames[:_FRAMES]:
        if frame.strength > 0.5:
            plan.take(frame.path, [frame.line])
    for passage in passages[:_NAMED]:
        if plan.room > chars * (1 - _NAMING_SHARE):
            name(passage)
    for passage in passages:
        # The head of a script fits by its comments, which the path tells too.
        doubt = 1 if names_guesses or passage.symbol or passage.marked else 3
        if passage.score < doubt * worth.least or plan.room < _SMALLEST_EXCERPT:
            name(passage)
            continue
        lines = plan.lines(passage.path)
        room = max(_SMALLEST_EXCERPT, int(plan.room * max(_SHARE, passage.score)))
        if worth.chars_if_sure:
            room = min(room, int(passage.score * worth.chars_if_sure))
        numbers = []
        for number in _by_relevance(lines, passage, ranking):
            room -= min(len(lines[number - 1]), HIT_CHARS) + len(f"{number}:\n")
            if room < 0:
                break
            numbers.append(number)
        while numbers and not plan.take(passage.path, numbers):
            del numbers[-1 - len(numbers) // 4 :]
    return plan.page


def _by_relevance(lines: list[str], passage: Passage, ranking: Ranking) -> list[int]:
    """A passage's lines with code: its head, then those near the report's words and frames."""
    span = range(passage.first, passage.last + 1)[:_LONGEST_PASSAGE]
    folded = foldable_lines(passage.path, lines, span) - passage.marked
    numbers = [number for number in span if lines[number - 1].strip() and number not in folded]
    own = {
        number: sum(
            ranking.weights.get(term, 0) for term in set(terms(lines[number - 1][:HIT_CHARS]))
        )
        for number in numbers
    }
    own |= dict.fromkeys(passage.marked, 3 * max(own.values(), default=0) + 1)
    near = {
        number: sum(
            own.get(number + step, 0) * (1 + _NEARBY_LINES - abs(step))
            for step in range(-_NEARBY_LINES, _NEARBY_LINES + 1)
        )
        for number in numbers
    }
    head = passage.symbol.line if passage.symbol else 0
    return sorted(numbers, key=lambda number: (number != head, -near[number]))


class _Plan:
    """The lines chosen so far. Files stay in the order of the ranking, and lines in theirs."""

    def __init__(self, index: Index, paths: list[str], page: Page) -> None:
        self._index, self._snapshot, self._chars = index, page.capture.origin.snapshot, page.room
        self._chosen: dict[str, set[int]] = defaultdict(set, {path: set() for path in paths})
        self._lines: dict[str, list[str]] = {}
        self.page = page

    @property
    def room(self) -> int:
        return self.page.room

    def lines(self, path: str) -> list[str]:
        if path not in self._lines:
            self._lines[path] = self._index.lines(path)
        return self._lines[path]

    def take(self, path: str, numbers: list[int]) -> bool:
        """Adds the lines if they all fit."""
        wanted = {n for n in numbers if 0 < n <= len(self.lines(path))}
        chosen = self._chosen | {path: self._chosen[path] | wanted}
        page = Page(self._snapshot, self._chars)
        if not all(self._add(page, *each) for each in chosen.items() if each[1]):
            return False
        self._chosen, self.page = chosen, page
        return True

    def _add(self, page: Page, path: str, numbers: set[int]) -> bool:
        lines, shown = self.lines(path), []
        symbols = [
            x for x in self._index.symbols(path) if any(x.first <= n <= x.last for n in numbers)
        ]
        for number in sorted(numbers):
            around = [each for each in symbols if each.first <= number <= each.last]
            # Name what encloses a line only where its head is not among the lines shown.
            unseen = [each for each in around if each.line not in numbers or not each.is_function]
            scope = unseen[-1].name if unseen else ""
            shown.append(page.line(number, lines[number - 1], HIT_CHARS, scope=scope))
        return page.add(path, shown)
