"""Which values are masked everywhere, which only beside their names, and which never. All are made up."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from support.project import put
from support.script import run
from wakeline.config.workspace.secret_files import SecretFiles
from wakeline.config.workspace.workspace import Workspace
from wakeline.core.intent import Intent
from wakeline.core.secrets import MARKER, Secrets
from wakeline.policy.approval import Approver, Ask


def secrets_with(root, files):
    for name, text in files.items():
        put(root / name, text)
    secrets = Secrets(sources=[SecretFiles(root)])
    secrets.refresh(thorough=True)
    return secrets


@pytest.mark.parametrize(
    "line",
    [
        "SESSION_KEY=user_session",
        "AUTH_COOKIE=refresh_token",
        "VITE_STORAGE_KEY=shopping_cart_v2",
        "THEME_KEY=vite-ui-theme",
        "STATE_KEY=currentUserProfile",
        "SSH_KEY=id_ed25519",
        "S3_KEY=uploads/avatar.png",
        "PRIVATE_KEY=certs/server2.key",
        "REFRESH_TOKEN=refresh_token",
        "ADMIN_PASSWORD=password123",
        "forgot_password: Forgot your password?",
        "forgot_password: Mot de passe oublié ?",
        "reset_password: We have sent you a link.",
    ],
)
def test_identifiers_paths_prose_and_well_known_passwords_are_left_in_source(tmp_path, line):
    name, value = line.replace(": ", "=").split("=")
    secrets = secrets_with(tmp_path, {".env" if "=" in line else "config/credentials/en.yml": line})
    source = f'def load_{value}(r): return r.{value}\n{name} = "{value}"\n{name}="{value}"\n'
    assert secrets.mask_output(source) == source


@pytest.mark.parametrize("name", ["DB_PASSWORD", "SECRET", "TOKEN", "API_KEY", "SECRET_KEY_BASE", "STRIPE_KEY"])
def test_made_up_and_generated_secrets_are_masked_whatever_prints_them(tmp_path, name):
    values = ["made-up-db-password", "hunter2hunter2", "correct-horse-battery-staple", "St82kd0Lq", "sk_test_madeup"]
    values += ["y`7KafV$(Ua1", "q9Z{{x#{Lm2p"]  # These only begin as a template would.
    secrets = secrets_with(tmp_path, {".env": "".join(f"{name}={value}\n" for value in values)})
    for form in ("{}", "-{}", "mysql -p{}", r"'a\n{}'", "a%3A{}", "\x1b[31m{}", "notes-3-{}"):
        for value in values:
            assert MARKER.sub("{}", secrets.mask(form.format(value))) == form


def test_a_weak_value_is_not_masked_inside_a_longer_identifier(tmp_path):
    secrets = secrets_with(tmp_path, {".env": "DB_PASSWORD=summer_holiday\nPASS=winter-holiday\nPW=Zq8vLm2xKp91"})
    source = "plan_summer_holiday(summer_holidays, 'btn-winter-holiday', 'winter-holiday-card')"
    assert secrets.mask(source) == source
    assert MARKER.sub("*", secrets.mask("summer_holiday winter-holiday x_Zq8vLm2xKp91y")) == "* * x_*y"


async def test_a_weak_password_is_masked_beside_its_name_unless_the_project_shows_it_too(project, monkeypatch):
    for name, value in {"MYSQL_PWD": "sunshine", "DB_PASS": "12345678", "SESSION_KEY": "user_session"}.items():
        monkeypatch.setenv(name, value)
    shared = "POSTGRES_PASSWORD=postgres\nREDIS_PASSWORD=shopdev\nMQ_PASSWORD=bunny\n"
    project.write(".env", f"{shared}SMTP_PASSWORD=Sunflower\nFTP_PASS='tulip' # old\n")
    project.write("secrets.ini", "password = swordfish\n")
    open_files = {
        ".env.example": "POSTGRES_PASSWORD=postgres\nREDIS_PASSWORD=shopdev\n",
        "deploy/docker-compose.yml": "environment:\n  - MQ_PASSWORD=bunny\n",
        "app.py": 'WORDS = "sunshine", "Sunflower", 12345678, "user_session"\n',
    }
    for name, text in open_files.items():
        project.write(name, text)
    told = await project.use(run("(env; export -p) | grep -E 'MYSQL_PWD|DB_PASS'; grep -n . .env; cat secrets.ini"))
    assert [word for word in ("sunshine", "12345678", "Sunflower", "tulip", "swordfish") if word in told] == []
    assert (await project.use(run(f"cat {' '.join(open_files)}"))).startswith("".join(open_files.values()))


def test_printed_constants_stay_and_a_printed_old_secret_does_not():
    source = 'KEY="sha256"\nSTORAGE_KEY="todos-v1"\nDEFAULT_KEY="ctrl+s"\nKEY=utf8mb4\nNEXT_TOKEN="page-2"\n'
    assert Secrets().mask_output(source) == source
    for line in (
        'DB_PASSWORD="{}"',
        "STRIPE_KEY={}",
        "^1a2b3c4 (Ada L 2026-01-02 03:04:05 +0000 1) DB_PASSWORD={}",
        "HEAD:secrets/app.yaml:2:  password: {}",
        "HEAD~2:secrets/db_password.txt:{}",
    ):
        assert MARKER.sub("{}", Secrets().mask_output(line.format("Zq8vLm2xKp91"))) == line


def test_in_the_sandbox_only_printing_a_committed_secret_file_asks(tmp_path):
    asking = [
        "git show HEAD:secrets/db_password.txt",
        "git --no-pager show HEAD~1:secrets/app.yaml | head",
        "git blame HEAD -- .env",
        "echo $(git cat-file -p :0:.env)",
        "cd secrets && git show HEAD:./app.yaml",
        "git -C secrets blame app.yaml",
        "timeout 5 sh -c 'git show HEAD:.env'",
    ]
    unasked = [
        "cat .env",
        "source .env && git show HEAD:app.py",
        "node --env-file .env app.js",
        "git rm --cached .env; git check-ignore .env; git log -p -- .env; git show HEAD -- .env",
        "git show HEAD:.env.example HEAD:secrets/vault.py",
        "git commit -m blame .env",
    ]
    approver = Approver("ask", Workspace(tmp_path.resolve()))
    for command in asking + unasked:
        verdict = approver.decide("execute_command", Intent("command", command, command=command, sandbox="inside"))
        assert isinstance(verdict, Ask) == (command in asking), command


DIFF = "--- a/secrets/db_password.txt\n+++ b/secrets/db_password.txt\n@@ -1,3 +1,3 @@\n"
PIECES = [
    *(DIFF, "\n", "\n-", "\n+", " ", '"', ":", "@", "[", "]", "_", "password: ", "DB_PASS=", "https://ada:", "@host"),
    *("Fq93kdLw02mz", "summer_holiday", "123abc", "[secret:123abc]", "ghp_" + "a1" * 18, "HEAD:.env:"),
]


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.sampled_from(["", DIFF]), st.lists(st.sampled_from(PIECES), max_size=12))
@example(DIFF, ["-", "Fq93kdLw02mz"])
def test_masking_twice_changes_nothing(start, pieces):
    secrets, text = Secrets(["summer_holiday", "123abc"]), start + "".join(pieces)
    for mask in (secrets.mask, secrets.mask_output):
        once = mask(text)
        assert mask(once) == secrets.mask(once) == once
        assert secrets.unmask(once, text) == text
