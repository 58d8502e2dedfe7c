"""Hits, with their repeats folded into the first."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from befund.tool_gateway.logs.scan import Hit

_VARYING = re.compile(r"\b[a-fA-F]*+[0-9][0-9a-fA-F-]*|[0-9][0-9a-fA-F]*")


@dataclass
class Group:
    first: Hit
    last: Hit
    count: int = 1
    # Whether all its entries differ only in their time.
    is_exact: bool = True


def message(hit: Hit) -> str:
    """The record without its time. The same exception with another stack is another message."""
    return "\n".join(
        line.writer + (line.text.replace(line.time.text, "", 1) if line.time else line.text)
        for line in hit.record.lines
        if line.text.strip()
    )


def shape(text: str) -> str:
    """Equal for messages that differ only in their numbers."""
    return _VARYING.sub("0", text)


class Folder:
    """Keeps the first `most` kinds of hit; `key` tells their messages apart."""

    def __init__(self, key: Callable[[str], str], most: int) -> None:
        self._key, self._most = key, most
        self._groups: dict[tuple[str, str], Group] = {}
        self._texts: dict[tuple[str, str], str] = {}
        self.overflowed = False

    @property
    def groups(self) -> list[Group]:
        return list(self._groups.values())

    def add(self, hit: Hit, text: str) -> bool:
        """Whether there was room for it."""
        key = hit.reader.file.family, self._key(text)
        if group := self._groups.get(key):
            group.last, group.count = hit, group.count + 1
            group.is_exact &= text == self._texts[key]
        elif len(self._groups) < self._most:
            self._groups[key], self._texts[key] = Group(hit, hit), text
        else:
            self.overflowed = True
        return key in self._groups


def told_apart(similar: Iterable[tuple[Hit, str]], most: int) -> list[Group]:
    """Hits of one log, with their messages, as at most so many groups. The last takes the rest."""
    same, rest = Folder(str, most - 1), Folder(lambda _: "", 1)
    for hit, text in similar:
        if not same.add(hit, text):
            rest.add(hit, text)
    return same.groups + rest.groups
