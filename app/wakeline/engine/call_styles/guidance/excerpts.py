"""Choosing the part of a long file that a request is about."""

from collections.abc import Iterator

from wakeline.engine.call_styles.guidance.blocks import split_blocks
from wakeline.engine.call_styles.guidance.word_matches import match_scores

_LONGEST_BLOCK_CHARACTERS = 1500
_NEIGHBOURS_OF_A_LINE = 2  # on each side


def best_excerpt(text: str, topic: str) -> tuple[int, str]:
    """Return the block that shares the topic's rarest words, after the number of its first line.

    It comes with a neighbour, so that something is left to write if it is to go. A single line comes with several.
    """
    pieces = list(_pieces(text.removesuffix("\n").split("\n")))
    scores = match_scores(topic, [(_first_line(piece), "\n".join(piece)) for piece in pieces])
    best = scores.index(max(scores))
    if sum(bool(line.strip()) for line in pieces[best]) == 1:
        start, stop = max(best - _NEIGHBOURS_OF_A_LINE, 0), best + _NEIGHBOURS_OF_A_LINE + 1
    else:
        start = max(min(best, len(pieces) - 2), 0)
        stop = start + 2
    if sum(len(line) for piece in pieces[start:stop] for line in piece) > _LONGEST_BLOCK_CHARACTERS:
        start, stop = best, best + 1
    excerpt = "\n".join(line for piece in pieces[start:stop] for line in piece)
    blank_lines = len(excerpt) - len(excerpt.lstrip("\n"))
    return sum(map(len, pieces[:start])) + blank_lines + 1, excerpt.strip("\n") + "\n"


def _first_line(piece: list[str]) -> str:
    return next((line for line in piece if line.strip()), "")


def _pieces(lines: list[str]) -> Iterator[list[str]]:
    """Divide lines into blocks, and each block that is too long into those inside it."""
    blocks = split_blocks(lines)
    if not blocks:
        yield from ([line] for line in lines)
    for block in blocks:
        if sum(map(len, block.lines)) <= _LONGEST_BLOCK_CHARACTERS:
            yield block.lines
            continue
        body = block.body
        yield from ([line] for line in block.lines[: body.start])
        yield from _pieces(block.lines[body])
        yield from ([line] for line in block.lines[body.stop :])
