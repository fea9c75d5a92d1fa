"""With no language server, the model still hears what its changes have newly broken, and the user sees the same."""

import pytest

from support.diagnostics import edit, errors_after, errors_in, write
from support.preloading import AS_A_FORK, COMMAND, wait_until_loaded
from support.project import WAKELINE, put
from support.script import by_purpose, call, run, together
from wakeline.core import events as e
from wakeline.host.display.chat import Chat
from wakeline.host.display.items import Notice
from wakeline.tools.diagnostics.builtin.checks import new_errors
from wakeline.tools.diagnostics.diagnostic import Edit


def notices(project):
    return [item.text for item in Chat(project.session.journal.records).items if isinstance(item, Notice)]


async def test_a_forgotten_import_is_told_once_to_the_model_and_to_the_user(project, model):
    project.write("a.py", "def home():\n    return old_fault\n")
    told = await errors_after(project, edit("a.py", "def home():", "A = os.sep\nB = os.name\n\ndef home():"))
    note = "The latest changes brought 1 new error:\na.py:1: undefined name `os` (also on line 2)\n    A = os.sep"
    assert (note in told, "old_fault" in told) == (True, False)
    assert notices(project) == [note]
    earlier = model.last.messages
    assert await errors_after(project, edit("a.py", "A =", "# Both move down.\nAA =")) == ""
    assert model.last.messages[: len(earlier)] == earlier


async def test_a_patch_is_checked_in_each_of_its_files(project):
    project.write("a.py", "import os\nos.sep\n")
    patch = "*** Begin Patch\n*** Update File: a.py\n-import os\n*** Add File: b.json\n+{\n*** End Patch"
    told = await errors_after(project, call("apply_patch", patch=patch))
    assert "a.py:1: undefined name `os`" in told and "b.json:2: not valid JSON" in told


async def test_an_error_that_several_files_share_is_spelt_out_once(project):
    patch = "*** Begin Patch\n*** Add File: a.py\n+os.sep\n*** Add File: b.py\n+\n+os.name\n*** End Patch"
    told = await errors_after(project, call("apply_patch", patch=patch))
    assert "a.py:1: undefined name `os`\n    os.sep\nb.py:2: the same as a.py:1" in told


async def test_calls_made_together_are_judged_by_what_they_leave(project):
    project.write("a.py", "x = 1\n")
    both = together(edit("a.py", "x = 1", "x = os.sep"), edit("a.py", "x =", "import os\nx ="))
    assert await errors_after(project, both) == ""


@pytest.mark.slow_variants
@pytest.mark.parametrize(
    ("agent", "change"),
    [
        ("react", run("sed -i.bak 's/import os//' a.py")),
        ("codeact", call("execute_python", code="open('a.py', 'w').write('\\nx = os.sep')")),
        ("codeact", call("execute_python", code="edit_file('a.py', pattern='import os', replacement='')")),
    ],
    ids=["command", "cell", "a cell's call"],
)
async def test_any_kind_of_call_is_checked(project, agent, change):
    project.write("a.py", "import os\nx = os.sep\n")
    await project.open(approvals="auto", agent=agent)
    assert "a.py:2: undefined name `os`" in await errors_after(project, change)


async def test_a_name_that_came_with_broken_syntax_is_told_once_that_is_mended(project, model):
    project.write("a.py", "print(old_fault)\n")
    await project.use(edit("a.py", "print(", "x = os.sep\ny = (\nprint("), edit("a.py", "y = (\n", ""))
    first, second = map(errors_in, model.requests[-2:])
    assert "a.py:2: not valid Python: '(' was never closed" in first
    assert ("undefined name `os`" in second, "old_fault" in second) == (True, False)


@pytest.mark.parametrize(
    ("name", "text"), [("a.py", "a = = 1\nb = = 2\n"), ("a.js", "a = = 1;\nb = = 2;\n")], ids=["Python", "JavaScript"]
)
async def test_a_second_syntax_error_is_told_once_the_first_is_mended(project, name, text):
    assert f"{name}:2: not valid" in await errors_after(project, write(name, text), edit(name, "a = =", "a ="))


async def test_a_file_is_taken_for_moved_by_its_lines(project):
    for name in "ab":
        project.write(f"{name}.py", f"{name} = 1\nprint({name})\nprint(old_fault)\n")
    project.write("broken.js", "f(\n")
    renames = "for n in a b; do mv $n.py new_$n.py; echo 'x = 1' >> new_$n.py; done"
    assert await errors_after(project, run(renames)) == ""
    assert "other.js:1: not valid" in await errors_after(project, run("rm broken.js; echo 'a = = 1' > other.js"))


async def test_python_is_read_in_the_encoding_that_it_names(project):
    latin = "printf '# coding: latin-1\\ncaf\\351 = os.sep\\n' > a.py"
    assert "a.py:2: undefined name `os`\n    café = os.sep" in await errors_after(project, run(latin))


