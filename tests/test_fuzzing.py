"""Our parsers, given damaged and senseless input. Seeded; FUZZ=50 tries fifty times as much."""

import copy
import json
import os
import random
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from support.flows import Flow
from wakeline.config import environment
from wakeline.core.codec import encode
from wakeline.core.commands import Submit
from wakeline.core.errors import WakelineError
from wakeline.core.fold import replay
from wakeline.engine.call_styles.text_parser import read_bare_reply, read_reply, words_so_far
from wakeline.engine.context.messages import Transcript
from wakeline.host.display import reports
from wakeline.host.display.event_summaries import summarise_event
from wakeline.host.session.mentions import dropped_files, find_mentions, mention, split_range
from wakeline.host.slash.registry import COMMANDS
from wakeline.ledger.blobs import Blobs
from wakeline.ledger.reader import read_ledger
from wakeline.providers.sendable import sendable
from wakeline.workflows.catalogue.library import Library
from wakeline.workflows.definition.mermaid import mermaid
from wakeline.workflows.nodes import NODES

pytestmark = pytest.mark.slow

LEDGERS = sorted(Path(__file__).parent.glob("stored/*/home/state.d/sessions/*/ledger.jsonl"))
ODD = [None, True, 0, -1, 2.5, 10**30, [], [None], ["x", 1], {}, {"a": {}}]
ODD += ["", " ", "x", "1", "a.b", "{", "\0", "\ud800"]


def picks(times):
    return map(random.Random, range(times * int(os.environ.get("FUZZ", 1))))


def mutated(value, pick):
    """A copy in which one value, at any depth, is missing or is something odd."""

    def places(inner):
        for key in inner if isinstance(inner, dict) else range(len(inner)) if isinstance(inner, list) else ():
            yield inner, key
            yield from places(inner[key])

    holder, key = pick.choice(list(places(value := copy.deepcopy(value))))
    if pick.random() < 0.2:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(pick.choice(ODD))
    return value


def show_and_send(records, blobs):
    state = replay(records)
    json.dumps([encode(each) | {"gist": summarise_event(each.event)} for each in records])
    json.dumps([reports.turn_result("", state), *reports.model_calls(records, blobs)])
    assert reports.status_lines("", state, live=False) and reports.conversation(records, full=True)
    if state.prepared:
        json.dumps(sendable(Transcript(blobs).messages(state)), ensure_ascii=False).encode()


@pytest.mark.parametrize("ledger", LEDGERS, ids=lambda path: path.parent.name)
def test_a_damaged_line_costs_only_itself_and_the_rest_can_be_shown_and_sent(ledger, tmp_path):
    lines, whole, blobs = (
        ledger.read_bytes().splitlines(),
        read_ledger(ledger).records,
        Blobs(ledger.parents[2] / "blobs"),
    )
    for pick in picks(300):
        at = pick.randrange(len(lines))
        line, cut = lines[at], pick.randrange(len(lines[at]))
        damaged = pick.choice(
            [
                json.dumps(mutated(json.loads(line), pick), separators=(",", ":")).encode(),
                line[:cut] + pick.randbytes(pick.randint(0, 3)) + line[cut + pick.randint(0, 40) :],
                line.replace(b'"seq":', b'"seq":9', 1),
            ]
        )
        (tmp_path / "ledger").write_bytes(b"\n".join([*lines[:at], damaged, *lines[at + 1 :], b""]))
        try:
            records = read_ledger(tmp_path / "ledger").records
        except WakelineError as error:
            assert "newer wakeline" in str(error)
            continue
        assert {each.seq for each in whole if each not in records} <= {at + 1}, damaged
        show_and_send(records, blobs)


@pytest.mark.parametrize(
    ("sound", "damaged"),
    [
        (rb'("time":"[^"]*?)(Z|\+00:00)(","type":"model_requested")', rb"\1\3"),
        (rb'"middle":"', rb'"middle":"\\ud800'),
        (rb'"blob":null', rb'"blob":"\\u0000"'),
        (rb'"provider_id":"', rb'"provider_id":"\\ud800'),
        (rb'"lines":\[\d+,', rb'"lines":['),
        (rb'"result":\{"content":', rb'"result":{"content":1,"x":'),
    ],
)
def test_damage_that_leaves_every_type_right_costs_at_most_its_line(tmp_path, sound, damaged):
    found = [ledger for ledger in LEDGERS if re.search(sound, ledger.read_bytes())]
    assert found
    for ledger in found:
        (tmp_path / "ledger").write_bytes(re.sub(sound, damaged, ledger.read_bytes(), count=1))
        records = read_ledger(tmp_path / "ledger").records
        assert len(records) >= len(read_ledger(ledger).records) - 1
        show_and_send(records, Blobs(ledger.parents[2] / "blobs"))


