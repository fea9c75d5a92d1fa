"""What all sessions have spent, and the cap on a day's."""

import asyncio
import json
import os
import threading
import time
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest

from support.project import until
from support.script import by_purpose, call, run, say
from wakeline.core import events as e
from wakeline.core.values import Body, Usage
from wakeline.host.display.usage import usage_report
from wakeline.ledger.reservations import reserve
from wakeline.ledger.store import Store

PRICE = {"input": 1, "output": 10}


def stored(session_id, workspace, *events, days_ago=0):
    """Store a session of these events, each of which may be a pair with its thread."""
    moment = datetime.now(UTC) - timedelta(days=days_ago)
    pairs = [
        each if isinstance(each, tuple) else (each, "")
        for each in (e.SessionStarted(session_id, workspace, ""), *events)
    ]
    records = [e.Record(seq, moment.isoformat(), *pair) for seq, pair in enumerate(pairs, 1)]
    store = Store.at()
    store.add(session_id, records)
    os.utime(store.folder_of(session_id) / "ledger.jsonl", (moment.timestamp(),) * 2)


def reply(model, usd):
    return e.ModelReplied(model, "", usage=Usage(1000, 10, 500, usd))


def costs(grouping, days=30):
    report = usage_report(Store.at(), days=days, daily_cap_usd=0)
    return [(row.name, row.usage.cost_usd) for row in report.rows[grouping]]


def daily_cap(project, usd):
    project.configure(budgets={"dailyCostUsd": usd}, providers={"openai": {"price": PRICE}})


def test_spending_is_added_up_by_day_project_and_model():
    request = e.ModelRequested("b/cheap", "", Body(None, 0, 0, 0))
    cut = e.ReplyCut("", usage=Usage(cost_usd=0.25))
    stored("aa", "/one", reply("a/dear", 2), (request, "review"), replace(request, model="a/dear"), (cut, "review"))
    stored("bb", "/two", reply("b/cheap", 1), e.WorkspaceMoved("/one"), reply("b/cheap", 0.5), days_ago=3)
    stored("cc", "/two", reply("a/dear", 64), days_ago=40)
    stored("dd", "/two", reply("a/dear", 2), e.SessionForked("aa"), reply("a/dear", 0.125))
    assert costs("day") == [(str(date.today()), 2.375), (str(date.today() - timedelta(days=3)), 1.5)]
    assert costs("project") == [("/one", 2.75), ("/two", 1.125)]
    assert costs("model") == [("a/dear", 2.125), ("b/cheap", 1.75)]
    assert costs("model", days=None)[0] == ("a/dear", 66.125)


def test_a_day_is_the_users_own(monkeypatch):
    stored("aa", "/one", reply("a/dear", 2))
    days = set()
    with monkeypatch.context() as patch:
        for zone in ("EAST-14", "WEST+12"):
            patch.setenv("TZ", zone)
            time.tzset()
            assert costs("day", days=1) == [(str(date.today()), 2)]
            days.add(date.today())
    time.tzset()
    assert len(days) == 2


