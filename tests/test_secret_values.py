"""Real secrets are masked whatever prints them, and ordinary code is left as it is. All secrets here are made up."""

import hashlib
import shutil

import pytest

from support.script import call, run
from wakeline.core.secrets import MARKER, MaskedStream, Secrets

CODE = """\
password = form.password
SECRET_KEY = os.environ["SECRET_KEY"]
API_TOKEN=settings.API_TOKEN
PASSWORD=$(cat "$1")
DATABASE = f"postgresql://{user}:{password}@{host}/app"
EXAMPLES = "http://user:pass@proxy", "amqp://guest:guest@localhost", "%s://%s:%s@%s", "ssh://git@host:22/a@b"
ENGINE, STAGE, PLACEHOLDER, NAME = "postgres", "development", "your-api-key-here", "shop_2024"
"""


async def test_old_and_new_values_of_a_tracked_env_file_are_masked_and_code_is_not(project):
    project.git("init")
    for password, token in (("first9Pass!x", "swordfish"), ("second8Pass", "an0therT0ken")):
        project.write(".env", f"DB_PASSWORD={password}\nPORT=8080\n")
        project.write("secrets.yaml", f"mail:\n  token: {token}\n")
        project.write("app.py", CODE)
        project.git("add", ".")
        project.git("commit", "-m", "Change the settings")
    project.write(".env", 'DB_PASSWORD="third 7 pass"\nPORT=8080\n')
    project.git("remote", "add", "origin", "https://name:tangerine@host.invalid/app.git")
    commands = (
        "git diff; cat app.py .git/config; git log -p; git log --graph -p; git log -p --word-diff; git diff -U0",
        "git log -p -- .env | grep PASS; git show HEAD~1:.env",
    )
    await project.use(*map(run, commands))
    told = "\n".join(project.model.last.results)
    for secret in ("first9Pass", "second8Pass", "third 7", "swordfish", "an0therT0ken", "tangerine"):
        assert secret not in told + project.ledger.read_text()
    assert CODE in told
    assert "".join(f"+{line}\n" for line in CODE.splitlines()) in told
    assert "PORT=8080" in told


async def test_values_of_secret_files_are_masked_whatever_prints_them_and_whenever_they_appear(project):
    ordinary = "DB_PASS=postgres\nSECRET=development\nAPI_KEY=your-api-key-here\nDB_USER=shop_2024\nPW=shop_2024\n"
    project.write(".env", f"{ordinary}STRIPE_KEY='k3y;w1th#signs' # note\nURL=redis://:p%40ss9word@cache\n")
    project.write("a/b/c/secrets/db_password.txt", "wholeF1leValue\n")
    project.write("credentials.json", {"db": {"password": "js0nValue77"}})
    project.write("app.py", CODE)
    project.write("notes.txt", "k3y;w1th#signs p@ss9word wholeF1leValue js0nValue77")
    assert await project.use(call("read_file", file_path="notes.txt")) != "1\t" + project.read("notes.txt")
    assert MARKER.sub("", project.model.last.results[-1]).split() == ["1"]
    assert (await project.use(run("cat app.py"))).startswith(CODE)
    made = "mkdir -p x/y; echo token: fresh$((6*7))value > x/y/secrets.yml; cut -d' ' -f2 x/y/secrets.yml"
    assert MARKER.match(await project.use(run(made)))
    assert MARKER.match(await project.use(run("echo MY_PAT=late$((6*7))value >> .env; tail -1 .env | cut -d= -f2")))


async def test_a_file_with_a_masked_value_can_be_edited_and_no_marker_is_written(project):
    project.write(".env", "DB_PASSWORD=Zq81-made-up\n")
    project.write("compose.yml", "password: Zq81-made-up\nurl: amqp://app:tangerine@queue\n")
    first, second = MARKER.findall(await project.use(call("read_file", file_path="compose.yml")))
    await project.use(call("edit_file", file_path="compose.yml", pattern=f"app:{second}", replacement=f"me:{second}"))
    await project.use(call("write_file", file_path=".env", content=f"PORT=1\nDB_PASSWORD={first}\n"))
    assert project.read("compose.yml") == "password: Zq81-made-up\nurl: amqp://me:tangerine@queue\n"
    assert project.read(".env") == "PORT=1\nDB_PASSWORD=Zq81-made-up\n"
    assert "stands for a secret" in await project.use(call("write_file", file_path="copy", content=first))
    # A session that 0.1.0 stored has markers of another kind.
    stored = f"[secret:{hashlib.sha256(b'Zq81-made-up').hexdigest()[:6]}]"
    await project.use(call("write_file", file_path=".env", content=f"DB_PASSWORD={stored}\n"))
    assert project.read(".env") == "DB_PASSWORD=Zq81-made-up\n"


async def test_a_marker_depends_on_the_homes_private_key(project, monkeypatch, tmp_path):
    async def marker(**launch):
        await project.open(approvals="auto", launch=launch)
        return MARKER.search(await project.use(run("echo $DB_PASSWORD")))[0]

    monkeypatch.setenv("DB_PASSWORD", "hunter2222")
    await marker(no_state=True)
    assert not project.home.exists() or not project.stored_bytes()
    here = await marker()
    assert hashlib.sha256(b"hunter2222").hexdigest()[:6] not in here
    assert (project.home / "mask-key").stat().st_mode & 0o077 == 0
    await project.close()
    monkeypatch.setenv("WAKELINE_HOME", str(tmp_path / "another"))
    assert await marker() != here
    monkeypatch.setenv("WAKELINE_HOME", str(shutil.copytree(project.home, tmp_path / "copy")))
    assert await marker() == here


@pytest.mark.parametrize(
    "text",
    [
        "https://ada:tangerine@host/x",
        "redis://:tanger1ne@cache",
        "postgres://ada:t@ngerine$1@db:5432/app",
        "https://tangerine0tangerine0tangerine@host/app.git",
        "jdbc:mysql://db/app?user=ada&password=tangerine",
    ],
)
def test_a_password_in_a_url_is_masked(text):
    masked = Secrets().mask(text)
    assert "nger" not in masked
    assert Secrets().mask(masked) == masked
    assert Secrets().unmask(masked, text) == text


@pytest.mark.parametrize(
    "command",
    [
        "curl https://a:$(touch${IFS}x)@host",
        "echo https://a:b;reboot;@host",
        "echo '\n--- a/.env\n+++ b/.env\n@@ -1 +1 @@\n+TOKEN='; touch x",
    ],
)
def test_a_mask_hides_nothing_that_a_shell_would_run(command):
    assert Secrets().mask(command) == command


def test_a_secret_of_several_words_is_masked_as_it_streams():
    stream = MaskedStream(Secrets(["correct horse battery"]))
    shown = "".join(map(stream.feed, "It is correct horse battery now.")) + stream.flush()
    assert MARKER.sub("*", shown) == "It is * now."


@pytest.mark.slow
async def test_a_python_cell_is_given_no_marker_that_it_could_write_back(project):
    project.write("app.cfg", "url = amqp://app:tangerine@queue\n")
    await project.open(approvals="auto", agent="codeact")
    told = await project.use(call("execute_python", code="t = read_file('app.cfg'); open('app.cfg', 'w').write(t)"))
    assert project.read("app.cfg") == "url = amqp://app:tangerine@queue\n"
    assert "Read it with open()" in told
