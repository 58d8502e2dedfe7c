"""Code without the layout that means nothing in its language, for a model that pays by the token.

`verify` finds shown lines in stored requests with this, so what it makes of them must not change.
"""

import re
from collections.abc import Iterable

from befund.v1.capture_pb2 import SECTION_KIND_FILE, Section

_FREE_FORM = re.compile(r"\.(?:[ch](?:pp|xx|c|h)?|cs|java|kt|[cm]?jsx?|tsx?|go|rs|php|lua|swift)$")
# In a string of several lines, layout is content.
_LONG_STRING = re.compile(r'"""|R"\w*\(|[@#]"|<<<|(?<!--)\[=*\[')
_BRACKETS = re.compile(r"(?:[{})\];,]|end\b)*")
_OPEN_ENDED = re.compile(r"//|--|#|/\*|^\*|\\$")
_DECORATION = re.compile(r"[-*= ]{8,}")
_PADDING = re.compile(r"\s{2,}")
_RULER = re.compile(r"([-*=/#])\1{3,}")
_DITTO = "(same as the line above)"


def packed(sections: Iterable[Section]) -> list[Section]:
    result, latest = [], ""
    for section in sections:
        result.append(short := _packed(section) if _is_code(section) else section)
        text = short.lines[-1].text if short.lines else ""
        if short is not section and len(short.lines) == 1 and text == latest:
            short.lines[0].text = min(text, _DITTO, key=len)
        latest = text
    return result


def _is_code(section: Section) -> bool:
    if section.kind != SECTION_KIND_FILE or not _FREE_FORM.search(section.name):
        return False
    texts = (line.text for line in section.lines)
    return not any(each.count("`") % 2 or _LONG_STRING.search(each) for each in texts)


def _packed(section: Section) -> Section:
    """No indentation or blank lines, and a line of brackets joins the line before it."""
    result = Section(kind=section.kind, name=section.name, note=section.note)
    follows = None
    for line in section.lines:
        before = result.lines[-1] if line.number == follows else None
        is_continued = before is not None and before.text.endswith("\\")
        text = line.text if is_continued else _bare(line.text)
        joins = before is not None and not is_continued and _BRACKETS.fullmatch(text)
        if before and joins and not (text and _OPEN_ENDED.search(before.text)):
            before.text += f" {text}" if text.startswith("end") else text
        else:
            result.lines.add(number=line.number, text=text, scope=line.scope)
        follows = line.number + 1
    return result


def _bare(text: str) -> str:
    text = text.strip()
    if '"' in text or "'" in text or "`" in text:
        return text
    return "" if _DECORATION.fullmatch(text) else _RULER.sub(r"\1\1\1", _PADDING.sub(" ", text))
