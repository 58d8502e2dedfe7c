"""All people, numbers and accounts here are made up."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from befund.pseudonyms import Pseudonyms
from befund.v1.capture_pb2 import Personal
from befund.v1.events_pb2 import Pseudonym

HIDDEN = {
    "to ann@example.com.": "to <email#1>.",
    "1:7|' ann@example.com '|NULL": "1:7|' <email#1> '|NULL",
    "ann@example.com Ann@Example.com ANN@EXAMPLE.COM ann@Example.com bob@example.com": (
        "<email#1> <email#1:mixedcase> <email#1:uppercase> <email#1:mixedcase-variant2> <email#2>"
    ),
    "ann@example.com /u?a=1&to=ann%40example.com&b": "<email#1> /u?a=1&to=<email#1:urlencoded>&b",
    "next=%2Fu%3Fto%3Dann%2Bx%40example.com": "next=%2Fu%3Fto%3D<email#1:plus-urlencoded>",
    r'"a\nann@example.com \u003cann\u0040example.com\u003e"': (
        r'"a\n<email#1> \u003c<email#1:escaped>\u003e"'
    ),
    r"möller@example.de m\u00f6ller@example.de": "<email#1:nonascii> <email#1:nonascii-escaped>",
    "b'ann@example.com' 'pat.o''neil@example.ie'": "b'<email#1>' '<email#2:apostrophe-sqlquoted>'",
    "ann@example..com, bob@gmail,com": "<email#1:malformed>, <email#2:malformed>",
    "ann@example.com ann\u200b@example.com": "<email#1> <email#1:nonascii-invisiblechar>",
    "Ann <ann@mail.example.co.uk>,bob@example.org": "Ann <<email#1>>,<email#2>",
    "\x1b[32mann@example.com\x1b[0m": "\x1b[32m<email#1>\x1b[0m",
    "+4915123456789, +49 (0)151 23456789, 0151/23456789, 015123456789": (
        "<phone#1:plus49>, <phone#1:plus49-extra0-spaces-parens>, <phone#1:leading0-slash>, "
        "<phone#1:leading0>"
    ),
    "+1 202 555 0143 200 (202) 555-0143": (
        "<phone#1:plus1-spaces> 200 <phone#1:spaces-dashes-parens>"
    ),
    "1:0151/23456789 17\n2:17 020 7946 0958,7,0171 2345678": (
        "1:<phone#1:leading0-slash> 17\n2:17 <phone#2:leading0-spaces>,7,<phone#3:leading0-spaces>"
    ),
    "out/ann@example.com.log.gz": "out/<email#1>.log.gz",
    "to=%2B12025550143&": "to=<phone#1:plus1-urlencoded>&",
    "+1202555014 failed": "<phone#1:plus1-badlength> failed",
    '{"mobile": "2025550143", "id": 2025550199}': '{"mobile": "<phone#1>", "id": 2025550199}',
    "call 020 7946 0958 or 06 39 98 12 34.": (
        "call <phone#1:leading0-spaces> or <phone#2:leading0-spaces>."
    ),
    "DE89370400440532013000 de89 3704 0044 0532 0130 00 EUR": (
        "<iban#1> <iban#1:lowercase-spaces> EUR"
    ),
    "DE89370400440532013001|GB82 WEST 1234 5698 7654 3": (
        "<iban#1:badchecksum>|<iban#2:spaces-badlength>"
    ),
}
NOT_PERSONAL = r"""
    lodash@4.17.21 @types/node@20.1.0-beta.rc actions/checkout@v4.x logo@2x.png getty@tty1.service
    +@app.route("/") "x\n@pytest.fixture" a@b.dot(c) java.lang.Object@1b6d3586
    git@github.com:shop/shop.git root@db.example.com:/var/log postgres://app@db.example.com/shop
    ssh deploy@web.example.com
    2024-03-01 12:00:01 +0200 1234567 bytes, 2024-03-01T12:00:01+02:00, 01/02/2024 10:11:12
    [01/Mar/2024:12:00:01 -0500] 200 123456, 01-02-2024 1200, 081109 203615 148 INFO
    1709294401123 order 4711000123 +1234567.89 +52.520008 +1 000 000 000 x+12345678901
    192.168.100.1000 10.200.300.4000 1.2.3+20240301120000 ORD-202-555-0143 978-3-16-148410-0
    de305d54-75b4-431b-adb2-eb6b9e546014 be12ab34cd56ef78 DE123456789 at 12 files were left out
    @@ -120,7 +120,9 @@ phone_verified_at: 2024-03-01 cell: 12
    [0701/114930:INFO] d="M9.004 7.871 13.392" 7A3F103F-16F7-4668-BE54-9A1E7A4F7556
