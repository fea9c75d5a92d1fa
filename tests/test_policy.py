"""Rules, grants, read-only commands, budgets and the workspace's bounds."""

import ast
from pathlib import Path

import pytest

import wakeline
from support.project import put
from support.script import call, run, say, together
from wakeline.config.workspace.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.answers import Approve
from wakeline.core.intent import Intent
from wakeline.core.values import Grant
from wakeline.policy import budgets
from wakeline.policy.approval import Allowed, Approver
from wakeline.tools.registry import TOOLS

BLOCKED = 'blocked by your rule "house-rule": Not here.'
HIDDEN_RM = [
    *(f"git status{joint}rm victim.txt" for joint in (" && ", "; ", " | ", "\n", " || ", " & ")),
    "git status $(rm victim.txt)",
    'git status "$(rm victim.txt)"',
    "git status `rm victim.txt`",
    "cat <(rm victim.txt)",
    "(rm victim.txt)",
    "{ rm victim.txt; }",
    "if true; then rm victim.txt; fi",
    'for f in a; do "r"m victim.txt; done',
    "\\rm victim.txt",
    "r\\\nm victim.txt",
    "$'\\x72m' victim.txt",
    "/bin/rm victim.txt",
    "A=1 env -i B=2 rm victim.txt",
    ">/dev/null rm victim.txt",
    "echo victim.txt | xargs -n 1 rm",
    "find . -name victim.txt -exec rm {} +",
    "bash -lc 'true; sh -c \"rm victim.txt\"'",
    "eval 'rm' victim.txt",
    "cat <<END\n`rm victim.txt`\nEND",
    "bash <<'END'\nrm victim.txt\nEND",
    "echo ${x:-$(rm victim.txt)}",
]


async def test_a_blocked_command_is_blocked_however_it_is_joined_or_quoted(project):
    project.write("victim.txt", "")
    project.add_rule(r"^rm\b")
    for line in HIDDEN_RM:
        assert await project.use(run(line)) == BLOCKED, line
    assert project.has("victim.txt")
    for line in ('echo "a && rm b"', "cat <<'END'\nrm b $(rm b)\nEND", "echo rm # ; rm b"):
        assert (await project.use(run(line))).endswith("[Exit code 0]"), line


@pytest.mark.parametrize("mode", ["strict", "ask", "edits", "auto"])
async def test_a_rule_blocks_before_approval_in_every_mode_whatever_is_granted(project, mode):
    project.add_rule("touch")
    await project.open(approvals=mode, launch={"allow": ("touch*",)})
    assert await project.use(run("touch x")) == BLOCKED
    assert [decision.by for decision in project.events(e.CallDecided)] == ["rule"]
    assert "refused by a rule: " + BLOCKED in await project.slash("/why")


@pytest.mark.parametrize(
    ("tool", "pattern", "attempt"),
    [
        ("*", None, call("ask_user", question="May I?")),
        ("read_*", '"file_path":"PRIVATE/', call("read_file", path="private/a.txt")),
        ("read_file", "^private/", call("read_file", file_path="./x/../private/a.txt")),
        ("read_file", "^private/", call("read_file", file_path="shortcut")),
        ("edit_source", "^b\\nc$", call("write_file", file_path="x", content="b\nc")),
        ("edit_source", "é", call("edit_file", file_path="private/a.txt", pattern="a", replacement="é")),
        ("run_code", "^> out", run("echo a >out")),
    ],
)
@pytest.mark.slow_variants(every=3)
async def test_a_pattern_is_tried_on_the_json_and_on_each_string_as_meant(project, tool, pattern, attempt):
    (project.root / "shortcut").symlink_to(project.write("private/a.txt", "a"))
    project.add_rule(pattern, tool)
    assert await project.use(attempt) == BLOCKED


@pytest.mark.slow
async def test_a_pattern_that_runs_out_of_time_blocks(project):
    project.add_rule("(x+x+)+y[^z]z")
    assert "ran out of time" in await project.use(run("echo " + "x" * 5000 + "yzz"))


async def test_a_rule_written_while_an_approval_waits_beats_the_approval(project, model):
    model.will(run("touch x"), "Done.")
    await project.ask()
    project.add_rule("touch")
    await project.answer(Approve)
    assert (model.last.results, project.has("x")) == ([BLOCKED], False)


