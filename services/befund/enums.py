"""Protobuf enum values as words."""

from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import Protocol


class ProtoEnum(Hashable, Protocol):
    def items(self) -> Iterable[tuple[str, int]]: ...


def names_of(enum: ProtoEnum) -> list[str]:
    return [name_of(enum, value) for _, value in enum.items() if value]


@lru_cache(maxsize=1024)
def name_of(enum: ProtoEnum, value: int) -> str:
    """STATUS_CUT_SHORT as "cut_short"; empty if the value is not set or not known."""
    names = {number: name for name, number in enum.items()}
    prefix = names[0].removesuffix("UNSPECIFIED")
    return names.get(value, "").removeprefix(prefix).lower() if value else ""
