"""Half-fixes, moves and other changes that must not end as `gone`, and fixes that must."""

import pytest

from befund.controller.probes import counting, ruling
from befund.v1 import events_pb2 as ev
from tests.controller.answers import diagnosis, lookup, opening, read, rows, search, shown
from tests.controller.test_probes import FAULT, GONE, LOGGED, PRESENT, UNKNOWN, own

__all__ = ["own"]
TRIM = "UPDATE invoice SET country = trim(country)"


async def diagnose(shop, asked, *at, **more):
    """`at` are places in the results of `asked`, as in "{0}:2"."""

    def conclude(request):
        places = [each.format(*shown(request)[-len(asked) :]) for each in at]
        cited = [each for each in places if ":none" not in each] or shown(request)[:1]
        return diagnosis(*cited, at=places) | more

    shop.bench.script(opening(*asked, done=True), conclude)
    shop.run = await shop.bench.investigate()
    assert (shop.run.status, shop.run.corrections) == (ev.STATUS_DONE, [])
    return shop.run.case.probes


def write(shop, name, text):
    (shop.folder / "repo" / name).parent.mkdir(exist_ok=True)
    (shop.folder / "repo" / name).write_text(text)


async def test_lines_that_move_out_of_a_probes_reach_are_still_there(own):
    write(own, "app/other.py", "pass\n")
    write(own, "app/fees.py", "def fee(weight):\n    return weight * FEE_PER_KILO // 1000\n")
    asked = lookup("source.search", pattern="// 1000", path_prefix="app")
    await diagnose(own, [asked], "{0}:2", verdict="code", probes=[FAULT | asked])
    (own.folder / "repo/app/fees.py").rename(own.folder / "repo/fees.py")
    assert await own.state() == PRESENT


async def test_a_probe_does_not_speak_for_a_faulty_row_that_it_never_selected(own):
    await diagnose(own, [rows()], "{0}:2", "{0}:3", probes=[FAULT], fix="Set country and net.")
    own.sql(TRIM)
    assert await own.state() == PRESENT
    own.sql("UPDATE invoice SET net = 5 WHERE id = 7002")
    assert await own.state() == GONE


async def test_a_probe_speaks_for_all_rows_of_a_place_that_it_selects_from(own):
    await diagnose(own, [rows()], "{0}:1-2", probes=[FAULT])
    own.sql(TRIM)
    assert await own.state() == GONE


async def test_a_probe_that_time_alone_can_empty_does_not_speak_for_an_unchanged_row(own):
    own.sql("ALTER TABLE invoice ADD made TIMESTAMP; UPDATE invoice SET made = datetime('now')")
    recent = rows(where="country like '% ' and made > now() - interval '7 days'")
    await diagnose(own, [rows(columns=["id", "country"])], "{0}:2", probes=[FAULT | recent])
    own.sql("UPDATE invoice SET made = datetime('now', '-8 days')")
    assert await own.state() == PRESENT


@pytest.mark.parametrize("asked", [search("// 10"), read(1, 3, "fees.py")])
async def test_two_faulty_lines_near_each_other_must_both_change(own, asked):
    text = "net_amount = net_cents // 10\nother = 1\ngross_amount = gross_cents // 10\n"
    write(own, "fees.py", text)
    await diagnose(own, [asked], "{0}:fees.py:1,3", verdict="code")
    write(own, "fees.py", text.replace("// 10", "/ 100", 1))
    assert await own.state() == PRESENT


@pytest.mark.parametrize(
    ("new", "state"),
    [
        ("RATES={'DE':19,}", UNKNOWN),
        ('RATES = {"DE": 19}  # wrong', UNKNOWN),
        ('RATES = {"DE": 19}  # this is wrong, as the ticket of last week explains', UNKNOWN),
        ('RATES = {\n    "DE": 19,\n}', UNKNOWN),
        ('RATES = {"DE ": 19}', GONE),
    ],
)
async def test_a_new_layout_or_comment_mends_no_line(own, new, state):
    await diagnose(own, [read()], "{0}:1", verdict="code")
    own.edit('RATES = {"DE": 19}', new)
    assert await own.state() == state


@pytest.mark.parametrize("asked", [rows(where="id = 7001"), rows()])
@pytest.mark.parametrize(("then", "now"), [("NULL", "'DE'"), ("'DE '", "NULL")])
async def test_a_cell_that_the_heading_holds_can_be_mended(own, asked, then, now):
    own.sql(f"UPDATE invoice SET country = {then}")
    await diagnose(own, [asked], "{0}:1")
    own.sql(f"UPDATE invoice SET country = {now}")
    assert await own.state() == GONE


async def test_a_long_cell_can_be_mended(own):
    own.sql(f"UPDATE invoice SET country = '{'far away ' * 11}' WHERE id = 7001")
    await diagnose(own, [rows()], "{0}:2")
    own.sql(TRIM)
    assert await own.state() == GONE


async def test_the_columns_that_the_fix_names_come_before_those_of_the_cause(own):
    said = {"cause": "The country is padded, so the net is not taxed.", "fix": "Trim the country."}
    await diagnose(own, [rows()], "{0}:2", **said)
    own.sql("UPDATE invoice SET net = 1")
    assert await own.state() == UNKNOWN


async def test_a_row_cited_without_its_key_is_not_removed_by_a_change_elsewhere(own):
    await diagnose(own, [rows(columns=["country", "net"])], "{0}:2")
    own.sql("UPDATE invoice SET net = 1")
    assert await own.state() == UNKNOWN
    own.sql(TRIM)
    assert await own.state() == GONE


