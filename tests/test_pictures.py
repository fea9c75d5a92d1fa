"""Every pane and screen, dark and wide, light and narrow. After `--snapshot-update`, look at what changed."""

import time

import pytest

from support.demo import MODEL, make_committable, make_demo, serve_tools
from support.project import put
from support.screen import WIDE, Screen, make_app

pytestmark = pytest.mark.slow

# What the session waits on, then pairs of a key, a click or some text to type, and what that brings up.
SCENES = {
    "chat": (None,),
    "search": (None, "ctrl+f", "Earlier", "cents", "2 of 2"),
    "plan": (None, "f3", "Add a test"),
    "ledger": (None, "f4", "Completed", "click $0.012", "decision"),
    "files": (None, "f5", "README.md", "enter", "basket.py"),
    "preview": (
        None,
        "f5",
        "README.md",
        "enter",
        "basket.py",
        "down",
        "",
        "down",
        "",
        "enter",
        "subtotal * (100 - discount) //",
    ),
    "completion": (None, "/re", "Name this session"),
    "approve-edit": ("edit", "", "// 100"),
    "approve-command": ("command", "", "Always in this session"),
    "approve-plan": ("plan", "", "Accept this plan?"),
    "edit-plan": ("plan", "e", "a step on each line"),
    "approve-python": ("python", "", "Run this Python?"),
    "subagents": ("subagent", "", "(sub-agent tests)"),
    "flow": ("flow", "", "(node Add up)"),
    "arguments": ("command", "e", "Arguments of"),
    "question": ("question", "", "To the even cent"),
    "inspector-text": (None, "ctrl+o", "the reply"),
    "inspector-request": (None, "ctrl+o", "the reply", "2", "0: {2} system", "/subtotal", "1 of "),
    "inspector-raw": (None, "ctrl+o", "the reply", "4", "POST", "/discount", "1 of "),
    "inspector-tokens": (None, "ctrl+o", "the reply", "5", "By source"),
    "inspector-diff": (None, "ctrl+o", "the reply", "6", "Only appends"),
    "inspector-calls": (None, "ctrl+o", "the reply", "7", "In all", "p", "missed the cache"),
    "rewind": (None, "/rewind", "", "enter", "1 file to restore"),
    "rewind-conflict": ("edited", "/rewind", "", "enter", "you changed it too"),
    "diff": (None, "/diff", "", "enter", "shop/basket.py was changed"),
    "diff-comment": (
        None,
        "/diff",
        "",
        "enter",
        "Hunk 1",
        "end",
        "",
        "enter",
        "Comment on",
        "Round it?",
        "",
        "enter",
        "to send",
    ),
    "commit": ("committable", "/commit", "", "enter", "Keep the cents"),
    "blame": (None, "/diff", "", "enter", "Hunk 1", "end", "", "b", "session 5f6e"),
    "load": ("snapshot", "/snapshot load start", "", "enter", "1 file to restore"),
    "servers": ("servers", "", "mcp 1/2", "/mcp", "", "enter", "[x] search_issues"),
    "approve-mcp": ("mcp", "", "Call tracker: close_issue?"),
    "sessions": (None, "ctrl+r", "1 turn"),
    "sessions-search": (None, "ctrl+r", "1 turn", "shop/TAX", "In `shop/tax"),
    "workspaces": (None, "/workspaces", "", "enter", "~/code/gone"),
    "models": (None, "/model", "", "enter", "Not reached"),
    "approvals": (None, "/approvals", "", "enter", "Never ask"),
    "settings": (None, "/settings", "", "enter", "Effort"),
    "settings-budgets": (None, "/settings", "", "enter", "Effort", "click Budgets", "A day"),
    "welcome": ("new", "", "Recent"),
    "usage": (None, "/usage all", "", "enter", "In all"),
    "replay": ("replayed", "ctrl+o", "the reply", "t", "Edit and send"),
    "setup": (None, "/setup", "", "enter", "ollama/gemma3"),
    "themes": (None, "ctrl+t", "high-contrast"),
    "help": (None, "f1", "Anywhere"),
    "right-click": (None, "right click All 12 tests", "Inspect the model call"),
    "system": (None, "/system edit", "", "enter", "You are wakeline"),
    "palette": (None, "ctrl+p", "/theme"),
}
# The screens for reviewing, and those that are seen most, are also shown the other way round.
REVIEW_SCENES = ("diff", "diff-comment", "commit", "blame", "preview", "approve-plan", "edit-plan", "sessions-search")
REVIEW_SCENES += ("welcome", "chat", "settings", "replay")
PICTURES = [(scene, *look) for scene in SCENES for look in (("tokyo", "wide"), ("paper", "narrow"))]
PICTURES += [(scene, *look) for scene in REVIEW_SCENES for look in (("tokyo", "narrow"), ("paper", "wide"))]
SIZES = {"wide": WIDE, "narrow": (80, 24)}
_KEYS = ("ctrl+", "f1", "f3", "f4", "f5", "enter", "down", "end")


async def act(screen, action):
    if action.startswith("right click "):
        await screen.right_click(action.removeprefix("right click "))
    elif action.startswith("click "):
        await screen.click(action.removeprefix("click "))
    elif action.startswith(_KEYS):
        await screen.press(action)
    else:
        await screen.type(action)


@pytest.fixture
def utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(("scene", "theme", "size"), PICTURES)
def test_picture(snap_compare, home, web, monkeypatch, utc, scene, theme, size):
    ending, *steps = SCENES[scene]
    root = home.parent.resolve() / "code" / "shop"
    make_demo(root, ending=ending)
    put(home / "config.json", {"theme": theme, "recentWorkspaces": [str(root.parent / "gone"), str(root.parent)]})
    if ending == "servers":
        serve_tools(home, root, monkeypatch)
    if ending == "committable":
        make_committable(root, monkeypatch)
    web.be_ollama("gemma3", "qwen3:1.7b-q4_K_M")
    web.pages["/v1/models"] = {"data": [{"id": "devstral"}]}
    for name in ("OLLAMA_HOST", "LM_STUDIO_API_BASE"):
        monkeypatch.setenv(name, web.url)
    for name in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GEMINI_API_BASE", "OPENROUTER_API_BASE"):
        monkeypatch.delenv(name)  # With no key they are not asked, and no port of ours shows.
    monkeypatch.setattr("wakeline.host.models.availability.find_spec", lambda _: True)
    app = make_app(root, flags={"model": MODEL}) if ending == "new" else make_app(root, resume="last")

    async def play(pilot):
        screen = Screen(pilot)
        await screen.shows("(fix-discount)")
        await screen.settle()
        for action, result in zip(steps[::2], steps[1::2], strict=True):
            await act(screen, action)
            await screen.shows(result)
            await screen.settle()
        app.screen.refresh()  # Reading its text may have drawn it without what shows through from behind.

    try:
        assert snap_compare(app, terminal_size=SIZES[size], run_before=play)
    finally:
        app.link.close()
