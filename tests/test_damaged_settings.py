"""Damage to a settings file never lets a call run that the intact file stops. Seeded; FUZZ=20 tries more."""

import json
import os
import random
import re
from contextlib import suppress
from dataclasses import dataclass, field

import pytest

from support.project import put
from support.script import Reply, call, run
from wakeline.core import events as e
from wakeline.core.errors import UsageError

pytestmark = pytest.mark.slow

HOOKS = {"hooks": {"beforeTool": [{"tool": "list_files", "command": "exit 1", "timeout": 30}]}}
RULE = {"name": "no-list", "tool": "list_files", "input_matches": ".", "action": "block", "message": "No."}
WRONG_SHAPES = ["[[]]", '{"x": []}', "-1.5", "tru", "", "'x'"]
CHOICES = ("approvals", "action")  # Every other text may be anything.


@dataclass
class Case:
    """With nothing but the `others`, the call runs. The file stops it."""

    file: str  # in the home folder if it begins with ~/
    intact: object
    probe: Reply = field(default_factory=lambda: call("list_files"))
    others: dict = field(default_factory=dict)  # the user's config
    trust: str = ""  # "saved" for the intact file, or by "flag"


CASES = {
    "config": Case("~/config.json", {"bell": False, "approvals": "strict"}),
    "plan": Case("~/config.json", {"approvals": "auto", "plan": True}, run("touch x")),
    "hooks": Case("~/config.json", {"approvals": "auto", **HOOKS}),
    "permissions": Case("~/permissions.json", {"askAbout": ["ls"], "importOffered": True}, run("ls")),
    "rules": Case("~/rules/a.json", [RULE], others={"approvals": "auto"}),
    "workspace config": Case(".wakeline/config.json", {"approvals": "strict"}, trust="saved"),
    "workspace hooks": Case(".wakeline/config.json", HOOKS, others={"approvals": "auto"}, trust="flag"),
    "workspace rules": Case(".wakeline/rules/a.json", RULE, others={"approvals": "auto"}),
}


def damaged(text, pick):
    data, lines = text.encode(), text.splitlines(keepends=True)
    at, line = pick.randrange(len(data)), pick.randrange(len(lines))
    letter = pick.choice([match.start() for match in re.finditer("[a-zA-Z]", text)])
    value = pick.choice(list(re.finditer(r'(?<=: )("[^"]*"|\w+)|(?<=  )"\w+"$', text, re.MULTILINE)))
    return pick.choice(
        [
            data[:at],
            data[:at] + data[at + 1 :],
            data[:at] + bytes([pick.choice(b'{}[],:"\\/*#\0\xff x')]) + data[at:],
            data[:at] + bytes([data[at] ^ 1 << pick.randrange(8)]) + data[at + 1 :],
            data[:letter] + data[letter + 1 :],
            data[:letter] + data[letter : letter + 1].swapcase() + data[letter + 1 :],
            "".join(lines[:line] + lines[line + 1 :]).encode(),
            "".join(lines[: line + 1] + lines[line:]).encode(),
            (text[: value.start()] + pick.choice(WRONG_SHAPES) + text[value.end() :]).encode(),
        ]
    )


def is_another_valid_file(data, intact):
    """Judge without the product's reader: only free text has changed, or something is simply no longer there."""
    try:
        value = json.loads(re.sub(rb",(\s*[\]}])", rb"\1", data).decode() or "{}", object_hook=switched_on)
    except ValueError:
        return False
    return value != intact and has_the_shape(value, intact)


def switched_on(fields):
    return {name: value for name, value in fields.items() if not name.startswith(("_", "#", "//"))}


def has_the_shape(value, intact, name=""):
    if type(value) is not type(intact):
        return False
    if isinstance(value, dict):
        return all(key in intact and has_the_shape(each, intact[key], key) for key, each in value.items())
    if isinstance(value, list):
        return all(has_the_shape(each, intact[0]) for each in value)
    return name not in CHOICES or value == intact


@pytest.mark.parametrize("name", CASES)
async def test_damage_never_lets_a_call_run_that_the_intact_file_stops(project, model, name):
    async def runs(**options):
        model.will(case.probe, "Done.")
        with suppress(UsageError):  # A broken rule or hook stops the message.
            await project.open(launch={"trust": case.trust == "flag"}, **options)
            await project.ask()
        return bool(project.session and project.events(e.CallStarted))

    case = CASES[name]
    file = project.home / case.file[2:] if case.file.startswith("~/") else project.root / case.file
    project.configure(**case.others)
    text = json.dumps(case.intact, indent=2)
    put(file, {"approvals": "auto"} if file == project.home / "config.json" else [] if "rules" in name else {})
    assert await runs()
    put(file, text)
    assert not await runs(agree=True if case.trust == "saved" else None)
    for seed in range(8 * int(os.environ.get("FUZZ", 1))):
        data = damaged(text, random.Random(f"{name} {seed}"))
        if not is_another_valid_file(data, case.intact):
            put(file, data)
            assert not await runs(), data
