"""Finding the test runners, linters and builds in a command line."""

import re
import shlex
from dataclasses import replace
from typing import Literal

from wakeline.core.checks import Check
from wakeline.policy import shell
from wakeline.policy.shell import Step

_WRAPPER = (
    r"\w+=\S*|env|time(?: -p)?|exec|command|nice|nohup|stdbuf(?: -\S+)+|xvfb-run(?: -a)?|(?:ba)?sh"
    r"|timeout(?: -[ks] \w+| -\S+)* \S+|(?:npx|bunx|uvx)(?: -\S+)*|(?:bundle|pnpm) exec"
    r"|(?:uv|poetry|pdm|hatch|pipenv) run(?: --(?:with|extra|group|python|project) [\w.]\S*| -\S+)*"
)
_CHECK = re.compile(
    rf"(?:(?:{_WRAPPER}) )*"
    r"(?:\S*/)?(?:python[\d.]* (?:-[WX] \w\S* |-\w )*?(?:-m )?(?:\S*/)?)?(?:coverage run (?:--\S+ )*-m )?"
    r"(?:py\.?test|unittest|doctest|tox|nox|mypy|pyright|ruff check|flake8|pylint|py_compile|jest|vitest|mocha"
    r"|eslint|tsc|rspec|rubocop|phpunit|ctest|shellcheck|pre-commit|golangci-lint|node --test|manage\.py test"
    r"|make(?: -j\d*)?$|(?:run_?|\w+_)?(?:tests?|checks?|lint)\w*\.(?:py|sh)"
    r"|(?:make|just|npm|pnpm|yarn|bun|deno|cargo|go|dotnet|mvnw?|gradlew?|swift|mix|rake|bazel|zig)"
    r"(?: run| (?:-C|--prefix|--filter) [^-\s]\S*| -\S+)* "
    r"(?:test|check|lint|build|vet|clippy|typecheck|verify|compile))\b"
)
_ONLY_TELLS = re.compile(r" (?:--version|--help|-h|--collect-only|--co|--dry-run|--list\S*|install)(?!\S)")
_FIXES = re.compile(r"--fix|--write|--auto-?correct|--(?:snapshot-)?update|:fix\b|pre-commit|rubocop.* -[aA]\b")
_ONLY_SHOWS = re.compile(r"(?:tail|head|cat|tee|echo|printf|true|:|exit 0)(?: |$)")
_CHANGES_NO_FILE = re.compile(
    r"(?:cat|head|tail|[ef]?grep|rg|wc|echo|printf|true|false|:|test|\[\[?|cd|pushd|popd|pwd|ls|uniq|cut|tr|column|sleep"
    r"|exit|break|continue|kill|wait|date|diff|set|export|unset|source|\.|deactivate|which|\w+ in"
    r"|sort(?!.* -o)|sed(?!.* -(?:\w*i|-in-place))|g?awk(?!.*(?:inplace|>))"
    r"|git (?:--no-pager )?(?:status|diff|log|show|add|commit|push))(?: |$)"
    r"|(?:\w+=\S*(?: |$))*$"
)
_PIPES = ("|", "|&")
_LONGEST_COMMAND = 300


def find_checks(line: str, *, configured: bool = False) -> list[Check]:
    """Find the well-known checks in a line. A `configured` line is the user's own check, whatever it runs."""
    parsed = shell.split(line)
    steps = parsed.steps
    chosen = [
        index
        for index, step in enumerate(steps)
        if _runs_a_check(step) or (configured and _has_its_exit_code_hidden(steps, index))
    ]
    if configured and not chosen:
        return [Check(line, is_whole_line=True)]
    editors = _editors(steps, chosen)
    operators = [operator for step in steps for operator in step.operators]
    while operators[-1:] in (["\n"], [";"]):
        operators.pop()
    is_chain = not parsed.is_compound and set(operators) <= {"&&"}
    checks = []
    for index in chosen:
        step = steps[index]
        inner = _inner_line(step)
        check = Check(
            _name(line, step),
            span=_span(line, steps, index),
            pipe=step.operators[0] if step.operators[:1] in (["|"], ["|&"]) else "",
            after_cd=tuple(each.words[-1].text for each in steps[:index] if _text(each).startswith(("cd ", "pushd "))),
            is_whole_line=is_chain and len(steps) == 1,
            passes_if_line_does=is_chain,
            edit_may_precede=any(editor < index for editor in editors),
            edit_may_follow=any(editor > index or _is_in_background(steps, editor) for editor in editors - {index}),
            edits=index in editors,
        )
        if inner is not None and not _is_plainly_a_check(inner):
            check = replace(check, span=None, is_whole_line=False, passes_if_line_does=False)
        checks.append(check)
    return checks


