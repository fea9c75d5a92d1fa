"""What an "always allow" covers, and which to offer."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from wakeline.core.errors import UsageError
from wakeline.core.tool_names import as_wire_name, is_mcp
from wakeline.core.values import Grant
from wakeline.policy.shell import SHELLS

_WITH_SUBCOMMANDS = {
    *("git", "gh", "npm", "pnpm", "yarn", "bun", "npx", "cargo", "go", "pip", "pip3", "uv", "uvx", "poetry", "docker"),
    *("kubectl", "make", "dotnet", "mvn", "gradle", "bundle", "apt", "apt-get", "brew", "deno", "terraform", "aws"),
}
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl|php|" + "|".join(SHELLS))
# A grant for one of these would be a grant for anything, or for what cannot be taken back.
_NEVER_OFFERED = {
    *("sudo", "doas", "env", "eval", "exec", "command", "builtin", "xargs", "source", ".", "nohup", "setsid", "time"),
    *("timeout", "nice", "watch", "rm", "dd", "ssh", "find", "awk", "sed", "export", "alias", "set", "trap", "cd"),
}


def covers_command(grant: Grant, words: list[str]) -> bool:
    """Whole words from the start, or a glob if it has a `*`."""
    if grant.kind != "command":
        return False
    if "*" in grant.pattern:
        return fnmatchcase(" ".join(words), grant.pattern)
    return words[: len(grant.pattern.split())] == grant.pattern.split()


def prefix_to_offer(words: list[str]) -> str | None:
    program = words[0].rpartition("/")[2]
    length = 1
    if _INTERPRETER.fullmatch(program) or program in _WITH_SUBCOMMANDS:
        length = 3 if words[1:2] in (["-m"], ["run"], ["exec"]) and program not in ("cargo", "go") else 2
        if len(words) < 2 and program != "make":
            return None
        if len(words) >= 2 and words[:length][-1].startswith("-"):
            return None
        if length == 3 and words[2:] and (_INTERPRETER.fullmatch(words[2]) or words[2] in _NEVER_OFFERED):
            return None
    plain = all(re.fullmatch(r"[\w./:@+-]+", word) for word in words[:length])
    return " ".join(words[:length]) if plain and program not in _NEVER_OFFERED else None


def parse_grant(text: str, tools: Collection[str]) -> Grant:
    """`--allow`'s argument: a tool's name, `host:NAME`, or else a command."""
    text = text.strip()
    if not text.removeprefix("host:"):
        raise UsageError("--allow needs a command such as 'pytest*', a tool's name, or host:example.com.")
    if text.startswith("host:"):
        return Grant("host", text.removeprefix("host:").lower(), "run")
    return Grant("tool" if text in tools or is_mcp(text) else "command", as_wire_name(text), "run")
