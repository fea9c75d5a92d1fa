"""Search and listing look everywhere that they may, and say where they did not."""

import errno
import os

import pytest

from support.script import call

SEARCH = call("search_files", pattern="needle")


@pytest.fixture
def lock(monkeypatch):
    """Make a path unreadable. Permissions do not bind root, so the system's refusal is played for it too."""
    locked = []

    def refusing(real):
        def attempt(path=".", *arguments, **options):
            if str(path) in locked:
                raise PermissionError(errno.EACCES, "Permission denied", str(path))
            return real(path, *arguments, **options)

        return attempt

    access = os.access
    monkeypatch.setattr(os, "open", refusing(os.open))
    monkeypatch.setattr(os, "scandir", refusing(os.scandir))
    monkeypatch.setattr(os, "access", lambda path, mode: str(path) not in locked and access(path, mode))
    return lambda path: locked.append(str(path))


async def test_source_is_found_whatever_its_folder_is_called_and_secrets_are_only_named(project):
    for name in ("secrets/manager.py", "src/credentials/store.ts"):
        project.write(name, "needle")
    for name in ("secrets/db_password.txt", "secrets/deep/token", ".env", ".ssh/helper.py"):
        project.write(name, "needle hunter2")
    found = await project.use(SEARCH)
    assert found == (
        "secrets/manager.py\n1: needle\nsrc/credentials/store.ts\n1: needle\n"
        "[Not searched, as they may hold secrets: .env, .ssh/, secrets/db_password.txt, secrets/deep/token]"
    )
    assert "hunter2" not in await project.use(call("search_files", pattern="needle", path="secrets/deep"))


async def test_what_cannot_be_searched_is_named_though_something_else_matches(project, lock, tmp_path):
    project.write("a.py", "needle")
    project.write("big.txt", b"x" * 8_000_001)
    project.write("node_modules/m.js", "needle")
    (project.root / "link").symlink_to(tmp_path)
    lock(project.write("b.py", "needle"))
    lock(project.write("shut/c.py", "needle").parent)
    match, _, *notes = (await project.use(SEARCH)).split("\n")
    assert match == "a.py"
    assert sorted(note.rpartition(": ")[2] for note in notes) == ["b.py, shut/]", "big.txt]", "link]", "node_modules/]"]
    listing = await project.use(call("list_files", pattern="*.py", recursive=True))
    assert listing == "a.py\nb.py\n[Not listed, as they cannot be read: shut/]"


async def test_wide_text_is_searched(project):
    project.write("a.rc", "\ufeffa needle".encode("utf-16-be"))
    assert await project.use(SEARCH) == "a.rc\n1: a needle"


@pytest.mark.parametrize(
    "attempt",
    [
        call("list_files", directory_path="shut"),
        call("search_files", pattern="x", path="shut"),
        call("write_file", file_path="shut/deep/new.txt", content="x"),
        call("read_file", file_path="shut/c.py"),
        call("edit_file", file_path="shut/missing.py", pattern="x", replacement="y"),
    ],
    ids=["list", "search", "write", "read", "edit"],
)
async def test_a_refusal_names_the_folder_that_refuses(project, lock, attempt):
    lock(project.write("shut/c.py", "x").parent)
    assert "the folder shut." in await project.use(attempt)


@pytest.mark.parametrize("arguments", [{}, {"path": "private.txt"}, {"output_mode": "count"}])
@pytest.mark.slow_variants
async def test_a_search_shows_nothing_of_a_file_that_a_rule_forbids_reading(project, arguments):
    project.write("private.txt", "needle in private\n")
    project.write("open.txt", "needle in the open\n")
    project.add_rule(r"private\.txt", tool="Read")
    result = await project.use(call("search_files", pattern="needle", **arguments))
    assert "private" not in result
    assert ("open.txt" in result) == ("path" not in arguments)
