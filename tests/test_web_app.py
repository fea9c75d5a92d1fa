"""The web app in Chromium."""

import asyncio
import base64
import os
import re
import threading
from dataclasses import replace

import pytest
from playwright.async_api import async_playwright, expect

from support.chromium import find_chromium
from support.gateway import PNG, TOKEN, WAV, served, serving
from support.project import PATIENCE_S, until
from support.screen import WIDE, opened
from support.script import call, say, verdict
from support.script import run as command
from wakeline.core import events as e
from wakeline.core.web_address import Listening
from wakeline.gateway.server import Gateway
from wakeline.host.session.attachments import Attachments

pytestmark = pytest.mark.slow

PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}
_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *("--disable-gpu", "--disable-quic", "--autoplay-policy=no-user-gesture-required"),
    *("--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"),
]
expect.set_options(timeout=1000 * PATIENCE_S)


@pytest.fixture(scope="module")
async def browser():
    program = find_chromium()
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
    async with async_playwright() as playwright:
        chromium = await playwright.chromium.launch(
            executable_path=program, args=_FLAGS, chromium_sandbox=os.geteuid() != 0
        )
        yield chromium
        await chromium.close()


@pytest.fixture
async def visit(browser):
    """Each in a browser profile of its own. No page may throw, break its policy, or ask another host for anything."""
    contexts, faults = [], []

    async def visit(address, **device):
        contexts.append(await browser.new_context(**device or {"viewport": {"width": 1300, "height": 800}}))
        page = await contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on(
            "request",
            lambda r: ("127.0.0.1" not in r.url or "token" in r.url.partition("#")[0]) and faults.append(r.url),
        )
        await page.goto(address)
        return page

    yield visit
    for context in contexts:
        await context.close()
    assert faults == []


@pytest.fixture
async def api(project):
    async with serving(project) as client:
        yield client


async def send(page, text):
    await expect(page.locator("#model")).not_to_be_empty()
    await expect(page.locator("#send")).to_be_enabled()
    await page.get_by_role("textbox", name="Message").fill(text)
    await page.locator("#send").click()


async def shows(page, *texts, within="body"):
    for text in texts:
        await expect(page.locator(within)).to_contain_text(text, use_inner_text=True)


async def press(page, name):
    await page.get_by_role("button", name=name, exact=True).last.click()


async def test_a_task_with_an_edited_approval_then_its_request_and_a_rewind(api, visit, project, model):
    project.write("a.py", "x = 1\n")
    plan = call("update_plan", todos=["- [>] Change x"])
    model.will(
        plan,
        call("edit_file", file_path="a.py", pattern="1", replacement="2"),
        "**Changed** it:\n```python\nx = 3\n```",
    )
    page = await visit(api.link.pairing_url)
    await send(page, "Change x")
    await shows(page, "+x = 2", within="#asking")
    await shows(page, "Change x", within="#plan")
    assert "token" not in page.url
    await press(page, "Edit")
    await page.get_by_label("replacement").fill("3")
    await press(page, "Use these")
    await shows(page, "+x = 3", within="#asking")
    await press(page, "Approve")
    await expect(page.locator(".reply strong")).to_have_text("Changed")
    await expect(page.locator(".reply pre .number")).to_have_text("3")
    assert project.read("a.py") == "x = 3\n"
    await press(page, "Inspect")
    await shows(page, "Call 3 of 3", "You are wakeline", within="dialog")
    await press(page, "Changes")
    await shows(page, "Only appends", within="dialog")
    await page.keyboard.press("Escape")
    await press(page, "Ledger")
    await page.locator("#events button", has_text="allowed by user").click()
    await shows(page, '"type": "call_decided"', within="dialog")
    await press(page, "Close")
    await press(page, "Files")
    await press(page, "a.py")
    await shows(page, "x = 3", within="dialog")
    await press(page, "Close")
    await page.locator(".receipt").get_by_role("button", name="Rewind").click()
    await shows(page, "-x = 3", "takes back the last turn", within="dialog")
    await press(page, "Rewind")
    await shows(page, "Restored: a.py")
    await expect(page.locator("#prompt")).to_have_value("Change x")
    assert project.read("a.py") == "x = 1\n"


