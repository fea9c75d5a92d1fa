"""/commit commits this session's changes, and leaves the user's own as they were."""

import asyncio

import pytest

from support.project import until
from support.reviewing import LINES, by_hand, changed_lines, commit, git_text, make_repository, replaced
from support.script import call, run
from wakeline.core.commands import Interrupt
from wakeline.core.errors import WakelineError
from wakeline.ledger import scanner


@pytest.fixture
def repo(project):
    make_repository(project, **{"b.txt": LINES})
    return project


def committed(project):
    return changed_lines(git_text(project, "show", "--format=", "-M"))


def staged(project):
    return changed_lines(git_text(project, "diff", "--cached"))


def unstaged(project):
    return changed_lines(git_text(project, "diff"))


def add_hook(project, script, name="pre-commit"):
    project.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)


async def test_what_the_user_staged_or_edited_stays_so_even_in_the_next_line(repo, model):
    by_hand(repo, "line 4\n", "staged\n")
    by_hand(repo, "line 1\n", "staged too\n", "b.txt")
    repo.git("add", ".")
    repo.write("untracked.txt", "mine\n")
    await repo.use(replaced("line 5", "five"), run("echo new > c.txt"))
    by_hand(repo, "line 6\n", "edited\n")
    report = await commit(repo, '/commit -m "Spell out five"')
    assert "on main: Spell out five\n2 files: a.txt, c.txt" in report
    assert committed(repo) == ["-line 5", "+five", "+new"]
    assert staged(repo) == ["-line 4", "+staged", "-line 1", "+staged too"]
    assert unstaged(repo) == ["-line 6", "+edited"]
    with pytest.raises(WakelineError, match="nothing to commit"):
        await commit(repo)
    model.will("Good.")
    await repo.ask()
    assert "has committed your changes to a.txt" in str(model.last.messages)


async def test_lines_that_both_added_at_the_end_are_told_apart(repo):
    repo.write("a.txt", f"{LINES}mine\n")
    repo.git("add", ".")
    await repo.use(run("echo theirs >> a.txt"))
    await commit(repo)
    assert (committed(repo), staged(repo), unstaged(repo)) == (["+theirs"], ["+mine"], [])


@pytest.mark.parametrize("agree", [None, False, True])
@pytest.mark.parametrize("users_first", [True, False])
async def test_entangled_lines_are_asked_about(repo, agree, users_first):
    await repo.open(approvals="auto", agree=agree)
    if users_first:
        by_hand(repo, "line 5\n", "line 5 mine\n")
    await repo.use(run("sed -i '5s/$/ theirs/' a.txt"), replaced("line 25", "x"))
    if not users_first:
        by_hand(repo, "theirs", "theirs mine")
    report = await commit(repo)
    assert ("mine" in git_text(repo, "show")) == bool(agree)
    assert ("Left out: a.txt:5 (changes of yours" in report) == (not agree)
    assert "+x" in committed(repo) and not staged(repo)
    if agree is not None:
        [offer] = repo.offers
        assert "a.txt:5" in offer.title and "mine" in offer.detail and "+x" not in offer.detail


@pytest.mark.parametrize("by", ["wakeline", "the user"])
async def test_the_agents_committed_lines_are_still_its_own_when_it_changes_them_again(repo, by):
    await repo.use(replaced("line 5", "five"))
    by_hand(repo, "line 20\n", "mine\n")
    if by == "wakeline":
        await commit(repo)
    else:
        repo.git("commit", "-am", "All of it")
    await repo.use(replaced("five", "5"))
    assert "Left out" not in await commit(repo)
    assert committed(repo) == ["-five", "+5"]
    await repo.use(replaced("5", "line 5"))
    repo.git("reset", "HEAD~")
    assert "Left out" not in await commit(repo)
    assert committed(repo) == ["-five", "+line 5"]


async def test_a_line_of_the_users_that_the_agent_moved_is_not_committed_unasked(repo):
    by_hand(repo, "line 2\n", "line 2\nmine\n")
    await repo.use(run("sed -i /mine/d a.txt; echo '  mine' >> b.txt"), replaced("line 25", "x"))
    assert "b.txt:31 (it holds lines that the agent did not write)" in await commit(repo)
    assert committed(repo) == ["-line 25", "+x"]


