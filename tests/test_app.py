"""The terminal app: turns, approvals and the prompt."""

import asyncio
import threading

import pytest
from textual import events
from textual._compositor import Compositor
from textual.widgets import TextArea

from support.documents import plain_png
from support.project import put, until
from support.screen import WIDE, opened
from support.script import call, refuse, run, say, together
from wakeline.core import events as e
from wakeline.tui.composer.prompt import Prompt
from wakeline.tui.panes import item_layout
from wakeline.tui.panes.transcript import Transcript
from wakeline.tui.pending.panel import Preview


async def test_a_task_from_message_to_answer(project, model):
    project.write("calc.py", "x = 1\n")
    finish = threading.Event()
    model.will(
        together(call("read_file", file_path="calc.py"), reasoning="Better look first."),
        call("edit_file", file_path="calc.py", pattern="1", replacement="2"),
        run("echo oh no; exit 1"),
        call("ask_user", question="Which colour?", choices=["Crimson", "Teal"]),
        say("It is **now** `2`. ", hold=finish, tokens=(1600, 20)),
    )
    async with opened(project, size=(80, 30)) as screen:
        await screen.shows("openai/scripted  react  ask")
        await screen.send("Change it")
        await screen.shows("1 - x = 1", "1 + x = 2")
        assert project.read("calc.py") == "x = 1\n"
        await screen.answer("Edit calc.py (+1 -1)?", "y")
        await screen.shows("Run this command?")
        await screen.click("Yes")
        await screen.shows("│ oh no")
        await screen.click("Teal")
        await screen.shows("It is now 2.")
        assert "Esc interrupts" in screen.text
        finish.set()
        await screen.shows("2k in 100 out")
        assert (project.read("calc.py"), model.last.results[-1]) == ("x = 2\n", "Teal")
        await screen.click("✓ Edit calc.py")
        await screen.shows("+ x = 2")
        await screen.click("Reasoning (3 words)")
        await screen.shows("Better look first.")


@pytest.mark.slow
async def test_every_answer_to_an_approval(project, model):
    model.will(*(run(f"touch {name}") for name in "abcd"), "Done.")
    async with opened(project, "Go") as screen:
        await screen.answer("? Run touch a", "n")
        await screen.answer("? Run touch b", "r")
        await screen.pilot.press(*"nay", "enter")
        await screen.answer("? Run touch c", "e")
        await screen.shows("Arguments of execute_command")
        screen.app.screen.query_one(TextArea).text = "{oops"
        await screen.pilot.press("ctrl+s")
        await screen.shows("That is not JSON")
        screen.app.screen.query_one(TextArea).text = '{"command": "touch edited"}'
        await screen.click("Use these")
        await screen.answer("These are your edited arguments.", "q")
        await until(lambda: screen.app.return_code == 0)
    assert list(project.root.iterdir()) == []
    async with opened(project) as screen:
        await screen.shows("A turn was left unfinished here: Go")
        await screen.send("/resume")
        await screen.answer("These are your edited arguments.", "a")
        await screen.shows("Done.")
    assert sorted(each.name for each in project.root.iterdir()) == ["d", "edited"]
    assert model.last.results[:2] == ["Rejected by user", "Rejected by user: nay"]


@pytest.mark.slow
async def test_typing_is_never_taken_for_an_answer(project, model):
    proposed = threading.Event()
    model.will(together(run("touch a"), hold=proposed))
    async with opened(project, "Go") as screen:
        await screen.pilot.press(*"oka")
        proposed.set()
        await screen.shows("Press Tab or click to answer.")
        await screen.pilot.press("y")
        assert screen.app.query_one(Prompt).text == "okay"
        await screen.pilot.press("ctrl+c", "tab")
        for character in "/status":  # all at once, as a terminal can deliver them
            screen.app.post_message(events.Key("slash" if character == "/" else character, character))
        await screen.pilot.press("enter")
        await screen.shows("waits for you: Run touch a")
        assert not project.has("a")


async def test_the_chat_keeps_to_its_end_though_textual_drops_a_resize(project, model):
    model.will("\n\n".join(f"Paragraph {number}." for number in range(30)))
    async with opened(project, "Go") as screen:
        await screen.shows("Paragraph 29.")
        await screen.settle()
        transcript = screen.app.query_one("Transcript")
        transcript.disable_messages(events.Resize)
        await screen.pilot.resize_terminal(80, 16)
        await screen.hides("Paragraph 29.")
        transcript.enable_messages(events.Resize)
        await screen.shows("Paragraph 29.")


