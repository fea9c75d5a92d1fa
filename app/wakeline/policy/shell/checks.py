"""Finding the test runners, linters and builds in a command line."""

import re
import shlex
from dataclasses import replace
from typing import Literal

from wakeline.core.checks import Check
from wakeline.policy.shell import parser
from wakeline.policy.shell.parser import PIPES, Step, inner_line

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
_RUNS_NOTHING = re.compile(r" (?:--version|--help|-h|--collect-only|--co|--dry-run|--list\S*|install)(?!\S)")
_FIXES = re.compile(r"--fix|--write|--auto-?correct|--(?:snapshot-)?update|:fix\b|pre-commit|rubocop.* -[aA]\b")
_ONLY_PRINTS = re.compile(r"(?:tail|head|cat|tee|echo|printf|true|:|exit 0)(?: |$)")
_CHANGES_NO_FILE = re.compile(
    r"(?:cat|head|tail|[ef]?grep|rg|wc|echo|printf|true|false|:|test|\[\[?|cd|pushd|popd|pwd|ls|uniq|cut|tr|column|sleep"
    r"|exit|break|continue|kill|wait|date|diff|set|export|unset|source|\.|deactivate|which|\w+ in"
    r"|sort(?!.* -o)|sed(?!.* -(?:\w*i|-in-place))|g?awk(?!.*(?:inplace|>))"
    r"|git (?:--no-pager )?(?:status|diff|log|show|add|commit|push))(?: |$)"
    r"|(?:\w+=\S*(?: |$))*$"
)
_TIME_KEYWORD = re.compile(r"time[ \t]+(?:-p[ \t]+)?")
_MOST_JUDGED_CHARACTERS = 300


def find_checks(line: str, *, configured: bool = False) -> list[Check]:
    """Find the well-known checks in a line. A `configured` line is the user's own check, whatever it runs."""
    parsed = parser.split(line)
    steps = parsed.steps
    checking = [
        index
        for index, step in enumerate(steps)
        if _runs_a_check(step) or (configured and _has_its_exit_code_hidden(steps, index))
    ]
    if configured and not checking:
        return [Check(line, is_whole_line=True)]

    editing = _editing_steps(steps, checking)
    is_chain = _is_chain(parsed)
    checks = []
    for index in checking:
        step = steps[index]
        other_editing = editing - {index}
        check = Check(
            _name(line, step),
            span=_span(line, steps, index),
            pipe=_pipe_after(step),
            after_cd=_cd_targets(steps[:index]),
            is_whole_line=is_chain and len(steps) == 1,
            passes_if_line_does=is_chain,
            edit_may_precede=any(other < index for other in other_editing),
            edit_may_follow=any(other > index or _is_in_background(steps, other) for other in other_editing),
            edits=index in editing,
        )
        inner = inner_line(step)
        if inner is not None and not _is_plainly_a_check(inner):
            check = replace(check, span=None, is_whole_line=False, passes_if_line_does=False)
        checks.append(check)
    return checks


def role_of(step: Step) -> Literal["reads", "checks", "writes"]:
    """Say what a simple command does to the files that it names. Its redirections are not considered."""
    text = _text(step)
    if _runs_a_check(step):
        return "writes" if _FIXES.search(text) else "checks"
    return "reads" if _CHANGES_NO_FILE.match(text) else "writes"


def _text(step: Step) -> str:
    """Return a step's words with single spaces between them, and none within them."""
    return " ".join(re.sub(r"\s", "_", word.text) for word in step.words)[:_MOST_JUDGED_CHARACTERS]


def _name(line: str, step: Step) -> str:
    """Return a step as it was written, without its redirections."""
    if step.span:
        return " ".join(line[start:end] for start, end in step.word_spans)
    return shlex.join(step.argv)


def _pipe_after(step: Step) -> str:
    if step.operators and step.operators[0] in PIPES:
        return step.operators[0]
    return ""


def _cd_targets(steps: list[Step]) -> tuple[str, ...]:
    return tuple(step.words[-1].text for step in steps if _text(step).startswith(("cd ", "pushd ")))


def _is_chain(line: parser.ShellLine) -> bool:
    """Tell whether only `&&` joins the steps, so that the line succeeds only if each of them does."""
    operators = [operator for step in line.steps for operator in step.operators]
    while operators and operators[-1] in ("\n", ";"):
        operators.pop()
    return not line.is_compound and all(operator == "&&" for operator in operators)


def _is_plainly_a_check(line: str) -> bool:
    return all(check.is_whole_line for check in find_checks(line))


def _runs_a_check(step: Step) -> bool:
    inner = inner_line(step)
    if inner is not None:
        return bool(find_checks(inner))
    text = _text(step)
    return bool(_CHECK.match(text)) and not _RUNS_NOTHING.search(text)


def _does_work(text: str) -> bool:
    return not _CHANGES_NO_FILE.match(text) and not _ONLY_PRINTS.match(text)


def _has_its_exit_code_hidden(steps: list[Step], index: int) -> bool:
    """Tell whether a step does some work, and is followed by something like `| tail` or `; echo done`."""
    step = steps[index]
    if index + 1 == len(steps) or "&&" in step.operators or "&" in step.operators:
        return False
    return _does_work(_text(step)) and bool(_ONLY_PRINTS.match(_text(steps[index + 1])))


def _end_of_pipeline(steps: list[Step], index: int) -> int:
    """Return the index of the last step that this step's output goes to."""
    while index + 1 < len(steps):
        is_piped = any(operator in PIPES for operator in steps[index].operators)
        redirects_the_group = not steps[index + 1].words and steps[index].operators == [")"]
        if not is_piped and not redirects_the_group:
            break
        index += 1
    return index


def _is_in_background(steps: list[Step], index: int) -> bool:
    return "&" in steps[_end_of_pipeline(steps, index)].operators


def _span(line: str, steps: list[Step], index: int) -> tuple[int, int] | None:
    """Return where a step stands in the line, or None if its own exit code cannot be picked up there."""
    step = steps[index]
    if not step.span or _is_in_background(steps, index) or step.words[0].text == "exec":
        return None
    start, end = step.span
    if timing := _TIME_KEYWORD.match(line, start, end):  # It is the shell's keyword for a whole pipeline.
        start = timing.end()
    return start, end


def _editing_steps(steps: list[Step], checking: list[int]) -> set[int]:
    """Find the steps that may change the project's files. Saving what a check prints is no such change."""
    given_a_checks_output: set[int] = set()
    for index in checking:
        given_a_checks_output.update(range(index + 1, _end_of_pipeline(steps, index) + 1))
    editing = set()
    for index, step in enumerate(steps):
        text = _text(step)
        if index in checking:
            edits = bool(_FIXES.search(text))
        elif index in given_a_checks_output:
            edits = _does_work(text)
        else:
            edits = step.writes_by_redirection or not _CHANGES_NO_FILE.match(text)
        if edits:
            editing.add(index)
    return editing