async def test_a_duplicate_is_mended_by_removing_it(own):
    own.sql("INSERT INTO invoice VALUES (7004, 'DE ', 200)")
    await diagnose(own, [rows()], "{0}:5")
    own.sql("DELETE FROM invoice WHERE id = 7004")
    assert await own.state() == GONE


async def test_a_group_by_a_computed_value_can_be_mended(own):
    await diagnose(own, [rows(kind="count", group_by=["length(country)"])], "{0}:2")
    assert await own.state() == PRESENT
    own.sql(TRIM)
    assert await own.state() == GONE


@pytest.mark.parametrize(
    ("verdict", "at", "probes"),
    [
        ("code_and_data", ["{0}:2"], [FAULT]),
        ("code_and_data", ["{1}:5"], []),
        ("code", [], [FAULT]),
    ],
)
async def test_a_half_of_the_fault_that_has_no_place_is_never_gone(own, verdict, at, probes):
    def conclude(request):
        row, code = shown(request)[-2:]
        places = [each.format(row, code) for each in at]
        return diagnosis(f"{row}:2", verdict=verdict, at=places, probes=probes)

    own.bench.script(opening(rows(), read(), done=True), conclude)
    own.run = await own.bench.investigate()
    own.sql(TRIM) if probes else own.edit("country, 0", "country, 19")
    assert await own.state() == UNKNOWN


async def test_a_symptom_that_outlived_the_fix_is_not_gone_by_looking_twice(own, monkeypatch):
    await own.diagnose(FAULT, LOGGED)
    own.sql(TRIM)
    assert await own.state() == GONE
    own.sql("ALTER TABLE invoice RENAME TO away")
    assert await own.state() == UNKNOWN
    own.sql("ALTER TABLE away RENAME TO invoice")
    own.log(8)
    assert [await own.state(), await own.state()] == [PRESENT, UNKNOWN]
    monkeypatch.setattr(ruling, "QUIET_HOURS", 0)
    assert await own.state() == GONE


async def test_a_count_that_was_cut_is_made_up_for_by_a_whole_one(own, monkeypatch):
    monkeypatch.setattr(counting, "MOST_RECORDS", 2)
    await own.diagnose(FAULT, LOGGED)
    own.sql(TRIM)
    (own.folder / "shop.log").write_text("2026-03-09 00:00:00 INFO started\n")
    assert [await own.state(), await own.state()] == [UNKNOWN, GONE]


@pytest.mark.parametrize(
    ("asked", "at"), [(search("strip"), "{0}:none"), (lookup("source.read", path="billing.py"), "")]
)
async def test_a_comment_does_not_supply_what_was_missing(own, asked, at):
    said = {"verdict": "code", "cause": "Nothing will strip the country."}
    await diagnose(own, [asked], at or "{0}:none:strip", **said)
    own.edit("    rate =", "    # TODO: strip it\n    rate =")
    assert await own.state() == UNKNOWN
    own.edit("get(country", "get(country.strip()")
    assert await own.state() == GONE


async def test_a_probe_that_shares_only_a_joined_row_with_the_cited_one_is_dropped(own):
    own.sql("CREATE TABLE land (code TEXT PRIMARY KEY); INSERT INTO land VALUES ('DE')")
    join = [{"table": "land", "on": "land.code = trim(invoice.country)"}]
    cited = rows(join=join, columns=["id", "land.code"], where="id = 7001")
    other = FAULT | rows(join=join, where="id = 7000")
    probes = await diagnose(own, [cited], "{0}:1", probes=[other, FAULT | cited])
    assert [bool(each.dropped) for each in probes] == [True, False]


async def test_a_probe_is_kept_whatever_the_cited_row_has_computed_or_joined_to_itself(own):
    join = [{"table": "invoice b", "on": "b.country = trim(invoice.country)"}]
    twice = rows(join=join, columns=["invoice.id", "b.id"], where="invoice.id = 7001")
    computed = rows(columns=["id", "trim(country) as country"], where="id = 7001")
    for asked in (twice, computed):
        (probe,) = await diagnose(own, [asked], "{0}:1", probes=[FAULT])
        assert (probe.dropped, probe.records) == ("", 2)


async def test_a_probe_speaks_for_a_joined_row_whichever_table_comes_first(own):
    own.sql(
        "CREATE TABLE mail (id INTEGER PRIMARY KEY, invoice); INSERT INTO mail VALUES (1, 7001)"
    )
    join = [{"table": "invoice", "on": "invoice.id = mail.invoice"}]
    cited = lookup("db.query", table="mail", join=join, columns=["id", "invoice.id"])
    await diagnose(own, [cited], "{0}:1", probes=[FAULT])
    assert await own.state() == PRESENT
    own.sql(TRIM)
    assert await own.state() == GONE


async def test_a_fix_may_name_a_column_in_words(own):
    own.sql("ALTER TABLE invoice ADD tax_office_id DEFAULT 1")
    await diagnose(own, [rows()], "{0}:2", fix="Send it to the right tax office.")
    own.sql("UPDATE invoice SET net = 1")
    assert await own.state() == UNKNOWN
    own.sql("UPDATE invoice SET tax_office_id = 2")
    assert await own.state() == GONE


async def test_an_empty_probe_does_not_hide_that_half_of_the_fix_is_undone(own):
    await diagnose(own, [rows()], "{0}:2", probes=[FAULT], fix="Trim country and restore net.")
    own.sql(TRIM)
    assert "The fix names net, but" in (await own.recheck()).reason
    own.sql("UPDATE invoice SET net = 5")
    assert "The fix names" not in (await own.recheck()).reason