@pytest.mark.parametrize("move", ["mv", "git mv"])
async def test_a_rename_is_committed_without_the_users_edits_to_the_file(repo, move):
    by_hand(repo, "line 2\n", "mine\n")
    await repo.use(run(f"{move} a.txt moved.txt"), replaced("line 25", "x", "moved.txt"))
    await commit(repo)
    assert "R" in git_text(repo, "show", "--format=", "--name-status", "-M") and committed(repo) == ["-line 25", "+x"]
    assert (staged(repo), unstaged(repo)) == ([], ["-line 2", "+mine"])


async def test_deletions_modes_links_binaries_and_odd_names_are_committed(repo):
    await repo.use(run("rm b.txt; chmod +x a.txt; ln -s a.txt link; printf '\\0' > ':x *é'; mkdir d; : > d/-empty"))
    await commit(repo)
    assert git_text(repo, "status", "--porcelain") == ""
    assert [row.split()[0] for row in git_text(repo, "ls-tree", "-r", "HEAD").splitlines()] == [
        *("100644", "100755", "100644", "120000")
    ]


async def test_secrets_ignored_files_the_users_untracked_ones_and_other_repositories_are_left_out(repo):
    repo.write(".git/info/exclude", "*.log\n")
    repo.write("notes.txt", "mine\n")
    repo.git("init", "inner")
    await repo.use(
        run("echo A=b > .env; echo more >> notes.txt; echo x > inner/x; echo new > c.txt"),
        call("write_file", file_path="run.log", content="x"),
    )
    report = await commit(repo)
    assert git_text(repo, "show", "--format=", "--name-only") == "c.txt\n"
    for reason in (".env (it may hold", "run.log (git ignores", "notes.txt (the rest", "inner/x (not in this"):
        assert reason in report


async def test_converted_line_endings_are_no_change_of_the_users(project):
    make_repository(project, **{".gitattributes": "*.txt text eol=crlf\n"})
    project.write("a.txt", LINES.replace("\n", "\r\n"))
    await project.use(run("sed -i 's/line 5/five/' a.txt"))
    await commit(project)
    assert committed(project) == ["-line 5", "+five"] and not unstaged(project)


async def test_the_first_commit_can_be_made_from_a_folder_of_the_repository(project):
    top = project.root
    project.git("init")
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.com")
    project.write("sub/staged.txt", "mine\n")
    project.git("add", ".")
    project.root = top / "sub"
    await project.use(run("echo new > c.txt"))
    await commit(project)
    assert git_text(project, "show", "--format=", "--name-only") == "sub/c.txt\n" and staged(project) == ["+mine"]


async def test_without_a_message_the_model_drafts_one_from_the_style_the_request_and_the_diff(repo, model):
    repo.add_rule("b.txt", tool="read_file")
    by_hand(repo, "line 6\n", "mine\n")
    await repo.use(replaced("line 5", "five"), run("echo unreadable >> b.t?t"))
    model.will("```\nfix: spell out five\n\nIt reads better.\n```")
    await commit(repo, "/commit")
    assert git_text(repo, "log", "-1", "--format=%B").strip() == "fix: spell out five\n\nIt reads better."
    asked = str(model.last.messages)
    assert all(text in asked for text in ("chore: begin", "Go on.", "+five", "b.txt was changed"))
    assert "mine" not in asked and "unreadable" not in asked


async def test_a_hook_runs_and_its_refusal_leaves_everything_as_it_was(repo):
    add_hook(repo, "git diff --cached --name-only; exit 1")
    by_hand(repo, "line 1\n", "staged\n", "b.txt")
    repo.git("add", ".")
    await repo.open(approvals="auto", agree=True)
    await repo.use(replaced("line 5", "five"))
    assert await commit(repo) == "Nothing was committed.\na.txt\nThe message was: Mend it"
    assert (staged(repo), unstaged(repo)) == (["-line 1", "+staged"], ["-line 5", "+five"])


async def test_what_a_hook_formats_is_named_and_the_index_follows(repo):
    add_hook(repo, "sed -i s/five/FIVE/ a.txt; git add a.txt")
    await repo.open(approvals="auto", agree=True)
    await repo.use(replaced("line 5", "five"))
    assert "A hook changed what was committed of: a.txt" in await commit(repo)
    assert git_text(repo, "status", "--porcelain") == ""


