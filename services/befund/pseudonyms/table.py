"""The tokens of one case or session, and the values that they stand for."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import accumulate

from befund.pseudonyms.known import KnownValues
from befund.pseudonyms.shapes import Found, by_shape
from befund.pseudonyms.spellings import EMAIL, decoded, identity, part_of, traits
from befund.v1.capture_pb2 import Personal
from befund.v1.events_pb2 import Pseudonym

# `<email#1>`, or with how it is spelt, `<email#1:uppercase>`. Stored cases rely on this pattern.
TOKEN = re.compile(r"<[a-z0-9_]+#[A-Za-z0-9_-]+(?::[a-z0-9-]+)?>")
# The kind of text that only looks like a token. It stands for itself, so no value can get it.
LITERAL = "literal"
_REACH = 300
_REST = re.compile(r"\w.*")
_WORDS = re.compile(r"\w(?:.*\w)?")


class Pseudonyms:
    """The same calls in the same order give the same tokens.

    `known` are those issued before. New tokens carry `namespace`, which keeps two tables apart.
    """

    def __init__(self, known: Iterable[Pseudonym] = (), namespace: str = "") -> None:
        if not re.fullmatch(r"[A-Za-z0-9_-]*", namespace):
            raise ValueError("A namespace has only ASCII letters, digits, _ and -.")
        self.issued: list[Pseudonym] = []
        self._prefix = f"{namespace}-" if namespace else ""
        self._by_token: dict[str, Pseudonym] = {}
        self._tokens: dict[str, str] = {}
        # What the tokens for all spellings of a value start with, by its kind and identity.
        self._stems: dict[tuple[str, str], str] = {}
        self._by_stem: dict[str, Pseudonym] = {}
        self._numbers: Counter[str] = Counter()
        self._known = KnownValues()
        for pseudonym in known:
            self.record(pseudonym)

    def learn(self, values: Iterable[Personal]) -> None:
        """From now on these are hidden wherever they stand. Each gets its token when first met."""
        for each in values:
            kind = re.sub(r"[^a-z0-9]+", "_", each.kind.lower()).strip("_") or "personal"
            self._known.learn(kind, each.value)

    def hide(self, text: str, *, raw: bool = False) -> str:
        """`text` with a token for each personal value. Issued tokens stay as they are.

        In `raw` text, which no model wrote, what equals an issued token does so by chance. It gets
        a token of its own, so that `restore` gives back even that.
        """
        tokens = [Found(*found.span(), LITERAL) for found in TOKEN.finditer(text)]
        for start, end, _ in tokens:
            if text[start:end] not in self._by_token:
                self.record(Pseudonym(token=text[start:end], value=text[start:end], kind=LITERAL))
        shaped = list(by_shape(text))
        for start, end, kind in shaped:
            self._known.add(kind, text[start:end])
        return self._swapped(text, _apart(text, tokens, [*shaped, *self._known.find(text)]), raw)

    def hide_again(self, text: str) -> str:
        """For text with tokens, one of which may stand for just a part of a value now known."""
        pieces = re.split(f"({TOKEN.pattern})", text)
        real = list(map(self.restore, pieces))
        starts = [0, *accumulate(map(len, real))]
        rests: defaultdict[int, list[Found]] = defaultdict(list)
        for start, end, kind in self._known.find("".join(real)) if real != pieces else ():
            first, last = bisect_right(starts, start) - 1, bisect_left(starts, end)
            for at in range(first + first % 2, last, 2) if last - first > 1 else ():
                rest = _WORDS.search(pieces[at], max(0, start - starts[at]), end - starts[at])
                rests[at] += [Found(*rest.span(), part_of(kind))] if rest else []
        for at, found in rests.items():
            pieces[at] = self._swapped(pieces[at], _apart(pieces[at], [], found))
        return self.hide("".join(pieces))

    def cut(self, text: str, at: int) -> int:
        """`at`, or the end of the value that it lies in: half a value would not be known."""
        start = max(0, at - _REACH)
        near = text[start : at + _REACH] if 0 < at < len(text) else ""
        for first, last, _ in sorted([*by_shape(near), *self._known.find(near)]):
            at = start + last if first < at - start < last else at
        return at

    def restore(self, text: str) -> str:
        """`text` with each issued token's value."""

        def value(found: re.Match[str]) -> str:
            # In a sentence, `<email#1>` also names a value that was met only as `<email#1:…>`.
            pseudonym = self._by_token.get(found[0]) or self._by_stem.get(found[0][1:-1])
            return pseudonym.value if pseudonym else found[0]

        return TOKEN.sub(value, text)

    def spelling(self, token: str) -> str | None:
        """Just what a token stands for. An e-mail address has a plainest spelling, met or not."""
        if pseudonym := self._by_token.get(token):
            return pseudonym.value
        other = self._by_stem.get(token[1:-1])
        return decoded(other.value).lower() if other and other.kind == EMAIL else None

    def count(self, hidden: str) -> Counter[str]:
        """How many different values of each kind the tokens in `hidden` stand for."""
        used = (self._by_token.get(token) for token in dict.fromkeys(TOKEN.findall(hidden)))
        return Counter(each.kind for each in used if each and each.kind != LITERAL)

    def copy(self) -> "Pseudonyms":
        twin = Pseudonyms()
        twin.__dict__ = {name: copy(part) for name, part in vars(self).items()}
        return twin

    def _swapped(self, text: str, values: Iterable[Found], raw: bool = False) -> str:
        pieces, done = [], 0
        for start, end, kind in values:
            value = text[start:end]
            stays = value in self._by_token and not raw
            pieces += [text[done:start], value if stays else self._token(kind, value)]
            done = end
        return "".join([*pieces, text[done:]])

    def _token(self, kind: str, value: str) -> str:
        if value not in self._tokens:
            stem = self._stems.get((kind, identity(kind, value))) or self._new_stem(kind)
            spelt = traits(kind, value)
            token, variant = _spell(stem, spelt), 1
            while token in self._by_token:
                variant += 1
                token = _spell(stem, [*spelt, f"variant{variant}"])
            self.record(Pseudonym(token=token, value=value, kind=kind))
        return self._tokens[value]

    def _new_stem(self, kind: str) -> str:
        while True:
            self._numbers[kind] += 1
            if (stem := f"{kind}#{self._prefix}{self._numbers[kind]}") not in self._by_stem:
                return stem

    def record(self, pseudonym: Pseudonym) -> None:
        stem = pseudonym.token.strip("<>").partition(":")[0]
        self.issued.append(pseudonym)
        self._by_token[pseudonym.token] = pseudonym
        self._tokens.setdefault(pseudonym.value, pseudonym.token)
        self._by_stem.setdefault(stem, pseudonym)
        if pseudonym.kind != LITERAL:
            self._stems.setdefault(
                (pseudonym.kind, identity(pseudonym.kind, pseudonym.value)), stem
            )
            self._known.add(pseudonym.kind, pseudonym.value)


