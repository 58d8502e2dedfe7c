"""The specifics in a model's sentence: what code can look for in the evidence."""

import builtins
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Specific:
    kind: Literal["quote", "evidence", "path", "line", "table", "name", "number"]
    text: str
    start: int
    # For a line: the file or evidence that stands beside it, if any.
    path: str = ""


_QUOTE = re.compile(
    r"`([^`]+)`|\"([^\"]+)\"|[“„]([^“”]+)[“”]|[«»]([^«»]+)[«»]|「([^」]+)」"
    r"|(?<![\w'])'((?:[^']|(?<=\w)'(?=\w))+)'(?!\w)|(?<!\w)[\u2018\u201a](.+?)[\u2018\u2019](?!\w)"
)
_EXTENSIONS = (
    "py|pyi|js|jsx|mjs|cjs|ts|tsx|vue|java|kt|scala|go|c|h|cc|cpp|hpp|cs|rs|php|rb|erb|lua|swift|ex"
    "|sql|sh|json|ya?ml|toml|ini|cfg|conf|env|xml|html?|css|j2|csv|log|md|txt|properties"
    "|tf|proto|dart|exs|gradle|scss|svelte|twig|graphql|prisma"
)
_SPAN = r"\d+(?: ?[-\u2013] ?\d+)?"
_FILE = rf"(?:[\w.@-]+/)*[\w.@-]*\w\.(?:{_EXTENSIONS})\b(?![.(]\w)"
_SPECIFIC = re.compile(
    rf"(?P<path>{_FILE}"
    r"|(?<![\w/])/?[a-z_][\w.-]*(?:/[\w.-]+)*/(?![\w-])"
    r"|(?<![\w/])/[a-z_][\w-]*(?:/[\w-]+)+)"
    rf"(?:`?(?::|#L|,? \(?(?i:(?:at |on |in )?lines?|zeilen?) )(?P<at>{_SPAN}))?"
    rf"|\b(?i:lines?|zeilen?) (?P<line>{_SPAN})(?=(?: (?:of|in|von) `?(?P<of>{_FILE}))?)"
    rf"|\b(?P<evidence>E\d+)\b(?::(?P<within>{_SPAN}))?"
    r"|\b[HBQ]\d+\b|\bv(?=\d+\.\d)"
    r"|(?P<word>[^\W\d]\w*(?:(?:\.|::|->)[^\W\d]\w*)*)(?P<call>\(\))?"
    r"|(?P<number>\d+(?:[-:./,]\d+)*)",
    re.ASCII,
)
# Names may hold these letters. Other scripts may stand right beside a name, with no blank.
_ACCENTED = re.compile(r"(?=\w)[\u00c0-\u024f]")
# "the refunds table", "in table refunds", "the column tax_rate is"
_TABLE = re.compile(
    r"(?i)\b(?:the|in) ([a-z]\w{2,}) (?=tables?\b|columns?\b)"
    r"|(?:^|(?<=[.:;,] )|\b(?:in|of|from|to|into|on|and) )(?:table|column) ([a-z]\w{2,})"
    r"|\b(?:table|column) ([a-z]\w{2,})(?= (?:has|is|holds|contains|stores|lacks|shows)\b)"
)
_ORDINARY = re.compile(
    r"(?i)the|this|that|these|those|its|each|every|both|any|all|one|two|new|same|other|whole|entire"
    r"|first|second|last|only|also|still|then|now|which|itself|and|but|for|with|has|holds|order"
    r"|wrong|right|correct|empty|main|parent|child|join|link|pivot|lookup|database|sql|hash|lua|text"
    r"|key|numeric|integer|boolean|json|names?|rows?|values?|data|entry|types?|\w+(?:ed|ing|able|ly)"
)
# Words that look like names from the code, and are known to everyone.
_COMMON = {
    *("PostgreSQL", "MySQL", "MariaDB", "SQLite", "JavaScript", "TypeScript", "GitHub", "GitLab"),
    *("WordPress", "iOS", "iPhone", "macOS", "NaN", "NULL", "FALSE", "ASCII", "HTTPS", "Node.js"),
    *("SELECT", "INSERT", "UPDATE", "DELETE", "WHERE", "ORDER", "GROUP", "LIMIT", "INNER", "OUTER"),
    *("DISTINCT", "UNIQUE", "COUNT", "CASCADE", "HAVING", "UNION", "COALESCE", "ERROR"),
    *("BETWEEN", "EXISTS", "OFFSET", "None", "True", "False", "null", "true", "false", "nil"),
    *(name for name in dir(builtins) if name.endswith(("Error", "Exception"))),
}
_CODE_LIKE = re.compile(r"_|[a-z][A-Z]|^[A-Z]{5,}$|\w\w(?:\.|::|->)\w\w")


def specifics(text: str) -> Iterator[Specific]:
    for found in _QUOTE.finditer(text):
        if (quote := found[found.lastindex or 0]) not in _COMMON or found[0][0] != "`":
            yield Specific("quote", quote, found.start())
    for found in _TABLE.finditer(text):
        group = found.lastindex or 0
        if not _ORDINARY.fullmatch(found[group]):
            yield Specific("table", found[group], found.start(group))
    for found in _SPECIFIC.finditer(_ACCENTED.sub("x", text)):
        yield from _specifics_in(found, text)


def _specifics_in(found: re.Match[str], text: str) -> Iterator[Specific]:
    start = found.start()
    path, of, word = (text[slice(*found.span(name))] for name in ("path", "of", "word"))
    if path and path not in _COMMON:
        yield Specific("path", path, start)
    if found["evidence"]:
        yield Specific("evidence", found["evidence"], start)
    for number in re.findall(r"\d+", found["at"] or found["line"] or found["within"] or ""):
        yield Specific("line", number, start, path or of or found["evidence"] or "")
    if found["number"]:
        yield Specific("number", found["number"], start)
    elif word and (found["call"] or _CODE_LIKE.search(word)):
        yield from [Specific("name", word, start)] if word not in _COMMON else []
    elif serial := re.search(r"\d{4,}", word):  # as in INV7005
        yield Specific("number", serial[0], start + serial.start())
