"""Personal values in texts, and searching by their tokens. All people here are made up."""

import pytest

from befund.captures import sections_text
from befund.errors import BefundError
from befund.pseudonyms import TOKEN, Pseudonyms
from befund.restoring import restore_lookup
from befund.v1 import tool_gateway_pb2 as pb
from tests.support.services import local_tool_gateway
from tests.tool_gateway.gateway.calls import corrections, look_up

MARKED = {
    '{"address": {"line1": "Elm Rd 7"}, "dob": "1984-11-23T00:00"}': ["Elm Rd 7", "1984-11-23"],
    r'body="{\"street\":\"Elm Rd 7\"}" tel=5550177 ok': ["Elm Rd 7", "5550177"],
    "Address(street=12 rue de la Paix, city=Paris) was not found": ["12 rue de la Paix"],
    "{'street': 'Elm Rd 7'} <dob>23.11.1984</dob>": ["Elm Rd 7", "23.11.1984"],
    "Date of birth: 23 May 1984\nAddress: Elm Rd 7": ["23 May 1984", "Elm Rd 7"],
    'params [["street", "Elm Rd 7"], ["id", 7]]': ["Elm Rd 7"],
    "INSERT INTO t (id, street) VALUES (1, 'Elm Rd 7'), (2, NULL)": ["Elm Rd 7"],
    "id, street, city\n1, Elm Rd 7, York": ["Elm Rd 7"],
    "id;Straße\n1;Elm Rd 7": ["Elm Rd 7"],
    "| id | street |\n| --- | --- |\n| 1 | Elm Rd 7 |\nThanks | Ann": ["Elm Rd 7"],
    "Check name, address\nThen Retry, Give Up\n    sock,address\nexcept A,Error 7": [],
    '{"errors": {"street": ["is too short"], "email": "invalid"}, "mobile": true}': [],
    '{"street": "Street address", "address": "10.0.0.1:80", "dob": "1970-01-01"}': [],
    'cannot resolve address: Timeout; street = form["street"]; address=db.internal': [],
}


@pytest.mark.parametrize(("text", "values"), MARKED.items())
async def test_a_name_marks_its_value_but_no_label_error_or_host(gateway, text, values):
    found = await gateway.MarkPersonal(pb.MarkPersonalRequest(texts=[text]))
    assert [each.value for each in found.personal] == values


async def test_a_token_finds_its_lines_whatever_its_escapes(sources, tmp_path):
    lines = ["Pat O'Lee paid", "name = 'Pat O''Lee'", "a.b+c@example.com", "axbbc@example.com"]
    for name in ("app.log", "repo/seen.txt"):
        (tmp_path / name).write_text("\n".join(lines))
    table, config = Pseudonyms(), {"sources": sources, "personal_patterns": ["Pat O'+Lee"]}
    async with local_tool_gateway(tools=config) as gateway:
        capture = await look_up(gateway, "log.search", {})
        table.learn(capture.personal)
        plain, quoted, address, _ = TOKEN.findall(table.hide(sections_text(capture.sections)))
        for tool, more in (("log.search", {}), ("source.search", {"path_prefix": "seen.txt"})):
            for token, numbers in ((plain, [1]), (quoted, [1, 2]), (address, [3])):
                for regex in (False, True):
                    asked = restore_lookup(table, tool, {"pattern": token, "regex": regex} | more)
                    (section,) = (await look_up(gateway, tool, asked)).sections
                    assert [line.number for line in section.lines] == numbers
        unknown = restore_lookup(table, "log.search", {"pattern": "<email#9>"})
        (refusal,) = await corrections(gateway, "log.search", unknown)
    assert "pseudonym" in refusal.hint


async def test_a_row_far_down_a_csv_log_is_read_with_its_header(gateway, tmp_path):
    rows = [f"2026-03-04 10:00:00,job{n},,,{'x' * 500}" for n in range(2500)]
    last = "2026-03-04 10:00:01,late,red7tiger,Elm Rd 7,x"
    (tmp_path / "app.log").write_text("\n".join(["time,job,password,street,more", *rows, last]))
    capture = await look_up(gateway, "log.search", {"pattern": "late"})
    assert "late,[redacted],Elm Rd 7" in sections_text(capture.sections)
    assert [each.value for each in capture.personal] == ["Elm Rd 7"]


async def test_a_misspelt_column_or_a_broken_pattern_is_refused(sources):
    async with local_tool_gateway(
        tools={"sources": sources, "personal_columns": ["byer"]}
    ) as tools:
        failure = (await look_up(tools, "db.query", {"table": "orders"})).failure
    assert "personal_columns" in failure and "near: buyer" in failure
    with pytest.raises(BefundError, match="no RE2 pattern"):
        async with local_tool_gateway(tools={"personal_patterns": ["(?<=a)b"]}) as tools:
            await tools.ListSources(pb.ListSourcesRequest())


def stored_rows(columns, *cells, origins=(), arguments="{}"):
    rows = {"name": "staff", "columns": columns, "origins": origins, "lines": [{"cells": cells}]}
    return {"call": {"arguments": arguments}, "sections": [rows]}


STORED = [
    ({"sections": [{"name": "staff", "note": "all name='Ann Lee' team='Pens'"}]}, {"Ann Lee"}),
    (stored_rows(["id", "name", "pay"], "7", "'Ann Lee'", "81200"), {"Ann Lee", "81200"}),
    (stored_rows(["a", "b"], "'Ann'", "'Pens'", origins=["staff.name", "teams.name"]), {"Ann"}),
    (stored_rows(["upper(name)", "count(name)"], "'ANN'", "4711", origins=["", ""]), {"ANN"}),
    (
        stored_rows(["x"], "'ANN'", origins=[""], arguments='{"columns":["upper(name) as x"]}'),
        {"ANN"},
    ),
    (stored_rows(["profile"], """'{"bonus": 7500, "level": 1234}'"""), {"7500"}),
    (stored_rows(["key", "value"], "'nick'", "'Annie'"), {"Annie"}),
    (stored_rows(["note"], "'Regards, Bärbel '…"), {"Bärbel"}),
]


@pytest.mark.parametrize(("capture", "values"), STORED)
async def test_a_stored_result_is_marked_by_todays_lists(capture, values):
    config = {
        "personal_columns": ["staff.name", "staff.nick"],
        "hidden_columns": ["staff.pay", "staff.profile.bonus"],
        "personal_patterns": ["Bärbel Möhring"],
    }
    async with local_tool_gateway(tools=config) as gateway:
        found = await gateway.MarkPersonal(pb.MarkPersonalRequest(stored=[capture]))
    assert {each.value for each in found.personal} == values