async def test_rules_saved_on_windows_in_a_moved_folder_apply(project, tmp_path, monkeypatch):
    monkeypatch.setenv("ABSTRACT_RULES_DIR", str(tmp_path / "moved"))
    put(tmp_path / "moved" / "Mine.JSON", '\ufeff{\r\n"tool": "*", "action": "block",\r\n"message": "Nö."}\r\n')
    assert await project.use(run("true")) == 'blocked by your rule "Mine": Nö.'


def runs_unasked(project, line, *grants, **bounds):
    approver = Approver("ask", Workspace(project.root, **bounds), [Grant("command", each) for each in grants])
    intent = Intent("command", "", path=project.root, command=line)
    return isinstance(approver.decide("execute_command", intent), Allowed)


def test_read_only_commands_are_checked_by_their_options_and_paths(project):
    """Judged only. None of these is run."""
    project.git("init")
    for name in ("src/a.py", ".env", "keys/server.pem", "odd/--pre=x"):
        project.write(name, "")
    (project.root / "out").symlink_to(project.root.parent)
    fine = ["ls -la", "git status --short", "git --no-pager diff HEAD~1 -- src", "git log --oneline -5 | head -n 3"]
    fine += [
        "rg -n '/api/' src",
        "grep -rn x src 2>/dev/null",
        "cd src && cat a.py",
        "wc -l src/*.py",
        "find . -name '*.py'",
    ]
    assert [line for line in fine if not runs_unasked(project, line)] == []
    asking = [
        "cat ../x",
        "cat out/x",
        "cat ~/x",
        "cat /etc/hostname",
        "cat .env",
        "cat .e*",
        "cat keys/*",
        "cat {.env,a}",
    ]
    asking += [
        "grep -r x .",
        "rg x",
        "grep -e x ../y",
        "grep -f ../y a",
        "rg --files ..",
        "rg --pre=sh x src",
        "cd odd; rg x *",
    ]
    asking += [
        "rg -e -- --pre=sh src",
        "git diff --output=x",
        "git diff --no-index a b",
        "git -c a=b status",
        "git branch new",
    ]
    asking += [
        "git show HEAD:.env",
        "find . -delete",
        "find . -exec true ';'",
        "cd .. && ls",
        "cd; ls",
        "cd - && ls",
        "./ls",
    ]
    asking += [
        "ls > x",
        "ls >& x",
        "cat < .env",
        "ls $X",
        "ls $(true)",
        "PATH=. ls",
        "ls; touch x",
        "ls() (ls)",
        "ls 'a",
        "tail -f a",
    ]
    assert [line for line in asking if runs_unasked(project, line)] == []
    assert not runs_unasked(project, "cat src/a.py", blocked=(project.root / "src",))
    assert not runs_unasked(project, "rg x src", blocked=(project.root / "src" / "a.py",))


def test_git_asks_where_the_repository_could_make_it_run_code(project):
    project.git("init")
    project.git("init", "--bare", "carried")
    assert (runs_unasked(project, "git status"), runs_unasked(project, "cd carried && git log")) == (True, False)
    project.git("config", "core.fsmonitor", "true")
    assert not runs_unasked(project, "git status")


def test_a_grant_covers_whole_words_and_every_part_must_be_allowed(project):
    lines = [
        "pytest",
        "pytest -q | tail -5",
        "pytest2",
        "pytest; touch x",
        "pytest > x",
        "pytest $(true)",
        "X=1 pytest",
        "cd ..; pytest",
    ]
    assert [runs_unasked(project, line, "pytest") for line in lines] == [True, True] + [False] * 6
    assert [runs_unasked(project, line, "pytest*") for line in lines] == [True] * 3 + [False] * 5


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("pytest -q | tail", ["pytest"]),
        ("python -m pytest x && npm run build -- -v", ["python -m pytest", "npm run build"]),
        ("git commit -m x", ["git commit"]),
        *(
            (line, [])
            for line in ("python -c 1", "bash -c x", "rm x", "sudo ls", "cat ../x", "uv run python x", "git -C x push")
        ),
    ],
)
def test_always_is_offered_only_for_a_prefix_that_means_something(project, line, offered):
    verdict = Approver("ask", Workspace(project.root)).decide(
        "execute_command", Intent("command", "", path=project.root, command=line)
    )
    assert [grant.pattern for grant in verdict.always] == offered