async def test_a_reload_in_mid_stream_and_a_second_browser_show_the_same(api, visit, model):
    model.will(
        say(
            "First *part*.\n\nSecond part is ",
            calls=[("execute_command", {"command": "touch x"})],
            hold=(hold := threading.Event()),
        ),
        "Fine.",
    )
    desk = await visit(api.link.pairing_url)
    await send(desk, "Go")
    await shows(desk, "Second part")
    await desk.reload()
    await shows(desk, "First part.", "Second part")
    phone = await visit(desk.url + f"&token={api.link.token}", **PHONE)
    await shows(phone, "Second part")
    hold.set()
    await shows(desk, "Run this?")
    await phone.get_by_label("A reason for denying").tap()
    await phone.keyboard.type("not now")
    await press(phone, "Deny")
    for page in (desk, phone):
        await shows(page, "Fine.", "Denied")
        await expect(page.locator("#asking")).to_be_hidden()
    assert await desk.locator("#chat").text_content() == await phone.locator("#chat").text_content()
    assert model.last.results == ["Rejected by user: not now"]
    assert await phone.evaluate("document.documentElement.scrollWidth") == 390


async def test_a_browser_and_the_terminal_steer_one_session(visit, project, model):
    model.will(command("touch made"), "Made it.", "You are welcome.")
    async with opened(project, size=WIDE, start_web=Gateway.start) as terminal:
        await terminal.send("Make it")
        await terminal.shows("Run this command?")
        await terminal.click("Ask, or")
        await terminal.send("/web --port 0")
        await terminal.shows("#token=", "█▀▀▀▀▀█")
        page = await visit(re.search(r"http://\S+session=\w+", terminal.text)[0], **PHONE)
        await terminal.press("escape")
        await press(page, "Approve")
        await terminal.shows("Made it.")
        await send(page, "Thank you")
        await terminal.shows("Thank you", "You are welcome.")
        await page.get_by_label("plan", exact=True).last.check()
        await terminal.shows("● plan")
        await terminal.send("/rename Shared")
        await shows(page, "Shared", within="h1")
        await terminal.send("/web off")
        await shows(page, "The connection is lost")
    assert project.has("made")


async def test_images_are_picked_pasted_and_dropped(api, visit, model):
    page = await visit(api.link.pairing_url)
    await expect(page.locator("#model")).not_to_be_empty()
    await page.locator("#camera").set_input_files({"name": "photo.png", "mimeType": "image/png", "buffer": PNG})
    await page.evaluate(
        """async () => {
            const files = (name, blob) => {
                const transfer = new DataTransfer();
                transfer.items.add(new File([blob], name, blob));
                return transfer;
            };
            const canvas = Object.assign(document.createElement("canvas"), {width: 2400, height: 30});
            const wide = await new Promise((resolve) => canvas.toBlob(resolve));
            document.dispatchEvent(new ClipboardEvent("paste", {clipboardData: files("pasted.png", wide)}));
            const heavy = new Blob([wide, new Uint8Array(6e6)], wide);
            document.dispatchEvent(new DragEvent("drop", {dataTransfer: files("heavy.png", heavy)}));
        }"""
    )
    await send(page, "What are these?")
    await shows(page, "Done.")
    assert re.findall("data:(image/\\w+)", model.last.text) == ["image/png"] * 3
    assert base64.b64encode(PNG) in model.last.raw
    await page.reload()
    await expect(page.get_by_alt_text("heavy.png")).to_have_js_property("naturalWidth", 2000)
    await send(page, "/rewind --yes")
    await expect(page.locator("#attachments img")).to_have_count(3)
    await page.reload()
    await press(page, "Remove heavy.png")
    model.will(call("ask_user", question="A **screenshot**?"), "Seen.")
    attached = asyncio.Event()

    async def answer_late(route):
        response = await route.fetch()
        await attached.wait()
        await route.fulfill(response=response)

    await page.route("**/commands", answer_late, times=1)
    await send(page, "These two")
    await expect(page.locator("#asking strong")).to_have_text("screenshot")
    await page.locator("#picker").set_input_files({"name": "shot.png", "mimeType": "image/png", "buffer": PNG})
    attached.set()
    await send(page, "Here")
    await shows(page, "Seen.")
    assert model.last.text.count("data:image/png") == 3 and model.last.results == ["Here"]


