"""Personal values and hidden keys in a database. All people here are made up."""

import json
import re

import pytest

from befund.captures import sections_text
from befund.pseudonyms import TOKEN, Pseudonyms
from befund.restoring import restore_lookup
from befund.v1 import capture_pb2 as pb
from befund.v1.tool_gateway_pb2 import FindAgainRequest
from tests.pseudonyms.reading import as_read
from tests.support.databases import execute
from tests.tool_gateway.database.selecting import selected

TABLES = """
CREATE TABLE people (id INTEGER PRIMARY KEY, name VARCHAR(80), email VARCHAR(80),
  phone VARCHAR(30), street VARCHAR(200), dob DATE, profile TEXT, note TEXT, plan VARCHAR(20));
CREATE TABLE meta (id INTEGER PRIMARY KEY, person_id INTEGER, meta_key VARCHAR(40),
  meta_value TEXT, FOREIGN KEY (person_id) REFERENCES people (id));
CREATE VIEW renamed AS SELECT id, name AS who, street AS place, dob AS since, plan AS tier,
  lower(p.phone) AS dial, profile AS more, length(street) + 1000 AS size FROM people p;
CREATE VIEW of_a_view AS SELECT id, place AS spot, substr(who, 1, 7) AS short FROM renamed;
CREATE VIEW mixed AS SELECT id, plan AS word FROM people UNION SELECT id, street FROM people;
"""
PROFILE = {"home": {"address": {"line1": "Färbergasse 12"}}, "nick": "Zwockel", "theme": "dark"}
NOTE = 'wrote from quirin.vogl@example.net about {"street": "Lerchenau 5"} at noon'
PEOPLE = [
    (1, "Quirin O'Tarpey", "quirin.tarpey(at)example.org", "5550177", "7 St. Olaf's Wynd",
     "1984-11-23", json.dumps(PROFILE), NOTE, "gold"),
    (2, "Ysolde Kranich", "y_kranich+x@example.org", "+49 151 23456789",
     "Hinterm Zeughaus 3, " + "dritter Hof links " * 7, "1992-02-29", "{}", "fine", "gold"),
    (3, "Ysolde\xa0Kranich", "yxkranich+x@example.org", "n/a", "",
     "1970-01-01", "{}", None, "free"),
]  # fmt: skip
META = [(1, 1, "billing_address_1", "Ulmenstieg 44"), (2, 1, "alias", "Brummbart")]
META += [(3, 1, "locale", "en_GB")]
TELLING = (
    "quirin|tarpey|ysolde|kranich|50177|2345678|olaf|wynd|zeughaus|dritter|1984|1992|rbergasse"
    "|zwockel|vogl|lerchen|ulmenst|brummb"
)
LISTED = ["people.name", "people.profile.nick", "meta.alias"]


def fill(db, table, rows):
    def cell(value):
        if not isinstance(value, str):
            return "NULL" if value is None else str(value)
        value = value.replace("\\", "\\\\") if db.is_mysql else value
        return "'" + value.replace("'", "''").replace('"', "¨") + "'"

    values = ",".join(f"({','.join(map(cell, row))})" for row in rows)
    execute(db.location, f"INSERT INTO {table} VALUES {values}".replace("¨", '"'))


@pytest.fixture
async def people(serve, location):
    db = await serve(location, personal_columns=LISTED)
    db.run(TABLES)
    fill(db, "people", PEOPLE)
    fill(db, "meta", META)
    return db


QUERIES = [
    *({"table": name} for name in ("people", "meta", "renamed", "of_a_view", "mixed")),
    {"table": "people", "where": "id = 1"},
    {"table": "meta", "columns": ["person.name as a", "person.street as b", "meta_value as c"]},
    *(
        {"table": table, **form}
        for table, expressions in {
            "people": "name, lower(name), upper(street), substr(phone,1,9), left(email,9), "
            "right(name,7), year(dob), date(dob), id || ':' || street, replace(name,' ',''), "
            "coalesce(street,'none'), profile->>'nick', profile->'home', "
            "profile->'home'->'address'->>'line1', substr(profile,25,30), substr(note,1,22), "
            "substr(note,19,43), replace(note,'@',''), case when id < 3 then phone end",
            "meta": "meta_value, upper(meta_value), substr(meta_value,1,7)",
            "renamed": "more->>'nick', substr(place,1,12)",
        }.items()
        for each in expressions.split(", ")
        for form in (
            {"columns": [f"{each} as x"]},
            {"group_by": each},
            {"columns": [f"min({each})", f"max({each})"]},
        )
    ),
]


