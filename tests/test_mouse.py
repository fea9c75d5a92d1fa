"""The bars' buttons, tips, right clicks, and selecting text."""

import threading

import pytest

from support.demo import make_demo
from support.project import put, until
from support.screen import WIDE, opened
from support.script import Reply, say

pytestmark = pytest.mark.slow
PARAGRAPH = " ".join(f"word{number} **and** `more`" for number in range(20))
LONG_PATH = "/".join(f"folder{number}" for number in range(20))
LONG_CODE = "total = " + " + ".join(f"price_{number}" for number in range(20))


@pytest.fixture
def demo(project):
    make_demo(project.root)
    return lambda size=WIDE: opened(project, flags={}, resume="last", size=size)


async def copied(screen, text):
    try:
        await until(lambda: screen.app.clipboard == text)
    except AssertionError:
        assert screen.app.clipboard == text


async def test_a_turn_is_sent_and_stopped_with_buttons(project, model):
    hold = threading.Event()
    model.will(Reply("I am still thinking about it. " * 3, hold=hold))
    async with opened(project) as screen:
        await screen.shows(" Send ")
        assert "Stop" not in screen.text
        await screen.type("Hello")
        await screen.click(" Send ")
        await screen.shows("I am still")
        await screen.type("And also")
        await screen.click(" Send ")
        await screen.shows("Queued  And also")
        await screen.click("■ Stop")
        await screen.shows("… cut off")
        await screen.hides("■ Stop")
        assert screen.app.state.status == "interrupted"
        assert screen.draft == "And also"
    hold.set()


@pytest.mark.parametrize("size", [(80, 24), WIDE], ids=["narrow", "wide"])
async def test_themes_and_settings_are_on_the_bar_and_a_click_outside_closes_a_picker(demo, size):
    async with demo(size) as screen:
        await screen.click("Theme", 0)
        await screen.shows("dracula")
        await screen.drag((2, 12))
        await screen.hides("dracula")
        await screen.click("Settings", 0)
        await screen.shows("Save")


async def test_the_menu_begins_with_what_applies_now_and_the_cursor_skips_headings(demo):
    async with demo() as screen:
        await screen.click("Menu", 0)
        await screen.shows("Now ─", "▌/diff", "The app ─", "/theme")
        assert "/pause" not in screen.text
        await screen.click("The app ─")
        await screen.keys("up")
        assert "▌/diff" in screen.text
        await screen.type("/diff")
        await screen.hides("Now ─")
        assert screen.text.count("Review what the agent changed") == 1
        await screen.press("enter")
        await screen.shows("Hunk 1")


async def test_the_menu_offers_to_pause_while_the_agent_works(project, model):
    hold = threading.Event()
    model.will(Reply("Working", hold=hold))
    async with opened(project, "Go") as screen:
        await screen.shows("Esc interrupts")
        await screen.press("ctrl+p")
        await screen.shows("▌/pause")
        assert "/rewind" not in screen.text
    hold.set()


async def test_figures_explain_themselves_and_a_name_in_a_tip_is_not_markup(project, model):
    project.root = project.root / "[b]odd"
    project.root.mkdir()
    model.will(Reply("Done.", tokens=(1234, 56), cached=1000))
    async with opened(project, "Go", size=WIDE) as screen:
        await screen.shows("Done.", "56 out")
        assert "1,234 tokens, 1,000 of them from a cache" in await screen.hover("56 out")
        assert "The conversation fills 1,290 of" in await screen.hover("%")
        assert "ask before edits" in await screen.hover("  ask  ", shift=2)
        assert "/[b]odd" in await screen.hover("[b]odd")


async def test_a_right_click_offers_what_fits_the_item_and_is_no_left_click(demo):
    async with demo() as screen:
        await screen.right_click("Discounted totals lose", 1)
        await screen.shows("Put it in the prompt", "Rewind to here")
        assert "file to restore" not in screen.text
        await screen.click("Put it in the prompt")
        await until(lambda: screen.draft.startswith("Discounted totals"))

        await screen.right_click("All 12 tests pass.")
        await screen.click("Inspect the model call")
        await screen.shows("Model call 4 of 4")
        await screen.right_click("Model call 4 of 4")
        await screen.click("Previous", 0)
        await screen.shows("Model call 3 of 4")
        await screen.press("escape")

        await screen.right_click("○ plan", button=2)
        await screen.right_click("○ plan")
        await screen.settle()
        assert not screen.app.state.settings.plan


async def test_a_menu_in_a_corner_stays_on_the_screen_and_closes_with_a_key_or_a_click_beside_it(project):
    put(project.root / "notes.txt", "x")
    async with opened(project) as screen:
        await screen.type("A draft")
        await screen.right_click("A draft", shift=74)
        await screen.shows("Write it in your editor", "Clear the draft")
        await screen.press("escape")
        await screen.hides("Clear the draft")
        await screen.right_click("A draft")
        await screen.shows("Clear the draft")
        await screen.drag((70, 3))
        await screen.hides("Clear the draft")
        assert screen.draft == "A draft"

        await screen.click("Files", 0)
        await screen.right_click("notes.txt")
        await screen.keys("down", "down", "enter")
        await copied(screen, "notes.txt")


async def test_a_wrapped_line_is_copied_as_it_was_written(project, model):
    model.will(say(f"- {PARAGRAPH}\n\n```python\n{LONG_CODE}\nend = 1\n```\n\nSee {LONG_PATH}."))
    async with opened(project, "Go", size=(80, 40)) as screen:
        await screen.shows("folder19")
        await screen.clicks("word9", 3)
        await copied(screen, f" • {PARAGRAPH}".replace("*", "").replace("`", ""))
        x, y = screen.place("end = 1")
        await screen.drag(screen.place("total ="), (x + 7, y))
        await copied(screen, f"{LONG_CODE}\n end = 1")
        await screen.clicks("word3 ", 2, shift=2)
        await copied(screen, "word3")
        await screen.clicks("folder12", 2)
        await copied(screen, LONG_PATH)


async def test_a_double_click_on_your_message_selects_a_word_and_one_click_still_rewinds(demo):
    async with demo() as screen:
        await screen.clicks("totals lose", 2, nth=1)
        await copied(screen, "totals")
        await screen.pilot.pause(0.6)
        assert "file to restore" not in screen.text
        await screen.click("their cents", nth=1)
        await screen.shows("file to restore")