@pytest.mark.parametrize("scope", ["session", "workspace"])
@pytest.mark.slow_variants
async def test_always_allow_lasts_past_a_resume_is_named_and_can_be_revoked(project, model, scope):
    async def status(line):
        model.will(run(line), "Done.")
        return (await project.ask()).status

    assert await status("touch a") == "waiting"
    await project.answer(Approve, scope)
    await project.reopen()
    assert [await status(line) for line in ("touch -c b", "touch c | tail -5", "mkdir d")] == ["completed"] * 2 + [
        "waiting"
    ]
    assert [(each.by, each.detail) for each in project.events(e.CallDecided)[1:]] == [
        ("grant", f"command `touch` ({scope})"),
        ("grant", f"command `touch` ({scope}), read-only `tail`"),
    ]
    assert (await project.slash("/permissions")).startswith(f"1. command `touch` ({scope})")
    await project.open()
    assert await status("touch e") == {"session": "waiting", "workspace": "completed"}[scope]
    await project.slash("/permissions allow touch")
    await project.slash("/permissions revoke touch")
    await project.reopen()
    assert await status("touch f") == "waiting"
    assert not project.has(".wakeline")


@pytest.mark.slow
async def test_a_grant_for_edits_or_a_host_goes_no_further(project, model, web):
    attempts = [call("write_file", file_path=name, content="") for name in ("a", "b", ".git/config")]
    model.will(
        *attempts,
        call("fetch_url", url=web.page("/a")),
        call("fetch_url", url=web.page("/b")),
        call("fetch_url", url=model.url),
    )
    await project.ask()
    for _ in range(3):
        await project.answer(Approve, "session")
    asked = [each.summary.split()[1] for each in project.events(e.ApprovalRequested)]
    assert asked == ["a", ".git/config", web.url + "/a", model.url]


async def test_a_read_only_command_can_be_revoked_and_a_new_mode_frees_what_waits(project, model):
    await project.slash("/permissions revoke ls")
    model.will(run("ls"), "Done.")
    await project.open()
    assert (await project.ask()).status == "waiting"
    assert await project.slash("/auto-accept") == "Approvals: auto"
    assert (await project.settled()).status == "completed"


async def test_a_tool_that_is_switched_off_is_neither_offered_nor_run(project, model):
    await project.open(approvals="auto")
    await project.slash("/tools only read_file, list_files")
    assert "no tool called 'execute_command'" in await project.use(run("touch x"))
    assert [each["function"]["name"] for each in model.last.body["tools"]] == ["list_files", "read_file"]
    await project.slash("/tools reset")
    await project.use(run("touch x"))
    assert project.has("x")


async def test_edits_keep_to_the_workspace_even_in_auto_mode(project, tmp_path):
    outside = put(tmp_path / "outside" / "a.txt", "outside text")
    (project.root / "door").symlink_to(outside.parent)
    (project.root / "dangling").symlink_to(outside.parent / "new.txt")
    (project.root / "file").symlink_to(outside)
    for path in ("../outside/a.txt", str(outside), "door/a.txt", "dangling", "x/../door/../outside/a.txt", "~/a"):
        edit = call("edit_file", file_path=path, pattern="outside", replacement="x")
        for attempt in (edit, call("write_file", file_path=path, content="x")):
            assert "outside the workspace" in await project.use(attempt)
    assert "outside the workspace" in await project.use(run("true", working_directory="door"))
    assert "No matches" in await project.use(call("search_files", pattern="outside text"))
    assert [(each.name, each.read_text()) for each in outside.parent.iterdir()] == [("a.txt", "outside text")]


