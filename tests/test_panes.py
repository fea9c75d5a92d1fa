"""The panes and screens, each used with the mouse alone and with the keyboard alone."""

import json
import shutil

import pytest

from support.checked_model import checked_model
from support.demo import ANSWER, make_demo
from support.project import put, session_of, until
from support.screen import WIDE, opened
from wakeline.core import events as e

CODE = "return round(subtotal * (100 - discount) / 100, 2)"
sizes = pytest.mark.parametrize("size", [(80, 24), WIDE], ids=["narrow", "wide"])


@pytest.fixture
def demo(project):
    make_demo(project.root)
    project.configure(unknownField={"kept": True})

    def open_it(size=WIDE):
        return opened(project, flags={}, resume="last", size=size)

    return open_it


def config(project):
    return json.loads((project.home / "config.json").read_text())


async def copied(desktop, text):
    await until(lambda: (desktop / "text").exists() and (desktop / "text").read_text() == text)


async def modes(screen, plan, review):
    await screen.shows(f"{'○●'[plan]} plan", f"{'○●'[review]} review")
    assert (screen.app.state.settings.plan, screen.app.state.settings.review) == (plan, review)


@sizes
@pytest.mark.slow
async def test_a_day_with_the_mouse_alone(project, demo, desktop, size):
    async with demo(size) as screen:
        await screen.click("copy")
        await copied(desktop, CODE)
        x, y = screen.place("All 12 tests pass.")
        await screen.drag((x + 4, y), (x + 12, y))
        await copied(desktop, "12 tests")

        await screen.click("#24")
        await screen.click("24 reply")
        await screen.shows("Model call 4 of 4", "the reply ─")
        await screen.click("2 Request")
        await screen.click("1: {2} user")
        await screen.click("content:")
        await screen.shows("│ Discounted totals lose their cents.")
        await screen.click("4 Raw")
        await screen.click("Previous")
        await screen.shows("Model call 3 of 4", '{"model": "anthropic/')
        await screen.click("Copy")
        await until(lambda: (desktop / "text").read_text().startswith('{"model"'))
        assert len(json.loads((desktop / "text").read_text())["messages"]) == 6
        await screen.click("Close")
        await screen.click(" gate ")
        await screen.hides(" result ")
        await screen.shows("allowed by user")

        if size != WIDE:
            await screen.click("Files", 0)
        await screen.click("▸ shop")
        await screen.click("  basket.py")
        await screen.shows("// 100, 2)")
        await screen.click("2 File")
        await screen.shows("from decimal import Decimal")
        await screen.click("Attach")
        await until(lambda: screen.draft == "@shop/basket.py ")

        await screen.click("○ plan")
        await modes(screen, True, False)
        await screen.click("○ review")
        await screen.click("● plan")
        await modes(screen, False, True)
        await screen.click("  ask", shift=2)
        await screen.click("strict")
        await screen.shows("react  strict")

        await screen.click("Menu")
        await screen.shows("/theme")
        await screen.click("/theme")
        await screen.click("daylight")
        await until(lambda: not screen.app.current_theme.dark)
        assert "theme" not in config(project)
        await screen.click("Keep")
        await until(lambda: config(project).get("theme") == "daylight")
    assert config(project)["unknownField"] == {"kept": True}


