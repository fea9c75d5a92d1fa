"""The text that a shell line passes from one of its commands to another, where the line itself spells it out."""

import re
from collections.abc import Iterator

from wakeline.policy.shell.parser import PIPES, Step
from wakeline.policy.shell.programs import is_option, program_name

_ECHO_OPTIONS = re.compile(r"\A(?:-[neE]+ )+")
_PLACEHOLDER = re.compile(r"%[-\d.]*[sbqd]")


def printed_by(step: Step) -> Iterator[str]:
    """Yield what a command may print. What it is given to read is counted, since `cat` and `tee` pass that on."""
    yield from step.inputs
    if not step.words:
        return
    program, *arguments = step.argv
    operands = [word for word in arguments if not is_option(word)]
    match program_name(program):
        case "echo" | "yes":
            yield _unescaped(_ECHO_OPTIONS.sub("", " ".join(arguments)))
        case "printf" if operands:
            template = operands[0]
            values = arguments[arguments.index(template) + 1 :]
            yield from map(_unescaped, _formatted(template, values))
        case "which" | "command":
            yield from operands


def _formatted(template: str, values: list[str]) -> Iterator[str]:
    """Fill in the template, again and again until the values run out, as printf does."""
    first, *pieces = _PLACEHOLDER.split(template)
    if not pieces or not values:
        yield template
        return
    for start in range(0, len(values), len(pieces)):
        batch = values[start : start + len(pieces)]
        yield first + "".join(value + piece for value, piece in zip(batch, pieces, strict=False))


def _unescaped(text: str) -> str:
    return text.replace("\\n", "\n").replace("\\t", "\t")


class Pipeline:
    """Follows the steps of one line, to say what each of them reads."""

    def __init__(self) -> None:
        self._piped: list[Step] = []  # What these print goes to the present step.
        self._earlier: list[Step] = []  # These have ended, but may turn out to be in a group that is piped.

    def take(self) -> Iterator[str]:
        """Return what has been piped to the present step. It can be taken only once."""
        steps = self._piped
        self._piped = []
        return (text for step in steps for text in printed_by(step))

    def add(self, step: Step) -> None:
        """Move past this step."""
        if not step.operators or step.operators[0] in PIPES:
            self._piped.append(step)
        elif any(operator in PIPES for operator in step.operators):
            # An operator before the pipe closes a group or a loop, and any command in that may print.
            self._piped += [*self._earlier, step]
            self._earlier = []
        else:
            self._earlier += [*self._piped, step]
            self._piped = []
