"""A patch in either format gives exactly the files that it describes, or changes none."""

import difflib
import json
import os
import random
import shutil
import subprocess

import pytest

from support.patches import apply, envelope, files_in
from support.project import put

TWINS = "class A:\n    def run(self):\n        return 1\n\nclass B:\n    def run(self):\n        return 1\n"
SECOND_TWIN = TWINS.removesuffix("1\n") + "2\n"
ONE_TO_TWO = ["-        return 1", "+        return 2"]
SIMPLE = envelope("*** Update File: f", "@@", "-a", "+b")
SIMPLE_DIFF = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n"
TRIPLETS = TWINS + "\nclass C:\n    def run(self):\n        return 1\n"
MIDDLE_TRIPLET = SECOND_TWIN + TRIPLETS.removeprefix(TWINS)
ROUNDS = 5 * int(os.environ.get("FUZZ", 1))


@pytest.fixture
def root(tmp_path):
    folder = tmp_path.resolve() / "files"
    folder.mkdir()
    return folder


def update(*lines):
    return envelope("*** Update File: f", *lines)


def unified(*lines):
    return "\n".join(["--- a/f", "+++ b/f", *lines, ""])


@pytest.mark.parametrize(
    ("before", "text", "after"),
    [
        ("a\n", update("-a", "+b"), "b\n"),
        ("a\n", f"<<'EOF'\n{SIMPLE}\nEOF\n", "b\n"),
        ("a\n", f'apply_patch <<"PATCH"\n{SIMPLE}\nPATCH', "b\n"),
        ("a\n", f"apply_patch '{SIMPLE}'", "b\n"),
        ("a\n", f"```diff\n{SIMPLE}\n```\n", "b\n"),
        ("a\n", "\n    " + SIMPLE.replace("\n", "\n    ") + "\n    ", "b\n"),
        ("a\n", "\ufeff" + SIMPLE.replace("\n", "\r\n"), "b\n"),
        ("a\n", SIMPLE.replace("\n", "\r\n", 1), "b\n"),
        ("a\n", "--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+b\n   \n", "b\n"),
        ("a\n", SIMPLE + "\n" + update("-b", "+c"), "c\n"),
        (TWINS, update("@@ class B:", *ONE_TO_TWO), SECOND_TWIN),
        (TWINS, update("@@ class B", "@@     def run(self):", *ONE_TO_TWO), SECOND_TWIN),
        (TWINS, update("@@ class A:", *ONE_TO_TWO), TWINS.replace("1", "2", 1)),
        (TWINS, update("@@", " class B:", "@@", *ONE_TO_TWO), SECOND_TWIN),
        (TWINS, update("@@", *ONE_TO_TWO, "*** End of File"), SECOND_TWIN),
        (TWINS, update("@@", *ONE_TO_TWO, "@@", *ONE_TO_TWO), TWINS.replace("1", "2")),
        (TWINS, unified("@@ -7,9 +7,3 @@ class B:", *ONE_TO_TWO), SECOND_TWIN),
        (TRIPLETS, unified("@@ -40 +40 @@ class B:", *ONE_TO_TWO), MIDDLE_TRIPLET),
        (TRIPLETS, update("@@", " class B:", "@@", *ONE_TO_TWO), MIDDLE_TRIPLET),
        ("a\n", envelope(SIMPLE_DIFF), "b\n"),
        ("a\n", update(SIMPLE_DIFF), "b\n"),
        ("a\n", envelope("*** Add File: f", "@@ -0,0 +1 @@", "+b"), "b\n"),
        ("a\n", "--- /dev/null\n+++ b/f\n@@ -0,0 +1,3 @@\n+b\n\n+c\n", "b\n\nc\n"),
        ("a\n", envelope('*** Add File: "f" ***', "+b"), "b\n"),
        ("a\n", envelope("*** Add File: `f`", "+b"), "b\n"),
        ("a\n", 'apply_patch "' + update("-a", r"+\$b \`c\` \"\\$d\n") + '"', '$b `c` "\\$d\\n\n'),
        # In these three, the unchanged lines lack their own sign, and in the last the + has taken a space's place too.
        ("    a\n    c\n", update("    a", "+    b", "    c"), "    a\n    b\n    c\n"),
        ("f:\n  a\n  c\n", update("f:", "-  a", "+  if:", "+    b", "  c"), "f:\n  if:\n    b\n  c\n"),
        ("    a\n    c\n", update("    a", "+   b", "    c"), "    a\n    b\n    c\n"),
        ("a\nb\nc\n", unified("@@ -1 +0,0 @@", "-a", "@@ -2,0 +2 @@", "+new"), "b\nnew\nc\n"),
        ("a\nb\nc\n", update("@@", "-c", "+C", "@@", "-a", "+A"), "A\nb\nC\n"),
        ("a\nb\nc\n", update("@@", "-a", "+A", " b", "@@", " b", "-c", "+C"), "A\nb\nC\n"),
        ("a\n\nb\n", update("@@", " a", "", "-b", "+c", ""), "a\n\nc\n"),
        ("a \n\nb\n", update("@@", " a", " ", "+new"), "a \n\nnew\nb\n"),
        ("a\n", update("@@", "+b"), "a\nb\n"),
        ("a", update("@@", " a", "+b"), "a\nb"),
        (
            "*** End Patch\na\n",
            update("@@", " *** End Patch", "-a", "+*** Add File: x"),
            "*** End Patch\n*** Add File: x\n",
        ),
        ("-- a\nb\n", unified("@@ -1,2 +1,2 @@", "--- a", "+++ a", " b"), "++ a\nb\n"),
        ("a\n", unified("@@ -1 +1 @@", "-a", "+a", "\\ No newline at end of file"), "a"),
        ("a", unified("@@ -1 +1 @@", "-a", "\\ No newline at end of file", "+a"), "a\n"),
        ("a\n", "--- f.orig\t2026-01-01 10:00\n+++ f\t2026-01-01 10:01\n@@ -1 +1 @@\n-a\n+b\n", "b\n"),
        ("a\n", "Subject: Fix\n\n---\n f | 2 +-\n\n" + unified("@@ -1 +1 @@", "-a", "+b", "-- ", "2.39.5", ""), "b\n"),
        ("\ufeffa\r\nb\nc\r\n", update("@@", "-a", "+A", " b", " c", "+d"), "\ufeffA\r\nb\nc\r\nd\r\n"),
        ("if a:\n\tb\n", update("@@", " if a:", "-    b", "+    c"), "if a:\n\tc\n"),
        ("say “hi” now\n", update("@@", '-say "hi" now', '+say "hi" later'), "say “hi” later\n"),
        (b"caf\xe9\na\n", update("@@", " caf\ufffd", "-a", "+b"), b"caf\xe9\nb\n"),
        (b"caf\xe9\na\n", update("@@", "-a", "+b"), b"caf\xe9\nb\n"),
        ("a\né\n".encode("utf-16"), update("@@", "-a", "+ß"), "ß\né\n".encode("utf-16")),
    ],
)
def test_a_patch_as_models_and_programs_write_it_changes_only_what_it_names(root, before, text, after):
    file = put(root / "f", before)
    result = apply(root, text)
    assert result.outcome == "ok", result.output
    assert file.read_bytes() == (after if isinstance(after, bytes) else after.encode())


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (update("@@", *ONE_TO_TWO), "matches 2 places, on lines 3, 7"),
        (update("@@ def run(self):", *ONE_TO_TWO), "matches 2 places"),
        (update("@@ class C:", *ONE_TO_TWO), "matches 2 places"),
        (update("@@ class B:", "-class A:", "+class Z:"), "matches only before `class B:`"),
        (update("@@", " class B:", "@@", "-class A:", "+class Z:"), "matches only before the lines of hunk 1"),
        (unified("@@ -2 +2 @@ class B:", *ONE_TO_TWO), "matches 2 places"),
        (update("@@ class B:", "+    size = 1"), "does not show where"),
        (unified("@@ -1,3 +1,4 @@", "+import os"), "does not show where"),
        (unified("@@ -1,0 +1 @@", "+import os"), "does not show where"),
        (update("@@", "-class A:", "+class Y:", "@@", "-class A:", "+class Z:"), "Two hunks change line 1"),
        (update("@@", "-class AA:", "+class Z:"), "1\tclass A:"),
        (update("@@", "-class Old:", "+class B:", "     def run(self):"), "already there, from line 5"),
        (update("@@", " class B:", "+    def run(self):"), "already there, from line 5"),
        (update("@@", " class A:"), "changes no line"),
        (update("@@", "-class A:", "+class Z:").removesuffix("*** End Patch"), "must end with"),
        (update("@@", "-class A:", "*** Move to: g"), "out of place"),
        (envelope("*** Add File: new", "+a", "*** Update File: missing", "-a", "+b"), "missing does not exist"),
        (envelope("*** Add File: new", "no sign"), "must start with +"),
        (envelope("*** Add File: new", "+a", "*** Add File: ./new", "+b"), "twice"),
        (envelope("*** Update File: other", "-x", "+y", "*** Add File: other", "+z"), "twice"),
        (envelope("*** Add File: new", "+a", "*** Add File: new/inner", "+b"), "while new is a file"),
        (envelope("*** Add File: ../out", "+a"), "outside the workspace"),
        (envelope("*** Update File: f", "*** Move to: ../out"), "outside the workspace"),
        (envelope("*** Update File: f", "*** Move to: other"), "other already exists"),
        (envelope("*** Update File: gone", "*** Move to: other"), "already moved"),
        (envelope("*** Delete File: f", "*** Update File: f", "-a", "+b"), "An earlier part"),
        (envelope("*** Delete File: link"), "symbolic link"),
        (envelope("*** Update File: link", "*** Move to: g"), "symbolic link"),
        (envelope("*** Delete File: ."), "names a folder"),
        (envelope("*** Rename File: f"), "not a file's header"),
        (f"apply_patch <<EOF\n{envelope('*** Delete File: f')}\nEOF\npytest", "Send a patch alone"),
        (f"apply_patch <<EOF && pytest\n{envelope('*** Delete File: f')}\nEOF", "Send a patch alone"),
        (f"apply_patch '{envelope('*** Delete File: f')}' && pytest", "Send a patch alone"),
        ("--- other\n+++ other\n-x\n+y\n" + unified("@@ -1 +1 @@", "-class A:", "+class Z:"), "`+++ other`"),
        ("rename from other\nrename to g\n" + unified("@@ -1 +1 @@", "-class A:", "+class Z:"), "`rename from"),
        ("diff --git a/g b/g\nnew file mode 100644\n" + unified("@@ -0,0 +1 @@", "+x"), "names both"),
        ("--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-class A:\n", "holds more than"),
        ("--- f\n+++ other\n@@ -1 +1 @@\n-class A:\n+class Z:\n", "names both"),
        ("diff --git a/f b/f\nindex 1..2 100644\nBinary files a/f and b/f differ\n", "binary"),
        ("diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+f\n", "mode 120000"),
        ("@@ -1 +1 @@\n-class A:\n+class Z:\n", "before any file"),
        ("", "names no file"),
    ],
)
def test_what_is_unclear_or_broken_is_refused_with_the_reason(root, text, told):
    put(root / "f", TWINS)
    put(root / "other", "x\n")
    (root / "link").symlink_to("f")
    before = files_in(root.parent)
    result = apply(root, text)
    assert (result.outcome, files_in(root.parent)) == ("failed", before)
    assert told in result.output and "No file was changed." in result.output