async def test_escape_interrupts_and_the_cut_reply_stays(project, model):
    model.will(say("The start of it ", hold=threading.Event()), refuse(429, "Slow down", Retry_After="200"))
    async with opened(project, "Go") as screen:
        await screen.shows("The start of it")
        await screen.send("Too early")
        await screen.shows("Queued  Too early")
        await screen.pilot.press("escape")
        await screen.shows("Interrupted.")
        await until(lambda: screen.draft == "Too early")
        assert ("The start of it" in screen.text, "… cut off" in screen.text) == (True, True)
        await screen.pilot.press("enter")
        await screen.shows("Retrying in 200 s")
    async with opened(project, resume="last") as screen:
        await screen.shows("… cut off")


@pytest.mark.slow
async def test_with_no_model_the_embedded_one_is_offered_and_the_message_is_kept(project):
    async with opened(project, "Keep me", flags={}) as screen:
        await screen.answer("3.4 GB", "n")
        await screen.shows("Start Ollama or LM Studio")
        await until(lambda: screen.app.query_one(Prompt).text == "Keep me")
    assert not list(project.home.rglob("ledger.jsonl"))


async def test_a_mistyped_command_is_not_sent_and_up_recalls_it(project, model):
    async with opened(project) as screen:
        await screen.send("/hlep")
        await screen.shows("Did you mean /help?")
        await screen.pilot.press("up")
        assert screen.app.query_one(Prompt).text == "/hlep"
        await screen.pilot.press("ctrl+c", "a", "ctrl+j", "b")
        assert screen.app.query_one(Prompt).text == "a\nb"
    assert model.requests == []


async def test_outside_text_stays_text(project, model):
    nasty = "\x1b[2J\x9b31m[/x][bold]<div>\u202e日本"
    project.write(f"n{nasty.replace('/', '')}", nasty)
    model.will(together(call("list_files"), text=f"{nasty} &#x202e;\n```\n{nasty}\n```"), run(f"touch '{nasty}'"))
    await project.ask(nasty)
    await project.close()
    async with opened(project, resume="last") as screen:
        await screen.shows("Run this command?")
        seen = screen.text
        screen.app.query_one(Transcript).scroll_home(animate=False)
        await screen.shows("▎ ␛[2J")
        seen += screen.text
    assert seen.count("␛[2J<U+009B>31m[/x][bold]<div><U+202E>日本") >= 5
    assert not set(seen) & set("\x1b\x9b\u202e")


@pytest.mark.slow
async def test_only_what_is_near_the_screen_is_drawn_and_a_reader_is_left_in_place(project, monkeypatch):
    await project.ask()
    for number in range(1000):
        project.session.journal.append(e.MessageSent(f"question {number}"))
        project.session.journal.append(e.ModelReplied("m", f"answer {number}\n\n- one\n- two"))
    project.session.journal.append(e.TurnEnded("completed"))
    await project.close()
    drawn, real = [], item_layout.draw_item
    monkeypatch.setattr(
        item_layout, "draw_item", lambda item, *more, **named: drawn.append(item) or real(item, *more, **named)
    )
    async with opened(project, resume="last") as screen:
        await screen.shows("answer 999")
        assert 0 < len(drawn) < 60
        await screen.pilot.press(*["pageup"] * 5)
        await screen.settle()
        before = screen.text.split("\n")[:15]
        assert "answer 988" in screen.text
        view = screen.app.query_one(Transcript)
        view.apply(e.Record(9999, "2026-03-01T09:30:00+00:00", e.MessageSent("Something new")))
        await screen.pilot.pause(0.6)
        assert [line[:70] for line in screen.text.split("\n")[:15]] == [line[:70] for line in before]
        await screen.pilot.press(*["pagedown"] * 7)
        await screen.shows("Something new")
        assert len(drawn) < 150


def never_showing(kind, reflow):
    def instead(*arguments):
        result = reflow(*arguments)
        return result._replace(shown={each for each in result.shown if not isinstance(each, kind)})

    return instead


