"""What rules know of programs' command lines. An option that is not listed here is read with a value and without."""

import re
from dataclasses import dataclass
from string import ascii_letters
from typing import Literal

_MOST_GUESSES = 8  # Of the places where unknown options may end, only so many are tried.
_VERSION = re.compile(r"(?<=.)@[^/]*$|(?<=python)[\d.]+$")


@dataclass(frozen=True, slots=True)
class Program:
    """A program, or one of its subcommands. Each list of options is one text, with spaces between them."""

    valued: str = ""  # The options that take a value.
    switches: str = ""  # The options that take none.
    # It may run its last words, either as they are or joined into a line for a shell.
    runs: Literal["words", "line"] | None = None
    operands: int = 0  # How many words stand between its options and the words that it runs.
    line_after: str = ""  # The options whose value is a line for a shell.
    words_after: str = ""  # The options that are followed by a command's words.
    is_shell_alone: bool = False  # With no command, it runs its standard input.

    def takes_value(self, option: str) -> bool | None:
        """Tell whether the next word is this option's value. Return None if that is not known."""
        valued = self.valued.split()
        switches = self.switches.split()
        if option in valued:
            return True
        if option in switches or option == "-" or "=" in option or option.startswith("--no-"):
            return False
        flags = option[1:]  # These may be short options run together, such as -it or -n1.
        for index, flag in enumerate(flags):
            if f"-{flag}" in valued:
                return index == len(flags) - 1  # Otherwise the rest of this word is the value.
            if f"-{flag}" not in switches:
                return None
        return False

    def operand_starts(self, words: list[str], position: int = 0) -> list[int]:
        """Return each position at which the options that begin at `position` may end."""
        guesses = []
        while position < len(words) and is_option(words[position]):
            option = words[position]
            position += 1
            if option == "--":
                break
            takes_value = self.takes_value(option)
            if takes_value:
                position += 1
            elif takes_value is None and position < len(words) and _could_be_a_value(words[position]):
                guesses.append(position)
                position += 1
        return [*guesses[:_MOST_GUESSES], min(position, len(words))]


def is_option(word: str) -> bool:
    return word.startswith(("-", "+"))


def program_name(word: str) -> str:
    """Take off the folder, and a version such as that of `python3.12` or `vercel@latest`."""
    return _VERSION.sub("", word.rpartition("/")[2])


def _could_be_a_value(word: str) -> bool:
    return not is_option(word) and word not in TAKING_TEXT


def _wrapper(valued: str = "", switches: str = "", *, operands: int = 0) -> Program:
    """Describe a program that runs its last words as a command, as `nice` does."""
    return Program(valued, switches, runs="words", operands=operands)


# The words of these are text or the names of files, so `echo run git push` runs nothing.
TAKING_TEXT = {"echo", "printf", "grep", "egrep", "rg", "ag", "sed", "awk", "cat", "ls", "man", "which", "type"}
SHELL = Program("-o -O +o +O --rcfile --init-file", " ".join(f"-{letter}" for letter in ascii_letters))
WRAPPER = _wrapper()
# With a program that is not listed, these subcommands are taken to run a command, as in `poetry run` or `bundle exec`.
RUNNING_SUBCOMMANDS = {"run", "exec"}
# When these do not know a subcommand, they run the installed program of that name.
RUNNING_ANY_NAME = {"yarn", "pnpm", "bun"}
# These are subcommands of theirs that are also the names of programs.
OWN_SUBCOMMANDS = {"rm", "ls", "env", "exec", "install", "link", "unlink", "patch", "test"}
# A command that follows one of these options runs in the folder that it names.
FOLDER_OPTIONS = {"-C", "--chdir", "--directory", "--cwd"}

_CONTAINER_OPTIONS = "-e --env -v --volume -w --workdir -u --user -p --publish --name --network --env-file --platform"
_IN_CONTAINER = _wrapper(_CONTAINER_OPTIONS, "-i -t -d -T --rm --init --interactive --tty --detach", operands=1)
_COMPOSE = Program("-f --file -p --project-name --profile --env-file --project-directory", "--dry-run")
_NPX = Program("-p --package -w --workspace", "-y --yes -q --quiet", runs="words", line_after="-c --call")
_UV_RUN = _wrapper(
    "--with --from -p --python --project --directory --group --extra --package --env-file",
    "-m -q --quiet --frozen --locked --isolated --active --offline --all-extras --dev",
)
_KUBECTL_OPTIONS = "-n --namespace --context --kubeconfig --cluster --user -s --server --as --kube-context"

