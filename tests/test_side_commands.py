"""A `!command` while the agent works or waits."""

import threading

import pytest

from support.project import until
from support.screen import opened
from support.script import call, run, say, together
from test_attribution import Held, receipt
from wakeline.core import events as e
from wakeline.core.answers import Approve
from wakeline.core.commands import Interrupt, StopSideCommands
from wakeline.core.errors import UsageError
from wakeline.core.fold import replay
from wakeline.host.display.items import Call
from wakeline.ledger.reader import read_ledger

UNTIL_GO = "touch ../begun; until [ -e ../go ]; do sleep 0.01; done"
DOUBT = "it may be yours, made by a !command"


async def run_beside(project, command):
    await project.slash(f"!{command}")
    await until(lambda: not project.state.side_calls)


async def start_beside(project, then="true"):
    await project.slash(f"!{UNTIL_GO}; {then}")
    await until(lambda: project.has("../begun"))


async def waiting_for_approval(project, model):
    model.will(run("echo agent >> log"), "Finished.")
    assert (await project.ask()).status == "waiting"


def typed_items(project):
    return [item for item in project.handle.chat().items if isinstance(item, Call) and item.typed]


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.slow_variants
async def test_a_pending_call_stays_and_the_model_hears_after_its_result(project, model, provider):
    await project.open(provider)
    await waiting_for_approval(project, model)
    before = project.state
    await run_beside(project, "echo mine-$((6 * 7)) | tee mine")
    assert (project.state.pending, project.state.turn, len(model.requests)) == (before.pending, before.turn, 1)
    assert [(item.stage, item.output) for item in typed_items(project)] == [("ok", "mine-42\n[Exit code 0]")]

    assert (await project.answer(Approve)).response == "Finished."
    assert "mine-42" in str(model.last.messages[-1])
    assert project.state.turn.files_changed == {"log"}
    assert "mine" not in receipt(project) and "1 file changed" in receipt(project)
    await project.ask("Again")
    assert model.last.text.count("mine-42") == 1


async def test_one_that_ends_during_a_reply_only_adds_to_the_next_request(project, model):
    release = threading.Event()
    model.will(together(call("list_files"), hold=release), "Finished.")
    await project.slash("Go")
    await until(lambda: model.requests)
    await run_beside(project, "echo mine-$((6 * 7))")
    release.set()
    assert (await project.settled()).response == "Finished."
    first, second = (request.messages for request in model.requests)
    assert second[: len(first)] == first
    assert [message["role"] for message in second[len(first) :]] == ["assistant", "tool", "user"]
    assert "$ echo mine-$((6 * 7))\nmine-42" in second[-1]["content"]


async def test_one_may_outlast_the_turn_and_holds_up_only_a_rewind(project, model):
    await waiting_for_approval(project, model)
    await start_beside(project, then="echo late-$((6 * 7))")
    await project.slash("!echo second-$((1 + 1))")
    await until(lambda: len(project.state.side_calls) == 1)
    assert (await project.answer(Approve)).status == "completed"
    assert "second-2" in model.last.text and "late-" not in model.last.text
    with pytest.raises(UsageError, match="still running"):
        await project.slash("/rewind")
    project.write("../go", "")
    await until(lambda: not project.state.side_calls)
    await project.ask("And?")
    assert "late-42" in model.last.text

    await project.slash("/rewind 1 --chat")  # The model had heard of it only in the turn that this takes back.
    await project.ask("Once more")
    assert model.last.text.count("late-42") == 1


async def test_after_a_rewind_to_while_it_ran_it_is_not_shown_as_running(project, model):
    await waiting_for_approval(project, model)
    await start_beside(project)
    await project.answer(Approve)
    await project.ask("More")
    project.write("../go", "")
    await until(lambda: not project.state.side_calls)
    await project.slash("/rewind 1 --chat")
    assert [item.stage for item in typed_items(project)] == ["ok"]
    for export_format in ("markdown", "html", "bundle"):
        await project.slash(f"/export {export_format} {export_format}")
        assert "Exit code 0]" in project.read(export_format).split("until [", 1)[1].split("Finished.")[0]
        assert "may have run" not in project.read(export_format)


async def test_rules_apply_and_secrets_are_masked(project, model):
    project.add_rule("touch no")
    project.write(".env", "API_KEY=k3y-of-the-project-9f8e7d\n")
    await waiting_for_approval(project, model)
    await run_beside(project, "touch no")
    await run_beside(project, "cat .env")
    await project.answer(Approve)
    assert not project.has("no") and "Not here." in model.last.text and "API_KEY=" in model.last.text
    assert "9f8e7d" not in model.last.text and b"9f8e7d" not in project.ledger.read_bytes()