def test_any_reply_reads_as_words_or_as_calls():
    pieces = [
        *("<tool_call>", "</tool_call>", '{"name":"x","arguments":', '{"name":"final_answer","arguments":', "{", "}"),
        *('{"answer":', '"', "\\", "\\ud83d", "\\u00", "[", "]", ",", "1", "null", "\n", "```", "<function=x>", "{}}"),
        *("</function>", "<parameter=a>", "</parameter>", "<final_answer>", '{"function":', "[" * 2000),
    ]
    found = 0
    for pick in picks(20_000):
        text = "".join(pick.choices(pieces, k=pick.randint(1, 7)))
        for said, calls in (read_reply(text, {"x"}), read_bare_reply(text, {"x"})):
            assert isinstance(said + words_so_far(text), str) and not (said and calls), text
            found += bool(calls)
    assert found > 100


def test_mentions_lie_in_their_text_and_any_plain_name_can_be_mentioned():
    pieces = [*'@@ a"“`\n:1-(./~\0é', "b.py", "```", "#L", "\\ "]
    for pick in picks(20_000):
        text = "".join(pick.choices([*pieces, "file:///", "file://[", "'"], k=pick.randint(1, 10)))
        assert all(os.path.lexists(os.path.expanduser(each)) for each in dropped_files(text))  # noqa: PTH111
        for each in find_mentions(text):
            assert text[each.start] == "@" and all(split_range(spelt)[0] for spelt in each.spellings), text
        name = "a" + "".join(pick.choices(["a", " ", "é", "-", "/", ".", "(", ")"], k=pick.randint(0, 6))) + ".py"
        assert [each.spellings[0] for each in find_mentions(f"See {mention(name)} now")] == [name]


async def test_any_arguments_to_a_slash_command_give_a_result_or_a_sentence(project):
    odd = [*"01²٣'\"\\\0\udce9=#xé", "-1", "9" * 5000, '""', "--", "~nobody-here"]
    flags = (
        "files chat yes to keep preserve tag scope span last since limit param input-json name cwd env save flows-dir"
    )
    verbs = "now save load remove use stop user custom"
    words = [*odd, *(f"--{name}" for name in flags.split()), *verbs.split()]
    project.write("x", "x")
    await project.open()
    await project.ask()
    commands = [each for each in COMMANDS if each.name not in ("login", "workspaces", "model")]
    for pick in picks(1500):
        command = pick.choice(commands)
        first = pick.choice([*command.choices, *odd[:2], pick.choice(words)])
        text = " ".join([f"/{command.name}", first, *pick.choices(words, k=pick.randint(0, 3))])
        before = project.state.settings
        with suppress(WakelineError):
            if other := (await project.handle.send(Submit(text))).switched_to:
                await other.close()
        await project.session.turns.stop()
        assert "has a fault" not in (project.session.work.failure or ""), text
        project.session.configurator.change(before)


def test_a_damaged_flow_loads_or_is_refused_in_words(tmp_path):
    flows, outcomes = (
        [json.loads(x.read_text()) for x in sorted(environment.bundled_folder("flows").glob("*.json"))],
        Counter(),
    )
    for pick in picks(300):
        (path := tmp_path / f"{outcomes.total()}.json").write_text(json.dumps(mutated(pick.choice(flows), pick)))
        try:
            outcomes[bool(mermaid(Library(tmp_path, trusted=False).find(str(path))))] += 1
        except WakelineError:
            outcomes[False] += 1
        path.unlink()
    assert min(outcomes[True], outcomes[False]) > 5


async def test_any_values_on_a_pure_nodes_pins_end_the_run_in_words(project):
    outside = ("provider_models", "provider_catalog", "model_catalog")
    kinds = sorted(name for name, each in NODES.items() if not each.is_exec and name not in outside)
    pins = "a b text value key object array items item index start end template values pattern replacement min max name"
    pins += " base exp decimals delimiter separator op default vars path mode schema calls results tools overlay"
    await project.open()
    for pick in picks(300):
        flow = Flow()
        node = flow(pick.choice(kinds), **{pin: pick.choice(ODD) for pin in pins.split()})
        flow.start >> flow.end(result=node)
        with suppress(WakelineError):
            await project.slash(f"/flow run '{flow.save(project)}'")
        await project.session.work.idle()
        assert not project.session.work.failure, node.raw
        if project.state.turns > 20:
            await project.open()
