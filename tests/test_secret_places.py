"""Which paths may hold secrets, which are guarded and which are blocked: one judgement, for every route."""

import pytest

from support.project import put
from support.script import call
from wakeline.config.workspace.workspace import Workspace
from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.policy.approval import Approver, Ask


def asks(workspace, effect, name):
    intent = Intent(effect, name, path=workspace.resolve(name))
    return isinstance(Approver("edits", workspace).decide("a_tool", intent), Ask)


def command_asks(workspace, command):
    intent = Intent("command", command, command=command)
    return isinstance(Approver("ask", workspace).decide("execute_command", intent), Ask)


@pytest.fixture
def workspace(tmp_path):
    root = tmp_path.resolve() / "secrets" / "project"  # What the folders above it are called says nothing.
    put(root / "README.md", "")
    return Workspace(root)


def test_a_folder_called_secrets_asks_except_for_its_source_code(workspace):
    secret = ["secrets/db_password.txt", "deploy/Credentials/prod/key", ".secrets/x.json"]
    code = ["src/secrets/vault.py", "src/secrets/README.md", "src/credentials/index.ts", "src/notes.txt"]
    for name in secret + code:
        put(workspace.root / name, "x")
    for name in secret + code:
        verdicts = asks(workspace, "read", name), asks(workspace, "edit", name), command_asks(workspace, f"cat {name}")
        assert verdicts == (name in secret,) * 3, name
    assert not asks(workspace, "read", "src/secrets")
    assert [command_asks(workspace, f"grep -r x {name}") for name in ("src", "secrets")] == [False, True]


async def test_search_leaves_out_what_a_read_would_ask_about(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.root))
    monkeypatch.setenv("WAKELINE_HOME", str(project.home))
    for name in (".config/gh/hosts.yml", "secrets/a.txt", "secrets/a.py", "linked.txt", "new\nline.txt"):
        project.write(name, "needle\n")
    (project.root / ".env").symlink_to("linked.txt")
    found = await project.use(call("search_files", pattern="needle", output_mode="files_with_matches"))
    assert found.split("\n")[:-1] == ['"new\\nline.txt"', "secrets/a.py"]
    assert found.endswith("they may hold secrets: .config/gh/, linked.txt, secrets/a.txt]")


def test_at_home_credential_stores_ask_and_start_up_files_are_guarded(workspace, monkeypatch):
    home = workspace.root
    monkeypatch.setenv("HOME", str(home))
    put(home / "dotfiles/zshrc", "")
    put(home / "dotfiles/hosts.yml", "")
    (home / ".zshrc").symlink_to("dotfiles/zshrc")
    (home / ".config/glab-cli").mkdir(parents=True)
    (home / ".config/glab-cli/config.yml").symlink_to(home / "dotfiles/hosts.yml")
    for name in (".config/gh/hosts.yml", ".bash_history", ".config/any-tool/auth.json", "dotfiles/hosts.yml"):
        assert asks(workspace, "read", name), name
        assert command_asks(workspace, f"cat {name}"), name
    for name in (".bashrc", ".zshrc", ".config/autostart/a.desktop", ".emacs.d/init.el", ".local/bin/git"):
        assert (asks(workspace, "read", name), asks(workspace, "edit", name)) == (False, True), name
    for name in ("notes.txt", "app/.gitignore", "app/bin/run", "dotfiles/README.md"):
        assert not asks(workspace, "edit", name), name
    assert asks(Workspace(home / "dotfiles"), "edit", "zshrc")


@pytest.mark.parametrize(
    ("links", "files", "guarded"),
    [
        ({".git/hooks": "../tools"}, {}, ".git/hooks/pre-commit"),
        ({".git/hooks/pre-push": "../../tools/check"}, {}, "tools/check"),
        ({".git/config": "../tools/config"}, {}, "tools/config"),
        ({}, {".git/config": '[core]\n\thooksPath = "tools" # ours\n'}, "tools/pre-commit"),
        ({}, {".git/config": "[core]\n\thooksPath = .husky/_\n"}, ".husky/pre-commit"),
        ({}, {".git/config": "[core]\n\thooksPath = .\n"}, "pre-commit"),
        ({}, {".git/config": "[include]\n\tpath = ../shared.cfg\n"}, "shared.cfg"),
        ({}, {".git/config": "[include]\npath = more\n", ".git/more": "[CORE] hookspath=tools"}, "Tools/pre-commit"),
        ({}, {".git": "gitdir: data/worktrees/a\n", "data/worktrees/a/commondir": "../..\n"}, "data/hooks/pre-commit"),
        ({"lib/.git/hooks": "../tools"}, {}, "lib/tools/pre-commit"),
        ({".wakeline": "tools"}, {}, "tools/config.json"),
        ({".wakeline/rules/a.json": "../../tools/a.json"}, {}, "tools/a.json"),
        ({".mcp.json": "tools/servers.json"}, {}, ".mcp.json"),
    ],
)
def test_a_guarded_place_is_guarded_wherever_it_really_is(workspace, links, files, guarded):
    for name, text in files.items():
        put(workspace.root / name, text)
    for name, target in links.items():
        (workspace.root / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace.root / name).symlink_to(target)
    assert asks(workspace, "edit", guarded)
    assert not asks(workspace, "edit", "src/app.py")


def test_another_spelling_of_a_blocked_path_is_blocked_unless_it_is_another_file(workspace):
    root = workspace.root
    for name in ("privé/a", "notes/a", "Notes/a"):
        put(root / name, "")
    blocking = Workspace(root, blocked=(root / "privé", root / "notes"))
    for name in ("PRIVÉ/a", "prive\u0301/a"):
        with pytest.raises(ToolError, match="blocked"):
            blocking.resolve(name)
    assert blocking.is_blocked(root / "Notes/a") == (root / "Notes").samefile(root / "notes")