"""


@pytest.mark.parametrize(("text", "hidden"), HIDDEN.items())
def test_a_value_becomes_a_token_that_tells_how_it_is_spelt(text, hidden):
    table = Pseudonyms()
    assert table.hide(text) == hidden
    assert table.hide(hidden) == hidden
    assert table.restore(hidden) == text


@pytest.mark.parametrize("line", NOT_PERSONAL.strip().splitlines())
def test_ids_times_amounts_and_code_stay(line):
    assert Pseudonyms().hide(line) == line


def test_a_learnt_value_is_hidden_in_each_spelling_but_not_within_a_word():
    table = Pseudonyms()
    values = [("street", " Mühlweg 7\nHinterhaus"), ("name", "Will"), ("name", "山田花子")]
    table.learn(Personal(kind=kind, value=value) for kind, value in [*values, ("floor", "7")])
    assert table.issued == []
    assert table.hide(
        "7: Mühlweg 7\nHinterhaus, MÜHLWEG 7, q=M%C3%BChlweg+7, M\\u00fchlweg 7, Mühlweg 70\n"
        "Will will tell Willi, \\nWill 山田花子さん"
    ) == (
        "7: <street#1:nonascii>\n<street#2>, <street#1:uppercase-nonascii>, "
        "q=<street#1:nonascii-urlencoded>, <street#1:nonascii-escaped>, Mühlweg 70\n"
        "<name#1> will tell Willi, \\n<name#1> <name#2:nonascii>さん"
    )


LEARNT = {
    r"'Pat O''Lee' Pat O&#39;Lee /Pat\ O\'Lee/": (
        "'<name#1:sqlquoted>' <name#1:escaped> /<name#1:escaped-variant2>/"
    ),
    "Pat O'Lees Konto, like '%20 Elm Rd.%'": "<name#1>s Konto, like '%<street#1>%'",
    "for Pat O…[9 chars] and …'Elm Rd.' but not pat…": (
        "for <name_part#1>…[9 chars] and …'<street_part#1>.' but not pat…"
    ),
    ">from Pat\n>O'Lee\n7:20 Elm\n8:Rd.": (
        ">from <name_part#1>\n><name_part#2>\n7:<street_part#1>\n8:<street_part#2>."
    ),
    "1:'20 Elm'|'Rd'\n4711:4711": "1:'20 Elm'|'Rd'\n4711:<number#1>",
    "1992-02-29T00:00, 29.02.1992, 1992-02-28": (
        "<birthdate#1:leapday>T00:00, <birthdate#1:dots-leapday>, 1992-02-28"
    ),
    "Pat O'Lee Smith": "<name#1> <name_part#1>",
}


@pytest.mark.parametrize(("text", "hidden"), LEARNT.items())
def test_a_learnt_value_is_known_by_its_words_also_when_cut_or_wrapped(text, hidden):
    table = Pseudonyms()
    values = {"Pat O'Lee": "name", "Lee Smith": "name", "20 Elm Rd.": "street", "4711": "number"}
    values["1992-02-29"] = "birthdate"
    table.learn(Personal(kind=kind, value=value) for value, kind in values.items())
    assert table.hide(text) == hidden
    assert table.restore(hidden) == text


def test_text_that_looks_like_a_token_is_never_issued():
    table = Pseudonyms()
    assert table.hide("ann@example.com <email#1>") == "<email#2> <email#1>"
    assert table.restore("<email#1> <email#2> <email#3>") == "<email#1> ann@example.com <email#3>"
    assert table.count("<email#1> <email#2> <email#2>") == {"email": 1}


def test_raw_text_comes_back_even_if_it_holds_an_issued_token():
    table = Pseudonyms()
    token = table.hide("ann@example.com")
    assert table.hide(token) == token
    assert table.restore(table.hide(token, raw=True)) == token


def test_recorded_pairs_are_enough_to_restore():
    table = Pseudonyms([Pseudonym(token="<phone#m-1:plus1>", value="+12025550143")])
    assert table.restore("to <phone#m-1:plus1> or <phone#m-1>") == "to +12025550143 or +12025550143"


def test_a_copy_and_a_namespace_keep_tables_apart():
    table = Pseudonyms(namespace="m")
    twin = table.copy()
    twin.learn([Personal(kind="name", value="Ann")])
    assert twin.hide("Ann bob@example.com") == "<name#m-1> <email#m-1>"
    assert table.hide("Ann eve@example.com") == "Ann <email#m-1>"
    assert [each.value for each in table.issued] == ["eve@example.com"]


PIECES = [*HIDDEN, "Ann", "…", "Lee", *HIDDEN.values(), "Ann Lee", *"<>#@+ \n\\%.-'0", "%40"]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6).map("".join)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(TEXTS, TEXTS)
def test_any_text_comes_back_and_a_rebuilt_table_goes_on_alike(first, second):
    learnt = [Personal(kind="Full name", value="Ann Lee")]
    table = Pseudonyms()
    table.learn(learnt)
    hidden = table.hide(first)
    rebuilt = Pseudonyms(table.issued)
    rebuilt.learn(learnt)

    assert rebuilt.restore(hidden) == first
    assert len(hidden.splitlines()) == len(first.splitlines())
    twin = table.copy()
    assert twin.restore(twin.hide(hidden)) == first
    assert rebuilt.hide(second, raw=True) == (later := table.hide(second, raw=True))
    assert table.restore(later) == second
    for each in table.issued:
        assert json.dumps(each.token) == f'"{each.token}"'
        assert re.fullmatch(each.token, each.token)


def test_the_examples_in_the_docs_hold():
    page = (Path(__file__).parents[2] / "docs/security.md").read_text(encoding="utf-8")
    examples = re.findall(r"(?m)^\| `(.+)` \| `(.*<\w+#.+)` \|$", page)
    table = Pseudonyms()
    assert examples
    assert [(text, table.hide(text)) for text, _ in examples] == examples


@pytest.mark.parametrize("part", ["Bärbel", "Möhring", "Luise"])
def test_a_token_for_a_part_does_not_keep_the_rest_of_a_value_from_being_hidden(part):
    table, text = Pseudonyms(), r"'Hi.\nBärbel Luise Möhring'|2"
    table.learn([Personal(kind="name_part", value=part)])
    sent = table.hide(text)
    table.learn([Personal(kind="name", value="Bärbel Luise Möhring")])
    hidden = table.hide_again(sent)
    assert re.sub(r"<.*?> ?", "", hidden) == r"'Hi.\n'|2" and table.restore(hidden) == text