@pytest.mark.parametrize(
    "change",
    [
        "printf '#!/bin/sh\\ntouch ran' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit",
        "mkdir h; printf '#!/bin/sh\\ntouch ran' > h/pre-commit; chmod +x h/*; git config core.hooksPath h",
        "for x in smudge clean; do git config filter.x.$x 'touch ran; cat'; done; echo 'a* filter=x' > .gitattributes",
    ],
    ids=["hook", "hooks-path", "filter"],
)
async def test_what_the_session_made_git_run_waits_for_the_user(repo, change):
    await repo.use(run(change), replaced("line 5", "five"))
    for agree in (None, False):
        await repo.reopen(agree=agree)
        with pytest.raises(WakelineError, match="changed during this session"):
            await commit(repo)
    assert not repo.has("ran")
    await repo.reopen(agree=True)
    assert "Committed" in await commit(repo) and repo.has("ran")


async def test_a_harmless_change_to_gits_config_asks_nothing(repo):
    await repo.use(run("git config user.name Other"), replaced("line 5", "five"))
    assert "Committed" in await commit(repo)


async def test_escape_stops_a_slow_hook_and_commits_nothing(repo):
    add_hook(repo, "touch began; sleep 60")
    await repo.open(approvals="auto", agree=True)
    await repo.use(replaced("line 5", "five"))
    await repo.slash("/commit Slowly")
    await until(lambda: repo.has("began"))
    await repo.handle.send(Interrupt())
    add_hook(repo, "true")
    await commit(repo, "/commit Quickly")
    assert git_text(repo, "log", "--format=%s") == "Quickly\nchore: begin\n"


@pytest.mark.parametrize("pattern", ["git commit", r"git add.*a\.txt"])
async def test_a_rule_forbids_it(repo, pattern):
    await repo.use(replaced("line 5", "five"))
    repo.add_rule(pattern)
    with pytest.raises(WakelineError, match="blocked by your rule"):
        await commit(repo)
    assert git_text(repo, "log", "--format=%s") == "chore: begin\n"


async def test_it_is_refused_outside_a_repository_and_during_a_merge(project):
    await project.use(run("echo new > c.txt"))
    with pytest.raises(WakelineError, match="no git repository"):
        await commit(project)
    make_repository(project)
    project.write(".git/MERGE_HEAD", git_text(project, "rev-parse", "HEAD"))
    with pytest.raises(WakelineError, match="A merge is under way"):
        await commit(project)


async def test_it_is_refused_while_a_rebase_waits_on_a_conflict(repo):
    repo.git("checkout", "-b", "other")
    by_hand(repo, "line 5\n", "other\n")
    repo.git("commit", "-am", "Other")
    repo.git("checkout", "main")
    by_hand(repo, "line 5\n", "main\n")
    repo.git("commit", "-am", "Main")
    await repo.use(run("git rebase other"), run("git checkout --theirs a.txt; git add a.txt; echo new > c.txt"))
    with pytest.raises(WakelineError, match="A rebase is under way"):
        await commit(repo)


async def test_a_line_of_the_users_that_the_agent_moved_within_its_file_is_not_committed_unasked(repo):
    by_hand(repo, "line 2\n", "line 2\nmine\n")
    await repo.use(run("sed -i -e /mine/d -e '20a mine' a.txt"), replaced("line 25", "x"))
    assert "a.txt:20 (it holds lines that the agent did not write)" in await commit(repo)
    assert committed(repo) == ["-line 25", "+x"]


@pytest.mark.parametrize(("verb", "why"), [("pop", "it came out of git's stash"), ("apply", "it holds lines that")])
async def test_what_the_agent_took_out_of_the_users_stash_is_not_committed_unasked(repo, verb, why):
    by_hand(repo, "line 2\n", "mine\n")
    repo.git("stash")
    await repo.use(run(f"git stash {verb}"), replaced("line 25", "x"))
    assert f"a.txt:2 ({why}" in await commit(repo)
    assert committed(repo) == ["-line 25", "+x"]


async def test_the_users_changes_are_still_theirs_after_the_agent_has_stashed_them_for_a_while(repo):
    by_hand(repo, "line 2\n", "")
    (repo.root / "b.txt").unlink()
    await repo.use(replaced("line 25", "x"), run("git stash"), run("git stash pop"))
    assert "Left out" not in await commit(repo)
    assert committed(repo) == ["-line 25", "+x"]