@pytest.mark.parametrize(("version", "is_an_error"), [("3.10", True), ("3.14", False)])
def test_a_class_may_name_itself_in_annotations_only_from_the_version_that_allows_it(tmp_path, version, is_an_error):
    put(tmp_path / "pyproject.toml", f'[project]\nrequires-python = ">={version}"\n')
    errors = new_errors(Edit(tmp_path / "a.py", None, "class A:\n    def copy(self) -> A: ...\n"))
    assert bool(errors) == is_an_error


@pytest.mark.slow
async def test_moved_ignored_and_unpacked_files_bring_no_news(project):
    project.write("a.py", "print(old_fault)\n")
    project.write("b.py", "import os\nos.sep\n")
    project.write(".gitignore", "built.py\n")
    assert await errors_after(project, run("mv a.py c.py; echo 'x = (' > built.py")) == ""
    assert await errors_after(project, run("mv c.py d.py; echo 'x = 1' >> d.py")) == ""
    told = await errors_after(project, run("for n in $(seq 60); do echo 'x = (' > n$n.py; done; echo os.sep > b.py"))
    assert "1 new error:\nb.py:1" in told


async def test_a_long_list_is_cut_and_every_file_keeps_a_place(project):
    many = "".join(f"name_{number}\n" for number in range(30))
    told = await errors_after(project, together(write("a.py", many), write("z.py", "last\n")))
    assert (told.count("undefined name"), "z.py:1" in told, "And 11 more, in a.py." in told) == (20, True, True)


async def test_no_forbidden_or_secret_file_is_quoted_and_keys_are_masked(project, model, monkeypatch):
    key = "sk-ant-api03-" + "Zq7x" * 12
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    project.add_rule("private", tool="read_file")
    project.write("source.txt", f"hidden_word('{key}')\n")
    told = await errors_after(project, run("for to in private.py secrets.json open.py; do cp source.txt $to; done"))
    assert "1 new error:\nopen.py:1" in told
    assert "Zq7xZq7x" not in model.last.text + project.ledger.read_text()


@pytest.mark.slow
async def test_a_sub_agent_hears_of_its_own_errors(project, model):
    await project.open(approvals="auto")
    lead = [call("delegate", tasks=[{"label": "one", "task": "Write a.py"}]), "Done."]
    model.will(by_purpose(turn=lead, subagent=[write("a.py", "os.sep\n"), "Written."]))
    await project.ask()
    assert "undefined name `os`" in errors_in([each for each in model.requests if each.purpose == "subagent"][-1])
    assert any("undefined name `os`" in notice for notice in notices(project))


@pytest.mark.slow
async def test_an_executor_checks_its_own_edits(project, tmp_path):
    there = put(tmp_path.resolve() / "far" / "a.py", "print(old_fault)\n").parent
    wait_until_loaded(COMMAND)
    command = [*WAKELINE, "mcp", "serve", "--workspace", str(there)]
    variables = {"WAKELINE_HOME": str(tmp_path / "its home"), **AS_A_FORK}
    project.configure(mcpServers={"box": {"command": command, "env": variables}})
    await project.open(approvals="auto")
    await project.slash("/executor use box")
    result = await project.use(edit("a.py", "print(", "os.sep\nprint("))
    assert "1 new error:\na.py:1: undefined name `os`" in result
    move = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n os.sep\n+x = 1\n*** End Patch"
    assert "new error" not in await project.use(call("apply_patch", patch=move)) and (there / "b.py").exists()
    put(there / "private.py", "import os\n" + "pass\n" * 20 + "hidden_word = os.sep\n")
    project.add_rule("private", tool="read_file")
    assert "hidden_word" not in await project.use(edit("private.py", "import os", "import sys"))
    assert "built-in checks only" in await project.slash("/diagnostics")


async def test_it_can_be_switched_off(project, monkeypatch):
    monkeypatch.delenv("WAKELINE_DIAGNOSTICS")
    project.configure(diagnostics=False)
    assert await errors_after(project, write("a.py", "x = (\n")) == ""
    assert "not checked" in await project.slash("/diagnostics")


async def test_a_turn_cut_off_before_the_check_still_tells_of_it(project, model):
    await project.use(write("a.py", "os.sep\n"))
    records = project.session.journal.records
    cut = next(index for index, record in enumerate(records) if isinstance(record.event, e.CallFinished))
    await project.fork(records[: cut + 1])
    model.will("Done.")
    await project.resume()
    assert "undefined name `os`" in errors_in(model.last)


@pytest.mark.slow
def test_a_script_shows_them_with_its_progress(project, model):
    model.will(write("a.py", "os.sep\n"), "Done.")
    result = project.prompt("Write it", "--approvals=edits")
    assert (result.stdout, "a.py:1: undefined name `os`" in result.stderr) == ("Done.\n", True)