async def test_mounts_open_a_folder_and_the_blacklist_beats_everything(project, tmp_path, monkeypatch):
    lib, docs = (put(tmp_path / name / "a.txt", name).parent for name in ("lib", "my docs"))
    monkeypatch.setenv("ABSTRACTCODE_WORKSPACE_MOUNTS", f"# comment\r\nlib={lib}\r\nbad line")
    project.write("hide/b.txt", "hidden")
    assert await project.use(call("read_file", file_path="lib/a.txt")) == "1\tlib"
    assert "'bad line' is skipped" in project.told[0]
    await project.slash(f"/whitelist '{docs}'")
    assert await project.use(call("read_file", file_path="my_docs/a.txt")) == "1\tmy docs"
    await project.slash("/blacklist hide lib/a.txt")
    for path in ("hide/b.txt", str(lib / "a.txt")):
        assert "has blocked" in await project.use(call("read_file", file_path=path))
    assert "No matches" in await project.use(call("search_files", pattern="hidden"))
    await project.slash("/blacklist reset")
    assert await project.use(call("read_file", file_path="hide/b.txt")) == "1\thidden"


def steps(count, **options):
    return [together(run(f"echo {number} >> log; echo {number}"), **options) for number in range(count)]


async def test_one_message_has_a_time_limit(project, model, monkeypatch):
    assert budgets.LONGEST_TURN_S == 3 * 3600
    await project.use(run("true"))
    monkeypatch.setattr(budgets, "LONGEST_TURN_S", 1)
    model.will(together(run("sleep 1"), run("touch late")), say("Done."))
    assert ((await project.ask()).status, project.has("late")) == ("limit", False)


@pytest.mark.slow
def test_only_the_gate_can_reach_a_tool():
    """An effect happens only in an Action's `run`, and an Action comes only from a Tool's `prepare`."""
    source = Path(wakeline.__file__).parent
    prepares, runs, imports = set(), set(), set()
    for file in source.rglob("*.py"):
        name = str(file.relative_to(source))
        for node in ast.walk(ast.parse(file.read_text())) if not name.startswith("tools/") else ():
            if isinstance(node, ast.Attribute) and node.attr == "prepare" and ast.unparse(node.value) != "embedded":
                prepares.add(name)
            if isinstance(node, ast.Attribute) and node.attr == "run":
                runs.add((name, ast.unparse(node.value)))
            if isinstance(node, ast.ImportFrom) and node.module.startswith("wakeline.tools"):
                imports |= {f"{node.module.removeprefix('wakeline.tools')}.{each.name}" for each in node.names}
            assert not (isinstance(node, ast.Import) and "wakeline.tools" in ast.unparse(node))
    # The executor serves a gate elsewhere. The other two only judge an action, and never run it.
    assert prepares == {
        "engine/calls/examination.py",
        "host/executor/tool_runner.py",
        "cli/actions/rules.py",
        "engine/calls/file_gate.py",
    }
    assert {each for each in runs if each[0] in {*prepares, "engine/calls/runner.py"}} == {
        ("engine/calls/runner.py", "action"),
        ("host/executor/tool_runner.py", "action"),
        ("cli/actions/rules.py", "asyncio"),
    }
    # A tool's declaration may be imported for its name. What is asserted above keeps it from being prepared there.
    imports -= {f".builtin.{name}.{name.upper()}" for name in TOOLS} | {".traits.TRAITS", ".traits.traits_of"}
    imports -= {".builtin.node_code.NODE_CODE"}
    only_read = ("builtin", "diagnostic", "report", "summary", "servers.discovery", "servers.kinds")
    imports -= {each for each in imports for module in only_read if each.startswith(f".diagnostics.{module}.")}
    assert {each for each in imports if not each.startswith(".tool.")} == {
        ".diagnostics.servers.running_server.RunningServer",  # started once engine/diagnostics/permission.py admits it
        ".diagnostics.servers.pool.LanguageServers",
        ".diagnostics.servers.pool.PendingCheck",
        ".diagnostics.servers.pool.MOST_FAILURES",
        ".diagnostics.servers.pool.wait_briefly",
        ".diagnostics.moves.follow_moves",  # compares texts that were already read, and opens no file
        ".diagnostics.servers.literals.without_literals",  # only takes words out of a message
        ".execution.shells.Placement",
        ".files.grammars.language_of",
        ".mcp.server_tool.ForeignTool",
        ".mcp.server.Server",
        ".mcp.servers.Servers",  # started and stopped, but called by their tools alone
        *(f".mcp.executor_tools.{name}" for name in ("EXECUTOR_EFFECTS", "META_KEY", "PREVIEW_TOOL")),
        # These ask an executor how the jobs ended that the gate had let begin there. They start and change nothing.
        *(f".mcp.executor_tools.{name}" for name in ("ENDED_JOBS_TOOL", "ended_jobs")),
        ".execution.shells.Shell",  # for the user's hooks
        ".execution.context.ExecutionContext",
        ".registry.TOOLS",
        ".registry.NODE_TOOLS",
        ".execution.processes",
        ".execution.processes.Leftovers",
        ".execution.processes.Watchdog",
        ".execution.jobs.Jobs",  # held and stopped, but started by the tool alone
        ".execution.output_store.RecentOutputs",
        ".execution.job.Job",
        ".execution.sandbox.Sandbox",
        ".execution.sandbox.remount.make_read_only",
        ".execution.sandbox.mounts.READ_ONLY_IN_GIT",
        ".execution.sandbox.placeholders.remove_placeholders",
        *(f".files.writer.{name}" for name in ("Found", "examine", "missing_folders")),
        ".files.cut_off_edits.make_whole_or_none",  # settles an edit that the gate had started
        ".registry.parts_of",  # for rules and hooks to judge
        ".builtin.execute_python.callable_in_cells",
        ".execution.interpreter.INTERPRETER_GONE",
        ".execution.interpreter.Interpreter",  # held and stopped, but given code by the tool alone
        # These are given the bytes of an attachment, and open no file.
        *(f".readers.{name}" for name in ("images.read_image", "pdfs.read_pdf", "notebooks.read_notebook")),
        *(f".readers.request.{name}" for name in ("MOST_IMAGES", "Reading", "ReadRequest")),
        *(f".readers.signatures.{name}" for name in ("image_type", "is_pdf")),
        *(f".notebooks.notebook.{name}" for name in ("Notebook", "is_notebook_name", "notebook_or_none")),
        ".files.walker.walk",  # names only
        # These give names and line numbers for mentions, whose text is then put to the gate.
        *(f".symbols.code_files.{name}" for name in ("CodeFiles", "Located")),
        *(f".symbols.lookup.{name}" for name in ("definitions_beginning", "definitions_named")),
        ".symbols.names.SymbolName",
    }


