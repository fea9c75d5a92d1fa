"""Random mixes of edits, reverts, commits and rewinds never lose or commit a line of the user's. FUZZ=20 tries more."""

import os
import random
from contextlib import suppress
from itertools import count

import pytest

from support.reviewing import commit, git_text, make_repository
from support.script import call
from wakeline.core.errors import UsageError

NAMES = ("a.txt", "b.txt")
REPEATED = ("", "}")  # Such lines let a diff pair the texts up in more than one way.


class Mix:
    def __init__(self, project, seed):
        self.project = project
        self.pick = random.Random(seed)
        self.numbers = count()

    def lines(self, name):
        return self.project.read(name).splitlines()

    def users_lines(self, text=None):
        text = "".join(map(self.project.read, NAMES)) if text is None else text
        return {line for line in text.splitlines() if line.startswith("user")}

    def in_git(self, version):
        return "".join(git_text(self.project, "show", f"{version}:{name}") for name in NAMES)

    def edited(self, name, who):
        lines = self.lines(name)
        for _ in range(self.pick.randint(1, 2)):
            start = self.pick.randint(0, len(lines))
            end = start + self.pick.choice([0, 0, 1, 2])
            new = [f"{who} {next(self.numbers)}" for _ in range(self.pick.choice([0, 1, 1, 2]))]
            if self.pick.random() < 0.3:
                new.append(self.pick.choice(REPEATED))
            if who == "agent" and lines and self.pick.random() < 0.15:  # It moves a line.
                new.append(lines.pop(self.pick.randrange(len(lines))))
            lines[start:end] = new
        return "".join(f"{line}\n" for line in lines)

    async def agent_edits(self, name):
        await self.project.use(call("write_file", file_path=name, content=self.edited(name, "agent")))

    async def user_edits(self, name):
        self.project.write(name, self.edited(name, "user"))

    async def user_stages(self, name):
        self.project.git("add", name)

    async def revert(self, name):
        span = self.pick.choice(["turn", "session"])
        files = (await self.project.handle.changes.in_span(span)).files
        if not files:
            return
        file = self.pick.choice(files)
        hunk = self.pick.choice([None, *file.hunks, *file.hunks])
        # A line that the agent moved is shown as taken out in one place and added in another.
        shown_as_added = {line[1:] for line in (hunk.lines if hunk else ()) if line.startswith("+")}
        shown_as_removed = {line[1:] for line in file.lines if line.startswith("-")}
        before = self.users_lines()
        options = f"--hunk {hunk.number}" if hunk else ""
        await self.project.slash(f"/revert {file.path} {options} {'--turn' if span == 'turn' else ''}")
        assert before - self.users_lines() <= shown_as_added & shown_as_removed

    async def rewind(self, name):
        before = self.users_lines()
        with suppress(UsageError):  # There may be no turn yet.
            await self.project.slash(f"/rewind {self.pick.choice(['', '--files'])} --merge *")
        assert before <= self.users_lines() | self.brought_back

    async def redo(self, name):
        before = self.users_lines()
        with suppress(UsageError):  # There may be nothing to reverse.
            await self.project.slash("/redo --merge *")
        assert before <= self.users_lines() | self.brought_back

    async def commit(self, name):
        files = [self.project.read(name) for name in NAMES]
        staged = self.users_lines(self.in_git(""))
        try:
            report = await commit(self.project)
        except UsageError as error:
            assert "nothing to commit" in str(error)
        else:
            assert report.startswith("Committed")
        assert not self.users_lines(self.in_git("HEAD"))
        assert self.users_lines(self.in_git("")) == staged
        assert [self.project.read(name) for name in NAMES] == files

    async def play(self, steps):
        self.brought_back = set()  # The agent took these out or moved them, so going back and forth may do so again.
        moves = [self.agent_edits] * 4 + [self.user_edits, self.revert, self.commit] * 2
        moves += [self.user_stages, self.rewind, self.redo]
        for _ in range(steps):
            move = self.pick.choice(moves)
            before = self.users_lines()
            await move(self.pick.choice(NAMES))
            if move in (self.agent_edits, self.revert):
                self.brought_back |= before ^ self.users_lines()
            print(move.__name__, *(self.lines(name) for name in NAMES), sep="\n  ")


def begin(project):
    text = "".join(f"{'' if number % 4 == 0 else f'base {number}'}\n" for number in range(24))
    make_repository(project, **dict.fromkeys(NAMES, text))


@pytest.mark.slow_variants
@pytest.mark.parametrize("seed", range(6 * int(os.environ.get("FUZZ", 1))))
async def test_no_line_of_the_users_is_lost_or_committed(project, seed):
    begin(project)
    await project.open(approvals="auto")
    await Mix(project, seed).play(30)


@pytest.mark.slow_variants
@pytest.mark.parametrize("seed", range(3 * int(os.environ.get("FUZZ", 1))))
async def test_with_no_edit_of_the_users_each_commit_takes_everything(project, seed):
    begin(project)
    mix = Mix(project, seed)
    await project.open(approvals="auto")
    for _ in range(6):
        for _ in range(3):
            await mix.agent_edits(mix.pick.choice(NAMES))
        await mix.commit("")
        assert git_text(project, "status", "--porcelain") == ""