@pytest.mark.parametrize(
    ("name", "text", "line", "words"),
    [
        ("a.py", "def f():\n    return jsonn.dumps(1)\n", 2, "undefined name `jsonn`"),
        ("a.py", "n = 0\ndef f():\n    n += 1\n", 3, "`n`"),
        ("a.py", "def f[T](x: T) -> T:\n    return y\n", 2, "undefined name `y`"),
        ("a.py", "def f(x: 'Missing'): ...\n", 1, "undefined name `Missing`"),
        ("a.py", "row = {'time': time.time()}\n", 1, "undefined name `time`"),
        ("a.py", "a: int = os.sep  # type: ignore[assignment]\n", 1, "undefined name `os`"),
        ("a.py", "def f():\n    return buffer.read()\n", 2, "undefined name `buffer`"),
        ("a.ts", "export function f(a b) {}\n", 1, "not valid TypeScript"),
        ("a.yaml", 'a: "{{ b }}"\n c: 1\n', 2, "not valid YAML"),
        ("a.json", '{{"a": 1}}', 1, "not valid JSON"),
        (".claude/worktrees/one/package.json", '{"a": 1,}', 1, "remove the last comma"),
        ("a.js", "function f() {\n  if (a) {\n    b();\n}\n", None, "not valid JavaScript"),
        ("a.jsx", "const a = 1;\nconst b = ;\n", 2, "not valid JavaScript"),
        ("a.js", "f();\nconst s = 'open;\n", 2, "not valid JavaScript"),
        ("a.ts", "interface A {\n  b: string;\n}}\n", 3, "`}` closes nothing"),
        ("a.tsx", "const a = <b>{c</b>;\n", 1, "not valid TypeScript"),
        ("a.go", "package a\n\nfunc f() {\n\tg(1, 2\n}\n", None, "not valid Go"),
        ("a.rs", "fn f() {\n    let a = 1\n    let b = 2;\n}\n", 2, "missing `;`"),
        ("a.yaml", "a:\n  b: 1\n c: 2\n", 3, "not valid YAML"),
        ("a.toml", "a = 1\nb = \n", 2, "not valid TOML"),
        ("a.ipynb", '{"cells": ["a"b"]}', 1, "not valid JSON"),
        ("a.json", '{\n// why\n"a": 1}', 2, "only some readers of JSON"),
    ],
)
def test_real_faults_are_found(tmp_path, name, text, line, words):
    [error] = new_errors(Edit(tmp_path / name, None, text))
    assert words in error.message and line in (None, error.line)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "from os.path import *\njoin('a')\n"),
        ("a.py", "try:\n    WindowsOnly\nexcept NameError:\n    pass\n"),
        ("a.py", "globals().update(a=1)\nprint(a)\n"),
        ("a.py", "print(injected)  # noqa: F821\nprint(_('Hello'))\n"),
        ("a.py", "type Tree[T] = list[Leaf | T]\nclass Leaf[U](list[U]):\n    def copy(self) -> Leaf: ...\n"),
        ("a.py", "from shapes import Float\nx: Float[int, 'batch']\n"),
        ("a.pyi", "class A(B): ...\nclass B: ...\n"),
        ("a.js", "const _null = 1;\nexport { _null as null };\n"),
        ("a.js", "function f(a: number): string {}\n"),
        ("a.ts", "export type * from './b.js';\ninterface A<in T, out U> {}\nlet c: import('d').E<string>;\n"),
        ("a.ts", "const rows = sql<{ id: number }>`SELECT id`;\n"),
        ("a.tsx", "const a = <p>Terms & conditions</p>;\n"),
        ("a.go", "package a\n\nvar b = new(1 + 2)\n"),
        ("a.rs", 'unsafe extern "C" {\n    pub safe fn f();\n}\n'),
        ("a.yaml", "a: !Ref b\n---\nc: ${{ d }}\n"),
        ("a.yaml", "{{- if .Values.a }}\nb: 1\n{{- end }}\n"),
        ("a.yaml", 'a: "{{ include "b" . }}"\nc: {{ toYaml .d | nindent 2 }}\n  e: 1\n'),
        ("a.yaml", "version: @project.version@\n"),
        ("a.json", ""),
        ("a.json", '{"a": {{ b }}, "c": <%= d %>, "e": ${PORT}}'),
        ("a.toml", "{% if a %}\nb = {{ c }}\n{% endif %}\n"),
        ("a.py", "# %%\n%matplotlib inline\nawait f()\n"),
        ("a.jsx", "const a = <p>\n  R&D :)\n</p>;\n"),
    ],
)
def test_valid_code_raises_no_alarm(tmp_path, name, text):
    assert new_errors(Edit(tmp_path / name, None, text)) == []
