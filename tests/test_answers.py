"""What is typed in answer to a question is the answer, and nothing else is."""

import asyncio
import threading
import uuid

import pytest

from support.flows import Flow
from support.flows import run as run_flow
from support.gateway import serving
from support.project import until
from support.screen import opened
from support.script import call, run, together
from support.terminal import PseudoTerminal
from wakeline.core import events as e
from wakeline.core.errors import UsageError

NOT_COMMANDS = ["/usr/bin/env", "/tmp", "!important", "/etc/hosts", "/usr/bin", "/no-such-command at all"]


def question(*choices):
    return call("ask_user", question="Which one?", choices=list(choices))


@pytest.mark.slow_variants
@pytest.mark.parametrize("choices", [("1", "5", "10"), ("2 workers", "4 workers", "8 workers"), ("a", "b", "c")])
async def test_a_number_is_itself_where_no_numbers_were_shown(project, model, choices):
    model.will(question(*choices), "Noted.")
    async with serving(project) as api:
        run_id = await api.start(prompt="Ask me")
        wait = (await api.until(run_id, status="waiting"))["waiting"]
        await api.command(run_id, "resume", wait_key=wait["wait_key"], payload={"response": "3"})
        await api.until(run_id, status="completed")
    assert model.last.results == ["3"]


async def test_a_number_that_is_no_choice_is_refused_when_only_choices_will_do(project):
    flow = Flow()
    flow.start >> flow("ask_user", prompt="How many?", choices=["1", "5", "10"], allow_free_text=False)
    await run_flow(project, flow)
    with pytest.raises(UsageError, match="one of the choices"):
        await project.slash("3")


@pytest.mark.slow_variants
@pytest.mark.parametrize("text", NOT_COMMANDS)
async def test_a_browsers_text_that_only_looks_like_a_command_or_a_file_is_the_answer(project, model, text):
    model.will(question(), "Noted.")
    await project.ask()
    async with serving(project) as api:
        assert (await api.submit(project.session.journal.id, text)).status_code == 200
        await project.settled()
    assert (model.last.results, model.last.messages[-1]["role"]) == ([text], "tool")


async def test_a_real_command_runs_unless_it_is_one_of_the_choices(project, model):
    model.will(question("/clear", "/tmp"), "Noted.")
    await project.ask()
    assert "waiting" in await project.slash("/status")
    await project.slash("/clear")
    await project.settled()
    assert model.last.results == ["/clear"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("choices", "shown", "typed", "answer"),
    [
        (("1", "5", "10"), "10", "3", "3"),
        (("1", "5", "10"), "c 10", "c", "10"),
        (("red", "green", "blue"), "3 blue", "3", "blue"),
        (("/help", "/quit"), "2 /quit", "2", "/quit"),
        ((), "", "/usr/bin/env", "/usr/bin/env"),
        ((), "", "!important", "!important"),
    ],
)
async def test_in_the_app_a_label_picks_its_choice_and_other_text_is_itself(
    project, model, choices, shown, typed, answer
):
    model.will(question(*choices), "Noted.")
    async with opened(project, "Ask me") as screen:
        await screen.shows("Which one?", "below.", shown)
        await screen.send(typed)
        await screen.shows("Noted.")
    assert model.last.results == [answer]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("choices", "typed", "answer"),
    [(("1", "5", "10"), "3", "3"), (("red", "blue"), "2", "blue"), ((), "/usr/bin/env", "/usr/bin/env")],
)
async def test_a_script_answers_in_the_same_way(project, model, choices, typed, answer):
    model.will(question(*choices), "Noted.", question(*choices), "Noted again.")
    assert project.prompt("Ask me").returncode == 3
    assert (project.prompt(typed, "-c").returncode, model.last.results) == (0, [answer])
    with PseudoTerminal(project, *project.model_arguments(), "-p", "Ask me") as terminal:
        await terminal.answer("Your answer", typed)
        assert (await terminal.exit_code(), model.last.results) == (0, [answer])


def held_back(reply):
    """The model gives this reply only once the event is set."""
    release = threading.Event()
    return together(reply, hold=release), release


@pytest.mark.slow
@pytest.mark.parametrize(("asks", "shown"), [(question(), "Type your"), (run("touch made"), "Run this command")])
async def test_in_the_app_a_message_begun_before_a_card_is_queued_and_the_card_stays(project, model, asks, shown):
    reply, release = held_back(asks)
    model.will(reply, "Finished.")
    async with opened(project, "Begin") as screen:
        await screen.shows("Esc interrupts")
        await screen.type("also add")
        await until(lambda: screen.draft == "also add")
        release.set()
        await screen.shows(shown)
        await screen.type(" tests")
        await screen.press("enter")
        await screen.shows("Queued", shown)
        if shown == "Type your":
            await screen.send("the blue one")
        else:
            await screen.answer(shown, "y")
        await screen.shows("Finished.")
    assert "also add tests" in model.last.messages[-1]["content"]
    assert model.last.results == ["the blue one"] or project.has("made")


@pytest.mark.slow
async def test_a_sentence_that_starts_with_r_as_an_approval_appears_is_no_reason_for_refusing(
    project, model, monkeypatch
):
    # However busy the machine is, the typing counts as coming just after the approval, and in one go.
    monkeypatch.setattr("wakeline.tui.pending.panel._UNSEEN_S", 60)
    monkeypatch.setattr("wakeline.tui.pending.slot._ALONE_S", 60)
    reply, release = held_back(run("touch made"))
    model.will(reply, "Finished.")
    async with opened(project, "Begin") as screen:
        await screen.shows("Esc interrupts")
        await asyncio.sleep(0.5)
        release.set()
        await until(lambda: screen.app.screen.focused is not screen.app.composer.prompt)
        await screen.type("rename it")
        await until(lambda: screen.draft.endswith("it"))
        assert screen.draft == "rename it"


@pytest.mark.slow_variants
@pytest.mark.parametrize("text", ["also add tests", "/task also add tests", "!ls"])
async def test_the_gateway_lets_text_answer_only_the_wait_that_it_names(project, model, text):
    model.will(question(), "Finished.")
    await project.ask()
    async with serving(project) as api:
        body = {"command_id": uuid.uuid4().hex, "type": "submit", "payload": {"text": text, "wait_key": ""}}
        response = await api.post(f"/sessions/{project.session.journal.id}/commands", json=body)
        assert isinstance(project.state.pending, e.QuestionAsked)
        expected = {"/": (400, 0), "!": (200, 0)}.get(text[0], (200, 1))
        assert (response.status_code, len(project.state.queued)) == expected


async def test_an_approval_that_comes_while_a_message_is_read_is_not_cancelled_by_it(project, model, monkeypatch):
    reply, release = held_back(run("touch made"))
    model.will(reply, "Finished.")
    session = (await project.open()).session
    await session.messages.send("Begin")
    gather, has_asked = session.attachments.gather, threading.Event()
    monkeypatch.setattr(session.attachments, "gather", lambda *given: has_asked.wait(60) and gather(*given))
    sending = asyncio.create_task(session.messages.send("also add tests"))
    release.set()
    await session.work.idle()
    has_asked.set()
    await sending
    assert isinstance(project.state.pending, e.ApprovalRequested)
