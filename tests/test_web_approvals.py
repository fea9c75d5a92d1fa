"""The web app shows all that will run, or says that there is more."""

import pytest
from playwright.async_api import expect

from support.project import until
from support.script import call, run
from test_nothing_hidden import PADDED, TALL
from test_web_app import api, browser, press, send, shows, visit  # noqa: F401

pytestmark = pytest.mark.slow


async def test_a_card_hides_nothing_and_no_key_approves_what_is_out_of_view(api, visit, project, model):  # noqa: F811
    wide = call("write_file", file_path="a.sh", content="echo " + "x" * 400 + "; touch x\n")
    model.will(run(PADDED), wide, run(TALL), "Done.")
    page = await visit(api.link.pairing_url)
    await send(page, "Go")
    await shows(page, "echo hi<3,000 spaces>; touch x", within="#asking")
    await press(page, "Deny")
    await shows(page, "a.sh", within="#asking")
    assert await page.locator("#asking pre").evaluate("box => box.scrollWidth <= box.clientWidth")
    await press(page, "Deny")
    await shows(page, "echo 0", "more lines below", within="#asking")
    await expect(page.get_by_role("button", name="Approve", exact=True)).to_be_enabled()

    await page.set_viewport_size({"width": 300, "height": 200})
    await page.keyboard.press("Alt+y")
    await shows(page, "out of view")
    assert not project.has("x")
    await page.set_viewport_size({"width": 1300, "height": 800})
    await page.keyboard.press("Alt+y")
    await until(lambda: project.has("x"))
