"""E-mail addresses, phone numbers and IBANs, found by their shape."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from befund.pseudonyms import ibans
from befund.pseudonyms.patterns import deferred
from befund.pseudonyms.spellings import EMAIL, IBAN, PHONE, decoded, has_phone_length, phone_parts


class Found(NamedTuple):
    start: int
    end: int
    kind: str


def by_shape(text: str) -> Iterator[Found]:
    yield from _emails(text)
    yield from _ibans(text)
    lines = [_line_around(text, found) for found in _SEVEN_DIGITS.finditer(text)]
    for find in (_phones, _phone_fields):
        for start, end in lines:
            yield from find(text, start, end)


def _line_around(text: str, found: re.Match[str]) -> tuple[int, int]:
    return text.rfind("\n", 0, found.start()) + 1, found.end()


# Where a value can start: not within a word, but behind an escape such as \n, %3D or a colour.
_START = deferred(r"(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=\\u00..)|(?<=\dm)")

_AT = deferred(r"@|%(?:25)?40|\\{1,4}(?:u0040|x40|@)|&#(?:0?64|x40);")
# Letters of scripts with blanks between words, accents, and what hides between letters.
_LETTER = (
    r"[^\W_\u2e80-\ud7ff]|[\u0300-\u036f\u00ad\u200b-\u200d]"
    r"|\\{1,2}(?:u(?!00[0-7a])[0-9a-fA-F]{4}|xad)|%[89A-Fa-f][0-9A-Fa-f]"
)
_PLUS = r"\+|%(?:25)?2[Bb]|\\{1,2}u002[Bb]|&\#(?:43|x2[Bb]);"
# Other escapes are matched whole, so that their letters do not count as the name's.
_NAME = deferred(
    rf"""(?x) (?P<name> (?: (?<![^\W_]) [oOdD] (?:''?|\\'|%27) (?=\w) | {_LETTER} | _ )
        (?: (?<=[._][oOdD]) (?:''?|\\'|%27) | {_LETTER} | {_PLUS} | [_.-] | %2[Ee] )*+ )
    | \\(?:x1b\[[\d;]*m|u001b\[[\d;]*m|u[0-9a-fA-F]{{4}}|x[0-9a-f]{{2}}|[nrt])
    | %(?:25)?[0-7][0-9A-Fa-f] | \x1b\[[\d;]*m"""
)
_LABEL = rf"(?:{_LETTER})(?:{_LETTER}|-){{0,62}}+"
_DOMAIN = deferred(
    rf"(?:{_LABEL}(?:\.\.?|%2[Ee])){{1,8}}(?P<top>xn--[a-z0-9-]+|[A-Za-z]{{2,24}}+(?!\d)|рф)"
    # Mistyped.
    r"|(?i:gmail|googlemail|hotmail|outlook|yahoo|icloud|gmx)(?:,?(?:com|de|net))?\b"
)
# `logo@2x.png`, `getty@tty1.service`
_FILE_ENDING = deferred(
    "png|jpe?g|gif|svg|webp|avif|ico|s?css|[cm]?[jt]sx?|json|html?|ya?ml|txt|log|pdf|csv|tgz|gz"
    "|patch|service|socket|timer|slice|conf|py|rb|java|class"
)
_VERSION = deferred(r"v?\d+\.[\dx]|\dx\.")
_LOGIN = deferred(r"(?:://(?:[^\s/@]*:)?|\b(?:ssh|scp|sftp) (?:-\S+ )*)$")
_NOT_A_MAILBOX = deferred(r"\(|:[~/]")
_LONGEST_NAME = 200


def _emails(text: str) -> Iterator[Found]:
    done = 0
    for at in _AT.finditer(text):
        domain = at.start() > done and _domain(text, at.end())
        if not domain:
            continue
        *_, name = None, *_NAME.finditer(text, max(done, at.start() - _LONGEST_NAME), at.start())
        done = at.end()
        if (
            name
            and name["name"]
            and name.end() == at.start()
            and name[0] != "git"
            and not _VERSION.match(domain[0])
            and not _NOT_A_MAILBOX.match(text, domain.end())
            and not _LOGIN.search(text, max(0, name.start() - 60), name.start())
        ):
            done = domain.end()
            yield Found(name.start(), done, EMAIL)


def _domain(text: str, at: int) -> re.Match[str] | None:
    """A file may be named after an address: `ann@example.com.csv`."""
    domain = _DOMAIN.match(text, at)
    while domain and _FILE_ENDING.fullmatch(domain["top"] or ""):
        domain = _DOMAIN.match(text, at, domain.start("top") - 1)
    return domain


_BLANK = r"[ \u00a0\u202f]|%20|\\xa0|\\u00a0"
_IBAN = deferred(
    rf"[A-Za-z]{{2}} ?\d\d(?=((?:(?:{_BLANK}|[+.-]){{0,2}}[A-Za-z0-9]){{11,32}}+))", re.ASCII
)
_IN_A_UUID = deferred(r"-[\dA-Fa-f]{4}-$")
_IBAN_GROUP = deferred(rf"{_BLANK}|([A-Za-z0-9]+)")


def _ibans(text: str) -> Iterator[Found]:
    for found in _IBAN.finditer(text):
        length = ibans.LENGTHS.get(found[0][:2].upper())
        if not length or not _START.match(text, found.start()):
            continue
        compact, ends = "", {}
        for group in _IBAN_GROUP.finditer(text, found.start(), found.end(1) + 1):
            compact += (group[1] or "").upper()
            if group[1] and group.end() <= found.end(1):
                ends[len(compact)] = group.end()
        if _IN_A_UUID.search(text, max(0, found.start() - 6), found.start()):
            continue
        if length in ends and ibans.has_checksum(compact[:length]):
            yield Found(found.start(), ends[length], IBAN)
            continue
        # A mistyped one has to look the part in every other way.
        for size in (length, length - 1, length + 1, length - 2, length + 2):
            if size in ends and _is_iban_like(text[found.start() : ends[size]], compact[:size]):
                yield Found(found.start(), ends[size], IBAN)
                break


def _is_iban_like(written: str, compact: str) -> bool:
    is_hex = re.fullmatch(r"[A-F]{2}\d+[A-F][\dA-F]*", compact)
    is_printed = re.fullmatch(r"\w+|(?:\w{4}\W+)+\w{1,5}|\w{4}(?: \d+)+", decoded(written))
    return bool(
        is_printed and not is_hex and re.fullmatch(r"\w{4}[A-Z]{0,4}\d{5}\w*\d\w?", compact)
    )


_GAP = rf"(?:{_BLANK}|[./\u2010-\u2013-]|\ [/-]\ )"
_GROUPS = rf"\d++(?:(?:{_GAP}?\(\d{{1,5}}\){_GAP}?|\){_GAP}?|{_GAP})\d++(?!:\d)){{0,7}}"
# Every line with a phone number has this, and most code does not.
_SEVEN_DIGITS = deferred(r"\d(?:[^\d:\n]{0,6}+\d){6}.*")
_PHONE = deferred(
    rf"""(?x) (?=[+%\\&(\d]) (?:
      (?P<international> (?:\((?=\+\d+\)))? (?:{_PLUS}) (?=[1-9]) {_GROUPS}
        | (?<![.,])00[1-9]\d{{0,2}}\ (?!\d+\.){_GROUPS} )
    | (?P<american> (?:1[ .-])? (?: \([2-9]\d\d\)\ ?\d{{3}}[ .-] | [2-9]\d\d([.-])\d{{3}}\3 )
        \d{{4}} )
    | (?P<national> (?: \(0[1-9]\d{{0,3}}\)\ ? | 0[1-9]\d{{0,3}}(?:[ /-]|\ [/-]\ ) )
        \d{{2,8}}+ (?:[ -]\d{{2,6}}+(?!:\d)){{0,3}} | 0[1-9](?:\.\d\d){{4}} ) )"""
)
_PHONE_FIELD = deferred(
    r"(?i)(?:phone|mobile?|msisdn|handy|telefon|whatsapp|(?<![a-z])(?:tel|fax|cell))"
    r"(?:[ _-]?(?:number|nummer|num|no|nr))?(?:\\?[\"'.])?(?: ?(?:=>|[:=>])| is|) ?(?:\\?[\"'])?"
    rf"((?:{_PLUS})?\(?{_GROUPS})"
)
_GOES_ON = deferred(r"[A-Za-z0-9_]|[.:-]\d|:[A-Z]{4}")
_PART_OF_MORE = deferred(
    r"(?<=[\w)\]][.+-])|(?<=[ \d][+-])|(?<=\d[:/])|(?<=[#_])|(?<=\d \d{3} )|(?<=\d \d{4} )"
)
_LINE_NUMBER = deferred(r"(?m)^\d+:\Z")
_DATE = deferred(r"\d\d?([/.-])\d\d?\1\d\d|\d{4}-\d\d-\d\d\b|\d\d \d\d (?:19|20)\d\d\b")
# `+1234567.89`, `+52.520008`, `+1 000 000 000`, `+2147483647`
_QUANTITY = deferred(r"\+(?:\d+\.\d{1,8}|\d{1,3}(?:[ .]\d{3})*[ .]000|\d+0{6}|214748364\d)")


def _phones(text: str, at: int, end: int) -> Iterator[Found]:
    while found := _PHONE.search(text, at, end):
        start, at = found.start(), found.start() + 1
        number = _international(found[0]) if found["international"] else _national(found)
        if number and _START.match(text, start) and not _GOES_ON.match(text, start + len(number)):
            at = start + len(number)
            yield Found(start, at, PHONE)


def _phone_fields(text: str, start: int, end: int) -> Iterator[Found]:
    for found in _PHONE_FIELD.finditer(text, start, end):
        number = decoded(found[1])
        is_whole = not _GOES_ON.match(text, found.end()) and not _DATE.match(number)
        if is_whole and 7 <= _digits(number) <= 15 and not has_phone_length(number):
            yield Found(*found.span(1), PHONE)


def _national(found: re.Match[str]) -> str:
    """As with an international one, other numbers may follow it."""
    text, start, written = found.string, found.start(), found[0]
    stands_apart = found["american"] and text[start - 1] == " "
    starts_line = _LINE_NUMBER.search(text, max(0, start - 12), start)
    if _DATE.match(written) or (
        _PART_OF_MORE.match(text, start) and not (stands_apart or starts_line)
    ):
        return ""
    ends = [len(written), *(blank.start() for blank in re.finditer(r"(?<=\d{5}) ", written))]
    return next((written[:end] for end in ends if 10 <= _digits(written[:end]) <= 12), "")


def _international(written: str) -> str:
    """The number that `written` starts with, as other numbers may follow it."""
    if _digits(written) < 8 or _QUANTITY.fullmatch(written) or _DATE.match(written, 1):
        return ""
    ends = [blank.start() for blank in re.finditer(r"(?<=\d)[ /]", written)]
    for end in (len(written), *reversed(ends)):
        if 8 <= _digits(written[:end]) <= 15 and has_phone_length(decoded(written[:end])):
            return written[:end]
    is_mistyped = 10 <= _digits(written) <= 16 and phone_parts(decoded(written))[0]
    return written if is_mistyped else ""


def _digits(written: str) -> int:
    return sum(map(str.isdigit, decoded(written)))
