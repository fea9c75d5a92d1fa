"""Checksums on ledgers, blobs and the state file, what doctor makes of them, and a clock that is set back."""

import json
import os
import re
import shutil
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path

import pytest

from support.script import call, run
from wakeline.ledger import journal, scanner
from wakeline.ledger.reader import read_ledger
from wakeline.ledger.store import Store

STORED = Path(__file__).parent / "stored/0.1.0/home"


def flipped(data, bit):
    changed = bytearray(data)
    changed[bit // 8] ^= 1 << bit % 8
    return bytes(changed)


def blob_path(project, text):
    digest = sha256(text.encode()).hexdigest()
    return project.home / "state.d/blobs" / digest[:2] / digest


async def storage_findings(cli, *options):
    findings = json.loads((await cli("doctor", "--json", *options))[1])
    return "\n".join(f"{each['level']}: {each['text']}" for each in findings if each["area"] == "storage")


@pytest.mark.slow
async def test_a_flipped_bit_is_named_and_costs_only_its_line(project):
    stride = 7 if os.environ.get("FUZZ") else 67
    await project.use(run("echo 1 > a"))
    await project.close()
    ledger = project.ledger
    data, whole = ledger.read_bytes(), read_ledger(ledger).records
    ends = [match.start() for match in re.finditer(b"\n", data)]
    digits = [match.end() for match in re.finditer(b'"v":', data)]
    for bit in {*range(0, len(data) * 8, stride), *(at * 8 + bit for at in ends + digits for bit in range(8))}:
        ledger.write_bytes(flipped(data, bit))
        contents, line = read_ledger(ledger), data.count(b"\n", 0, bit // 8)
        if bit // 8 in ends:  # No record holds the newline.
            assert len(contents.records) == len(whole), bit
        else:
            assert contents.damage and contents.damage.seqs == (line + 1,), bit
            assert [record.seq for record in contents.records] == [x.seq for x in whole if x.seq != line + 1], bit


def test_a_flipped_version_digit_in_a_ledger_of_format_1_costs_only_its_line(tmp_path):
    original = next(STORED.glob("state.d/sessions/*/ledger.jsonl"))
    (ledger := tmp_path / "ledger.jsonl").write_bytes(original.read_bytes().replace(b'"v":1', b'"v":3', 1))
    assert read_ledger(ledger).damage.seqs == (1,)


async def test_a_ledger_whose_lines_are_all_of_a_later_format_is_refused(project, cli):
    await project.ask()
    session_id = project.state.id
    await project.close()
    project.ledger.write_bytes(re.sub(rb'"v":\d', b'"v":30', project.ledger.read_bytes()))
    code, _, error = await cli("sessions", "show", session_id)
    assert (code, "newer wakeline" in error) == (2, True)


async def test_a_rewind_says_that_a_damaged_record_may_have_held_changes(project):
    await project.use(run("touch a"), run("touch b"))
    await project.close()
    project.ledger.write_bytes(project.ledger.read_bytes().replace(b'"path":"a"', b'"path":"c"'))
    await project.reopen()
    assert "any change in the 1 record that damage has lost" in await project.slash("/rewind")
    assert (project.has("a"), project.has("b")) == (True, False)


async def test_a_damaged_message_does_not_make_one_rewind_take_two_turns_files(project):
    await project.use(run("touch first"))
    project.model.will(run("touch second"), "Done.")
    await project.ask("Second")
    await project.close()
    project.ledger.write_bytes(project.ledger.read_bytes().replace(b'"text":"Second"', b'"text":"Sekond"'))
    await project.reopen()
    assert "first (damage to the ledger hides" in await project.slash("/rewind")
    assert (project.has("first"), project.has("second")) == (True, False)


@pytest.mark.parametrize(
    ("old", "new"),
    [('"turns": 1', '"turns": "x"'), ('"turns": 1', '"turns": 9'), ('"format": 2', '"format": 3'), ("wakel", "wakem")],
)
@pytest.mark.slow_variants(every=3)
async def test_a_wrong_state_file_is_rebuilt(project, cli, old, new):
    await project.ask()
    await project.close()
    state, before = project.home / "state.json", (await cli("sessions", "list", "--json"))[1]
    state.write_text(state.read_text().replace(old, new, 1))
    code, after, notice = await cli("sessions", "list", "--json")
    assert (code, after, "rebuilt from the ledgers" in notice) == (0, before, True)
    assert (await cli("sessions", "list", "--json"))[1:] == (before, "")


async def test_a_wrong_state_file_of_format_1_is_rebuilt(project, cli):
    shutil.copytree(STORED, project.home)
    state, before = project.home / "state.json", (await cli("sessions", "list", "--all", "--json"))[1]
    state.write_text(re.sub(r'"turns": \d+', '"turns": "x"', state.read_text()))
    assert (await cli("sessions", "list", "--all", "--json"))[:2] == (0, before)


@pytest.mark.parametrize(
    "how", [run("echo new > a"), call("edit_file", file_path="a", pattern="dear", replacement="x")]
)
async def test_a_file_whose_blob_is_damaged_is_stored_again_before_it_is_overwritten(project, monkeypatch, how):
    monkeypatch.setattr(scanner, "_WORTH_SAVING", 1)
    monkeypatch.setattr(scanner.Scanner, "_is_settled", lambda *_: True)
    project.write("a", "dear text")
    await project.use(run("touch other"))
    blob_path(project, "dear text").write_text("dear tExt")
    await project.open(approvals="auto")
    await project.use(how)
    await project.slash("/rewind")
    assert project.read("a") == "dear text"


async def test_doctor_finds_damage_and_mends_what_the_workspace_still_holds(project, cli):
    for name in ("kept", "deleted", "missing"):
        project.write(name, f"text of {name}")
    await project.use(run("rm deleted"))
    await project.close()
    assert not re.search("problem|warning", await storage_findings(cli))
    for name in ("kept", "deleted"):
        blob_path(project, f"text of {name}").write_text("text of rot")
    blob_path(project, "text of missing").unlink()
    project.ledger.write_bytes(project.ledger.read_bytes().replace(b"Done.", b"Dune."))

    found = await storage_findings(cli)
    assert "problem: Damaged: 2 of" in found and "Lost: 3 blobs" in found and "ledger is damaged" in found
    assert "Stored 2 blobs again" in await storage_findings(cli, "--mend")
    found = await storage_findings(cli)
    assert ("problem" in found, "ledger is damaged" in found, "Lost: 1 blob " in found) == (False, False, True)
    assert blob_path(project, "text of kept").read_text() == "text of kept"
    assert [each.read_text() for each in project.home.glob("state.d/blobs/damaged/*")] == ["text of rot"]


async def test_doctor_finds_what_release_0_1_0_stored_whole(project, cli):
    shutil.copytree(STORED, project.home)
    assert not re.search("problem|warning", await storage_findings(cli))


@pytest.mark.parametrize("index", ["kept", "lost"])
async def test_last_is_the_session_used_last_although_the_clock_was_set_back(project, monkeypatch, index):
    class Yesterday(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) - timedelta(days=1)

    async def last():
        await project.close()
        if index == "lost":
            (project.home / "state.json").unlink()
        return Store.at().find("last", project.root).title

    await project.ask("First")
    first = project.state.id
    await project.open()
    monkeypatch.setattr(journal, "datetime", Yesterday)
    await project.ask("Second")
    assert await last() == "Second"
    await project.ask("Third")
    assert await last() == "Third"
    await project.open(launch={"resume": first})
    await project.ask()
    assert await last() == "First"