async def test_push_to_talk_and_a_spoken_reply(api, visit, project, model, web):
    page = await visit(api.link.pairing_url)
    await expect(page.locator("#model")).not_to_be_empty()
    await page.keyboard.press("F2")
    await shows(page, "Set roles.transcription in ~/.wakeline/config.json")
    await page.evaluate("speechSynthesis.speak = (utterance) => { document.body.dataset.said = utterance.text }; 0")
    await send(page, "Hi")
    await press(page, "Speak")
    await expect(page.locator("body")).to_have_attribute("data-said", "Done.")
    project.configure(
        providers={"voice": {"baseURL": f"{web.url}/v1"}},
        roles={"transcription": "voice/ears", "speech": "voice/mouth"},
    )
    web.pages["/v1/audio/transcriptions"] = {"text": "Run the tests"}
    web.page("/v1/audio/speech", WAV, "audio/wav")
    await page.get_by_label("Hold to talk").hover()
    await page.mouse.down()
    await expect(page.get_by_label("Hold to talk")).to_have_attribute("aria-pressed", "true")
    await page.wait_for_timeout(1500)
    await page.mouse.up()
    await expect(page.locator("#prompt")).to_have_value("Run the tests")
    sound = web.visits[-1].raw.partition(b"WAVEfmt ")[2]
    assert len(sound) > 10_000 and len(set(sound[100:-100])) > 100 and len(model.requests) == 1
    await press(page, "Settings")
    await page.get_by_label("Speak each answer").check()
    await press(page, "Close")
    await page.evaluate(
        """() => {
            const play = Audio.prototype.play;
            Audio.prototype.play = function () {
                this.onended = () => { document.body.dataset.played = this.duration };
                return play.call(this);
            };
        }"""
    )
    model.will("They **pass**.\n```\npytest\n```")
    await page.locator("#prompt").press("Enter")
    await expect(page.locator("body")).to_have_attribute("data-played", "1")
    assert web.visits[-1].body["input"] == "They pass."


async def test_settings_choose_a_second_gateway_and_a_theme(api, visit, project):
    elsewhere = project.root.parent / "second"
    elsewhere.mkdir()
    page = await visit(api.url)
    await shows(page, "Give the token", within="dialog")
    async with served(project, "--workspace", str(elsewhere)) as second:
        await page.get_by_label("Gateway address").fill(second.url.removeprefix("http://") + "/")
        await page.get_by_label("Token").fill(api.link.token)
        await press(page, "Connect")
        await shows(page, "The token is missing or wrong", within="dialog")
        await page.get_by_label("Token").fill(TOKEN)
        await press(page, "Connect")
        await send(page, "/status")
        await shows(page, f"Workspace  {elsewhere}")
        await press(page, "Settings")
        await page.get_by_label("Theme").select_option("paper")
        await page.reload()
        await expect(page.locator("html")).to_have_css("color-scheme", "light")
        await shows(page, "second", within="#workspace")


async def test_html_and_scripts_stay_text(api, visit, project, model):
    nasty = "<script>document.title='x'</script><img src=x onerror=alert(1)>"
    links = "[run](javascript:alert(1)) [ok](https://example.com/a) ![leak](https://example.com/i.png) \u202e"
    project.write("<b>name.html", nasty)
    model.will(
        call("read_file", file_path="<b>name.html"),
        say(
            f"{nasty}\n\n{links}\n\n```html\n{nasty}\n```",
            calls=[("ask_user", {"question": nasty, "choices": [nasty]})],
        ),
        "Done.",
    )
    page = await visit(api.link.pairing_url)
    await send(page, nasty)
    await press(page, nasty)
    await shows(page, "Done.", "<U+202E>", "[image: leak]")
    await press(page, "Files")
    await press(page, "<b>name.html")
    await shows(page, nasty, within="dialog")
    await expect(page.locator(".reply").nth(1)).to_contain_text(nasty)
    assert (
        await page.locator("body script, body img, body b:not(small b)").count() == 0
        and model.last.results[-1] == nasty
    )
    assert [await each.get_attribute("href") for each in await page.locator("#chat a").all()] == [
        "https://example.com/a",
        "https://example.com/i.png",
    ]


async def test_a_symbol_is_completed_beside_files_and_attached(api, visit, project, model):
    project.write("shapes.py", "import math\n\nclass Circle:\n    radius = 1\n")
    project.write("circles.md", "")
    model.will("It is round.")
    page = await visit(api.link.pairing_url)
    await expect(page.locator("#model")).not_to_be_empty()
    await page.keyboard.type("Explain @circ")
    await expect(page.locator("#suggestions [role=option]")).to_have_text(["circles.md", "Circleclass in shapes.py:3"])
    await page.keyboard.press("ArrowDown")
    await page.keyboard.type("\n\n")
    await shows(page, "It is round.")
    assert "radius = 1" in model.last.text and "import math" not in model.last.text
    assert (await api.post("/runs/start", json={"input_data": {"prompt": f"See @{__file__}#api"}})).status_code == 403


