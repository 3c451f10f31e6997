"""Made-up incidents, each with a false lead. The model is scripted: it is the tools and the checks that are tested."""

import gzip
import json
import re
import tracemalloc
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

import openpyxl
import pytest

from autocontext.errors import InputError
from autocontext.investigate import gathering, tables
from autocontext.investigate.desk import Desk
from autocontext.investigate.times import time_in
from autocontext.production_traces import write_jsonl
from tests.repositories import commit, git
from tests.traffic import trace

NOON = "2026-04-14 12:00"
TIMES = [datetime(2026, 4, 14, 11) + timedelta(seconds=3 * number) for number in range(2400)]


def checkout_log(layout="{:%Y-%m-%dT%H:%M:%S}Z"):
    """The cache has always been loud. The pool is what is new."""
    random = Random(0)
    for number, time in enumerate(TIMES):
        yield f"{layout.format(time)} ERROR cache miss storm, key {random.getrandbits(40):x}"
        if number == 1199:
            yield f"{layout.format(time)} INFO config reloaded: pool_size=2"
        if number >= 1200 and number % 8 == 0:
            yield f"{layout.format(time)} WARN db pool exhausted after {random.randint(900, 999)}ms"


def visits():
    """A campaign brought more visits at the same moment. Safari stopped converting."""
    random = Random(0)
    for number, time in enumerate(TIMES):
        browser, source = (
            random.choice(["chrome", "firefox", "safari"]),
            "ads" if random.random() < 0.2 + 0.1 * (number >= 1200) else "search",
        )
        yield time, browser, source, int(random.random() < (0.03 if browser == "safari" and number >= 1200 else 0.4))


def desk_of(kit, *names):
    (scratch := kit.folder / ".scratch").mkdir()
    return Desk(gathering.files(list(map(Path, names)), []), scratch, [])


@pytest.mark.parametrize(
    ("name", "layout", "saved"),
    [
        ("app.log", "{:%Y-%m-%dT%H:%M:%S}Z", str.encode),
        ("app.log", "[{:%d/%b/%Y:%H:%M:%S} +0000]", lambda text: text.replace("\n", "\r\n").encode("utf-16")),
        ("app.log.gz", "{:%b %d %H:%M:%S} host", lambda text: gzip.compress(text.encode())),
    ],
)
def test_in_a_log_the_new_line_outranks_the_loud_one(kit, name, layout, saved):
    kit.write(name, saved("\n".join(checkout_log(layout))))
    desk = desk_of(kit, name)
    _, _, first, *rest = desk.compare(name, NOON).splitlines()
    assert (first.startswith("0 before, 150 after"), "pool exhausted" in first, "pool_size=2" in rest[-1]) == (
        True,
        True,
        True,
    )
    assert f"{name}:1201: " in desk.search("POOL_size=\\d")
    assert "2,400 matching lines" in desk.search("Cache miss")


@pytest.mark.parametrize(("separator", "layout"), [(",", "{:%Y-%m-%d %H:%M:%S}"), (";", "{:%Y/%m/%d %H:%M:%S}Z")])
def test_in_a_table_the_broken_segment_outranks_the_campaign(kit, separator, layout):
    rows = [("Time", "Browser", "Source", "Converted"), *((layout.format(time), *rest) for time, *rest in visits())]
    kit.write("visits.csv", "Visits on Tuesday\n\n" + "\n".join(separator.join(map(str, row)) for row in rows))
    desk = desk_of(kit, "visits.csv")
    assert desk.compare("visits", NOON).splitlines()[2].startswith("mean converted where browser = safari: 0.")
    assert "worst=safari" in desk.sql(
        f"SELECT browser AS worst FROM visits WHERE time >= '{NOON}' GROUP BY 1 ORDER BY avg(converted) LIMIT 1"
    )


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM a",
        "ATTACH 'other.db' AS b",
        "PRAGMA query_only = 0",
        "SELECT zeroblob(1e9)",
        "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x FROM n) SELECT count(*) FROM n",
    ],
)
def test_sql_only_reads_and_is_bounded(kit, monkeypatch, query):
    monkeypatch.setattr(tables, "SECONDS_A_QUERY", 0.05)
    kit.write("a.csv", "x,y\n1,2\n")
    with pytest.raises(InputError, match="query failed"):
        desk_of(kit, "a.csv").sql(query)