@pytest.mark.parametrize(("command", "status"), [(StopSideCommands(), "waiting"), (Interrupt(), "interrupted")])
async def test_it_can_be_stopped_alone_or_with_the_turn(project, model, command, status):
    await waiting_for_approval(project, model)
    await start_beside(project)
    await project.handle.send(command)
    assert ([item.stage for item in typed_items(project)], project.state.status) == (["interrupted"], status)


async def test_closing_stops_it_and_keeps_the_approval(project, model):
    await waiting_for_approval(project, model)
    await start_beside(project)
    await project.reopen()
    assert [item.stage for item in typed_items(project)] == ["interrupted"] and project.state.pending


async def test_beside_an_approval_from_an_earlier_run_it_is_shown_as_running(project, model):
    await waiting_for_approval(project, model)
    await project.reopen()
    await start_beside(project)
    assert [project.session.liveness.stage(item) for item in typed_items(project)] == ["running"]


async def test_what_it_changes_during_the_agents_command_is_asked_about(project):
    async with Held(project, first="echo agent >> both"):
        await run_beside(project, "echo mine >> both; touch mine")
    text = await project.slash("/rewind")
    assert DOUBT in text and (project.read("both"), project.has("mine")) == ("agent\nmine\n", True)


async def test_one_that_only_reads_or_has_ended_casts_no_doubt(project, model):
    await project.open(approvals="auto")
    await project.slash("!touch before")
    await project.settled()
    async with Held(project, first="touch agents"):
        await run_beside(project, "ls")
    await project.slash("/rewind")
    assert (project.has("before"), project.has("agents")) == (True, False)


async def test_one_in_the_background_casts_doubt_for_as_long_as_it_runs(project):
    await project.open(approvals="auto")
    await start_beside(project, then="touch mine")
    await until(lambda: project.session.runtime.services.jobs.foreground)
    await project.slash("/background")
    await project.settled()
    await project.use(run("touch ../go; until [ -e mine ]; do sleep 0.01; done"))
    assert [delta.doubt for delta in project.state.turn.files.values()] == [DOUBT]
    await until(lambda: not project.state.jobs)
    await project.use(run("touch agents"))
    assert [delta.doubt for delta in project.state.turn.files.values()] == [""]


@pytest.mark.slow
async def test_after_a_kill_its_changes_are_still_not_the_agents(project):
    async with Held(project):
        await run_beside(project, "touch mine")
        lines = project.ledger.read_bytes()
    ledger = project.ledger
    await project.close()
    ledger.write_bytes(lines)
    await project.reopen()
    await project.slash("/rewind")
    assert project.has("mine")


@pytest.mark.slow
async def test_a_ledger_cut_anywhere_resumes_and_never_runs_it_again(project, model):
    def next_step(request):
        return run("echo agent >> log") if not request.results else say("Finished.")

    await project.open()
    model.will(next_step)
    await project.ask()
    first_cut = project.state.seq + 1
    await start_beside(project, then="echo once >> ../mine")
    await project.answer(Approve)
    project.write("../go", "")
    await until(lambda: not project.state.side_calls)
    await project.ask("And?")
    ledger = project.ledger
    await project.close()
    lines = ledger.read_bytes().splitlines(keepends=True)
    for seq in range(first_cut, len(lines) + 1):
        ledger.write_bytes(b"".join(lines[:seq]))
        has_started = any(
            record.thread and isinstance(record.event, e.CallStarted) for record in read_ledger(ledger).records
        )
        await project.reopen(approvals="auto")
        if project.state.turn.unfinished:
            await project.resume()
        assert (await project.ask("Last")).status == "completed"
        assert model.last.text.count("The user ran this command") == 1, seq
        assert ("never ran" in model.last.text) != has_started, seq
        assert project.read("../mine") == "once\n"
        assert replay(read_ledger(ledger).records) == project.state
        await project.close()


@pytest.mark.slow
async def test_in_the_app_esc_stops_it_first_and_the_panel_stays(project, model):
    model.will(run("touch made"), "Finished.")
    async with opened(project) as screen:
        await screen.send("Go")
        await screen.shows("Run this command?")
        await screen.send("!echo mine-$((6 * 7)); sleep 300")
        await screen.shows("│ mine-42")
        await screen.shows("Esc stops your command")
        await screen.press("escape")
        await screen.hides("Esc stops your command")
        assert "Run this command?" in screen.text and screen.app.state.status == "waiting"
