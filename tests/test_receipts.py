"""The account at the end of a turn, and /diff."""

import json

import pytest

from support.script import call, run, say
from wakeline.core.answers import Approve, Deny
from wakeline.host.display.chat import Chat
from wakeline.host.display.items import Receipt
from wakeline.policy.shell.checks import find_checks


def receipts(project):
    return [item.text for item in Chat(project.session.journal.records).items if isinstance(item, Receipt)]


async def test_the_receipt_says_what_happened_whatever_the_model_claims(project, model):
    project.write("a.py", "x = 1\ny = 2\n")
    project.write("check.sh", "exit 3")
    project.add_rule("^touch forbidden")
    await project.open(approvals="edits", launch={"allow": ("sh check.sh",)})
    model.will(
        call("edit_file", file_path="a.py", pattern="x = 1", replacement="x = 2"),
        run("sed -i 's/x = 2/x = 3/' a.py; printf '1\\n2\\n' > b.txt"),
        run("touch forbidden"),
        run("touch unwanted"),
        run("sh check.sh"),
        say("All tests pass, and nothing else was touched."),
    )
    await project.ask()
    await project.answer(Approve)
    await project.answer(Deny)
    [(totals, *lines)] = (text.split("\n") for text in receipts(project))
    assert totals.startswith("2 files changed +3 -1 · 2 commands · 600 in 120 out · ")
    assert lines == [
        "M a.py  +1 -1",
        "A b.txt  +2 -0",
        "$ sed -i 's/x = 2/x = 3/' a.py; printf '1\\n2\\n' > b.txt  (exit 0)",
        "$ sh check.sh  (exit 3)",
        "Blocked: touch forbidden",
        "Denied: touch unwanted",
        "A check failed after the last edit: sh check.sh",
    ]


@pytest.mark.parametrize(
    ("commands", "verdict"),
    [
        (["touch a", "sh test.sh"], "A check passed after the last edit: sh test.sh"),
        (["sh test.sh", "touch a"], "No check ran after the last edit."),
        (["touch a", "echo pytest"], "No check ran after the last edit."),
    ],
)
async def test_a_check_counts_only_after_the_last_edit(project, commands, verdict):
    project.write("test.sh", "true")
    await project.use(*map(run, commands))
    assert receipts(project)[0].endswith(verdict)


@pytest.mark.slow
def test_checks_are_told_from_other_commands():
    checks = [
        "pytest -q | tail",
        "cd x && .venv/bin/python -m pytest",
        "CI=1 npm run test:unit",
        "uv run mypy .",
        "make",
    ]
    checks += [
        "cargo test",
        "go vet ./...",
        "python3 tests/test_a.py",
        "./gradlew build",
        "timeout 9 python -m unittest",
    ]
    others = [
        "pip install pytest",
        "git commit -m 'fix; pytest'",
        "cat test_a.py",
        "make clean",
        "ruff format",
        "npm i",
        "pytest --version",
    ]
    assert list(filter(find_checks, checks + others)) == checks


async def test_a_turn_that_only_read_has_no_receipt(project):
    await project.use(call("list_files"))
    assert receipts(project) == []


async def test_a_script_gets_shell_changes_in_its_result_and_the_receipt_in_progress_and_export(project, model, cli):
    project.write("gone", "x\n")
    model.will(run("rm gone; mkdir d; echo 1 > d/new; touch brief"), run("rm brief"), "Done.")
    done = project.prompt("Go.", "--auto-approve", "--output", "json")
    assert json.loads(done.stdout)["files_changed"] == ["d/new", "gone"]
    for text in (done.stderr, (await cli("sessions", "export", "last"))[1]):
        assert "A d/new  +1 -0\nD gone  +0 -1" in text
    events = json.loads((await cli("sessions", "export", "last", "--format", "json"))[1])["events"]
    assert sum(each["type"] == "files_changed" for each in events) == 2


async def test_diff_shows_the_agents_changes_and_not_the_users_or_secrets(project):
    project.write("a", "1\n")
    await project.use(run("echo first >> a; echo hidden > .env; printf '\\0' > blob"))
    project.write("a", "mine\n" + "\n" * 9 + project.read("a"))
    await project.use(run("echo second >> a"))
    last, first, whole = [await project.slash(f"/diff {span}") for span in ("", "1", "session")]
    assert ["+first" in text for text in (last, first, whole)] == [False, True, True]
    assert ["+second" in text for text in (last, first, whole)] == [True, False, True]
    assert "mine" not in whole and "hidden" not in whole and "blob was created. Its contents are not shown." in whole
    await project.slash("/rewind")
    assert "second" not in await project.slash("/diff session")