async def test_an_earlier_draft_of_the_agents_does_not_stay_staged_to_undo_the_commit(repo):
    by_hand(repo, "line 20\n", "mine\n")
    await repo.use(replaced("line 5", "five"), run("seq 3 > c.txt; git add ."))
    await repo.use(replaced("five", "5"), replaced("2", "two", "c.txt"))
    await commit(repo)
    assert (staged(repo), unstaged(repo)) == (["-line 20", "+mine"], [])


@pytest.mark.parametrize(
    ("autocrlf", "in_git", "on_disk"), [("true", "\n", "\n"), ("input", "\n", "\r\n"), ("true", "\r\n", "\r\n")]
)
async def test_line_endings_are_committed_as_git_would(project, autocrlf, in_git, on_disk):
    make_repository(project, **{"a.txt": LINES.replace("\n", in_git)})
    project.git("config", "core.autocrlf", autocrlf)
    project.write("a.txt", LINES.replace("line 20", "mine").replace("\n", on_disk))
    await project.use(run("sed -i 's/line 5/five/' a.txt"))
    await commit(project)
    assert git_text(project, "show", "HEAD:a.txt") == LINES.replace("line 5", "five").replace("\n", in_git)


async def test_changes_to_tracked_files_that_were_not_recorded_are_named(project):
    make_repository(project, **{"dist/app.js": "old\n", "big.bin": bytes(11_000_000)})
    project.write(".git/info/exclude", "dist/\nbuild/\n")
    await project.use(run("echo new > dist/app.js; mkdir build; echo x > build/x; mv big.bin moved.bin"))
    await project.use(replaced("line 5", "five"))
    report = await commit(project)
    assert "dist" in report and "big.bin" in report and "build" not in report


async def test_it_says_so_when_the_workspace_was_too_large_to_record_commands(repo, monkeypatch):
    monkeypatch.setattr(scanner, "MOST_FILES", 1)
    await repo.use(replaced("line 5", "five"), call("write_file", file_path="c.txt", content="new\n"))
    assert "Left out: whatever commands changed" in await commit(repo)


@pytest.mark.parametrize(
    "change",
    ["rm -r .git/hooks; ln -s ../h .git/hooks", "rm -r .git/hooks; mv h .git/hooks", "echo {} > web/.lintstagedrc"],
    ids=["linked", "moved", "settings-in-a-folder"],
)
async def test_older_hooks_that_the_session_put_to_new_use_wait_for_the_user(repo, change):
    add_hook(repo, "true")
    repo.write("h/pre-commit", "#!/bin/sh\ntouch ran\n").chmod(0o755)
    repo.write("web/index.js", "")
    await asyncio.sleep(0.1)  # They have to be older than the clocks are apart.
    await repo.use(run(change), replaced("line 5", "five"))
    with pytest.raises(WakelineError, match="changed during this session"):
        await commit(repo)


async def test_a_linked_worktree_with_a_detached_head_and_a_sparse_checkout_keeps_what_it_lacks(project):
    make_repository(project, **{"far/c.txt": "far\n"})
    project.git("worktree", "add", "--detach", "../linked")
    project.root = project.root.parent / "linked"
    project.git("sparse-checkout", "set", "--sparse-index", "near")
    await project.use(replaced("line 5", "five"))
    await commit(project)
    assert committed(project) == ["-line 5", "+five"] and git_text(project, "status", "--porcelain") == ""


async def test_after_a_committed_rename_the_users_edits_to_the_file_are_still_told_apart(repo):
    by_hand(repo, "line 2\n", "mine\n")
    await repo.use(replaced("line 25", "x"), run("mv a.txt moved.txt"))
    await commit(repo)
    await repo.use(replaced("x", "y", "moved.txt"))
    assert "Left out" not in await commit(repo)
    assert committed(repo) == ["-x", "+y"]


async def test_a_change_of_mode_is_committed_although_a_later_edit_was_taken_back(repo):
    await repo.use(run("chmod +x a.txt"), replaced("line 5", "five"), replaced("line 5", "five", "b.txt"))
    await repo.slash("/revert a.txt --hunk 1")
    await commit(repo)
    assert git_text(repo, "status", "--porcelain") == ""