@pytest.mark.parametrize("resize_is_lost", [False, True])
@pytest.mark.slow
async def test_a_long_command_can_be_read_to_its_end_before_it_is_approved(project, model, monkeypatch, resize_is_lost):
    if resize_is_lost:  # as when something looks the preview up before it is laid out
        monkeypatch.setattr(Compositor, "reflow", never_showing(Preview, Compositor.reflow))
    model.will(run("touch a " + "b" * 3000 + " THE_END"))
    await project.ask()
    await project.close()
    async with opened(project, resume="last") as screen:
        await screen.shows("Run this command?", "b" * 66)
        assert "THE_END" not in screen.text
        await screen.pilot.press(*["pagedown"] * 12)
        await screen.shows("THE_END")


@pytest.mark.slow
async def test_text_sent_while_the_agent_works_is_queued_and_can_be_taken_back(project, model):
    finish = threading.Event()
    model.will(together(call("list_files"), hold=finish), "Done.")
    async with opened(project, "Go") as screen:
        await until(lambda: model.requests)
        for text in ("Regretted", "Use tabs"):
            await screen.send(text)
            await screen.shows(f"Queued  {text}")
        await screen.click("take back", 0)
        await until(lambda: screen.draft == "Regretted")
        await screen.press("ctrl+c", "up")
        await until(lambda: screen.draft == "Use tabs")
        await screen.hides("Queued")
        await screen.press("enter")
        await screen.shows("Queued  Use tabs")
        finish.set()
        await screen.shows("▎ Use tabs", "Done.")
    assert [message["role"] for message in model.last.messages[1:]] == ["user", "assistant", "tool", "user"]
    assert (model.last.messages[-1]["content"], "Regretted" in model.last.text) == ("Use tabs", False)


@pytest.mark.slow
async def test_pastes_an_image_and_a_shell_command_reach_the_model_whole(project, model, desktop):
    pasted = "".join(f"\tlíne {number}\n\n" for number in range(250)) + "\x1b[31m\n"
    put(desktop / "image", plain_png())
    async with opened(project) as screen:
        await screen.send("!echo shared-$((6 * 7))")
        await screen.shows("│ shared-42")
        await screen.type("See ")
        screen.app.post_message(events.Paste(pasted.replace("\n", "\r")))
        await screen.shows("See [Paste 1: 501 lines]")
        await screen.press("ctrl+v")
        await screen.shows("[Image 1]")
        assert model.requests == []
        await screen.press("enter")
        await screen.shows("Done.")
    note, image, message = (each["content"] for each in model.last.messages[1:])
    assert ("$ echo shared-$((6 * 7))\nshared-42" in note, message) == (True, f"See {pasted} [Image 1] ")
    assert image[0]["image_url"]["url"].startswith("data:image/png;base64,iVBORw0KGgoA")


@pytest.mark.slow
async def test_completion_of_commands_their_arguments_and_paths(project):
    project.write("src/deep/my parser.py", "")
    project.write("dist/parser.js", "")
    project.write(".gitignore", "dist\n")
    async with opened(project) as screen:
        await screen.type("/aprv")
        await screen.shows("What runs without asking")
        await screen.press("tab")
        await screen.shows("Never ask")
        await screen.press("down", "down", "enter")
        await screen.shows("react  edits")
        await screen.type("Fix @parsr")
        await screen.shows("src/deep/my parser.py")
        assert "parser.js" not in screen.text
        await screen.click("my parser.py")
        assert screen.draft == 'Fix @"src/deep/my parser.py" '
        await screen.type("@")
        await screen.shows(".gitignore")
        await screen.press("escape")
        await screen.hides(".gitignore")


@pytest.mark.slow
async def test_history_lasts_across_runs_but_keeps_no_secret_and_nothing_with_no_state(project):
    async with opened(project, no_state=True) as screen:
        await screen.send("/status")
        await screen.shows("Workspace")
        await screen.press("f5")
    assert not project.home.exists()
    async with opened(project) as screen:
        await screen.send("/budget")
        await screen.send("/rename sk-ant-" + "madeUp42" * 4)
        await screen.shows("This session is now")
    async with opened(project) as screen:
        await screen.shows("working in")
        await screen.type("a draft")
        await screen.press("up")
        assert screen.draft == "/budget"
        await screen.press("down", "home", "x", "end", "y")
        assert screen.draft == "xa drafty"
        await screen.click("drafty", shift=2)
        await screen.press("z")
        assert screen.draft == "xa drzafty"
    assert b"madeUp42" not in project.stored_bytes()


