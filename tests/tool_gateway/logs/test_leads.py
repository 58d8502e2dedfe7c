import json

import pytest

from befund.tool_gateway.logs import leads
from tests.tool_gateway.logs.served import LOG, gaps, is_complete


def noise(count):
    return [f"2024-05-31 13:00:00 INFO paid order {n}" for n in range(70_000, 70_000 + count)]


async def test_a_short_log_is_shown_whole(log):
    capture = await log.lead("Anything")
    assert is_complete(capture) and len(capture.sections[0].lines) == 7


async def test_entries_of_the_report_stand_apart_from_other_errors(log):
    log.write(*noise(2000), "2024-05-31 13:00:00 INFO paid order 170123 in 0.70123 s", LOG)
    about, others = (await log.lead("The checkout of order 70123 broke")).sections
    assert [line.number for line in about.lines] == [124] and not about.note
    assert others.note == "other recent errors" and others.lines[-1].text == "KeyError: 'vat'"


def texts(section):
    return [line.text.split(" ", 3)[3] for line in section.lines]


@pytest.mark.parametrize("report", ["Ticket 187 is urgent", "The hardware tickets escalate"])
async def test_entries_of_the_report_are_folded_only_if_they_are_the_same(log, report):
    log.write(
        *(
            f"2024-05-31 12:00:0{second} WARN escalate [hardware-187] from {step}"
            for second, step in enumerate(["4>3", "3>2", "3>2", "2>1"])
        ),
        *(f"2024-05-31 12:01:00 ERROR disk {n} is full" for n in range(3)),
        *noise(200),
    )
    about, others = (await log.lead(report)).sections
    assert texts(about) == [
        "escalate [hardware-187] from 4>3",
        "escalate [hardware-187] from 3>2 [2x, last line 3 at 2024-05-31 12:00:02]",
        "escalate [hardware-187] from 2>1",
    ]
    assert texts(others) == ["disk 0 is full [+2 similar, last line 7 at 2024-05-31 12:01:00]"]


async def test_many_similar_entries_crowd_out_no_other_and_the_rest_is_counted(log):
    retries = (f"2024-05-31 12:00:00 INFO retry {n} of job 4711" for n in range(150))
    log.write(*retries, "2024-05-31 12:00:01 INFO dropped job 4711", *noise(200))
    [section] = (await log.lead("Where is job 4711?")).sections
    *single, rest, other = texts(section)
    assert single == [f"retry {n} of job 4711" for n in range(len(single))] and single
    assert f"[+{149 - len(single)} similar, last line 150 " in rest and "dropped" in other


async def test_a_count_that_stopped_early_says_so(log):
    log.write(*["2024-05-31 12:00:00 INFO retry of job 4711"] * 300)
    capture = await log.lead("Where is job 4711?")
    assert "[200x" in capture.sections[0].lines[0].text and gaps(capture) == ["size_limit"]


async def test_an_id_is_found_anywhere_and_what_was_not_read_is_said(log, monkeypatch):
    monkeypatch.setattr(leads, "RECENT_BYTES", 1000)
    log.write("2024-05-31 12:00:00 ERROR early", *noise(20_000))
    capture = await log.lead("Where is order 70123?")
    assert [line.number for line in capture.sections[0].lines] == [125]
    assert gaps(capture) == ["size_limit"] and "early" not in str(capture)
    monkeypatch.setattr(leads, "NAME_SECONDS", -1)
    assert "time_limit" in gaps(await log.lead("Where is order 70123?"))


async def test_a_name_in_every_line_does_not_crowd_out_an_id(log):
    log.write(*(f"{line} at Contoso" for line in noise(20_000)))
    assert "order 89000 at" in await log.leads("At Contoso, order 89000 is missing")


async def test_a_name_within_a_word_of_every_line_has_no_line_read(log, monkeypatch):
    read, text_of = set(), leads._text
    monkeypatch.setattr(leads, "_text", lambda record: read.add(record.number) or text_of(record))
    log.write(*(f"{line} in time" for line in noise(2000)), "2024-05-31 13:00:00 INFO hello Tim")
    assert "hello Tim" in await log.leads("It is broken for Tim")
    assert read == {2001}


@pytest.mark.parametrize(
    "written",
    ["Tim left", "by tim_7", "by\tTim", "by \u201cTim\u201d", "by \x1b[31mTim\x1b[0m", "by Tim"],
    ids=ascii,
)
@pytest.mark.parametrize("in_docker", [False, True])
async def test_a_name_is_found_whatever_stands_beside_it(log, written, in_docker):
    def wrapped(line):
        return json.dumps({"log": f"{line}\n", "stream": "stdout", "time": "2024-05-31T13:00:00Z"})

    lines = [*noise(2000), written]
    log.write(*(map(wrapped, lines) if in_docker else lines))
    assert "tim" in (await log.lead("It is broken for Tim")).sections[0].lines[-1].text.lower()


async def test_a_field_that_says_there_is_no_error_is_no_lead(log):
    log.write(*(f'{{"msg":"paid","error":null,"n":{n}}}' for n in range(200)))
    assert await log.leads("Something is off") == ""


STRANGERS = [
    "link sent to joris.okonjek@example.net",
    "Customer Joris Okonjek paid",
    "link sent to pilar.weiss@example.net",
    "gift from joris.ferrante to edda.weiss",
]


@pytest.mark.parametrize(
    "entry",
    [
        "link sent to joris.weiss@example.net",
        "signed in: WEISS, JORIS",
        "Joris K. Weiss paid",
        "GET /find?q=Joris%20Weiss",
        'saved {"first_name": "Joris", "last_name": "Weiss"}',
    ],
)
@pytest.mark.parametrize("who", ["Joris Weiss", "Customer Joris Weiss"])
async def test_half_a_name_shows_no_stranger_however_many_share_it(log, who, entry):
    log.write(*(f"2024-05-31 13:00:00 INFO {each}" for each in [*STRANGERS * 150, entry]))
    [section] = (await log.lead(f"{who} cannot see a course")).sections
    assert [line.number for line in section.lines] == [601]


async def test_a_first_name_shows_only_somebody_whom_it_singles_out(log):
    log.write(*(f"2024-05-31 13:00:00 INFO {each}" for each in STRANGERS[:3]), *noise(200))
    assert "pilar.weiss" in await log.leads("We heard from Pilar")
    log.write(
        *(f"2024-05-31 13:00:00 INFO {x} Ferrante paid" for x in ("Edda", "Noor")), *noise(200)
    )
    assert await log.leads("We heard from Mrs Ferrante") == ""
    leads = await log.leads("It concerns Ferrante, Noor")
    assert "Noor" in leads and "Edda" not in leads


async def test_half_a_name_does_not_tie_an_error_to_the_report(log):
    log.write(
        *noise(200),
        "2024-05-31 13:00:01 ERROR payment of joris.okonjek refused",
        "2024-05-31 13:00:02 INFO retry after TimeoutError",
    )
    report = "The payment of Joris Weiss gave a Stripe TimeoutError"
    about, others = (await log.lead(report)).sections
    assert [line.number for line in about.lines] == [202]
    assert others.note == "other recent errors" and others.lines[0].number == 201
