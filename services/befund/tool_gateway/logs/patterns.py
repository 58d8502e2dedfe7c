"""A search pattern, and the looser one that picks its candidates out of raw bytes."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache
from typing import Any

import re2

from befund.redaction.values import MARK
from befund.tool_gateway.logs.escapes import DIRT, DIRT_FOR_ASCII, cleaned

# What a pattern sees of a removed secret: one character that only a wildcard matches.
OPAQUE = "\x1a"
_MARK = re2.escape(MARK)
_QUOTED = re.compile(r"\\Q(.*?)(?:\\E|$)|\\.")
_TOKEN = re.compile(
    r"""(?x)
      (?P<frame> \(\?P?<\w+> | \(\?[\w-]*[:)] | [()|] )
    | (?: (?P<assertion> [$^] | \\[AbBz] )
        | (?P<atom> \[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]
            | \\[pPx]\{[^}]*\} | \\[pP]. | \\x.. | \\[0-7]{1,3}
            | \\. | [^*+?{] | \{(?!\d+,?\d*\}) ) )
      (?P<times> (?:[*+?]|\{\d+,?\d*\})\?? )?
    """
)
_CHARACTER = re.compile(r"\w|\\[ -/:-@]")
_PIECE_BYTES = 2**16
_BEYOND_ASCII = re.compile(r"\\[pPx0-7]|[^\0-\x7f]")


@lru_cache(maxsize=512)
def _compiled(pattern: bytes, *, bytewise: bool = False) -> Any:
    """In any case, and within one line. Bytewise, RE2 can skip ahead to a word with k or s too."""
    options = re2.Options()
    options.log_errors, options.case_sensitive, options.never_nl = False, False, True
    if bytewise:
        options.encoding = re2.Options.Encoding.LATIN1
    return re2.compile(pattern, options)


@cache
def _for_bytes(pattern: bytes) -> Any:
    options = re2.Options()
    options.encoding, options.never_nl = re2.Options.Encoding.LATIN1, True
    return re2.compile(pattern, options)


def literal(text: str) -> str:
    """As a regex. Escapes that were copied from a JSON line also find what they stand for."""
    spellings = dict.fromkeys([text, cleaned(f'["{text}')[2:]])
    return "|".join(re2.escape(each) for each in spellings if each)


def ascii_part(text: str) -> str:
    """Of a text that is not all ASCII, a long part that is. It is much quicker to look for."""
    runs = re.findall(r"[A-Za-z0-9 ]{5,}", unicodedata.normalize("NFC", text))
    return "" if text.isascii() or "\\" in text or MARK in text else max(runs, key=len, default="")


class Pattern:
    """Raises re2.error for what is no regex."""

    def __init__(self, regex: str) -> None:
        _compiled(regex.encode())
        regex = _QUOTED.sub(lambda x: x[0] if x[1] is None else re2.escape(x[1]), regex)
        regex = unicodedata.normalize("NFC", regex).replace(_MARK, f"(?:{_MARK}|{OPAQUE})")
        self._regex, self._exact = regex, _compiled(b"(?m)" + regex.encode())
        self.is_ascii = not _BEYOND_ASCII.search(regex)
        tokens = list(_TOKEN.finditer(regex))
        self.is_anchored = any(token["assertion"] in ("^", "$") for token in tokens)
        is_text = self.is_ascii and all(_CHARACTER.fullmatch(token[0]) for token in tokens)
        characters = {token[0][-1].encode() for token in tokens if is_text}
        self._needed = [(each.lower()[0], each.upper()[0]) for each in sorted(characters)]

    def search(self, text: str) -> bool:
        return self._exact.search(text.encode()) is not None

    def place_in(self, text: str) -> int | None:
        found = self._exact.search(text)
        return found.start() if found else None

    @cached_property
    def _sieve(self) -> Any:
        """Matches the raw line if the pattern matches any reading of the redacted one.

        So which lines are looked at never decides a result, and cannot give a secret away.
        """
        return _compiled(self._loose().encode(), bytewise=self.is_ascii)

    def _loose(self) -> str:
        # RE2 skips ahead only to a fixed start.
        return _TOKEN.sub(_loosened, re.sub(r'^\\?"(?![*+?{])', "", self._regex))

    def might_match(self, text: str) -> bool:
        return self._sieve.search(text.encode()) is not None

    def candidates(self, data: bytes, always: Sequence[bytes] = ()) -> list[int]:
        """The lines of a raw block that may match, counted from 0, and those `always` finds."""
        # A character that a block lacks is the quickest proof that it does not match.
        may_match = all(lower in data or upper in data for lower, upper in self._needed)
        found = {number for number, _ in _lines_with(self._sieve, data)} if may_match else set()
        for pattern in always:
            found.update(number for number, _ in _lines_with(_for_bytes(pattern), data))
        dirt = DIRT_FOR_ASCII if self.is_ascii else DIRT
        signs = [b"\\x%02x" % first[0] + rest for first, rest in dirt.items() if first in data]
        signs += [] if self.is_ascii or data.isascii() else [rb"[\x80-\xff]"]
        dirty = dict(line for sign in signs for line in _lines_with(_for_bytes(sign), data))
        if numbers := sorted(dirty.keys() - found):
            lines = (_line_around(data, dirty[number]) for number in numbers)
            clean = "\n".join(cleaned(line.decode(errors="replace")) for line in lines).encode()
            found.update(numbers[at] for at, _ in _lines_with(self._sieve, clean))
        return sorted(found)


class WordPattern(Pattern):
    """A line is no candidate for having it within a word, as many have Tim in `time`.

    This also passes over a word that touches a secret's letters, so it can prove no absence.
    """

    def _loose(self) -> str:
        return rf"(?m)(?:^|[^a-z]|\\.|\\u....)(?:{super()._loose()})(?:$|[^a-z])"


def _loosened(token: re.Match[str]) -> str:
    atom, times = token["atom"], token["times"] or ""
    if token["frame"]:
        return token[0]
    if not atom:
        return "(?:)"
    if atom.isalnum():
        return token[0]
    matches = _compiled(atom.encode()).fullmatch
    if matches(OPAQUE.encode()) or atom == r"\C":
        return "(?:.*)"
    if matches(b"\t") or matches(b"\r"):
        return rf"(?:\\*{atom}|\\+[tr]){times}"
    return rf"(?:\\*{atom}){times}" if matches(b'"') or matches(b"\\") else token[0]


def _lines_with(pattern: Any, data: bytes) -> Iterator[tuple[int, int]]:
    """The number of each, and a place in it."""
    number = counted = at = 0
    while at < len(data) and (found := pattern.search(data, at)):
        start = found.start()
        number, counted = number + line_breaks(data[counted:start]), start
        yield number, start
        at = data.find(b"\n", start) + 1 or len(data)


def line_breaks(data: bytes) -> int:
    # Unlike `count`, `replace` goes from one to the next with memchr, and is several times faster.
    # In pieces, so that the copies need no fresh pages.
    pieces = (data[at : at + _PIECE_BYTES] for at in range(0, len(data), _PIECE_BYTES))
    return len(data) - sum(len(piece.replace(b"\n", b"")) for piece in pieces)


def _line_around(data: bytes, at: int) -> bytes:
    return data[data.rfind(b"\n", 0, at) + 1 : data.find(b"\n", at) % (len(data) + 1)]
