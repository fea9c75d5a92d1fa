"""A file of numbered lines, and edits to it by the agent and by the user."""

from support.script import run

LINES = "".join(f"line {number}\n" for number in range(1, 31))


def replaced(old, new, name="a.txt"):
    return run(f"sed -i 's/^{old}$/{new}/' {name}")


def by_hand(project, old, new, name="a.txt"):
    text = project.read(name)
    assert old in text
    project.write(name, text.replace(old, new, 1))


def make_repository(project, **files):
    for name, text in {"a.txt": LINES, **files}.items():
        project.write(name, text)
    project.git("init")
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.com")
    project.git("add", ".")
    project.git("commit", "-m", "chore: begin")


def git_text(project, *arguments):
    return project.git(*arguments).decode()


def changed_lines(diff):
    return [line for line in diff.split("\n") if line.startswith(("+", "-")) and not line.startswith(("+++", "---"))]


async def commit(project, text="/commit Mend it"):
    await project.slash(text)
    result = await project.handle.idle()
    return result.failure or result.report
