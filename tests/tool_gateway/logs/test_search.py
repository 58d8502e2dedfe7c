import gzip

import pytest

from befund.captures import lines_of, sections_text
from tests.tool_gateway.logs.served import LOG, is_complete


def numbered_words(count):
    return ["".join(chr(ord("g") + int(digit)) for digit in f"{n:04}") for n in range(count)]


@pytest.mark.rule("S13")
async def test_repeats_are_folded_and_the_search_is_complete(log, blocks):
    capture = await log.search("NO PRICE")
    assert sections_text(capture.sections) == (
        "@ app.log\n2:2024-05-31 14:02:10 ERROR no price für Müller"
        " [2x, last line 8 at 2024-06-01 09:00:00]"
    )
    assert is_complete(capture) and is_complete(await log.search("absent"))


async def test_regex_context_window_and_tail(log, blocks):
    assert await log.numbers(r"^key\w+:|start$", regex=True) == [1, 6]
    around = [(x.number, x.context) for _, x in lines_of(await log.search("no price", context=1))]
    assert around == [(1, True), (2, False), (3, True)]
    assert await log.numbers(since="14:03", until="14:05") == [3, 4, 5, 6]
    assert await log.numbers("KeyError", until="2024-05-31") == [6]
    assert await log.numbers("error", since="2024-06-01") == [8]
    assert await log.numbers(tail=2) == [3, 4, 5, 6, 8]
    assert await log.numbers("price", tail=1) == [8]
    assert not is_complete(await log.search("price", tail=1))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
async def test_logs_as_they_are_saved_give_the_same_result(log, encoding, pack):
    clean = await log.search("müller", context=9)
    log.path.write_bytes(pack(LOG.replace("\n", "\r\n").encode(encoding)))
    saved = await log.search("müller", context=9)
    assert saved.sections == clean.sections and saved.origin.snapshot != clean.origin.snapshot


async def test_unreadable_logs_fail(log):
    for data, cause in [
        (gzip.compress(LOG.encode())[:-20], "damaged"),
        (bytes(range(256)) * 9, "text"),
    ]:
        log.path.write_bytes(data)
        assert cause in (await log.search("x")).failure
    log.path.unlink()
    assert "no such" in (await log.search("x")).failure


@pytest.mark.rule("S15")
async def test_many_lines_are_paged_or_summed_up(log):
    log.path.write_text("\n".join(f"saw {word}" for word in numbered_words(100)))
    seen, start = [], 1
    while start:
        page = await log.search("saw", from_line=start)
        assert not is_complete(page)
        seen += [line.number for _, line in lines_of(page)]
        start = page.coverage.next_offset and page.coverage.next_offset + 1
    assert seen == list(range(1, 101))
    log.path.write_text("".join(f"GET /item/{n}\n" for n in range(5000)) + "GET /rare\n")
    assert await log.numbers("get") == [1, 5001]
    summed_up = await log.search("get")
    assert summed_up.sections[0].lines[0].text == "GET /item/0 [+4999 similar, last line 5000]"
    assert not is_complete(summed_up)


async def test_long_lines_are_cut_and_controls_escaped(log):
    log.path.write_text("x " * 325_000 + "needle\0\x1b[2J \x1b[31mred" + " y" * 5000)
    capture = await log.search("needle")
    [(_, line)] = lines_of(capture)
    assert r"needle\x00 red" in line.text and line.text.count("…") == 2
    assert capture.coverage.truncated


async def test_secrets_can_be_neither_seen_nor_guessed(log, blocks):
    body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
    marker = "-----{} PRIVATE KEY-----".format
    log.path.write_text(
        f"ERROR password=red7tiger\n{marker('BEGIN')}\n{body}\nAbCd==\n{marker('END')}\nend\n"
    )
    assert await log.numbers("tiger") == await log.numbers("=r", regex=True) == []
    everything = str(await log.search()) + await log.leads("Error")
    assert not any(secret in everything for secret in ("tiger", body[:20], "AbCd"))
    assert await log.numbers("^end", regex=True) == [6]


async def test_a_tail_reaches_back_as_far_as_it_must(log, blocks):
    assert await log.numbers("start", tail=3) == [1]
    assert is_complete(await log.search("start", tail=3))


async def test_accents_match_however_they_are_composed(log):
    log.path.write_text("Mu\u0308ller came\nMüller left\n", encoding="utf-8")
    assert await log.numbers("müller") == await log.numbers("mu\u0308ller") == [1, 2]


async def test_a_message_cut_within_a_character_does_not_change_the_encoding(log):
    log.path.write_bytes("Müller came\nMüller left\n".encode() + "Mü".encode()[:-1] + b"\n")
    assert await log.numbers(pattern="müller") == [1, 2]


@pytest.mark.parametrize("size", [100, 2**18, 300_001])
async def test_holes_of_nuls_are_passed_over(log, size):
    clean = await log.search(since="14:00")
    log.path.write_bytes(bytes(size) + LOG.encode().replace(b"\n\n", b"\n\n" + bytes(500)))
    assert (await log.search(since="14:00")).sections == clean.sections


async def test_a_bare_carriage_return_ends_a_line_only_where_nothing_else_does(log, blocks):
    log.path.write_bytes(b"10%\r50%\r100%\nboom\r\n")
    assert await log.numbers("^boom$", regex=True) == [2]
    log.path.write_bytes(b"one\rtwo\rboom\r")
    assert await log.numbers("^boom$", regex=True) == [3]


async def test_without_a_hit_the_result_says_what_the_log_covers(log):
    note = (await log.search(since="2024-07-01")).coverage.note
    assert note == "the log starts at 2024-05-31 14:00:01 and ends at 2024-06-01 09:00:00"
    log.write()
    assert (await log.search("paid")).coverage.note == "the log is empty"
