"""The text that a shell line passes from one of its commands to another, where the line itself spells it out."""

import re
from collections.abc import Iterator

from wakeline.policy.programs import is_option, program_name
from wakeline.policy.shell import Step

_ECHO_OPTIONS = re.compile(r"\A(?:-[neE]+ )+")
_PLACEHOLDER = re.compile(r"%[-\d.]*[sbqd]")


def printed_by(step: Step) -> Iterator[str]:
    """Give what a command may print. What it is given to read is counted, since `cat` and `tee` pass that on."""
    yield from step.inputs
    program, *arguments = [word.text for word in step.words] or [""]
    operands = [word for word in arguments if not is_option(word)]
    match program_name(program):
        case "echo" | "yes":
            yield _with_line_ends(_ECHO_OPTIONS.sub("", " ".join(arguments)))
        case "printf" if operands:
            yield from map(_with_line_ends, _formatted(operands[0], arguments[arguments.index(operands[0]) + 1 :]))
        case "which" | "command":
            yield from operands


def _formatted(template: str, values: list[str]) -> Iterator[str]:
    """Fill in the template, again and again until the values run out, as printf does."""
    first, *pieces = _PLACEHOLDER.split(template)
    if not (pieces and values):
        yield template
        return
    for start in range(0, len(values), len(pieces)):
        batch = values[start : start + len(pieces)]
        yield first + "".join(value + piece for value, piece in zip(batch, pieces, strict=False))


def _with_line_ends(text: str) -> str:
    return text.replace("\\n", "\n").replace("\\t", "\t")


class Pipeline:
    """Follows the steps of one line, to say what each of them reads."""

    def __init__(self) -> None:
        self._piped: list[Step] = []
        self._earlier: list[Step] = []

    def take(self) -> Iterator[str]:
        """Give what has been piped to the present step, once."""
        steps, self._piped = self._piped, []
        return (text for step in steps for text in printed_by(step))

    def add(self, step: Step) -> None:
        """Move past this step."""
        pipe = next((at for at, operator in enumerate(step.operators) if operator in ("|", "|&")), None)
        if pipe is None and step.operators:
            self._earlier += [*self._piped, step]
            self._piped = []
        elif pipe:  # An operator before the pipe closes a group or a loop, and any command in that may print.
            self._piped += [*self._earlier, step]
            self._earlier = []
        else:
            self._piped.append(step)