@pytest.mark.parametrize("nothing", ["/dev/null", "b/dev/null"])
def test_a_file_with_no_hunks_is_made_or_deleted_wherever_it_stands_in_a_diff(root, nothing):
    for name in ("f", "first", "last"):
        put(root / name, "a\n")
    before_it = f"--- a/first\n+++ {nothing}\n--- /dev/null\n+++ b/empty\n"
    assert apply(root, f"{before_it}{SIMPLE_DIFF}--- a/last\n+++ {nothing}\n").outcome == "ok"
    assert files_in(root) == {"f": b"b\n", "empty": b""}


def test_two_names_of_one_file_are_refused(root):
    """A hard link stands in for a disk that ignores case, where deleting one name would delete both."""
    (root / "App.py").hardlink_to(put(root / "app.py", "a\n"))
    result = apply(root, envelope("*** Delete File: app.py", "*** Add File: App.py", "+a"))
    assert ("are one file" in result.output, len(files_in(root))) == (True, 2)


def test_modes_links_and_binary_contents_stay(root):
    put(root / "run.sh", "a\n").chmod(0o750)
    put(root / "shared", "a\n").chmod(0o640)
    put(root / "real", "a\n")
    put(root / "logo", b"\0\1\2\xff")
    (root / "twin").hardlink_to(root / "shared")
    (root / "link").symlink_to("real")
    edits = [line for name in ("shared", "link") for line in (f"*** Update File: {name}", "-a", "+b")]
    moves = ["*** Update File: run.sh", "*** Move to: bin/run", "*** Update File: logo", "*** Move to: art/logo"]
    assert apply(root, envelope(*edits, *moves)).outcome == "ok"
    edited = dict.fromkeys(["shared", "twin", "real", "link"], b"b\n")
    assert files_in(root) == {"bin/run": b"a\n", "art/logo": b"\0\1\2\xff", **edited}
    assert [(root / name).stat().st_mode & 0o777 for name in ("bin/run", "twin")] == [0o750, 0o640]
    assert (root / "link").is_symlink()