@pytest.mark.parametrize("agent", ["codeact", "memact"])
@pytest.mark.slow_variants
async def test_every_tool_is_decided_then_started_and_none_acts_when_refused(project, model, web, monkeypatch, agent):
    monkeypatch.setenv("WAKELINE_SEARXNG_URL", web.url)
    project.write("a.txt", "private words")
    attempts = together(
        call("list_files"),
        call("search_files", pattern="words"),
        call("find_symbol", name="words"),
        call("read_file", file_path="a.txt"),
        call("write_file", file_path="b.txt", content="b"),
        call("edit_file", file_path="a.txt", pattern="words", replacement="x"),
        call("apply_patch", patch="*** Begin Patch\n*** Add File: e.txt\n+e\n*** End Patch"),
        run("touch c.txt"),
        call("check_job", job=1),
        call("execute_python", code="open('d.txt', 'w')"),
        call("web_search", query="x"),
        call("fetch_url", url=web.page("/page")),
        call("update_plan", todos=["Step"]),
        call("use_skill", name="debugging"),
        call("delegate", tasks=[{"task": "Look"}]),
        call("recall_memory", query="x"),
        call("update_memory", block="references", added=["x"]),
        call("ask_user", question="Well?"),
    )
    assert {name for name, _ in attempts.calls} == set(TOOLS), "Give each built-in tool a call above."
    await project.open(agent=agent, approvals="auto")
    attempts.calls = [each for each in attempts.calls if each[0] in project.session.runtime.tools]
    tried = len(attempts.calls)
    rule = project.add_rule(tool="*")
    await project.use(attempts)
    assert (model.last.results, project.events(e.CallStarted), web.visits) == ([BLOCKED] * tried, [], [])
    assert [(each.name, each.read_text()) for each in project.root.iterdir()] == [("a.txt", "private words")]
    rule.unlink()
    model.will(attempts, "Looked.")
    await project.ask()
    allowed = set()
    for event in project.events():
        if isinstance(event, e.CallDecided) and event.allowed:
            allowed.add(event.call_id)
        assert not isinstance(event, e.CallStarted) or event.call_id in allowed
    assert len(project.events(e.CallStarted)) == tried - 1 == len(TOOLS) - 2