async def test_keys_alone_do_the_work_and_every_control_has_a_name(api, visit, project, model):
    project.write("notes.txt", "plums")
    model.will(command("touch made"), "Made it.")
    page = await visit(api.link.pairing_url)
    await expect(page.locator("#model")).not_to_be_empty()
    await page.keyboard.type("/appr")
    await page.keyboard.press("Tab")
    await page.keyboard.type("strict\n")
    await expect(page.get_by_label("Approvals")).to_have_value("strict")
    await page.keyboard.type("Use @not")
    await page.get_by_role("option", name="notes.txt").wait_for()
    await page.keyboard.type("\n\n")
    await expect(page.get_by_role("button", name="Approve", exact=True)).to_be_enabled()
    await shows(page, "Waiting for you: Run this?", within="#announcer")
    assert not re.findall(
        r"(?m)- (?:button|textbox|searchbox|combobox|checkbox|link)(?! \").*",
        await page.locator("body").aria_snapshot(),
    )
    for _ in range(5):
        await page.keyboard.press("Shift+Tab")
    await page.keyboard.press("Enter")
    await shows(page, "Made it.", within="#announcer")
    assert "plums" in model.last.text and project.has("made")
    model.will(command("touch second"), command("touch third"), "One of two.")
    await page.keyboard.type("Again\n")
    for name, key in (("second", "Alt+n"), ("third", "Alt+y")):
        await shows(page, name, within="#asking")
        await expect(page.get_by_role("button", name="Approve", exact=True)).to_be_enabled()
        await page.keyboard.press(key)
    await shows(page, "One of two.")
    assert project.has("third") and not project.has("second")
    await page.get_by_label("Filter sessions").press_sequentially("zz")
    await shows(page, "None matches.")


async def test_a_page_reconnects_and_keeps_its_draft_and_earlier_messages(api, visit, project, model):
    for number in range(130):
        project.session.journal.append(e.MessageSent(f"Message {number}."))
    project.session.journal.append(e.TurnEnded("completed"))
    page = await visit(replace(api.link, session=project.session.journal.id).pairing_url)
    await expect(page.locator("article")).to_have_count(100)
    await page.locator("#prompt").fill("Half a thought")
    await project.host.web.stop()
    await shows(page, "The connection is lost")
    await project.ask("Meanwhile")
    project.host.web.running = await Gateway.start(
        project.host, project.handle.workspace_handle, Listening(port=int(api.url.rpartition(":")[2]))
    )
    await shows(page, "Meanwhile", "Done.")
    await press(page, "Show earlier messages")
    await expect(page.locator("article")).to_have_count(132)
    await expect(page.locator("#prompt")).to_have_value("Half a thought")
    await press(page, "New session")
    await shows(page, "Ask a question")
    await page.get_by_role("link", name="Message 0.").click()
    await shows(page, "Meanwhile")


async def test_a_plan_is_accepted_with_edits_allowed_and_a_finding_is_dismissed(api, visit, project, model):
    plan = call("update_plan", design="Keep **one** cache.", todos=["Write it"])
    write = call("write_file", file_path="a.txt", content="new")
    model.will(plan, write, "Done.", verdict("A flaw."))
    page = await visit(api.link.pairing_url)
    await page.get_by_label("plan", exact=True).last.check()
    await send(page, "Go")
    await press(page, "Approve and allow edits")
    await shows(page, "Keep one cache.", within="#plan")
    await shows(page, "1 file changed")
    await send(page, "/review now")
    await press(page, "Dismiss")
    await shows(page, "1. A flaw. (dismissed)", within="#plan")


async def test_a_command_that_outlasts_the_turn_can_be_stopped(api, visit, model):
    model.will(command("touch made"), "Made it.")
    page = await visit(api.link.pairing_url)
    await send(page, "Go")
    await shows(page, "Run this?")
    await send(page, "!echo mine-$((6 * 7)); sleep 300")
    await shows(page, "sleep 300")
    await press(page, "Approve")
    await shows(page, "Made it.")
    await expect(page.locator("#activity")).to_be_empty()
    await press(page, "Stop")
    await shows(page, "interrupted", within="main")
    await expect(page.locator("#stop")).to_be_hidden()