@pytest.mark.slow
async def test_a_long_turn_rings_the_bell_unless_config_says_not_to(project, monkeypatch):
    monkeypatch.setattr("wakeline.tui.app.LONG_TURN_S", 0)
    for bell, rings in ((True, 1), (False, 0)):
        project.configure(bell=bell)
        async with opened(project) as screen:
            rung = []
            screen.app.bell = lambda rung=rung: rung.append(True)
            await screen.send("!true")
            await screen.shows("✓ Run true")
            await screen.hides("Esc interrupts")
            assert len(rung) == rings


@pytest.mark.slow
async def test_the_spinner_repaints_only_itself(project, monkeypatch):
    async with opened(project) as screen:
        await screen.send("!sleep 300")
        await screen.shows("● Run sleep 300")
        await screen.settle()
        painted, real = [], Transcript.render_lines
        monkeypatch.setattr(Transcript, "render_lines", lambda view, crop: painted.append(crop) or real(view, crop))
        before = screen.app.composer.activity.elapsed_s
        await until(lambda: screen.app.composer.activity.elapsed_s > before + 1)
        assert painted == []
        await screen.press("escape")
        await screen.shows("Interrupted by the user")


@pytest.mark.slow
async def test_words_and_double_clicks_approve_nothing_by_accident(project, model, monkeypatch):
    model.will(together(*(run(f"touch {name}") for name in "abc")), "Done.")
    await project.ask()
    await project.close()
    monkeypatch.setattr("wakeline.tui.pending.panel._UNSEEN_S", 0)
    async with opened(project, resume="last") as screen:
        for words in ("wait", "stop", "actually", "you must not", "quite wrong"):
            await screen.shows("Run this command?")
            await asyncio.sleep(0.5)
            await screen.type(words)
            await until(lambda words=words: screen.draft == words)
            await screen.keys("ctrl+c", "tab")
        assert list(project.root.iterdir()) == []
        monkeypatch.setattr("wakeline.tui.pending.panel._UNSEEN_S", 3600)
        await screen.click("y Yes")
        await screen.shows("? Run touch b")
        await screen.settle()
        await screen.drag(screen.place("y Yes"))
        await screen.answer("? Run touch b", "r")
        await screen.press(*"no", "ctrl+c", "enter")
        await screen.answer("? Run touch c", "s")
        await screen.shows("Always allowed from now on: command `touch`", "Done.")
    assert model.last.results[1] == "Rejected by user"
    assert sorted(each.name for each in project.root.iterdir()) == ["a", "c"]


@pytest.mark.slow
async def test_typing_is_not_lost_to_tab_a_pane_or_a_refusal(project):
    project.write("src/unique.py", "")
    async with opened(project, size=WIDE) as screen:
        await screen.shows("working in")
        await screen.type("fix")
        await screen.keys("tab", "f5", "x")
        await screen.click("▸ src")
        await screen.type(" @uniq\t")
        await until(lambda: screen.draft == "fixx @src/unique.py ")
        screen.app.post_message(events.Paste("line\n" * 30))
        await screen.shows("[Paste 1: 30 lines]")
        await screen.press("backspace")
        assert screen.draft == "fixx @src/unique.py "
        await screen.press("ctrl+c")
        await screen.send("/tmp is full")
        await screen.shows("There is no command /tmp")
        await until(lambda: screen.draft == "/tmp is full")


@pytest.mark.slow
async def test_a_screen_opens_once_and_a_double_click_stops_at_it(project, monkeypatch):
    monkeypatch.setattr("wakeline.tui.input.click_guard.DOUBLE_CLICK_S", 3600)
    async with opened(project) as screen:
        await screen.shows("working in")
        for _ in range(2):
            screen.app.link.submit("/sessions")
        await screen.shows("This folder has no sessions yet")
        await screen.settle()
        place = screen.place("enter Open")[0] + 2, screen.place("enter Open")[1]
        await screen.drag(place)
        await screen.keys("escape")
        await screen.drag(place)  # on the model's name now
        await screen.send("/status")
        await screen.shows("Workspace")
        assert len(screen.app.screen_stack) == 1
