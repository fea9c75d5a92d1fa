"""A text of any language as blocks, judged by its indentation alone: each a line, and all that hangs from it."""

import re
from dataclasses import dataclass

_COMMENT_OR_DECORATOR = re.compile(r"\s*(#(?!\w)|//|/\*|\*[ /]|\*$|--\s|@(?!.*[{;]$))")
_CONTINUATION = re.compile(r"\s*([{)\]}]|</|(else|elif|except|finally|fi|done|esac|end)\b)")
_END_OF_NAME = re.compile(r"[(=:{]")


@dataclass(slots=True)
class Block:
    lines: list[str]  # These begin with any blank lines, comments and decorators above the head.
    head: int  # The index of the line from which the others hang.

    @property
    def name(self) -> str:
        """Return what identifies it across two versions of a file, such as `def area` or `timeout`."""
        line = self.lines[self.head]
        return " ".join(_END_OF_NAME.split(line, maxsplit=1)[0].split()) or line.strip()[0]

    @property
    def body(self) -> slice:
        """Return the place of the lines that are indented under the head."""
        depth = indentation(self.lines[self.head])
        inner = [at for at, line in enumerate(self.lines) if at > self.head and indentation(line) > depth]
        return slice(inner[0], inner[-1] + 1) if inner else slice(0, 0)

    @property
    def has_body(self) -> bool:
        return bool(self.lines[self.body])

    @property
    def words(self) -> list[str]:
        return " ".join(self.lines).split()


def indentation(line: str) -> int:
    return len(line) - len(line.lstrip()) if line.strip() else 0


def least_indentation(lines: list[str]) -> int:
    return min((indentation(line) for line in lines if line.strip()), default=0)


def split_blocks(lines: list[str]) -> list[Block]:
    """Divide lines into their outermost blocks. Every line is in one, unless all are blank or comments."""
    depth = least_indentation(lines)
    blocks: list[Block] = []
    above: list[str] = []
    for line in lines:
        is_outermost = indentation(line) == depth
        if not line.strip() or (_COMMENT_OR_DECORATOR.match(line) and (is_outermost or any(above))):
            above.append(line)
            continue
        if blocks and (not is_outermost or _CONTINUATION.match(line)):
            blocks[-1].lines += [*above, line]
        else:
            blocks.append(Block([*above, line], head=len(above)))
        above = []
    if blocks:
        blocks[-1].lines += above
    return blocks
