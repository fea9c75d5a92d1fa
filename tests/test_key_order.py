"""Keys act in the order typed, also when a slow connection delivers them all at once."""

import pytest
from textual._xterm_parser import XTermParser

from support.project import until
from support.screen import opened
from support.script import run
from support.terminal import PseudoTerminal

LEFT, RIGHT, UP, HOME, END, DELETE = (f"\x1b[{code}" for code in ("D", "C", "A", "H", "F", "3~"))
ESCAPE = "\x1b[27u"  # as terminals send it that can tell it from Alt
BACKSPACE, CTRL_C, CTRL_D, CTRL_F, CTRL_P, CTRL_U, CTRL_V, CTRL_W = "\x7f\x03\x04\x06\x10\x15\x16\x17"


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


BURSTS = {
    f"abcx{BACKSPACE}": "abc",
    f"abx{BACKSPACE}d": "abd",
    f"xabe{HOME}{DELETE}{END}!": "abe!",
    f"af{LEFT}b{RIGHT}g": "abfg",
    f"one two{CTRL_W}three": "one three",
    f"wrong{CTRL_U}right": "right",
    f"wrong{CTRL_C}cleared": "cleared",
    f"xy{HOME}{CTRL_D}": "y",
    f"a{pasted('bx')}{BACKSPACE}{LEFT}{pasted('c')}": "acb",
    "see @note\tplease": "see @notes.txt please",
    f"see @note{ESCAPE}{BACKSPACE}": "see @not",
}


def burst(screen, data):
    for event in XTermParser().feed(data):
        screen.app.post_message(event)


@pytest.mark.slow_variants
@pytest.mark.parametrize("data", BURSTS, ids=BURSTS.values())
async def test_a_burst_edits_the_message_before_enter_sends_it(project, data):
    project.write("notes.txt", "")
    async with opened(project) as screen:
        await screen.shows("working in")
        burst(screen, f"{data}\rnextx{BACKSPACE}")
        await until(lambda: screen.app.composer.prompt.sent)
        assert screen.app.composer.prompt.sent == [BURSTS[data]]
        await until(lambda: screen.draft == "next")


@pytest.mark.slow
async def test_enter_waits_for_the_clipboard(project, desktop):
    (desktop / "text").write_text("copied")
    async with opened(project) as screen:
        await screen.shows("working in")
        burst(screen, f"a {CTRL_V} b\r")
        await until(lambda: screen.app.composer.prompt.sent)
        assert screen.app.composer.prompt.sent == ["a copied b"]


@pytest.mark.slow
async def test_keys_follow_the_focus_into_a_dialog_and_out_again(project):
    async with opened(project) as screen:
        await screen.shows("working in")
        burst(screen, f"{CTRL_P}/budgexx{BACKSPACE}{BACKSPACE}t\rafter")
        await until(lambda: screen.draft.endswith("after"))
        assert (screen.app.composer.prompt.sent, screen.draft) == ([], "after")
        await screen.shows("Task budget")


@pytest.mark.slow
async def test_keys_follow_the_focus_into_the_search_and_out_again(project):
    async with opened(project) as screen:
        await screen.shows("working in")
        burst(screen, f"{CTRL_F}sought{ESCAPE}typed.")
        await until(lambda: screen.draft.endswith("."))
        assert (screen.draft, list(screen.app.query("Search"))) == ("typed.", [])


@pytest.mark.slow
async def test_a_reason_for_refusing_is_corrected_before_it_is_sent(project, model):
    model.will(run("touch made"), "Fine.")
    async with opened(project, "Begin") as screen:
        await screen.answer("Run this command", "down")
        burst(screen, f"rtoo riskx{BACKSPACE}y\r")
        await screen.shows("Fine.")
    assert model.last.results == ["Rejected by user: too risky"]


@pytest.mark.slow
async def test_bursts_on_a_real_terminal(project, model):
    project.write("notes.txt", "")
    model.will(*(f"Reply{number}." for number in range(len(BURSTS))), run("touch made"), "Fine.")
    with PseudoTerminal(project, *project.model_arguments()) as terminal:
        last = "working in"
        for number, data in enumerate(BURSTS):
            await terminal.answer(last, data)
            last = f"Reply{number}."
        await terminal.answer(last, "Make it")
        said = [each["content"] for each in model.requests[len(BURSTS) - 1].messages if each["role"] == "user"]
        assert set(BURSTS.values()) <= set("\n".join(said).split("\n"))
        await terminal.answer("Run this command", "\x1bnot that")  # Esc, in a terminal that sends it as it does Alt
        await until(lambda: terminal.screen and "not that" in model.last.text)
        assert "the user interrupted the turn" in model.last.results[-1]