@sizes
@pytest.mark.slow
async def test_a_day_with_the_keyboard_alone(project, demo, desktop, size):
    async with demo(size) as screen:
        await screen.shows("All 12 tests pass.")
        await screen.keys("f2", "up", "1")
        await copied(desktop, CODE)
        await screen.keys("c")
        await copied(desktop, ANSWER)
        await screen.keys("up", "up", "up", "up", "enter")
        await screen.shows("// 100, 2)")
        await screen.keys("e")
        await screen.shows("▾ ", "15 result")
        await screen.keys("down", "enter", "down", "enter")
        await screen.shows("Model call 3 of 4", "the reply ─")
        await screen.keys("2", "down", "down", "down", "right", "down", "down", "enter")
        await screen.shows("│ Discounted totals lose their cents.")
        await screen.keys("v")
        await copied(desktop, "Discounted totals lose their cents. Find out why, and fix it.")
        await screen.keys("n", "6")
        await screen.shows("Model call 4 of 4", "Only appends 3 messages")
        await screen.keys("4", "s", *"x.json", "enter")
        await screen.shows("Saved to")
        assert json.loads(project.read("x.json"))["messages"][-2]["content"] == "12 passed"
        await screen.keys("escape", *"12 pass")
        await screen.hides("allowed by")
        await screen.shows("ok: 12 passed")

        await screen.keys("f5", "right", "down", "down", "enter")
        await screen.shows("1 Changes")
        await screen.keys("escape", "@")
        assert screen.draft == "@shop/basket.py "
        await screen.keys("f3")
        await screen.shows("● Add a test", "A discount over 100")

        await screen.keys("escape", "f7", "f8")
        await modes(screen, True, True)
        await screen.keys("f8", "shift+tab", "shift+tab")
        await screen.shows("react  edits")
        await screen.keys("shift+tab")
        await screen.shows("react  ask")
        await modes(screen, True, False)

        await screen.keys("ctrl+t")
        await screen.shows("high-contrast")
        await screen.keys(*"pap")
        await until(lambda: not screen.app.current_theme.dark)
        await screen.keys("escape")
        await until(lambda: screen.app.current_theme.dark)
        await screen.keys("ctrl+t")
        await screen.shows("high-contrast")
        await screen.keys(*"nord", "enter")
        await until(lambda: config(project).get("theme") == "nord")
    async with demo(size) as screen:
        await modes(screen, True, False)
        assert screen.app.theming.chosen.name == "nord"


@pytest.mark.slow
async def test_panes_are_hidden_dragged_and_maximised_and_stay_so(demo):
    def widths(screen):
        return {pane.key: pane.region.width for pane in screen.app.query("Pane") if pane.region.width}

    async with demo() as screen:
        await screen.shows("Add a test")
        await screen.click("Files", 0)
        await screen.hides("README.md")
        await screen.click(" × ", 0, shift=1)  # the chat's
        await screen.hides("▎ Discounted")
        await screen.click("Chat", 0)
        await screen.click("Plan", 0)
        await screen.hides("Add a test")
        await screen.settle()
        await screen.drag((widths(screen)["chat"], 20), (80, 20))
        await until(lambda: widths(screen) == {"chat": 80, "ledger": 79})
        await screen.keys("f4", "alt+right")
        await until(lambda: widths(screen) == {"chat": 85, "ledger": 74})
        await screen.keys("f6")
        await until(lambda: widths(screen) == {"ledger": 160})
    async with demo() as screen:
        await screen.click(" □ ", shift=1)
        await until(lambda: widths(screen) == {"chat": 85, "ledger": 74})


@pytest.mark.slow
async def test_search_finds_what_is_folded_away_and_home_end_and_ctrl_l_work(demo):
    async with demo((80, 24)) as screen:
        await screen.right_click("All 12 tests pass.")
        await screen.click("Search the conversation")
        await screen.shows("Earlier")
        await screen.type("INTEGER div")
        await screen.shows("It is probably integer division.", "1 of 1")
        await screen.keys("escape", "home")
        await screen.shows("▎ Discounted totals")
        await screen.keys("end")
        await screen.shows("All 12 tests pass.")
        await screen.keys("ctrl+l")
        await screen.hides("All 12 tests pass.")
        assert screen.app.state.turns == 1


@pytest.mark.slow
async def test_the_tree_follows_the_disk_and_odd_names_stay_text(project, demo):
    async with demo() as screen:
        await screen.keys("f5")
        await screen.click("▸ shop")
        await screen.shows("tax.py", "1 changed")
        assert "build" not in screen.text
        project.write("shop/\x1b[2J[b]日本\u202eשלום", "\x1b]0;x\x07 sk-ant-" + "madeUp42" * 4)
        (project.root / "shop/tax.py").unlink()
        await screen.hides("tax.py")
        await screen.click("␛[2J[b]")
        await screen.shows("␛]0;x␇ [secret:")
        assert not set(screen.text) & set("\x1b\x07\u202e")
        await screen.keys("escape")
        shutil.rmtree(project.root / "shop")
        await screen.hides("▾ shop")
        project.write("later.txt", "")
        await screen.shows("later.txt")


