"""What the app opens on, how its panes share the room, and the settings screen."""

import json

import pytest

from support.demo import make_demo
from support.project import put, until
from support.screen import WIDE, opened
from support.script import call, run

pytestmark = pytest.mark.slow


async def test_the_welcome_says_what_was_loaded_and_its_lines_can_be_clicked(project, model):
    make_demo(project.root)
    project.write("AGENTS.md", "Be brief.")
    project.add_rule("never")
    async with opened(project) as screen:
        await screen.shows("working in", "Model   openai/scripted", "AGENTS.md, ", " skills, 1 rule", "/review now")
        await screen.click("Run the tests, and fix")
        await until(lambda: screen.draft == "Run the tests, and fix what fails")
        assert not model.requests
        await screen.click("Send")
        await screen.shows("Done.", "working in")
        assert "Recent" not in screen.text
        await screen.send("/new")
        await screen.click("Where is tax worked out?")
        await screen.shows("In shop/tax.py.")


async def test_empty_panes_stay_small_and_a_wide_terminal_shows_all_four(project, model):
    model.will(call("update_plan", todos=[{"content": "Look around", "status": "in_progress"}]), "Done.")
    async with opened(project, size=WIDE) as screen:
        await screen.shows("working in", "None yet")
        panes = screen.app._panes.panes
        assert all(pane.size.area for pane in panes.values())
        assert (panes["ledger"].size.width < WIDE[0] / 6, panes["plan"].size.height) == (True, 2)
        await screen.send("Plan it")
        await screen.shows("Look around", "Done.")
        assert (panes["ledger"].size.width > WIDE[0] / 4, panes["plan"].size.height > 8) == (True, True)


async def test_shrinking_the_terminal_keeps_the_chat(project):
    project.write("notes.txt", "")
    async with opened(project, size=(120, 30)) as screen:
        await screen.shows("working in")
        await screen.keys("f5")
        await screen.shows("notes.txt")
        await screen.pilot.resize_terminal(80, 24)
        await screen.hides("notes.txt")
        await screen.type("typed")
        await screen.shows("working in", "typed")


async def test_a_long_approval_has_half_of_a_small_screen(project, model):
    model.will(call("write_file", file_path="long.txt", content="".join(f"row {n}.\n" for n in range(1, 60))), "Done.")
    async with opened(project, "Write it") as screen:
        await screen.shows("row 11.", "more lines below", "y Yes", "Always in this workspace", "describe a task")
        await screen.answer("row 11.", "y")
        await screen.shows("Done.", "╭")


async def test_the_ledger_has_a_row_for_each_step_which_opens_to_its_events(project, model):
    model.will(run("echo one"), call("read_file", file_path="missing"), "All done.")
    async with opened(project, "Go", flags=project.flags(approvals="auto"), size=(120, 40)) as screen:
        await screen.shows("▸ Go", "▸ Run echo one", "▸ Read missing", "▸ All done.", "120 tok", "Completed, 3 model")
        assert "decision" not in screen.text
        await screen.click("▸ Run echo one")
        await screen.shows("▾ Run echo one", "decision", "result")
        await screen.keys("f7")
        await screen.shows("Plan on")
        await screen.click("decision")
        await screen.shows("Call decided")
        await screen.keys("escape")
        await screen.right_click("▸ Read missing")
        await screen.shows("Show its events")
        await screen.click("Inspect")
        await screen.shows("Model call 2 of 3")


async def test_settings_are_switched_by_mouse_and_apply_to_the_open_session(project, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", "127.0.0.1:9")
    put(project.home / "config.json", {"effort": "low", "providers": {"ollama": {"baseURL": "http://127.0.0.1:8"}}})
    async with opened(project) as screen:
        await screen.click("Settings", 0)
        await screen.click(" edits ", 0, shift=1)
        await screen.shows("Read and edit freely")
        await screen.click("○──")
        await screen.click(" default ", shift=1)
        await screen.click("Addresses")
        await screen.shows("OLLAMA_HOST is set, and wins")
        assert "11434" not in screen.text
        await screen.click("^s Save")
        await screen.shows("● review", "edits")
        assert screen.app.state.settings.effort is None
    saved = json.loads((project.home / "config.json").read_text())
    assert (saved["approvals"], saved["review"], "effort" in saved, "plan" in saved) == ("edits", True, False, False)


async def test_picking_the_saved_mode_brings_the_session_back_to_it(project):
    async with opened(project, "/settings", flags=project.flags(approvals="auto")) as screen:
        await screen.shows("This session has auto")
        await screen.click("strict  ask", shift=9)
        await screen.click("^s Save")
        await screen.shows("react  ask")
