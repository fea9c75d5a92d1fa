"""PDFs are read by page, by the model's tools and as attachments."""

import re

import psutil
import pytest

from support.documents import BLANK, ENDLESS, SCAN, pdf, sent_images, text_page
from support.gateway import serving
from support.project import until
from support.script import call, together
from wakeline.core import events as e
from wakeline.core.commands import Interrupt
from wakeline.core.errors import UsageError
from wakeline.tools.readers import decoder_process

REPORT = pdf(text_page("Café sales", "rose"), BLANK, SCAN, text_page("The end"), typed_in="Ada")


def read(name="a.pdf", **arguments):
    return call("read_file", file_path=name, **arguments)


def book(page_count, lines_per_page):
    pages = [[f"This is line {line} of page {page}" for line in range(lines_per_page)] for page in range(page_count)]
    return pdf(*(text_page(*lines) for lines in pages)), [line for lines in pages for line in lines]


def decoders():
    def is_decoder(child):
        try:
            return "wakeline.tools.readers.decoder" in child.cmdline()
        except psutil.Error:
            return False

    return list(filter(is_decoder, psutil.Process().children()))


async def test_pages_come_as_text_and_a_scan_as_a_picture(project, model):
    project.write("a.pdf", REPORT)
    assert (await project.use(read())).split("\n") == [
        *("[Page 1 of 4]", "Café sales", "rose", "Ada"),
        "[Page 2 of 4. It is blank.]",
        "[Page 3 of 4. It has no text that can be taken out. See its picture.]",
        *("[Page 4 of 4]", "The end"),
    ]
    [scan] = sent_images(model.last)
    assert scan.getpixel((500, 500)) == (0, 0, 255)


@pytest.mark.slow
async def test_pages_can_be_chosen_and_shown_as_pictures_with_secrets_masked(project, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-made-up-0123456789abcdef")
    project.write("a.pdf", REPORT)
    project.write("key.pdf", pdf(text_page(f"Use {key} here")))
    asked = [read(pages="4-"), read(pages=4, as_image=True), read(pages="9"), read(pages="3-1"), read(pages="x")]
    await project.use(together(*asked, read("key.pdf", as_image=True)))
    text, picture, beyond, reversed_, nonsense, masked = model.last.results
    assert (text, picture) == ("[Page 4 of 4]\nThe end", "[Page 4 of 4. See its picture.]")
    assert [image.convert("L").getextrema() for image in sent_images(model.last)] == [(0, 255)]
    assert ("has 4 pages" in beyond, "wrong way round" in reversed_, "as 3, 3-7" in nonsense) == (True, True, True)
    await project.ask("See @key.pdf")
    assert "Use " in masked and key.encode() not in model.last.raw + project.stored_bytes()


@pytest.mark.slow
async def test_a_model_that_cannot_see_is_told_of_a_scan(project, model):
    project.configure(providers={"openai": {"vision": False}})
    project.write("a.pdf", REPORT)
    assert "may be a scan, and you cannot be shown images" in await project.use(read())
    assert "Leave out as_image" in await project.use(read(as_image=True))
    assert not sent_images(model.last)


@pytest.mark.slow
@pytest.mark.parametrize(("window", "page_count", "lines_per_page"), [(32_000, 40, 40), (4000, 3, 150)])
async def test_following_the_advice_gives_every_line_once(project, window, page_count, lines_per_page):
    data, lines = book(page_count, lines_per_page)
    project.write("a.pdf", data)
    seen, arguments, readings = [], {}, 0
    while arguments is not None:
        await project.open(approvals="auto", max_tokens=window)
        told = await project.use(read(**arguments))
        seen += re.findall("This is .*", told)
        advice = told.partition("call read_file with")[2]
        arguments = dict(re.findall(r'(\w+)="?([\d-]+)', advice)) if advice else None
        offered = project.model.last.body.get("tools") or project.model.last.system
        assert all(name in str(offered) for name in arguments or ())
        readings += 1
    assert (seen, readings > 1) == (lines, True)


@pytest.mark.slow
async def test_a_file_that_cannot_be_read_says_why(project, model):
    project.write("locked.pdf", pdf(BLANK, password=True))
    project.write("half.pdf", REPORT[: len(REPORT) // 2])
    project.write("nearly.pdf", REPORT[:-20])
    with project.write("huge.pdf", REPORT).open("ab") as file:
        file.truncate(5_000_000_000)
    await project.use(together(*map(read, ["locked.pdf", "half.pdf", "nearly.pdf", "huge.pdf"])))
    causes = ["needs a password", "is damaged or cut off", "The end\n[The file seems to be cut off", "limit of 200 MB"]
    assert all(cause in told for cause, told in zip(causes, model.last.results, strict=True))
    with pytest.raises(UsageError, match=r"needs a password.*Nothing was sent"):
        await project.ask("See @locked.pdf")


@pytest.mark.slow
async def test_a_page_that_hangs_or_kills_the_decoder_costs_only_itself(project, model, monkeypatch):
    project.write("a.pdf", pdf(text_page("before"), ENDLESS, text_page("after")))
    await project.open(approvals="auto")
    model.will(read())
    await project.session.messages.send("Read it")
    await until(decoders)
    await project.handle.send(Interrupt())
    assert (await project.settled()).status == "interrupted"
    await until(lambda: not decoders())

    model.will(read(), "Done.")
    await project.session.messages.send("Again")
    [decoder] = await until(decoders)
    await until(lambda: decoder.cpu_times().user > 0.6)
    decoder.kill()
    await project.settled()
    assert "before\n[Page 2 of 3. It is damaged" in model.last.results[-1]

    monkeypatch.setattr(decoder_process, "STEP_TIMEOUT_S", 2)
    assert (await project.use(read())).endswith(
        'decode.]\n[Not shown: page 3. For those call read_file with pages="3".]'
    )
    assert await project.use(read(pages="3")) == "[Page 3 of 3]\nafter"


@pytest.mark.slow
async def test_a_pdf_can_be_mentioned_piped_or_fetched(project, model, web):
    project.write("a.pdf", REPORT)
    await project.open(approvals="auto")
    await project.ask("See @a.pdf:3-4")
    assert ("The end" in model.last.text, "rose" in model.last.text, len(sent_images(model.last))) == (True, False, 1)
    await project.handle.files.attach_piped(pdf(text_page("piped words")))
    await project.ask()
    assert "piped words" in model.last.text
    url = web.page("/paper", pdf(text_page("fetched words")), "application/octet-stream")
    assert await project.use(call("fetch_url", url=url)) == "[Page 1 of 1]\nfetched words"


@pytest.mark.slow
async def test_an_attachment_too_long_for_the_window_names_the_page_to_go_on_from(project, model):
    project.write("a.pdf", book(100, 40)[0])
    await project.open(max_tokens=32_000)
    await project.ask("See @a.pdf")
    [shown] = project.events(e.FileShown)
    last_page = re.findall(r"\[Page (\d+) of 100\]", shown.text)[-1]
    assert f'Read on with read_file and pages="{last_page}-"' in shown.text


@pytest.mark.slow
async def test_an_uploaded_pdf_reaches_the_model(project, model):
    async with serving(project) as api:
        reference = (await api.upload("s", "report.pdf", REPORT))["attachment"]
        await api.until(await api.start(session_id="s", prompt="Look", attachments=[reference]), status="completed")
    assert ("The end" in model.last.text, len(sent_images(model.last))) == (True, 1)
