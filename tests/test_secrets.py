"""Secrets stay here. All of these are made up."""

import json

import pytest

from support.script import call, run, say
from wakeline.core import events as e
from wakeline.core.answers import Approve, EditArguments
from wakeline.core.live import OutputGrew, ReplyGrew
from wakeline.core.secrets import MARKER, Secrets

KEY = "made-up-provider-key-4711"
TOKEN = "ghp_" + "madeUp42" * 5


async def test_a_key_appears_nowhere_but_in_its_header(project, model, monkeypatch, cli):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
    monkeypatch.setenv("COPY", KEY)
    project.write(".env", f"OPENAI_API_KEY={KEY}\n")
    model.will(
        run("env | grep -E 'OPENAI_API_KEY|COPY'; head -c 25 .env; sleep 0.3; tail -c +26 .env; sleep 0.3"),
        call("read_file", file_path=".env"),
        call("search_files", pattern="made-up", path=".env"),
        call("edit_file", file_path=".env", pattern="OPENAI", replacement="OTHER"),
        say(f"It is {KEY} then.", piece=3),
    )
    await project.open(approvals="auto")
    await project.ask(f"Where is {KEY}?")
    marker = MARKER.search(model.last.text)[0]
    assert model.last.results[:2] == [
        f"COPY={marker}\nOPENAI_API_KEY={marker}\n[Exit code 0]",
        f"1\tOPENAI_API_KEY={marker}",
    ]
    shown = "".join(update.text for update in project.updates if isinstance(update, OutputGrew | ReplyGrew))
    printed = [await cli(*words.split()) for words in ("sessions export last", "logs provider", "logs runtime --json")]
    for text in (
        shown,
        str(printed),
        project.stored_bytes(blobs=False).decode(),
        "".join(request.text for request in model.requests),
    ):
        assert (marker in text, "made-up-pr" in text, "key-4711" in text) == (True, False, False)
    assert model.last.headers["authorization"] == f"Bearer {KEY}"
    assert project.read(".env") == f"OTHER_API_KEY={KEY}\n"


async def test_config_can_pass_a_key_to_commands(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert (await project.use(run("echo ${#OPENAI_API_KEY}"))).startswith("0\n")
    project.configure(passEnv=["OPENAI_API_KEY"])
    assert (await project.use(run("echo ${#OPENAI_API_KEY}"))).startswith(f"{len(KEY)}\n")


async def test_the_mask_is_never_written_into_a_file(project):
    project.write("ci.yml", f"token: {TOKEN}\n")
    marker = MARKER.search(await project.use(call("read_file", file_path="ci.yml")))[0]
    await project.use(call("write_file", file_path="ci.yml", content=f"name: ci\ntoken: {marker}\n"))
    await project.use(call("edit_file", file_path="ci.yml", pattern=f"token: {marker}", replacement=f"key: {marker}"))
    assert project.read("ci.yml") == f"name: ci\nkey: {TOKEN}\n"
    for attempt in (call("write_file", file_path="copy", content=marker), run(f"echo '{marker}' > copy")):
        assert "stands for a secret" in await project.use(attempt)
    assert not project.has("copy")
    assert TOKEN.encode() not in project.stored_bytes(blobs=False)


async def test_a_pending_calls_true_arguments_survive_a_restart_and_an_edit(project, model, cli):
    model.will(call("write_file", file_path="a", content=TOKEN), "Done.")
    await project.ask()
    await project.reopen()
    shown = project.state.pending.arguments
    assert MARKER.fullmatch(shown["content"])
    await project.answer(EditArguments, shown | {"file_path": "b"})
    await project.answer(Approve)
    assert project.read("b") == TOKEN
    assert (
        TOKEN
        not in project.ledger.read_text() + model.last.text + (await cli("sessions", "export", "last", "--json"))[1]
    )


async def test_no_cut_leaves_part_of_a_secret(project):
    project.write("tokens", f"{TOKEN} " * 5000)
    project.write(
        "key",
        "-----BEGIN RSA PRIVATE KEY-----\n"
        + "bWFkZVVw" * 8
        + "\n"
        + "bWFkZVVw" * 7
        + "\n-----END RSA PRIVATE KEY-----\n",
    )
    for attempt in (
        run("cat tokens"),
        call("read_file", file_path="tokens"),
        call("search_files", pattern="secret", path="tokens"),
    ):
        assert "madeUp" not in await project.use(attempt)
    assert MARKER.fullmatch(
        (await project.use(call("read_file", file_path="key", start_line=3, end_line=3))).split()[1]
    )


async def test_signed_reasoning_is_never_altered(project, model):
    model.will(say("", calls=[("list_files", {})], reasoning=f"Such as {TOKEN}", signature="c2ln"), "Done.")
    await project.open("anthropic")
    assert (await project.ask()).status == "completed"
    assert TOKEN not in project.events(e.ModelReplied)[0].reasoning


@pytest.mark.parametrize(
    "secret",
    [
        "sk-ant-api03-" + "aB3_" * 10,
        "sk-" + "aB3d" * 12,
        "AKIA" + "MADEUP12" * 2,
        "AIza" + "m" * 35,
        "xoxb-" + "12-a" * 8,
    ],
)
def test_well_known_shapes_are_masked(secret):
    assert MARKER.fullmatch(json.loads(Secrets().mask(json.dumps(secret))))


def test_ordinary_text_is_not_masked():
    text = (
        "task-management-dashboard-2024-header sk-learn-is-a-library-for-1-thing none lm-studio postgres " + "ab12" * 10
    )
    assert Secrets(["none", "lm-studio", "postgres", ""]).mask(text) == text
