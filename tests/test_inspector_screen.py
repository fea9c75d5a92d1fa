"""Searching the inspector's pages, and getting about in them."""

import pytest

from support.demo import make_demo
from support.screen import WIDE, opened
from support.script import call, say
from wakeline.tui.drawing.wrapping import wrap_rows
from wakeline.tui.screens.inspector.matches import JoinedRows, Matches, pattern_for

pytestmark = pytest.mark.slow
sizes = pytest.mark.parametrize("size", [(80, 24), WIDE], ids=["narrow", "wide"])
FILLER = [f"Line {number} of a long log." for number in range(300)]
LOG = "\n".join([*FILLER, "The first Needle (a.b) is here.", *FILLER, "The second needle (a.b) is here.", *FILLER])


@pytest.fixture
def demo(project):
    make_demo(project.root)
    return lambda size=WIDE: opened(project, flags={}, resume="last", size=size)


def marked(screen):
    """The text of the current match."""
    colour = screen.app.theming.palette.match.bgcolor
    strips = screen.app.screen._compositor.render_strips()
    return "".join(piece.text for strip in strips for piece in strip if piece.style and piece.style.bgcolor == colour)


@pytest.mark.parametrize("is_code", [False, True])
@pytest.mark.parametrize("width", range(4, 30, 5))
def test_a_phrase_is_found_wherever_it_is_wrapped(width, is_code):
    text = "İİİ日本語 one  Ünbreakable/long/path\ttwo\none ünbreakable/long/path two"
    matches = Matches(JoinedRows(wrap_rows(text, width, is_code=is_code)), pattern_for("one ünbreakable/long/path two"))
    assert (len(matches), matches.first_from(matches.row_of(0) + 1)) == (2, 1)


@sizes
@pytest.mark.parametrize("page", ["1 Text", "2 Request", "4 Raw"])
async def test_a_phrase_is_found_by_mouse_on_each_page(project, size, page):
    await project.ask(LOG)
    await project.close()
    async with opened(project, resume="last", size=size) as screen:
        await screen.shows("Done.")
        await screen.keys("ctrl+o")
        await screen.click(page)
        await screen.click("searches this page")
        await screen.type("needle (a.b)")
        await screen.shows("1 of 2")
        await screen.settle()
        assert marked(screen).split() == ["Needle", "(a.b)"]
        await screen.click("Later")
        await screen.shows("2 of 2", "second")
        assert marked(screen).split() == ["needle", "(a.b)"]
        await screen.click("Later")
        await screen.shows("1 of 2", "first")
        await screen.type("x")
        await screen.shows("no match")


async def test_a_search_by_keys_takes_its_letters_and_follows_to_other_pages_and_calls(demo):
    async with demo((80, 24)) as screen:
        await screen.shows("All 12 tests pass.")
        await screen.keys("ctrl+o")
        await screen.shows("Model call 4 of 4")
        await screen.type("/12 passed")
        await screen.shows("1 of 1")
        await screen.keys("escape", "2")
        await screen.shows("Model call 4 of 4", "1 of 1", 'content: "12 passed"')
        await screen.keys("p")
        await screen.shows("Model call 3 of 4", "no match")
        await screen.keys("escape")
        await screen.hides("Model call")


async def test_the_ledgers_filter_opens_an_event_at_its_match(project, model):
    project.write("log.txt", LOG)
    model.will(call("read_file", file_path="log.txt"), say(f"{LOG}\nThat is the haystack.\n" + "\n".join(FILLER)))
    await project.ask("Read it")
    await project.close()
    async with opened(project, resume="last", size=WIDE) as screen:
        await screen.keys("f4")
        await screen.click(" tools ")
        await screen.click("Filter")
        await screen.type("second needle")
        await screen.shows("1 of ")
        await screen.click(" result ")
        await screen.shows("Call finished", "1 of 1", "The second needle")
        await screen.settle()
        assert marked(screen) == "second needle"


@sizes
async def test_the_outline_opens_on_what_is_new_and_leads_to_any_message(demo, size):
    async with demo(size) as screen:
        await screen.shows("All 12 tests pass.")
        await screen.keys("ctrl+o")
        await screen.shows("7. assistant new")
        if size != WIDE:
            await screen.click("Outline")
        await screen.shows("▌+7.")
        await screen.settle()
        assert ("7. assistant new" in screen.text, "You are wakeline" in screen.text) == (True, False)
        await screen.click("1. system")
        await screen.shows("You are wakeline")
        await screen.keys("]", "]", "]")
        await screen.shows("▌ 4. read_file", "4. tool result ─")


async def test_tokens_leads_to_the_culprits_text_which_shows_the_same_count(project, model):
    project.write("log.txt", LOG)
    model.will(
        call("read_file", file_path="log.txt"), say("Read.", tokens=(31_000, 5)), say("Yes.", tokens=(31_100, 5))
    )
    await project.ask("Read it")
    await project.ask("Sure?")
    await project.close()
    async with opened(project, resume="last") as screen:
        await screen.shows("Yes.")
        await screen.keys("ctrl+o")
        await screen.click("5 Tokens")
        await screen.shows("By source")
        [row] = [line for line in screen.text.split("\n") if "read_file log.txt  " in line and "→" not in line]
        tokens = row.split("log.txt")[1].split()[0]
        await screen.click("read_file log.txt", 0)
        await screen.shows(f"~{tokens} tokens", "Line 0 of a long log")


@sizes
async def test_a_miss_is_found_in_the_table_and_any_two_calls_are_compared_by_mouse(demo, size):
    async with demo(size) as screen:
        await screen.shows("All 12 tests pass.")
        await screen.keys("ctrl+o")
        await screen.click("7 Calls")
        await screen.click("miss 0%")
        await screen.shows("Model call 3 of 4 · cache miss", "5,000 tokens missed the cache. wakeline changed nothing")
        assert "first token" in await screen.hover("First")
        await screen.click("6 Diff")
        await screen.click("Compare with another")
        await screen.click("Call 1")
        await screen.shows("From call 1 to call 3", "Only appends 4 messages.")
        await screen.click("As curl")
        await screen.shows("Copied")
        assert screen.app.clipboard.startswith("curl --no-buffer --globoff https://models.example/v1/chat/completions")
