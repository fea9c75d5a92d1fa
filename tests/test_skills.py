"""Skills, and instructions for a part of the project."""

import re

import pytest

from support.project import put
from support.script import call, run
from wakeline.core.errors import UsageError

SKILL = "---\nname: deploy\ndescription: Use when: shipping to production\n---\n# Deploy\nRun make ship.\n"


async def test_only_names_and_descriptions_are_in_the_prompt_until_one_is_used(project, model, home):
    folder = put(home / "skills/deploy/SKILL.md", SKILL).parent
    put(folder / "references/hosts.md", "The host is alpha.")
    put(folder / "scripts/ship.sh", "echo shipping")
    put(folder / ".env", "HIDDEN=1")
    (folder / "outside.md").symlink_to(put(home.parent / "private.md", "private words"))
    await project.ask()
    assert "- deploy: Use when: shipping to production" in model.last.text
    assert "make ship" not in model.last.text
    loaded = await project.use(call("use_skill", name="Deploy"))
    assert all(words in loaded for words in ("Run make ship.", "The host is alpha.", "scripts/ship.sh"))
    assert await project.use(call("use_skill", name="deploy", file="scripts/ship.sh")) == "echo shipping"
    for hidden in ("outside.md", ".env", "../../config.json"):
        assert "has no file" in await project.use(call("use_skill", name="deploy", file=hidden))
    assert "The skills are: " in await project.use(call("use_skill", name="nothing"))


async def test_five_are_shipped_and_the_users_and_a_trusted_workspaces_replace_them(project, tmp_path, monkeypatch):
    assert (await project.slash("/skills")).count("(built in)") == 5
    monkeypatch.setenv("ABSTRACT_SKILLS_DIR", str(put(tmp_path / "mine/debugging.md", "# Mine\nUser's way").parent))
    project.write(".wakeline/skills/debugging.md", "# Ours\nThe project's way")
    assert "User's way" in await project.use(call("use_skill", name="debugging"))
    await project.open(agree=True)
    assert "The project's way" in await project.use(call("use_skill", name="debugging"))
    assert "debugging (workspace)\n  Ours" in await project.slash("/skills")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SKILL.replace("\n", "\r\n"),
        SKILL.replace(": ", ":\xa0"),
        "\n" + SKILL.replace("---", "---  "),
        SKILL.replace("Use when: shipping to production", ">\n  Use when: shipping\n  to production"),
        SKILL.replace("Use when: shipping to production", '"Use when: shipping to production"'),
        SKILL.replace("name: deploy", "metadata:\n  version: 1.0\nallowed-tools: [Bash, Read]"),
    ],
)
async def test_a_skill_as_people_save_it(project, home, text):
    put(home / "skills/deploy.md", text)
    assert "deploy (user)\n  Use when: shipping to production\n" in await project.slash("/skills")
    assert (await project.slash("/skills deploy")).endswith("\n\n# Deploy\nRun make ship.")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\nname: x\n# Body", "no closing ---"),
        ("---\nname: 'x\n---\n", "not valid YAML"),
        ("---\nname: ../x\n---\nBody", "must be up to 64"),
        (SKILL.encode("utf-16"), "Save it as UTF-8"),
        ("x" * 500_001, "500 KB"),
        ("", "it is empty"),
    ],
    ids=lambda value: str(value)[:16],
)
async def test_a_broken_skill_is_named_and_the_others_work(project, model, home, text, cause):
    path = put(home / "skills/broken.md", text)
    await project.ask()
    assert [str(path) in each and cause in each for each in project.told] == [True]
    assert "- debugging:" in model.last.text
    with pytest.raises(UsageError, match=re.escape(cause)):
        await project.slash("/skills broken")


async def test_a_new_skill_is_appended_and_a_disabled_one_is_left_out(project, model, home):
    await project.ask()
    before = model.last.messages
    put(home / "skills/deploy/skill.md", SKILL)
    put(home / "skills/debugging.md", "---\nstatus: disabled\n---")
    await project.ask()
    assert (model.last.messages[: len(before)], "- deploy:" in model.last.messages[-1]["content"]) == (before, True)
    assert ("- debugging:" in model.last.messages[-1]["content"], project.told) == (False, [])
    assert "debugging (user, disabled)" in await project.slash("/skills")


@pytest.mark.parametrize(
    "work",
    [
        call("read_file", file_path="web/src/a.js"),
        call("write_file", file_path="web/src/new/b.js", content="x"),
        run("true", working_directory="web/src"),
    ],
    ids=["read", "write", "command"],
)
async def test_nested_instructions_arrive_once_when_the_agent_works_beneath_them(project, model, work):
    files = {"CLAUDE.md": "Top", "web/AGENTS.md": "Web", "web/CLAUDE.md": "Unused", "web/src/CLAUDE.md": "Source"}
    for name, word in (files | {"api/AGENTS.md": "Elsewhere", "web/src/a.js": "Code"}).items():
        project.write(name, f"{word} rule")
    await project.use(call("list_files"))
    before = model.last.messages
    assert ("Top rule" in model.last.text, "Web rule" in model.last.text) == (True, False)
    await project.use(work, call("read_file", file_path="web/src/a.js"))
    counts = [model.last.text.count(f"{word} rule") for word in ("Web", "Source", "Unused", "Elsewhere")]
    assert (counts, model.last.messages[: len(before)]) == ([1, 1, 0, 0], before)