def test_a_large_log_is_searched_and_not_loaded(kit):
    kit.write("big.log", "2026-04-14 11:00:00 INFO all is well here\n" * 1_000_000 + "2026-04-14 13:00:00 the needle\n")
    tracemalloc.start()
    found = desk_of(kit, "big.log").search("need.e")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ("big.log:1000001: " in found, peak < 10_000_000) == (True, True)


def wish(tool, **arguments):
    return {"tool": tool, "arguments": arguments}


def cite(source, line, quote, supports=(), contradicts=()):
    return {
        "source": source,
        "line": line,
        "quote": quote,
        "summary": "So.",
        "supports": supports,
        "contradicts": contradicts,
    }


def report(*evidence):
    return wish(
        "report",
        hypotheses=["The real cause.", "The false lead."],
        evidence=evidence,
        unknowns=[],
        next_steps=["Mend it."],
    )


def scripted(kit, *turns):
    """Each turn is a list of calls, or a function from the last results to one. The last is repeated."""

    def reply(request):
        turn = turns[min(len(request.messages) // 2, len(turns)) - 1]
        return json.dumps({"calls": turn(request.messages[-1].content) if callable(turn) else turn})

    return kit.model(reply)


def test_true_citations_count_and_invented_ones_do_not(kit):
    kit.write("logs/app.log", "\n".join(checkout_log()))
    kit.write("logs/orders.csv", "region,orders\nnorth,5\n")
    true = [
        cite("app.log", 1199, "config  reloaded: pool_size=2", [1]),
        cite("result-1", 0, "0 before, 150 after", [1]),
        cite("app.log", 1, "ERROR cache miss storm", [2]),
        cite("result-2", 0, "2,400 matching lines", [], [2]),
    ]
    invented = [
        cite("app.log", 5, "cache node 3 ran out of memory", [2]),
        cite("app.log", 50, "config reloaded: pool_size=2", [2]),
        cite("metrics.csv", 1, "cache hit rate fell", [2]),
        cite("result-1", 0, "0 before, 999 after", [2]),
        cite("result-3", 0, "why=the cache did it", [2]),
    ]
    looking = [
        wish("compare", source="app.log", time=NOON),
        wish("search", pattern="cache miss", source=""),
        wish("sql", query="SELECT 'the cache did it' AS why FROM orders"),
    ]
    model = scripted(kit, looking, [report(*true, *invented)])
    found = kit.json("investigate", "-d", "Checkout is slow", "--evidence", "logs")
    assert (len(found["evidence"]), len(found["rejected_citations"])) == (4, 5)
    assert "ran out of memory" in model.requests[2].messages[-1].content
    assert [(one["status"], one["confidence"]) for one in found["hypotheses"]] == [
        ("supported", 0.692),
        ("contradicted", 0.077),
    ]
    assert (found["evidence"][0]["place"], found["evidence"][2]["is_red_herring"]) == ("line 1201", True)
    assert kit.json("analyze", "--id", found["id"])["headline"] == "Most likely (69%): The real cause."


def test_a_commit_and_a_trace_are_cited_by_id_and_secrets_stay_home(kit):
    commit(
        kit,
        {
            "settings.py": "TIMEOUT = 30\n",
            ".env": "A=hunter2\n",
            "logs/.env": "B=hunter2",
            "logs/a.log": "password=hunter2\n",
        },
    )
    commit(kit, {"settings.py": "TIMEOUT = 0.3\n"})
    guilty = git("rev-parse", "HEAD")[:10]
    commit(kit, {"README.md": "Risky rewrite of the client!\n"})
    write_jsonl([trace(), failed := trace(outcome={"error": {"type": "timeout", "message": "after 0.3 s"}})])
    kit.json("traces", "ingest")

    def conclude(results):
        lines = (int(re.search(rf"{name}:(\d+): .*0\.3", results)[1]) for name in ("git", "traces"))
        return [
            report(cite("git", next(lines), "+TIMEOUT = 0.3", [1]), cite("traces", next(lines), "after 0.3 s", [1]))
        ]

    model = scripted(
        kit,
        [wish("search", pattern="timeout", source=""), wish("search", pattern="hunter|password", source="")],
        conclude,
    )
    found = kit.json("investigate", "-d", "Calls time out", "--include", "git,traces", "--evidence", "logs")
    assert [one["place"] for one in found["evidence"]] == [f"commit {guilty}", failed["traceId"]]
    assert (found["conclusion"]["confidence"], "hunter2" in str(model.requests)) == (0.818, False)


def test_with_no_evidence_nothing_is_claimed(kit):
    kit.model(lambda request: json.dumps({"hypotheses": ["A.", "B."], "unknowns": [], "next_steps": ["Get the logs."]}))
    done = kit.run("investigate", "-d", "why did conversion drop")
    assert all(
        part in done.stdout for part in ("No evidence was given", "A. (untested)", "What to collect\n- Get the logs.")
    )


def test_no_report_is_a_failure(kit):
    scripted(kit, [wish("read", source="nowhere")])
    done = kit.run("investigate", "-d", "Why?", "--evidence", kit.write("a.log", "text"), "--max-steps", 2)
    assert (done.exit_code, done.stdout.startswith("It failed")) == (1, True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--evidence", "absent"], "no file"),
        (["--include", "runs"], "no runs"),
        (["--browser-url", "http://127.0.0.1"], "is off"),
    ],
)
def test_bad_evidence_costs_nothing(kit, options, cause):
    model = scripted(kit, [])
    assert (cause in kit.run("investigate", "-d", "Why?", *options).stderr, model.requests) == (True, [])


@pytest.mark.parametrize("cells", ["1.000,50;2.500,25", "1 000,5;2500,25", "1,000.50;$2,500.25", "1.200;2300,75"])
def test_numbers_as_people_write_them(kit, cells):
    kit.write("sales.csv", "region;revenue\n" + "".join(f"north;{cell}\n" for cell in cells.split(";")))
    assert "total=3500.75" in desk_of(kit, "sales.csv").sql("SELECT sum(revenue) AS total FROM sales")


@pytest.mark.parametrize(
    "text", ["2026-03-14 03:00:00 PM", "2026-03-14 07:00:00 PST", "14.03.2026 15:00", "1773500400123"]
)
def test_times_as_people_write_them(kit, text):
    kit.write("a.csv", f"created_at,kind\n{text},x\n")
    assert "=2026-03-14 15:00:00" in desk_of(kit, "a.csv").sql("SELECT created_at FROM a")


def test_the_turn_of_a_day_is_no_change(kit):
    kit.write("a.log", "Tue Mar 31 23:00:00 host tick\n" * 50 + "Wed Apr  1 01:00:00 host tick\n" * 50)
    assert "Nothing differs" in desk_of(kit, "a.log").compare("a.log", "2026-04-01")


def test_secrets_in_columns_and_keys_reach_no_tool(kit):
    kit.write("users.csv", "user,password\nada,hunter2\n")
    kit.write("app.yaml", f"key: |\n  -----BEGIN PRIVATE KEY-----\n  {'hunterZ9' * 8}\nurl: /a?token=hunter2\n")
    desk = desk_of(kit, "users.csv", "app.yaml")
    assert "hunter" not in desk.overview() + desk.search("hunt") + desk.read("app.yaml") + desk.sql(
        "SELECT * FROM users"
    )


def test_a_secret_column_stays_home_even_if_its_table_cannot_be_loaded(kit):
    kit.write("a.csv", "user;password\nzoë;hunter2\n".encode("cp1252"))
    kit.write("b.csv.gz", gzip.compress(b"user,password\nada,hunter2\n"))
    kit.write("c.log", "Started.")
    desk = desk_of(kit, "a.csv", "b.csv.gz", "c.log")
    assert ("hunter" in desk.overview() + desk.search("hunt"), "a.csv is left out" in desk.overview()) == (False, True)


@pytest.mark.parametrize(
    "line",
    [
        '::1 - [17/Apr/2026:12:00:00 +0000] "GET /?d=2020-01-01"',
        "2026-04-17 14:00:00+02 ok",
        "1000234567 2026-04-17 12:00:00 ERROR",
        '{"msg":"for 2026-04-01","time":"2026-04-17T12:00:00Z"}',
        '{"ts": 1776427200, "for": "2020-01-01"}',
    ],
)
def test_a_line_has_its_own_time_and_not_one_that_it_mentions(line):
    assert time_in(line).isoformat() == "2026-04-17T12:00:00+00:00"


def test_a_search_ignores_case_in_any_alphabet(kit):
    kit.write("a.log", "ok\nÉchec\n")
    assert "a.log:2: Échec" in desk_of(kit, "a.log").search("échec")


def test_tokens_in_a_json_log_are_hidden_and_a_mention_of_one_is_not(kit):
    kit.write("a.log", json.dumps({"accessToken": "hunter2", "authorization": "hunter3", "cookie": "sid=hunter4"}))
    kit.write("b.csv.gz", gzip.compress(b"user,error\nada,invalid_token\n"))
    seen = desk_of(kit, "a.log", "b.csv.gz").overview()
    assert ("hunter" in seen, "invalid_token" in seen) == (False, True)


def latencies(header, row):
    rows = (row.format(time, 100 + 400 * (number >= 1200) + number % 3) for number, time in enumerate(TIMES))
    return "\n".join([header, *rows, ""])


def test_words_among_numbers_are_kept_apart(kit):
    kit.write("t.csv", latencies("время,задержка", "{:%F %T},{}") + "2026-04-14 13:00,timeout\n2026-04-14 13:00,#N/A")
    desk = desk_of(kit, "t.csv")
    assert "mean задержка: 101 before, 501 after" in desk.compare("t.csv", NOON)
    assert "slow=1200 | odd=timeout" in desk.sql("SELECT sum(задержка > 300) slow, max(задержка_text) odd FROM t")


def test_a_table_is_cut_by_the_time_that_is_meant(kit):
    kit.write("apart.csv", latencies("date,time,latency", "{0:%F},{0:%T},{1}"))
    kit.write("two.csv", latencies("signed_up,visited_at,latency", "2026-01-01 09:00,{:%F %T},{}"))
    desk = desk_of(kit, "apart.csv", "two.csv")
    assert "1,200 rows before, 1,200 after" in desk.compare("apart.csv", NOON)
    with pytest.raises(InputError, match="signed_up, visited_at"):
        desk.compare("two.csv", NOON)
    assert "1,200 rows before, 1,200 after" in desk.compare("two.csv", NOON, "visited_at")


@pytest.mark.parametrize(
    "text",
    [
        *(f"2026-04-14{gap}12:00" for gap in ("\t", ", ", "  ", ";")),
        *(f"2026-04-14 14:00 {zone}" for zone in ("UTC+2", "UTC+02:00", "+0200")),
        "14 Apr 2026, 12:00",
        "Tue Apr 14 2026 17:30:00 GMT+0530 (India Standard Time)",
    ],
)
def test_a_clock_is_read_however_it_is_set_off(text):
    assert f"{time_in(text):%F %R}" == NOON


def test_each_sheet_is_a_table(kit):
    book = openpyxl.Workbook()
    for name in ("April", "May"):
        sheet = book.create_sheet(name)
        sheet.append(["id", "sales", "message"] if name == "April" else ["day", "sales"])
        sheet.append([1, len(name)])
    book.save("m.xlsx")
    assert "sales=3" in desk_of(kit, "m.xlsx").sql("SELECT sales FROM m_may")
