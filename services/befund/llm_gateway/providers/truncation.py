"""Telling from a server's token counts that it dropped a part of the prompt."""

import re
from collections.abc import Sequence

from befund.llm_gateway.apis.call import Call
from befund.llm_gateway.replies import CHARS_PER_TOKEN
from befund.v1.exchange_pb2 import ROLE_ASSISTANT, STABILITY_CASE, Usage

_WORD = re.compile(r"[^\W_]+")
# Code and prose come to 3-5 characters a token.
_SUSPECT_CHARS_PER_TOKEN = 6
_PART_TOKENS = 16
_STARTS_KEPT = 2000


class Counts:
    def __init__(self) -> None:
        # By the hash of a recent request's start: the tokens read of that request, and at most
        # how many of them came after that start.
        self._read: dict[int, tuple[int, int]] = {}

    def loss(self, call: Call, usage: Usage) -> str:
        """Says so if the server read too little: in all, or more than for the turn before."""
        read = usage.fresh_tokens + usage.cached_tokens + usage.cache_written_tokens
        parts, head = call.request.parts, (call.model, call.sent.answer_schema)
        texts = [part.text for part in parts]
        lasting = sum(part.stability <= STABILITY_CASE for part in parts)
        # The request before ended at an answer, or had one part less about the case.
        answers = [at for at, part in enumerate(parts) if part.role == ROLE_ASSISTANT]
        start = answers[-1] if answers else max(lasting - 1, 0)
        before, passing = self._read.get(hash((*head, *texts[:start])), (0, 0))
        # A count that stands still is no count at all.
        added = texts[start + bool(answers) :]
        grew_little = before not in (0, read) and _is_too_few(read - before + passing, added)
        if grew_little or _is_too_few(read, texts):
            about = sum(map(len, texts)) // CHARS_PER_TOKEN
            if grew_little:
                about = before + sum(map(len, texts[start:])) // CHARS_PER_TOKEN
            return (
                f"the server read {read:,} of about {about:,} tokens: its context size is too small"
            )
        for end in (lasting, len(texts)):
            after = sum(len(text.encode()) + _PART_TOKENS for text in texts[end:])
            self._read[hash((*head, *texts[:end]))] = read, after
        while len(self._read) > _STARTS_KEPT:
            del self._read[next(iter(self._read))]
        return ""


def _is_too_few(tokens: int, texts: Sequence[str]) -> bool:
    # Blanks and rules pack many characters into a token, but a word takes a token at least.
    suspect = sum(map(len, texts)) > tokens * _SUSPECT_CHARS_PER_TOKEN
    return suspect and tokens < sum(len(_WORD.findall(text)) for text in texts)