@pytest.mark.slow
async def test_sessions_are_searched_previewed_renamed_opened_and_deleted(project, demo):
    async with demo() as screen:
        await screen.shows("All 12 tests pass.")
        await screen.keys("ctrl+r")
        await screen.shows("Where is tax")
        await screen.keys("ctrl+d")
        await screen.shows("This is the open session.")
        await screen.type("tax")
        await screen.shows("In shop/tax.py.")
        await screen.click("Rename")
        await screen.keys(*"Tax", "enter")
        await screen.shows("▌Tax")
        await screen.click("Open")
        await screen.shows("│ Tax ▾", "In shop/tax.py.")
        await screen.click("│ Tax", shift=3)
        await screen.click("Discounted totals", 0)
        await screen.click("Delete")
        await screen.shows("checkpoints and prompts go for good")
        await screen.keys("y")
        await screen.hides("Discounted totals")
        await screen.click("New")
        await screen.shows("working in", "anthropic/claude-sonnet-5-5")
    assert project.ledger.parent.name == "0a1b2c3d4e"


@pytest.mark.slow
async def test_another_workspace_is_opened_without_this_one_s_trust_or_grants(project, tmp_path):
    other = put(tmp_path.resolve() / "other" / ".wakeline/config.json", {"approvals": "auto"}).parents[1]
    async with opened(project, trust=True, allow=("rm*",)) as screen:
        await screen.click("my projéct")
        await screen.shows("Workspaces")
        await screen.type(str(other))
        await screen.keys("enter")
        await screen.answer("Trust the settings in", "n")
        await screen.send("/permissions")
        await screen.shows("No grants.", "react  ask", "  other ")
    assert config(project)["recentWorkspaces"] == [str(other), str(project.root)]


@pytest.mark.slow
async def test_the_first_run_finds_tests_and_saves_a_model_and_the_picker_switches_it(project, model, monkeypatch):
    model.be_ollama("alpha", "beta")
    monkeypatch.setenv("OLLAMA_HOST", model.url)
    async with opened(project, flags={}) as screen:
        await screen.shows("Welcome", "✓ Ollama      2 models")
        await screen.click("ollama/beta")
        await screen.click("strict")
        assert model.requests == []
        model.will(checked_model())
        await screen.click("Test it")
        await screen.shows("✓ streaming", "✓ call", "32,768 tokens")
        await screen.click("Close")
        model.will("Done.")
        model.requests.clear()
        await screen.click("Start")
        await screen.shows("ollama/beta  react  strict")
        assert (config(project)["roles"], config(project)["approvals"]) == ({"orchestrator": "ollama/beta"}, "strict")
        await screen.send("Hello")
        await screen.shows("Done.")
        await screen.click("ollama/beta")
        await screen.click("ollama/alpha")
        await screen.shows("ollama/alpha  react")
        await screen.send("Again")
        await until(lambda: len(model.requests) == 2)
        await screen.hides("Esc interrupts")
        await screen.keys("ctrl+o")
        await screen.click("6 Diff")
        await screen.shows("The first change is in “parameters”", "the settings changed")
    assert [request.body["model"] for request in model.requests] == ["beta", "alpha"]
    async with opened(project, flags={}) as screen:
        await screen.shows("working in", "ollama/alpha  react  strict")
        assert "Welcome" not in screen.text