def test_the_command_prints_tables_or_json_and_deleting_gives_no_money_back(project, capsys):
    from wakeline import main

    stored("aa", "/one\x1b[2J", reply("a/dear", 2), e.ModelReplied("c/unlisted", "", usage=Usage(5, unpriced=True)))
    stored("bb", "/private-name", reply("a/dear", 1))
    with (Store.at().folder_of("aa") / "ledger.jsonl").open("ab") as ledger:
        ledger.write(b'{"seq":4,"time":"x","type":"model_replied","v":2,"usa\n{"seq":5,"type":"model_rep')
    Store.at().spending.keep_figures_of("bb")  # As if a crash had come in the middle of deleting it.
    assert costs("model")[0] == ("a/dear", 3)
    assert main(["sessions", "delete", "bb"]) == 0
    assert b"private-name" not in project.stored_bytes()
    capsys.readouterr()

    assert main(["usage"]) == 0
    text = capsys.readouterr().out
    assert ("(deleted sessions)" in text, "at least $3.00" in text, "\x1b" in text) == (True, True, False)
    assert main(["usage", "--json", "--by", "model"]) == 0
    data = json.loads(capsys.readouterr().out)
    assert [(row["model"], row["cost_usd"], row["cost_complete"]) for row in data["by_model"]] == [
        ("a/dear", 3, True),
        ("c/unlisted", 0, False),
    ]
    assert main(["usage", "--days", "0"]) == 2
    assert main(["usage", "--workspace", str(project.root), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["total"]["calls"] == 0


@pytest.mark.wire
async def test_the_daily_cap_counts_other_sessions_of_today_alone(project, model):
    stored("aa", "/elsewhere", reply("a/dear", 0.99))
    stored("bb", "/elsewhere", reply("a/dear", 50), days_ago=1)
    daily_cap(project, 1)
    model.will(replace(run("true"), tokens=(8000, 20)), "Done.")
    await project.open(approvals="auto")
    turn = await project.ask("Go")
    assert (turn.status, len(model.requests), model.last.body["max_tokens"] < 1000) == ("limit", 1, True)
    assert ("budgets.dailyCostUsd is 1" in turn.error, "midnight" in turn.error) == (True, True)
    assert (await project.resume()).status == "limit"
    assert "$0.9982; stop at $1" in await project.slash("/budget")
    daily_cap(project, 2)
    assert (await project.resume()).status == "completed"


@pytest.mark.wire
@pytest.mark.parametrize(
    ("price", "launch", "outcome"),
    [
        ({"input": 0, "output": 0}, {}, None),
        (None, {}, "No price is known"),
        (PRICE, {"no_state": True}, "--no-state"),
    ],
)
async def test_a_free_model_goes_on_and_what_cannot_be_counted_is_not_sent(project, model, price, launch, outcome):
    stored("aa", "/elsewhere", reply("a/dear", 5))
    project.configure(budgets={"dailyCostUsd": 1}, providers={"openai": {"price": price}} if price else {})
    await project.open(launch=launch)
    turn = await project.ask("Go")
    assert len(model.requests) == (0 if outcome else 1)
    assert not outcome or (outcome in turn.error and "dailyCostUsd" in turn.error)


@pytest.mark.wire
async def test_subagents_take_turns_under_the_daily_cap_and_all_finish(project, model):
    daily_cap(project, 0.05)
    tasks = [{"task": f"Task {number}"} for number in range(3)]
    model.will(by_purpose(turn=[call("delegate", tasks=tasks), "All done."], subagent="Did it."))
    assert (await project.ask("Go")).status == "completed"
    assert costs("day") == [(str(date.today()), pytest.approx(5 * 0.0003))]


@pytest.mark.wire
async def test_a_request_waits_for_one_of_another_process_that_could_use_up_the_day(project, model):
    daily_cap(project, 0.05)
    others = reserve(Store.at().spending, wanted_usd=0.04, input_usd=0.01, cap_usd=0.05)
    await project.open()
    asking = asyncio.create_task(project.ask("Go"))
    await until(lambda: any("Waiting for another" in getattr(update, "label", "") for update in project.updates))
    assert not model.requests
    others.release()
    assert (await asking).status == "completed"


@pytest.mark.slow
@pytest.mark.wire
def test_scripts_side_by_side_stay_under_the_cap_together(project, model):
    daily_cap(project, 0.02)
    bill = []

    def use_it_all(request):
        time.sleep(0.3)
        tokens = (len(request.raw) // 4, min(request.body["max_tokens"], 800))
        bill.append(tokens[0] * 1e-6 + tokens[1] * 10e-6)
        return say("Done.", tokens=tokens)

    model.will(use_it_all)
    scripts = [project.spawn(*project.model_arguments(), "-p", "Go") for _ in range(4)]
    codes = sorted(script.wait(timeout=project.patience_s * 2) for script in scripts)
    assert (codes[0], codes[-1]) == (0, 4)
    assert 0.01 < sum(bill) <= 0.02


@pytest.mark.slow
@pytest.mark.wire
async def test_a_script_that_keeps_being_killed_reaches_the_cap(project, model):
    daily_cap(project, 0.005)
    model.will(say("So far", hold=threading.Event()))
    script = project.spawn(*project.model_arguments(), "-p", "Go")
    await until(lambda: model.requests)
    script.kill()
    script.wait()
    model.will("Done.")
    assert (project.prompt("Go").returncode, len(model.requests)) == (4, 1)
