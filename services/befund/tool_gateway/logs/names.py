"""The report's names and ids in a log. Half a name is no reason to show a stranger's entry."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby, permutations
from typing import Self

import re2

from befund.tool_gateway.logs.blocks import Block
from befund.tool_gateway.logs.patterns import Pattern, WordPattern
from befund.tool_gateway.mentions import Mentions, stem, words_in

# Of a record, this much counts.
READ_CHARS = 4000
_MOST_NAMES = 20
# Neither is a part of the name beside it.
_ROLE = re.compile(r"(?i)mrs?|ms|dr|herr|frau|user|customer|client|member|kunde|kundin")
_ERROR = re.compile(r"\w(?:Error|Exception)$")
# As in maren.quastel, Maren%20Quastel, Maren K. Quastel and "first":"Maren","last":"Quastel".
_BETWEEN = r"(?:%20|[\W_]{1,6})(?:(?:[a-z]|first|last|[a-z]{3,6}_?name)\W{1,8})?"
# The start of an e-mail address.
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+(?=@|%40)")
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*|[^ ]")


@dataclass(frozen=True)
class Names:
    mentions: Mentions
    # Those of several words have blanks.
    wanted: tuple[str, ...]
    # Single words that are part of several people's names in the log.
    shared: frozenset[str] = frozenset()

    def found_in(self, text: str) -> list[str]:
        found = names_in(text, self.wanted)
        return [x for x in found if x not in self.shared or not self._is_of_others(text, x)]

    def stems_in(self, text: str) -> frozenset[str]:
        """The report's words that the text has, but for parts of names that it does not."""
        found = _stems(self.found_in(text))
        doubtful = _stems(x for x in self.wanted if " " in x or x in self.shared)
        return _stems([text]).intersection(self.mentions.weights) - (doubtful - found)

    def among(self, texts: list[str]) -> Self:
        """Knowing which names single out nobody in these entries."""

        def is_shared(name: str) -> bool:
            people = {x for text in texts if names_in(text, [name]) for x in _bearers(text, name)}
            return bool(people) and frozenset().union(*people) not in people

        return replace(
            self, shared=frozenset(x for x in self.wanted if _is_word(x) and is_shared(x))
        )

    def _is_of_others(self, text: str, name: str) -> bool:
        """Whether the text has the name only within longer ones, which the report lacks."""
        people = _bearers(text, name)
        return bool(people) and not any(each <= self.mentions.weights.keys() for each in people)


def names_of(mentions: Mentions) -> Names:
    """In the report's order. The words of a longer name count only together, as for rows."""
    wanted = [name for name in mentions.names if len(name) < 80]
    # Phrases have lost what looked like a plural's s.
    spelt = {name.removesuffix("s"): name for name in wanted} | {name: name for name in wanted}
    runs = ([spelt.get(x, x) for x in phrase.split()] for phrase in mentions.phrases)
    parts = ([x for x in run if x in wanted and _is_word(x)] for run in runs)
    whole = [each for each in parts if len(set(each)) > 1]
    kept = (each for name in wanted for each in [" ".join(x) for x in whole if name in x] or [name])
    return Names(mentions, tuple(x for x in dict.fromkeys(kept) if not _is_role(x))[:_MOST_NAMES])


@lru_cache(maxsize=64)
def any_of(names: tuple[str, ...], kind: type[Pattern] = Pattern) -> Pattern:
    return kind("|".join(map(_regex, names)))


def lines_naming(block: Block, names: Sequence[str]) -> list[int]:
    """Those that may have one of the names. Only an id's digits may stand next to a letter."""
    ids = tuple(name for name in names if name[0].isdigit() or name[-1].isdigit())
    words = tuple(name for name in names if name not in ids)
    patterns = (any_of(own, kind) for own, kind in [(ids, Pattern), (words, WordPattern)] if own)
    opaque = block.layout.wrapper.opaque
    return sorted({line for each in patterns for line in each.candidates(block.data, opaque)})


def names_in(text: str, names: Iterable[str]) -> list[str]:
    """Order 7048 is in order_7048 and ORD7048, but not in 170482, 0.7048 or a digest."""
    lower = text.lower()
    return [x for x in names if (" " in x or x.lower() in lower) and _whole(x).search(text)]


@lru_cache(maxsize=256)
def _whole(name: str) -> re.Pattern[str]:
    before = r"(?<!\d)(?<!\d[.,a-f])(?<!\d[a-f]{2})" if name[0].isdigit() else "(?<![a-z])"
    after = r"(?![a-f]*\d)" if name[-1].isdigit() else "(?![a-z])"
    return re.compile(f"{before}(?:{_regex(name, re.escape)}){after}", re.IGNORECASE)


def _regex(name: str, escape: Callable[[str], str] = re2.escape) -> str:
    """Of a longer name, any two words side by side."""
    words = [escape(word) for word in name.split()]
    return "|".join(map(_BETWEEN.join, permutations(words, min(2, len(words)))))


def _bearers(text: str, name: str) -> list[frozenset[str]]:
    """The stems of each address, and of each run of capitalised words, that has more than it."""
    text, own = text[:READ_CHARS], _stems([name])
    runs = groupby(_WORD.findall(text), lambda x: x.istitle() and _is_word(x))
    people = [_stems(run) for is_name, run in runs if is_name]
    people += [_stems([each]) for each in _ADDRESS.findall(text)]
    return [each for each in people if own < each]


def _is_word(name: str) -> bool:
    return name.replace("-", "").isalpha() and not (_is_role(name) or _ERROR.search(name))


def _is_role(name: str) -> bool:
    return _ROLE.fullmatch(name) is not None


def _stems(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(stem(word) for text in texts for word in words_in(text))