@pytest.mark.slow
async def test_settings_save_keys_and_budgets_show_no_key_and_refuse_what_is_wrong(project):
    key = "made-up-key-1234"
    project.configure(providers={"google": {"apiKey": key, "odd": 1}})
    async with opened(project, size=WIDE) as screen:
        await screen.send("/settings")
        await screen.click("Keys")
        await screen.click("none", 0)
        await screen.type("another-key-5678")
        await screen.click("saved; type")
        await screen.type("-")
        await screen.click("Budgets")
        await screen.click("3,000,000")
        await screen.type("2 million")
        await screen.keys("ctrl+s")
        await screen.shows("“Stop at, tokens” must be a number")
        assert "-key-" not in screen.text
        await screen.keys("ctrl+u", *"2,000,000")
        await screen.click("Save")
        await screen.shows("Saved.")
    assert config(project)["providers"] == {"google": {"odd": 1}, "anthropic": {"apiKey": "another-key-5678"}}
    assert config(project)["budgets"] == {"turnHardInputTokens": 2_000_000}


@pytest.mark.slow
async def test_a_config_that_cannot_be_read_is_never_overwritten(project):
    path = put(project.home / "config.json", '{"theme": "nord"')
    async with opened(project) as screen:
        await screen.send("/theme paper")
        await until(lambda: not screen.app.current_theme.dark)
        await screen.shows("Nothing is saved to config")
    assert path.read_text() == '{"theme": "nord"'


@pytest.mark.slow
async def test_a_user_s_theme_is_reloaded_on_save_and_a_broken_one_gets_a_notice(project, monkeypatch):
    path = put(project.home / "themes" / "mine.json", '{"primary": }')
    monkeypatch.setenv("ABSTRACTCODE_THEME", "mine")
    async with opened(project, size=WIDE) as screen:
        await screen.shows("JSON:", "default")  # Where the lines wrap depends on the path.
        await screen.settle()
        put(path, {"base": "paper", "primary": "#123456"})
        await until(lambda: screen.app.current_theme.primary == "#123456" and not screen.app.current_theme.dark)
        put(path, {"primary": "blueish"})
        await screen.shows("'blueish'")
        assert screen.app.current_theme.primary == "#123456"


@pytest.mark.slow
async def test_the_gpu_meter_shows_a_gateway_s_figure_and_hides_when_there_is_none(project, web, monkeypatch):
    monkeypatch.setenv("ABSTRACTCODE_GPU_MONITOR", "auto")
    route = "/api/gateway/host/metrics/gpu"
    cards = [{"name": "First", "utilization_gpu_pct": 30}, {"name": "Second", "utilization_gpu_pct": 50}]
    web.pages[route] = {"supported": True, "gpus": cards}
    async with opened(project, gateway_url=web.url, gateway_token="made-up") as screen:
        await screen.click("GPU 40%")
        await screen.shows("Second: 50% busy")
        await screen.send("/gpu off")
        await screen.hides("GPU 40%")
        await screen.send("/gpu on")
        await screen.shows("GPU 40%")
        web.pages[route] = {"supported": False, "reason": "none"}
        await screen.hides("GPU 40%")
    assert web.visits[0].headers["authorization"] == "Bearer made-up"


async def test_the_plan_and_the_ledger_follow_events_as_they_come(demo):
    async def empty_the_plan(handle):
        session_of(handle).journal.append(e.PlanUpdated(()))

    async with demo() as screen:
        await screen.shows("2 of 4 done", "25 events")
        await screen.behind_the_app(empty_the_plan)
        await screen.shows("26 events", "0 of 0 done")
        await screen.hides("Add a test")


@pytest.mark.parametrize("size", [(20, 6), (40, 12)])
@pytest.mark.slow
async def test_no_screen_breaks_in_a_tiny_terminal(demo, size):
    async with demo(size) as screen:
        await until(lambda: screen.app.state.turns)
        await screen.keys("f3", "f4", "f5", "f2", "ctrl+f", "a", "escape")
        for command in ("/logs", "/sessions", "/help", "/settings", "/setup", "/theme", "/model", "/workspaces"):
            screen.app.link.submit(command)
            await until(lambda: len(screen.app.screen_stack) == 2)
            await screen.keys(*"23456"[: 5 * (command == "/logs")], "escape")
            await until(lambda: len(screen.app.screen_stack) == 1)
