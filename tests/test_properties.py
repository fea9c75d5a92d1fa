"""What we wrote ourselves, held against git, bash and its own inverse. Seeded, so each run tries the same inputs."""

import random
import shutil
import subprocess
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wakeline.config.workspace.workspace import Workspace
from wakeline.core.events import ModelRequested, Record
from wakeline.core.secrets import MaskedStream, Secrets
from wakeline.core.text import for_terminal, to_json
from wakeline.engine.call_styles.text_parser import read_calls
from wakeline.ledger.blobs import Blobs
from wakeline.ledger.bodies import diff_body, rebuild_requests
from wakeline.policy.shell.parser import split
from wakeline.tools.files.replacement import apply, find_places
from wakeline.tools.files.walker import walk

seeded = settings(derandomize=True, deadline=None, max_examples=400, database=None)


def made_of(*pieces, most=14):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


@pytest.mark.slow
def test_the_walk_ignores_what_git_ignores(project):
    names = ["a", "b", "a.log", "B.txt", "c d", ".h"]
    patterns = [
        *names,
        "*",
        "*/",
        "*.log",
        "a/",
        "/a",
        "a/*",
        "a/**",
        "**/b",
        "a/**/b",
        "b/a.log",
        "?",
        "[ab]",
        "/*",
        "#a",
    ]
    workspace = Workspace(project.root)
    for seed in range(120):
        pick = random.Random(seed)
        shutil.rmtree(project.root)
        folders = ["", "a", "b", "a/b", "b/c d"]
        for folder in folders:
            for name in names:
                if f"{folder}/{name}".lstrip("/") not in folders:
                    project.write(f"./{folder}/{name}", "")
        for folder in ["", *pick.sample(folders, 2)]:
            lines = ["!" * (pick.random() < 0.35) + pick.choice(patterns) for _ in range(pick.randint(1, 4))]
            project.write(f"./{folder}/.gitignore", "\n".join(lines))
        project.git("init", "--template=")
        listed = project.git("-c", "core.ignorecase=false", "ls-files", "-oz", "--exclude-standard")
        expected = set(listed.decode().split("\0")[:-1])
        assert {found.relative for found in walk(project.root, workspace) if not found.is_folder} == expected, seed
        if inside := {name.removeprefix("a/") for name in expected if name.startswith("a/")}:
            assert {found.relative for found in walk(project.root / "a", workspace) if not found.is_folder} == inside, (
                seed
            )


@pytest.mark.slow
def test_a_shell_line_that_is_understood_runs_nothing_but_what_was_found(tmp_path):
    pieces = [
        " p",
        " p",
        " a",
        " ",
        ";",
        "&&",
        "\n",
        "'",
        '"',
        "\\",
        "#",
        "(",
        ")",
        "''",
        "\\\n",
        "$",
        "`",
        "=",
        "!",
        "{",
        "}",
        "\r",
    ]
    pieces += [" 2>&1", "'a; p b'", '"a && p"', "\\;", "\t"]
    prelude = "p() { printf '%s\\0' p \"$@\" END >&3; }; command_not_found_handle() { printf '%s\\0' \"$@\" END >&3; }"
    compared = 0
    for seed in range(2500):
        pick = random.Random(seed)
        line = "p" + "".join(pick.choices(pieces, k=pick.randint(1, 8)))
        parsed = split(line)
        if parsed.doubt is None:
            script = f'exec 3>&1 >/dev/null; {prelude}; PATH=/nonexistent; eval "$1"'
            printed = subprocess.run(["bash", "-c", script, "bash", line], capture_output=True, cwd=tmp_path).stdout
            ran = [command.split("\0")[:-1] for command in printed.decode().split("END\0")[:-1]]
            found = [[word.text for word in command] for command in parsed.commands]
            assert all(command in found for command in ran), repr(line)
            compared += bool(ran)
    assert compared > 300


@seeded
@given(
    made_of(
        "a", " ", "$(", ")", "`", '"', "'", "<<E", "\n", "E", "\\", "$'", "\\x", "<(", ">", "&", "|", "<", "1", most=60
    )
)
@pytest.mark.slow
def test_any_shell_line_can_be_split(line):
    assert all(command for command in split(line).commands)


def test_deep_nesting_is_not_understood_rather_than_fatal():
    assert all(split(opening * 5000).doubt for opening in ("$(", '"$(', "`\\", "<(", "cat <<E\n$("))


@seeded
@given(
    made_of("<tool_call>", "</tool_call>", "[", "]", "{", "}", '"name":', '"x"', '"arguments":', ",", "1", "```", " ")
)
@pytest.mark.slow
def test_any_text_can_be_searched_for_calls(text):
    assert all(isinstance(each.name, str) and isinstance(each.arguments, str) for each in read_calls(text, {"x"}))


@seeded
@given(st.lists(made_of("a", "é", "è", "🍐", "ab", "x" * 20_000), min_size=1, max_size=6))
@pytest.mark.slow
def test_every_request_is_rebuilt_byte_for_byte(texts):
    blobs, bodies, records, base = Blobs(None), [text.encode() for text in texts], [], None
    for seq, body in enumerate(bodies, 1):
        records.append(Record(seq, "", ModelRequested("m", "u", diff_body(body, base, blobs))))
        records[-1].event.body.middle.encode()  # whole characters, so that the ledger stays readable
        base = seq, body
    assert [read() for _, read in rebuild_requests(records, blobs)] == bodies


@seeded
@given(
    *[made_of("a", "b", " ", "\t", "\n", "\r\n", "\udce9")] * 2, made_of("a", " ", "\n", "\t"), made_of("n", " ", "\n")
)
@pytest.mark.slow
def test_an_edit_keeps_every_byte_around_it(before, after, around, new):
    old = f"<{around}>"
    for ending in ("\n", "\r\n"):
        text = before + old.replace("\n", ending) + after
        result = apply(text, find_places(text, old, f"[{new}]"))
        assert result.startswith(before + "[")
        assert result.endswith("]" + after)
        assert result[len(before) : len(result) - len(after)].replace("\r\n", "\n") == f"[{new}]"


@seeded
@given(st.lists(st.integers(0, 200), max_size=12))
@pytest.mark.slow
def test_a_secret_is_masked_wherever_a_stream_is_cut(cuts):
    secrets = Secrets(["made-up-key-0001"])
    key = "-----BEGIN PRIVATE KEY-----\n" + "QUJD" * 8 + "\n-----END PRIVATE KEY-----"
    text = f"KEY=made-up-key-0001\nand ghp_{'a1' * 18} 日本語\n{key}\n"
    stream = MaskedStream(secrets)
    shown = "".join(stream.feed(text[start:end]) for start, end in pairwise([0, *sorted(cuts), 999])) + stream.flush()
    assert shown == secrets.mask(text)
    assert (shown.count("[secret:"), secrets.unmask(shown, text)) == (3, text)


@seeded
@given(st.text(st.characters(max_codepoint=0x2100) | st.sampled_from("\x1b\x9b\u202e\udce9\r")))
@pytest.mark.slow
def test_nothing_that_a_terminal_acts_on_gets_through(text):
    for shown in (for_terminal(text), to_json(text)):
        assert not set(shown) & set("\x1b\x9b\x07\x08\r\u202e\u2066\udce9")
