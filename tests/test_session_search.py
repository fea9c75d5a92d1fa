"""Finding a session again by what was said in it."""

import json
import shutil
from pathlib import Path

import pytest

from support.demo import make_demo
from support.screen import opened
from support.script import call, run, say
from support.terminal import PseudoTerminal
from wakeline.core import events as e
from wakeline.core.answers import Deny, Reply
from wakeline.core.phrases import find_phrase
from wakeline.core.secrets import Secrets
from wakeline.core.values import Finding, ToolCall
from wakeline.ledger.journal import Journal
from wakeline.ledger.store import Store


@pytest.fixture
def search(cli):
    async def search(*arguments):
        code, found, warnings = await cli("sessions", "search", "--json", *arguments)
        assert (code, warnings) == (0, "")
        return {hit["session_id"]: hit["snippet"] for hit in json.loads(found)}

    return search


def store_session(workspace, *events, thread=""):
    journal = Journal.create(Store.at(), Secrets(), workspace)
    journal.append(e.MessageSent("Hello"))
    for event in events:
        journal.append(event, thread)
    journal.close()
    return journal.id


async def test_an_open_session_is_found_by_all_that_was_said_and_by_nothing_else(project, model, cli, search):
    project.write("notes.txt", "an unsaid aubergine\n")
    model.will(
        say(
            "Let me look for the walrus.", calls=[("read_file", {"file_path": "notes.txt"})], reasoning="A pensive yak"
        ),
        call("ask_user", question="Which harbour?"),
        run("touch made"),
        "It lives in Svalbard.",
    )
    await project.ask("Where is it?")
    await project.answer(Reply, "Longyearbyen, I think")
    await project.answer(Deny, "too rash")
    await project.slash("!echo typed by hand")
    await project.settled()
    await project.slash("/rename Arctic trip")

    session_id = project.session.id
    assert await search("lives", "in", "SVALBARD") == {session_id: "It lives in Svalbard."}
    for phrase in ("where is", "walrus", "harbour", "longyear", "too rash", "typed by hand", "arctic"):
        assert phrase in (await search(phrase))[session_id].lower()
    for phrase in ("aubergine", "pensive", "notes.txt", "coding assistant", "message_sent", "scripted"):
        assert await search(phrase) == {}
    code, listed, _ = await cli("sessions", "search", "walrus")
    assert (code, listed.startswith(session_id), "Arctic trip" in listed) == (0, True, True)
    assert listed.endswith("\n    Let me look for the walrus.\n")
    assert await cli("sessions", "search", "narwhal") == (0, "", "'narwhal' was not found in 1 session.\n")
    assert (await cli("sessions", "search", " "))[0] == 2


@pytest.mark.parametrize("thread", ["", "c1.1"])
@pytest.mark.parametrize(
    "event",
    [
        e.MessageQueued("a quince"),
        e.MessageDelivered(1, "a quince"),
        e.ModelReplied("m", '"a quince"'),
        e.ReplyCut("a quince"),
        e.SubagentStarted("c1", "label", "a quince"),
        e.FlowFinished({}, "a quince"),
        e.CallFinished("c1", "ask_user", "ok", "a quince"),
        e.CallDecided("c1", False, "user", "a quince"),
        e.CommandTyped(ToolCall("u1", "execute_command", {"command": "echo a quince"})),
    ],
    ids=lambda event: type(event).__name__,
)
def test_each_kind_of_line_is_recognised_in_every_thread(tmp_path, event, thread):
    session_id = store_session(tmp_path, event, thread=thread)
    assert Store.at().search(session_id, "A Quince").snippet.match == "a quince"


@pytest.mark.parametrize(
    ("said", "phrase"),
    [
        ('print("hi")', '("HI")'),
        (r"C:\new\table", r"c:\NEW\t"),
        ("one\n\ttwo", "one  two"),
        ("ПРИВЕТ", "привет"),
        ("ΟΔΟΣ", "οδος"),
        ("Straße", "STRASSE"),
        ("STRASSE", "straße"),
        ("İstanbul ILIK", "istanbul ılık"),
        ("cafe\u0301", "CAFÉ"),
        ("café", "cafe\u0301"),
        ("日本語のテキスト", "語のテ"),
        ("שלום 🦭", "ום 🦭"),
        ("a\x1b[1mb\u202ec", "\x1b[1Mb\u202e"),
        ("f(.*)[a-z]+", "(.*)[a-z]"),
    ],
)
def test_any_case_script_and_character_matches(tmp_path, said, phrase):
    session_id = store_session(tmp_path, e.ModelReplied("m", f"Before {said} after"))
    assert str(Store.at().search(session_id, phrase).snippet) == " ".join(f"Before {said} after".split())


@pytest.mark.parametrize(
    ("said", "phrase"), [("one\ntwo", "ntwo"), ("one\ntwo", r"one\n"), ('a "b', '\\"'), ("ab", "a.")]
)
def test_neither_a_ledgers_escapes_nor_patterns_match(tmp_path, said, phrase):
    assert Store.at().search(store_session(tmp_path, e.ModelReplied("m", said)), phrase) is None