async def test_no_form_of_look_up_shows_a_personal_value(people):
    calls = [("query", each) for each in QUERIES]
    calls += [("find", {"text": text}) for text in ("gold", "links", "dark", "billing", "noon")]
    calls += [("related", {"table": "meta", "id": 1, "hops": 2})]
    leaks = []
    for tool, arguments in calls:
        capture = await people.call(tool, **arguments)
        assert capture.sections, (arguments, capture.failure)
        if re.search(TELLING, text := as_read(Pseudonyms(), capture), re.IGNORECASE):
            leaks.append((arguments, text))
    assert leaks == []


async def test_nor_do_leads_records_or_rows_that_are_found_again(people):
    leads = await people.leads("Zwockel, that is Quirin O'Tarpey, lost the billing address.")
    table = Pseudonyms()
    texts = [as_read(table, *leads.captures), table.hide("Quirin O'Tarpey")]
    cited = (await people.call("query", table="people", columns=["id"])).sections[0]
    again = await people.gateway.FindAgain(FindAgainRequest(source="app", cited=cited))
    for section in [again.now, *(await selected(people, {"table": "people"}))[0]]:
        capture = pb.Capture(sections=[section], personal=section.personal)
        texts.append(as_read(Pseudonyms(), capture))
    assert all("<name#" in text for text in texts)
    assert not re.search(TELLING, "\n".join(texts), re.IGNORECASE)


async def test_unmarked_records_differ_in_nothing_but_the_marks(people):
    (marked,), coverage = await selected(people, {"table": "people"})
    assert marked.personal
    marked.ClearField("personal")
    assert await selected(people, {"table": "people"}, unmarked=True) == ([marked], coverage)


async def test_what_is_nobodys_stays_readable(people):
    columns = ["length(name)", "phone", "dob", "coalesce(note, 'no note')", "left(note, 10)"]
    columns += ["profile->>'theme'", "case when email is null then 'guest' else 'member' end"]
    captures = [
        await people.call("query", table="people", columns=columns),
        await people.call("query", table="renamed", columns=["tier", "size"]),
        await people.call("query", table="meta", group_by="meta_value"),
    ]
    text = as_read(Pseudonyms(), *captures)
    assert "1:15|'<phone#1>'|'<birthdate#1>'|'wrote from <email#1> about {" in text
    assert "at noon'|'wrote from'|'dark'|'member'" in text
    assert "3:14|'n/a'|'1970-01-01'|'no note'|NULL|NULL|'member'" in text
    assert "'gold'|1017" in text and "'en_GB'" in text


async def test_a_token_finds_just_its_rows_in_every_form(people):
    table = Pseudonyms()

    async def token(expression, key):
        capture = await people.call(
            "query", table="people", columns=[expression], where=f"id = {key}"
        )
        return TOKEN.findall(as_read(table, capture))[-1]

    async def ids(tool, **arguments):
        capture = await people.call(tool, **restore_lookup(table, f"db.{tool}", arguments))
        assert not capture.failure, arguments
        assert not re.search(TELLING, table.hide(capture.call.arguments), re.IGNORECASE)
        return [line.cells[0] for section in capture.sections for line in section.lines]

    cells = [("name", 1), ("street", 1), ("email", 1), ("email", 2), ("phone", 2), ("name", 3)]
    tokens = [(column, key, await token(column, key)) for column, key in cells]
    tokens.append(("name", 1, table.hide("Quirin O'Tarpey")))
    line = "profile->'home'->'address'->>'line1'"
    in_cell = (await token("substr(profile, 1, 60)", 1), await token(line, 1))
    assert len(set(in_cell)) == 2
    tokens += [(line, 1, each) for each in in_cell]
    for column, key, each in tokens:
        forms = [
            *("{} = '{}'", "{}={}", "{} in ('x', '{}')", "lower({}) = lower('{}')"),
            *("{} like '{}'", "{} ilike '%{}%'", "{} like '{}' escape '!'", "{} contains '{}'"),
            *("{} like '%' || '{}'", "{} ~ '^{}$'", "regexp_like({}, '{}')", "not {} != '{}'"),
        ]
        filters = [[{"column": column, "op": op, "value": each}] for op in ("=", "contains")]
        for where in [*(form.format(column, each) for form in forms), *filters]:
            found = await ids("query", table="people", columns=["id"], where=where)
            is_loose = people.is_mysql and key == 3
            assert found == [str(key)] or (is_loose and str(key) in found), where
        assert str(key) in await ids("find", text=each, tables="people")
    holds = f"""profile @> '{{"home": {{"address": {{"line1": "{in_cell[0]}"}}}}}}'"""
    assert await ids("query", table="people", columns=["id"], where=holds) == ["1"]


