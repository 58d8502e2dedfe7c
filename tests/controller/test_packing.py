"""Code loses its layout on the way to a model, and nothing else."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from befund.captures import sections_text
from befund.controller.prompt.packing import packed
from befund.v1 import events_pb2 as ev
from befund.v1.capture_pb2 import SECTION_KIND_FILE, Line, Section
from tests.controller.answers import diagnosis, opening, read, shown
from tests.controller.workbench import workbench

CODE = [
    "int rate(int  country)",
    "{",
    "    if (country == 1) // home",
    "    {",
    '        return lookup("DE  ");',
    "    }",
    "",
    "    return 0;",
    "}",
]


def file(name, texts, numbers=None):
    numbers = numbers or range(1, len(texts) + 1)
    lines = [Line(number=n, text=text) for n, text in zip(numbers, texts, strict=True)]
    return Section(kind=SECTION_KIND_FILE, name=name, lines=lines)


def as_sent(*sections):
    return sections_text(packed(sections)).split("\n")


def test_brackets_join_the_line_before_unless_a_comment_would_swallow_them():
    assert as_sent(file("rate.cpp", CODE))[1:] == [
        "1:int rate(int country){",
        "3:if (country == 1) // home",
        "4:{",
        '5:return lookup("DE  ");}',
        "8:return 0;}",
    ]


def test_a_bracket_after_lines_that_are_not_shown_keeps_its_own_number():
    assert as_sent(file("a.lua", ["if a then", "  end"], [1, 9]))[1:] == ["1:if a then", "9:end"]


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("a.py", ["if a:", "    b(", "    )"]),
        ("a.yaml", ["a:", "  b:  1"]),
        ("a.go", ["s := `a:", "  b:  1", "`"]),
        ("a.java", ['s = """', "   b", '""";']),
        ("a.lua", ["s = [[", "  b", "]]"]),
        ("a.c", ['s = "a\\', "   b  \\", '  }";']),
    ],
)
def test_layout_that_has_a_meaning_stays(name, texts):
    assert as_sent(file(name, texts)) == sections_text([file(name, texts)]).split("\n")


def test_a_long_hit_that_repeats_in_the_next_files_is_written_once():
    hit = "target:takeDamage(player, damage, SLOT_RANGED)"
    files = [file(f"{n}.lua", [hit if n != 3 else f"{hit};"]) for n in range(5)]
    assert [hit in line for line in as_sent(*files)[1::2]] == [True, False, False, True, True]
    assert files[1].lines[0].text == hit


@settings(derandomize=True, max_examples=200)
@given(st.lists(st.text("{});, \tx/\"'", max_size=6), max_size=8))
def test_every_character_but_blanks_is_kept_in_its_order(texts):
    texts = [re.sub("/{4,}", "//", each) for each in texts]
    (result,) = packed([file("a.c", texts)])
    assert "".join("".join(each.text for each in result.lines).split()) == "".join(
        "".join(texts).split()
    )


async def test_a_joined_line_can_be_cited_and_the_reader_gets_it_as_it_is(tmp_path, shop):
    (tmp_path / "repo").mkdir()
    (tmp_path / "repo/rate.cpp").write_text("\n".join(CODE))
    sources = {"repo": {"kind": "repository", "location": str(tmp_path / "repo")}}
    async with workbench(tmp_path, sources) as bench:
        cite = lambda r: diagnosis(f"{shown(r)[-1]}:5-6", verdict="code")  # noqa: E731
        bench.script(opening(read(1, 9, "rate.cpp"), done=True), cite)
        run = await bench.investigate()
        assert (run.status, run.corrections) == (ev.STATUS_DONE, [])
        assert "8:return 0;}" in run.requests[1].text
        assert [line.text for line in run.results[0].capture.sections[0].lines] == CODE
        assert (await bench.verify(run.id)).citations == 1