# These take a subcommand, after their global options.
WITH_SUBCOMMANDS = {
    "git": Program(
        "-C -c --git-dir --work-tree --namespace --config-env --attr-source",
        "-p -P --paginate --bare --literal-pathspecs --glob-pathspecs --icase-pathspecs --help -h",
    ),
    "git submodule": Program(switches="-q --quiet"),
    "git bisect": Program(),
    "docker": Program("-c --context -H --host --config -l --log-level", "-D --debug --tls --tlsverify"),
    "docker compose": _COMPOSE,
    "docker container": Program(),
    "kubectl": Program(_KUBECTL_OPTIONS, "--insecure-skip-tls-verify"),
    "helm": Program(_KUBECTL_OPTIONS, "--debug"),
    "npm": Program("--prefix -C -w --workspace --registry --loglevel", "-g --global -s --silent -q -y --workspaces"),
    "pnpm": Program("-C --dir -F --filter", "-r --recursive -w -s --silent -g"),
    "yarn": Program("--cwd", "-s --silent --verbose"),
    "bun": Program("--cwd --filter", "--bun --silent"),
    "uv": Program("--project --directory --cache-dir --config-file --color", "-q --quiet -v --verbose --offline -n"),
    "uv tool": Program(),
    "pip": Program("--python --proxy --log --cache-dir", "-q --quiet -v --verbose --isolated"),
    "cargo": Program("-C -Z --config --color", "-q --quiet -v --verbose --locked --offline --frozen"),
    "go": Program("-C"),
    "gh": Program("-R --repo"),
    "aws": Program("--profile --region --output --endpoint-url", "--debug"),
    "systemctl": Program("-H --host -M --machine", "--user --system --now -q --quiet"),
    **dict.fromkeys(("terraform", "gcloud", "az", "apt", "apt-get", "brew", "dotnet", "deno", "nix"), Program()),
}
# These run another command.
RUNNERS = {
    "sudo": Program(
        "-u -g -h -p -C -D -R -T -U --user", "-E -H -n -b -k -S -A -i -s", runs="words", is_shell_alone=True
    ),
    "doas": _wrapper("-u -C", "-n"),
    "su": Program("-s -g -G", "-l -m -p", line_after="-c --command", operands=1, is_shell_alone=True),
    "runuser": Program("-u -s -g", "-l", runs="words", line_after="-c --command"),
    "env": Program("-u -C --unset --chdir", "-i -0 -v", runs="words", line_after="-S --split-string"),
    "command": _wrapper("-v -V", "-p"),  # The word after -v is only looked up.
    "exec": _wrapper("-a", "-c -l"),
    "time": _wrapper("-f -o", "-p -v -a"),
    "timeout": _wrapper("-s -k --signal --kill-after", "-v --foreground --preserve-status", operands=1),
    "nice": _wrapper("-n"),
    "xargs": _wrapper("-n -I -P -L -d -a -E -s", "-0 -r -t -p -x -i"),
    "flock": Program("-w -E", "-n -x -s -u", runs="words", operands=1, line_after="-c --command"),
    "find": Program(words_after="-exec -execdir -ok -okdir"),
    "fd": Program(words_after="-x -X --exec --exec-batch"),
    "script": Program(line_after="-c --command"),
    "ssh": Program("-p -i -l -o -F -J -L -R -D", "-t -T -A -q -v -n -f", runs="line", operands=1, is_shell_alone=True),
    "watch": Program("-n --interval", "-d -t -x -e -g", runs="line"),
    "python": Program("-c -W -X", "-u -B -E -I -O -s -S -q", words_after="-m"),
    "git submodule foreach": Program(switches="--recursive", runs="line"),
    "git bisect run": WRAPPER,
    "git rebase": Program(line_after="-x --exec"),
    "kubectl exec": Program(words_after="--"),
    "mise x": Program(words_after="--"),
    "nix-shell": Program(line_after="--run --command"),
    "direnv exec": _wrapper(operands=1),
    "conda run": _wrapper("-n --name -p --prefix --cwd", "--live-stream"),
    **dict.fromkeys(("eval", "trap", "parallel"), Program(runs="line")),
    **dict.fromkeys(("builtin", "nohup", "setsid", "ionice", "stdbuf", "busybox", "coproc", "unbuffer"), WRAPPER),
    **dict.fromkeys(("caffeinate", "strace", "xvfb-run", "dotenv", "cross-env", "corepack", "chronic"), WRAPPER),
    **dict.fromkeys(("function", "chroot", "taskset", "chrt", "gosu", "rustup run"), _wrapper(operands=1)),
    **dict.fromkeys(("npx", "pnpx", "bunx", "npm exec", "npm x", "bun x", "bun run"), _NPX),
    **dict.fromkeys(("pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx", "yarn run"), _NPX),
    **dict.fromkeys(("uvx", "uv run", "uv tool run"), _UV_RUN),
    **dict.fromkeys(("nix develop", "nix shell"), Program(words_after="-c --command")),
    **dict.fromkeys(("docker run", "docker exec", "docker compose run", "docker compose exec"), _IN_CONTAINER),
    **dict.fromkeys(("docker container run", "docker container exec"), _IN_CONTAINER),
}
# These have the command lines of another program.
SAME_AS = {"podman": "docker", "nerdctl": "docker", "docker-compose": "docker compose", "pip3": "pip", "oc": "kubectl"}