def test_a_notebook_is_patched_by_its_cells_and_stays_valid(root):
    cell = {"cell_type": "code", "id": "a", "metadata": {}, "execution_count": None, "outputs": [], "source": ["x = 1"]}
    file = put(root / "n.ipynb", {"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5})
    result = apply(root, envelope("*** Update File: n.ipynb", "-x = 1", '+x = "one"'))
    assert '+x = "one"' in result.diff
    assert json.loads(file.read_text())["cells"][0]["source"] == ['x = "one"']


NAMES = ["a.txt", "src/b c.py", "src/deep/é.md", 'quo"te', "tab\tname", "a/b", "Makefile"]
LINES = ["", "}", "    pass", "\treturn", "-- x", "++ x", "@@ x", "*** x", "\\ x", " ", "naïve “x”", "\f"]


def random_text(chance, lines):
    """Give a text with a few of these lines replaced, removed or added. Many lines repeat."""
    lines = list(lines)
    for _ in range(chance.randint(1, 4)):
        start = chance.randint(0, len(lines))
        fresh = [chance.choice([*LINES, *[f"line {chance.random()}"] * 8]) for _ in range(chance.randint(0, 6))]
        lines[start : start + chance.randint(0, 3)] = fresh
    return lines


def random_trees(chance):
    """Give files before and after, as lists of lines."""
    before, after = {}, {}
    for name in chance.sample(NAMES, 5):
        lines = random_text(chance, random_text(chance, random_text(chance, [])))
        fate = chance.choice(["edit", "edit", "edit", "move", "add", "delete"])
        if fate != "add":
            before[name] = lines
        if fate != "delete":
            after[f"moved/{name}" if fate == "move" else name] = random_text(chance, lines)
    return before, after


def write_tree(root, tree, chance=None):
    """Given `chance`, a file may get Windows line ends, lack its last one, or be executable."""
    for entry in root.iterdir():
        if entry.name != ".git":
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    for name, lines in tree.items():
        ending = "\r\n" if chance and "Makefile" in name else "\n"
        text = "".join(line + ending for line in lines)
        file = put(root / name, text.removesuffix(ending) if chance and chance.random() < 0.3 else text)
        file.chmod(0o755 if chance and chance.random() < 0.3 else 0o644)


def with_modes(root):
    return {name: (data, os.access(root / name, os.X_OK)) for name, data in files_in(root).items()}


@pytest.mark.slow
def test_gits_own_diff_of_random_edits_gives_exactly_the_target(root):
    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True).stdout.decode()

    git("init", "-q")
    for seed in range(ROUNDS * 3):
        chance = random.Random(seed)
        before, after = random_trees(chance)
        write_tree(root, before, chance)
        git("add", "-A")
        start = git("write-tree").strip()
        write_tree(root, after, chance)
        target = with_modes(root)
        git("add", "-A")
        options = [f"-U{chance.choice([0, 1, 3])}", chance.choice(["-M30%", "-C30%", "--no-renames"])]
        text = git("diff", "--cached", *options, start)
        git("read-tree", "--reset", "-u", start)
        result = apply(root, text)
        assert with_modes(root) == target, (seed, result.output, text)


def by_difflib(before, after, *, numbered):
    lines = []
    for name in {**before, **after}:
        hunks = list(difflib.unified_diff(before.get(name, []), after.get(name, []), lineterm=""))[2:]
        if numbered and hunks:
            old, new = (
                f"{side}/{name}" if name in tree else "/dev/null" for side, tree in (("a", before), ("b", after))
            )
            lines += [f"--- {old}", f"+++ {new}", *hunks]
        elif name not in after:
            lines.append(f"*** Delete File: {name}")
        elif name not in before:
            lines += [f"*** Add File: {name}", *hunks[1:]]
        elif hunks:
            lines += [f"*** Update File: {name}", *("@@" if line.startswith("@@") else line for line in hunks)]
    return "\n".join(lines) + "\n" if numbered else envelope(*lines)


def plain_trees(chance):
    """Give trees that difflib can describe: it quotes no names, and says nothing of an empty file."""
    trees = random_trees(chance)
    return [{name.replace("\t", "-"): lines or ["only"] for name, lines in tree.items()} for tree in trees]


@pytest.mark.slow
@pytest.mark.parametrize("numbered", [True, False], ids=["unified", "begin patch"])
def test_random_edits_give_exactly_the_target_and_a_damaged_patch_changes_nothing(root, numbered):
    applied = 0
    for seed in range(ROUNDS * 10):
        chance = random.Random(seed)
        before, after = plain_trees(chance)
        write_tree(root, after)
        target = files_in(root)
        write_tree(root, before)
        start = files_in(root)
        text = by_difflib(before, after, numbered=numbered)

        lines = text.split("\n")
        quoted = [index for index, line in enumerate(lines) if line.startswith((" line", "-line"))]
        damaged = [] if numbered else [text[: chance.randrange(len(text) - 1)]]
        if quoted:
            lines[chance.choice(quoted)] += " but wrong"
            damaged.append("\n".join(lines))
        for each in damaged:
            assert (apply(root, each).outcome, files_in(root)) == ("failed", start), (seed, each)

        result = apply(root, text)
        is_ambiguous = not numbered and "places, on lines" in result.output
        assert files_in(root) == (start if is_ambiguous else target), (seed, result.output, text)
        applied += not is_ambiguous
    assert applied > ROUNDS * 9