def test_a_snippet_is_the_match_with_a_little_around_it_however_folding_moves_it():
    snippet = find_phrase("NEEDLE", "Maße " * 500 + "the needle is " + "here " * 500)
    assert (snippet.match, snippet.before[:6], snippet.before[-5:]) == ("needle", "…Maße ", " the ")
    assert snippet.after.startswith(" is here") and snippet.after.endswith("…") and len(str(snippet)) < 150


async def test_every_workspace_is_searched_newest_first_despite_damage_until_deleted(project, cli, search, tmp_path):
    elsewhere = store_session(tmp_path, e.ModelReplied("m", "The doomed word \x1b[2J"))
    here = store_session(project.root, e.ModelReplied("m", "The doomed word"))
    with (Store.at().folder_of(here) / "ledger.jsonl").open("ab") as ledger:
        ledger.write(b'{"seq":4,"time":"x","type":"message_sent","v":2,"text":"torn \xff')
    assert list(await search("doomed")) == [here, elsewhere]
    assert list(await search("doomed", "--workspace", ".")) == [here]
    assert await search("torn") == {}
    assert "word ␛[2J" in (await cli("sessions", "search", "doomed"))[1]

    for session_id in (here, elsewhere):
        await cli("sessions", "delete", session_id)
    assert await search("doomed") == {}
    assert b"doomed" not in project.stored_bytes()


async def test_a_secret_that_was_learnt_later_is_neither_shown_nor_found(project, cli, search):
    password = "k3y-of-the-project-9f8e7d"
    await project.ask(f"Log in with {password} to the walrus")
    await project.ask(f"A narwhal, {'and so on ' * 6}with {password}")  # The snippet ends within it.
    project.session.journal.append(e.ReviewFinished((Finding(f"It prints {password}."),)))
    project.write("config/.env", f"API_KEY={password}\n")
    session_id = project.session.id
    assert "with [secret:" in (await search("walrus"))[session_id]
    assert "k3y" not in (await search("narwhal"))[session_id]
    assert await search("k3y-of") == {}
    assert "k3y" not in (await cli("sessions", "search", "walrus"))[1]
    assert "k3y" not in (await cli("sessions", "show", session_id))[1]

    stored = project.host.stored
    [session] = await stored.all()
    [hit] = await stored.search("walrus", [session])
    assert "k3y" not in str(hit.snippet) and "k3y" not in str(await stored.excerpt(session, hit, most_items=12))


async def test_sessions_of_the_first_release_are_found(project, search):
    shutil.copytree(Path(__file__).parent / "stored/0.1.0/home", project.home)
    assert await search("TIDIED") == {"1bcc566eb6": "Tidied."}
    assert await search("which fruit") == {"c661a17341": "Which fruit?"}


async def test_with_no_state_searching_and_exporting_store_nothing(project):
    await project.open(launch={"no_state": True})
    await project.ask("A private matter")
    assert await project.host.stored.search("private", await project.host.stored.all()) == []
    await project.slash("/export out.html")
    await project.close()
    assert "A private matter" in project.read("out.html")
    assert not project.home.exists()


@pytest.mark.slow
async def test_the_sessions_screen_shows_where_it_was_said_and_opens_that_session(project):
    make_demo(project.root)
    async with opened(project) as screen:
        await screen.shows("working in")
        await screen.keys("ctrl+r")
        await screen.shows("Where is tax")
        await screen.type("DIVIDES exactly")
        await screen.shows("It now divides exactly: ```", "The discount used //")
        assert "Where is tax" not in screen.text
        await screen.type("?")
        await screen.shows("No session here matches.")
        await screen.hides("The discount used")
        await screen.keys("backspace")
        await screen.shows("The discount used //")
        await screen.keys("ctrl+u")
        await screen.type("12 TESTS")  # This lies further down the reply than the preview has rows.
        await screen.shows("│  All 12 tests pass.")
        await screen.keys("enter")
        await screen.hides("Sessions in")
        assert screen.app.link.session_id == "5f6e7d8c9b"


@pytest.mark.slow
async def test_a_bare_resume_opens_the_list(project, model):
    model.will("The first answer.")
    await project.ask("An earlier question")
    session_id = project.session.id
    await project.close()
    with PseudoTerminal(project, "--resume") as terminal:
        await terminal.answer("The first answer.", "")
        await terminal.answer("The first answer.", "/quit")
        assert await terminal.exit_code() == 0
        assert f"wakeline --resume {session_id}" in terminal.screen


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        (["--resume"], "needs a terminal"),
        (["--resume", "-p", "Hi"], "cannot go with a message"),
        (["Hi", "--resume"], "cannot go with a message"),
        (["--resume", "--no-state"], "keeps no sessions"),
    ],
)
async def test_a_bare_resume_says_why_it_cannot_offer_the_list(cli, arguments, why):
    code, _, error = await cli(*arguments)
    assert (code, why in error) == (2, True), error
