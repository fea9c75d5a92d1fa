"""The terminal app, driven by keys and clicks."""

import threading
from contextlib import asynccontextmanager

import pytest
from textual import events
from textual.widgets import TextArea

from support.project import until
from support.script import call, refuse, run, say, together
from wakeline.core import events as e
from wakeline.host.launch import Launch
from wakeline.tui import transcript
from wakeline.tui.app import WakelineApp
from wakeline.tui.link import HostLink
from wakeline.tui.prompt import Prompt
from wakeline.tui.transcript import Transcript


class Screen:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def shows(self, words):
        try:
            await until(lambda: words in self.text)
        except AssertionError:
            pytest.fail(f"{words!r} never appeared on:\n{self.text}")

    async def send(self, text):
        self.app.post_message(events.Paste(text))
        await until(lambda: self.app.query_one(Prompt).text.endswith(text))
        await self.pilot.press("enter")

    async def answer(self, after, key):
        await self.shows(after)
        await self.pilot.pause(0.5)  # keys are not heard in the instant after other keys
        await self.pilot.press(key)

    async def click(self, words):
        await self.shows(words)
        await self.pilot.pause(0.1)
        y, line = [(y, line) for y, line in enumerate(self.text.split("\n")) if words in line][-1]
        await self.pilot.click(offset=(line.index(words), y))


@asynccontextmanager
async def opened(project, first_message="", *, flags=None, **launch):
    link = HostLink(Launch(project.root, flags=project.flags() if flags is None else flags, **launch), None)
    app = WakelineApp(link, first_message)
    try:
        async with app.run_test(size=(80, 24)) as pilot:
            yield Screen(app, pilot)
    finally:
        link.close()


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
    async with opened(project) as screen:
        await screen.shows("openai/scripted · ask")
        await screen.send("Change it")
        await screen.shows("-x = 1")
        assert ("+x = 2" in screen.text, project.read("calc.py")) == (True, "x = 1\n")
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
        await screen.shows("+x = 2")
        await screen.click("Reasoning (3 words)")
        await screen.shows("Better look first.")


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


async def test_escape_interrupts_and_the_cut_reply_stays(project, model):
    model.will(say("The start of it ", hold=threading.Event()), refuse(429, "Slow down", Retry_After="200"))
    async with opened(project, "Go") as screen:
        await screen.shows("The start of it")
        await screen.send("Too early")
        await screen.shows("still working")
        await until(lambda: screen.app.query_one(Prompt).text == "Too early")
        await screen.pilot.press("escape")
        await screen.shows("Interrupted.")
        assert ("The start of it" in screen.text, "… cut off" in screen.text) == (True, True)
        await screen.pilot.press("enter")
        await screen.shows("Retrying in 200 s")
    async with opened(project, resume="last") as screen:
        await screen.shows("… cut off")


async def test_with_no_model_the_embedded_one_is_offered_and_the_message_is_kept(project):
    async with opened(project, "Keep me", flags={}) as screen:
        await screen.answer("3.4 GB", "n")
        await screen.shows("Start Ollama or LM Studio")
        await until(lambda: screen.app.query_one(Prompt).text == "Keep me")
    assert not project.home.exists()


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


async def test_only_what_is_near_the_screen_is_drawn_and_a_reader_is_left_in_place(project, monkeypatch):
    await project.ask()
    for number in range(1000):
        project.session.journal.append(e.MessageSent(f"question {number}"))
        project.session.journal.append(e.ModelReplied("m", f"answer {number}\n\n- one\n- two"))
    project.session.journal.append(e.TurnEnded("completed"))
    await project.close()
    drawn, real = [], transcript.draw_item
    monkeypatch.setattr(
        transcript, "draw_item", lambda item, *more, **named: drawn.append(item) or real(item, *more, **named)
    )
    async with opened(project, resume="last") as screen:
        await screen.shows("answer 999")
        assert 0 < len(drawn) < 60
        await screen.pilot.press(*["pageup"] * 5)
        await screen.pilot.pause()
        before = screen.text.split("\n")[:15]
        assert "answer 986" in screen.text
        view = screen.app.query_one(Transcript)
        view.apply(e.Record(9999, "", e.MessageSent("Something new")))
        await screen.pilot.pause(0.6)
        assert [line[:70] for line in screen.text.split("\n")[:15]] == [line[:70] for line in before]
        await screen.pilot.press(*["pagedown"] * 7)
        await screen.shows("Something new")
        assert len(drawn) < 150


async def test_a_long_command_can_be_read_to_its_end_before_it_is_approved(project, model):
    model.will(run("touch a " + "b" * 3000 + " THE_END"))
    await project.ask()
    await project.close()
    async with opened(project, resume="last") as screen:
        await screen.shows("Run this command?")
        assert "THE_END" not in screen.text
        await screen.pilot.press(*["pagedown"] * 12)
        await screen.shows("THE_END")