class Ledger:
    """What a case has issued and learnt, in order. Reading a case builds no table from it."""

    def __init__(self) -> None:
        self._table = Pseudonyms()
        self._waiting: deque[Pseudonym | Personal] = deque()

    def add(self, entries: Iterable[Pseudonym | Personal]) -> None:
        self._waiting += entries

    @property
    def table(self) -> Pseudonyms:
        """Only a copy of it may hide or learn."""
        while self._waiting:
            entry = self._waiting.popleft()
            self._table.learn([entry]) if isinstance(entry, Personal) else self._table.record(entry)
        return self._table


def _apart(text: str, tokens: Sequence[Found], values: Sequence[Found]) -> Iterator[Found]:
    """Of values that overlap, the first and longest, and what the others add. Tokens stay whole."""
    in_tokens = {at for start, end, _ in tokens for at in range(start, end)}
    whole = (each for each in values if in_tokens.isdisjoint(range(each.start, each.end)))
    done = 0
    for start, end, kind in sorted([*tokens, *whole], key=lambda each: (each.start, -each.end)):
        if start >= done:
            yield Found(start, end, kind)
        elif rest := _REST.search(text, done, end):
            yield Found(*rest.span(), part_of(kind))
        done = max(done, end)


def _spell(stem: str, spelt: list[str]) -> str:
    return f"<{stem}:{'-'.join(spelt)}>" if spelt else f"<{stem}>"
