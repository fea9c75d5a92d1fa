"""A session as one HTML page, and /export."""

import io
import json
import re
from contextlib import redirect_stdout

import pytest
from bs4 import BeautifulSoup

from support.documents import plain_png
from support.script import call, run, say
from wakeline.core.errors import UsageError

KEY = "sk-made-up-key-that-is-only-learnt-later"
MARKUP = (
    '</title></style></pre></summary><script>alert(1)</script><img src="https://example.invalid/a" onerror="alert(1)">'
    "<!-- &lt; \x1b[2J\u202e"
)
TAGS = "html head meta title style body header main section details summary div span p h1 pre code a em strong br"


async def page_of(cli):
    code, text, _ = await cli("sessions", "export", "last", "--format", "html")
    assert code == 0
    return BeautifulSoup(text, "html.parser")


async def test_a_page_has_the_conversation_with_its_calls_diffs_and_images_folded_in(project, model, cli, monkeypatch):
    project.write("a.txt", f"old\n{KEY[3:]}\n")
    project.write("shot.png", plain_png())
    model.will(
        call("edit_file", file_path="a.txt", pattern="old", replacement="new"),
        run("echo printed; false"),
        say("It is **done**.", reasoning="Quite sure."),
    )
    await project.open(approvals="auto")
    await project.ask("Change it as in @shot.png")
    await project.slash("/clear")
    model.will("Second answer.", "Taken back.")
    await project.ask("Second")
    await project.ask("Third")
    await project.slash("/rewind --yes")
    monkeypatch.setenv("OPENAI_API_KEY", KEY[3:])

    page = await page_of(cli)
    edit, command = page.select("details.call")
    assert (edit.select_one(".removed").text, edit.select_one(".added").text) == ("-old\n", "+new\n")
    assert (command.select_one(".stage").text, "printed\n" in command.select_one(".output").text) == ("failed", True)
    assert not page.select("details[open]")
    assert (page.strong.text, page.select_one(".reasoning p").text) == ("done", "Quite sure.")
    assert page.img["src"].startswith("data:image/png;base64,iVBOR")
    assert [words in page.text for words in ("cleared here", "Second answer.", "Taken back.")] == [True, True, False]
    assert KEY[3:] not in str(page) and "[secret:" in edit.text


async def test_no_text_acts_as_markup_or_loads_anything(project, model, cli):
    links = '[a](javascript:alert(1)) ![b](https://example.invalid/b.png) [c](https://example.invalid/"onclick="x)'
    model.will(
        call("write_file", file_path="<b>.txt", content=MARKUP),
        call("<i>tool</i>", **{MARKUP: MARKUP}),
        call("read_file", file_path="<b>.txt"),
        say(
            f'{MARKUP}\n\n{links}\n\n```"><b>\n{MARKUP}\n```\n\n{"*a " * 1500}{"b* " * 1500}',
            reasoning=MARKUP,
            piece=5000,
        ),
    )
    await project.open(approvals="auto")
    await project.ask(MARKUP)
    page = await page_of(cli)

    elements = page.find_all(True)
    assert {element.name for element in elements} <= set(TAGS.split())
    attributes = {name for element in elements for name in element.attrs}
    assert attributes <= {"charset", "http-equiv", "content", "name", "class", "dir", "aria-label", "href", "title"}
    assert [link["href"] for link in page("a")] == [
        "https://example.invalid/b.png",
        "https://example.invalid/%22onclick=%22x",
    ]
    assert page.select_one(".message").text == MARKUP.replace("\x1b", "␛").replace("\u202e", "<U+202E>")
    assert page.select_one("[http-equiv]")["content"].startswith("default-src 'none';")
    assert not re.search(r"url\(|@import", page.style.string)


async def test_export_writes_each_format_and_overwrites_nothing(project):
    with pytest.raises(UsageError, match="nothing to export"):
        await project.slash("/export")
    await project.ask("Héllo")
    name = f"wakeline-{project.session.id}"
    assert f"{name}.html" in await project.slash("/export")
    assert f"{name}-2.html" in await project.slash("/export html")
    assert project.read(f"{name}.html").startswith("<!doctype html>")

    project.write("out/kept.md", "mine")
    for arguments in ("bundle out", '"out/my notes.md"', "json out/events"):
        await project.slash(f"/export {arguments}")
    assert json.loads(project.read(f"out/{name}.bundle"))["bundle"] == "wakeline session"
    assert project.read("out/my notes.md").startswith("# Héllo\n")
    assert json.loads(project.read("out/events"))["id"] == project.session.id
    for arguments, why in (("out/kept.md", "exists already"), ("gone/a.html", "no folder"), ("gone/", "no folder")):
        with pytest.raises(UsageError, match=why):
            await project.slash(f"/export {arguments}")
    assert project.read("out/kept.md") == "mine"


async def test_a_page_is_utf_8_whatever_the_locale(project, cli):
    await project.ask("日本語")
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding="ascii")) as output:
        await cli("sessions", "export", "last", "--format=html")
    assert "<h1>日本語</h1>".encode() in output.buffer.getvalue()