async def test_a_plan_is_edited_as_a_list_a_model_is_picked_and_a_selection_outlasts_the_stream(api, visit, model):
    model.pages["/v1/models"] = {"data": [{"id": "scripted"}, {"id": "other"}]}
    page = await visit(replace(api.link, session="deadbeef00").pairing_url)
    await shows(page, "no session deadbeef00")
    await press(page, "openai/scripted")
    await shows(page, "openai/other", within="dialog")
    await page.keyboard.type("othe\n")
    await expect(page.locator("#model")).to_have_text("openai/other")
    await page.get_by_label("plan", exact=True).last.check()
    text = "".join(f"Paragraph {number}.\n\n" for number in range(400))
    model.will(call("update_plan", todos=["- [ ] Guess"]), say(text, delay_s=0.02, hold=threading.Event()))
    await send(page, "Go")
    await press(page, "Edit")
    editor = page.get_by_label("a step on each line")
    await expect(editor).to_have_value("- [ ] Guess")
    await editor.fill("Mind the cache.\n\n## Steps")
    await press(page, "Accept as edited")
    await shows(page, "A plan has 1 to 20 steps", within="dialog")
    await editor.fill("- Mind the cache.\n\n## Steps\n- [ ] Look\n- [ ] Mend")
    await press(page, "Accept as edited")
    await shows(page, "Look", "Mend", within="#plan")
    await expect(page.locator("#plan ul > li")).to_have_css("display", "list-item")
    await page.get_by_text("Paragraph 0.", exact=True).and_(page.locator("div > p")).select_text()
    await shows(page, f"Paragraph {await page.locator('.reply div > p').count() + 3}.")
    assert (await page.evaluate("String(getSelection())")).strip() == "Paragraph 0."
    await press(page, "Ledger")
    await page.keyboard.press("Escape")
    await shows(page, "This turn is unfinished.")


@pytest.mark.parametrize("held_up_by", ["reading", "uploading"])
async def test_stop_gives_back_a_message_that_is_still_being_prepared(
    api, visit, project, model, monkeypatch, held_up_by
):
    has_begun, may_go_on = asyncio.Event(), asyncio.Event()
    for_message = Attachments.for_message

    async def read_slowly(*arguments):
        has_begun.set()
        await may_go_on.wait()
        return await for_message(*arguments)

    async def upload_slowly(route):
        has_begun.set()
        await may_go_on.wait()
        await route.continue_()

    model.will("Here it is.")
    page = await visit(api.link.pairing_url)
    await expect(page.locator("#model")).not_to_be_empty()
    if held_up_by == "reading":
        monkeypatch.setattr(Attachments, "for_message", read_slowly)
    else:
        await page.route("**/attachments/upload", upload_slowly)
    await page.locator("#picker").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"The notes."})
    await send(page, "Explain it")
    await until(has_begun.is_set)
    try:
        await expect(page.locator("#stop")).to_be_visible()
        await press(page, "Stop")
        await shows(page, "The message was not sent.")
    finally:
        may_go_on.set()
    await expect(page.get_by_role("textbox", name="Message")).to_have_value("Explain it")
    await expect(page.locator("#stop")).to_be_hidden()
    assert model.requests == []
    await page.locator("#send").click()
    await shows(page, "Here it is.")
    assert (len(model.requests), "The notes." in model.last.text) == (1, True)


async def test_a_running_command_goes_to_the_background_and_a_long_output_opens_whole(api, visit, project, model):
    project.configure(approvals="auto")
    chatter = "while :; do echo {}; sleep 0.02; done"
    model.will(command(chatter.format("first")), command(chatter.format("second")), command("seq 20000"), "All done.")
    page = await visit(api.link.pairing_url)
    await send(page, "Build it")
    await shows(page, "first", within=".live")
    await page.get_by_role("button", name="Background").click(delay=300)  # The output grows during the click.
    await shows(page, "second", within=".live")
    await page.keyboard.press("Control+b")
    await shows(page, "All done.")
    assert ["Job 1: running" in model.last.results[0], "Job 2: running" in model.last.results[1]] == [True, True]
    await press(page, "Whole output")
    await shows(page, "/kept-output/", "9999\n10000\n", within="dialog")