def role_of(step: Step) -> Literal["reads", "checks", "writes"]:
    """Say what a simple command does to the files that it names, leaving its redirections aside."""
    text = _text(step)
    if _runs_a_check(step):
        return "writes" if _FIXES.search(text) else "checks"
    return "reads" if _CHANGES_NO_FILE.match(text) else "writes"


def _text(step: Step) -> str:
    """Give its words with single spaces between them, and none within them."""
    return " ".join(re.sub(r"\s", "_", word.text) for word in step.words)[:_LONGEST_COMMAND]


def _name(line: str, step: Step) -> str:
    if step.span:
        return " ".join(line[start:end] for start, end in step.word_spans)
    return shlex.join(word.text for word in step.words)


def _inner_line(step: Step) -> str | None:
    """Give the line that it hands to another shell, as `bash -c` does."""
    words = [word.text for word in step.words]
    for program, option, line in zip(words, words[1:], words[2:], strict=False):
        if program.rpartition("/")[2] in shell.SHELLS and re.fullmatch(r"-\w*c", option):
            return line
    return None


def _is_plainly_a_check(line: str) -> bool:
    return all(check.is_whole_line for check in find_checks(line))


def _runs_a_check(step: Step) -> bool:
    if (inner := _inner_line(step)) is not None:
        return bool(find_checks(inner))
    text = _text(step)
    return bool(_CHECK.match(text)) and not _ONLY_TELLS.search(text)


def _has_its_exit_code_hidden(steps: list[Step], index: int) -> bool:
    """Tell whether it does some work, and is followed by something like `| tail` or `; echo done`."""
    step = steps[index]
    if index + 1 == len(steps) or "&&" in step.operators or "&" in step.operators:
        return False
    does_work = not _CHANGES_NO_FILE.match(_text(step)) and not _ONLY_SHOWS.match(_text(step))
    return does_work and bool(_ONLY_SHOWS.match(_text(steps[index + 1])))


def _end_of_pipeline(steps: list[Step], index: int) -> int:
    while index + 1 < len(steps):
        is_piped = any(operator in _PIPES for operator in steps[index].operators)
        redirects_the_group = not steps[index + 1].words and steps[index].operators == [")"]
        if not is_piped and not redirects_the_group:
            break
        index += 1
    return index


def _is_in_background(steps: list[Step], index: int) -> bool:
    return "&" in steps[_end_of_pipeline(steps, index)].operators


def _span(line: str, steps: list[Step], index: int) -> tuple[int, int] | None:
    step = steps[index]
    if not step.span or _is_in_background(steps, index) or step.words[0].text == "exec":
        return None
    start, end = step.span
    timing = re.match(r"time[ \t]+(?:-p[ \t]+)?", line[start:end])  # It is the shell's keyword for a whole pipeline.
    return start + (timing.end() if timing else 0), end


def _editors(steps: list[Step], checks: list[int]) -> set[int]:
    """Find the steps that may change the project's files. Saving what a check prints is no such change."""
    keep_output = {each for index in checks for each in range(index, _end_of_pipeline(steps, index) + 1)}
    editors = set()
    for index, step in enumerate(steps):
        text = _text(step)
        if index in checks:
            edits = bool(_FIXES.search(text))
        elif index in keep_output:
            edits = not _CHANGES_NO_FILE.match(text) and not _ONLY_SHOWS.match(text)
        else:
            edits = step.writes or not _CHANGES_NO_FILE.match(text)
        if edits:
            editors.add(index)
    return editors