GUESSES = [
    *(
        {"table": "staff", "where": where}
        for where in [
            *("doc contains '61000'", "doc like '%610%'", "doc ~ '6\\d000'", "length(doc) = 90"),
            *("doc->>'salary' = '61000'", "doc->'salary' > 70000", "doc->'pay'->>'bonus' = 'b'"),
            *("""doc @> '{"salary": 61000}'""", "doc->'pay' ? 'b'", "not doc->'salary' = 61000"),
            *("doc->>'raw' contains '61'", "json_type(doc->'salary') = 'number'"),
            """doc = '{"salary": 61000}'""",
        ]
    ),
    *({"table": name} for name in ("staff", "facts", "passed_on", "taken_out")),
    {"table": "staff", "columns": ["doc->>'salary'", "substr(doc, 9, 9)", "doc->'pay'"]},
    {"table": "staff", "columns": ["sum(doc->>'salary')", "max(doc)"]},
    {"table": "staff", "columns": ["id"], "order": "doc->'salary'"},
    {"table": "passed_on", "where": "d->>'salary' = '61000'"},
    {"table": "facts", "where": "value = '61000'"},
    {"table": "facts", "group_by": "value"},
]


async def test_a_hidden_key_or_setting_cannot_be_read_or_guessed(serve, location):
    db = await serve(
        location, hidden_columns=["staff.doc.salary", "staff.doc.pay", "facts.hr.wage"]
    )
    taken = (
        "cast(doc AS json)->>'salary'"
        if db.dialect == "postgres"
        else "json_extract(doc, '$.salary')"
    )
    db.run(
        "CREATE TABLE staff (id INTEGER PRIMARY KEY, doc TEXT);"
        "CREATE TABLE facts (id INTEGER PRIMARY KEY, name VARCHAR(20), value TEXT);"
        "CREATE VIEW passed_on AS SELECT id, doc AS d FROM staff;"
        f"CREATE VIEW taken_out AS SELECT id, length({taken}) AS x FROM staff"
    )
    answers = []
    for salary, pay in ((61000, {"bonus": "b", "b": [1]}), ("8200000", None)):
        raw = json.dumps({"Salary": salary})
        document = json.dumps({"salary": salary, "pay": pay, "raw": raw, "team": "ops"})
        db.run("DELETE FROM staff; DELETE FROM facts")
        fill(db, "staff", [(1, document), (2, json.dumps({"salary": salary})), (3, "{}")])
        fill(db, "facts", [(1, "hr.wage", str(salary)), (2, "team", "ops")])
        captures = [await db.call("query", **each) for each in GUESSES]
        captures += [await db.call("find", text=text) for text in ("61000", "ops")]
        captures += [await db.call("related", table="staff", id=1)]
        captures += (await db.leads("The staff of ops with 61000 are wrong.")).captures
        answers.append([(sections_text(x.sections), x.coverage, x.failure) for x in captures])
    assert answers[0] == answers[1]
    assert [failure for *_, failure in answers[0] if failure] == []
    assert pb.GAP_KIND_REDACTED in [gap.kind for gap in answers[0][0][1].gaps]
    assert await db.ids("staff", ("doc->>'team'", "=", "ops")) == [1]


async def test_a_card_number_gets_out_of_no_number_column(db):
    card = 4111111111111111
    db.run(
        "CREATE TABLE blocked (pan BIGINT PRIMARY KEY);"
        "CREATE TABLE paid (id BIGINT PRIMARY KEY, a BIGINT, b DECIMAL(22, 2), c DOUBLE PRECISION);"
        f"INSERT INTO blocked VALUES ({card});"
        f"INSERT INTO paid VALUES (5555555555554444, {card}, {card}, {card})"
    )
    captures = [await db.call("query", table=name) for name in ("blocked", "paid")]
    for each in ("a", "b", "c"):
        captures += [
            await db.call("query", table="paid", columns=[f"{each} + 0", f"-{each}"]),
            await db.call("query", table="paid", group_by=each, columns=[f"max({each})"]),
        ]
    captures.append(await db.call("query", table="paid", columns=["a / 10", "left(b, 12)"]))
    text = "\n".join(sections_text(each.sections) + each.failure for each in captures)
    assert "111111" not in text and "5555555555554444" in text
