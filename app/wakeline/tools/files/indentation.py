"""Indenting a model's lines as the file would, when the model has got the indentation wrong."""


def reindent(lines: list[str], *, typed: list[str], actual: list[str]) -> list[str] | None:
    """Return `lines` with the file's indentation, or None if that is unclear.

    It is learnt from lines that the file has as `actual`, and that the model gave as `typed`.
    """
    examples: dict[str, str] = {}  # the file's indent for each that the model typed
    for typed_line, actual_line in zip(typed, actual, strict=True):
        if typed_line.strip():
            actual_indent = _indent_of(actual_line)
            if examples.setdefault(_indent_of(typed_line), actual_indent) != actual_indent:
                return None

    added = [line for line in lines if line.strip() and line not in typed]
    keeps_added = bool(added) and _only_lack_signs(examples, added_indent=_indent_of(added[0]))
    result = []
    for line in lines:
        if not line.strip() or (keeps_added and line not in typed):
            result.append(line)
            continue
        typed_indent = _indent_of(line)
        indent = _translate(typed_indent, examples)
        if indent is None:
            return None
        result.append(indent + line.removeprefix(typed_indent))
    return result


def _indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _only_lack_signs(examples: dict[str, str], *, added_indent: str) -> bool:
    """Tell whether the old lines are a space short while the added ones are right.

    That happens when a diff's unchanged lines come without their sign, and their first space is taken for it.
    """
    wrong = {typed: actual for typed, actual in examples.items() if typed != actual}
    if not wrong or any(actual != f" {typed}" for typed, actual in wrong.items()):
        return False
    return len(added_indent) % 2 == min(map(len, wrong.values())) % 2


def _translate(indent: str, examples: dict[str, str]) -> str | None:
    """Return the file's indent for one that the model typed, or None if the examples follow no one rule."""
    if indent in examples:
        return examples[indent]
    if all(typed == actual for typed, actual in examples.items()):
        return indent

    actual_characters = set("".join(examples.values())) or {" "}
    typed_characters = set(indent + "".join(examples))
    if len(actual_characters) > 1 or len(typed_characters) > 1:  # Tabs and spaces are mixed.
        return None
    (character,) = actual_characters

    shift = _common_shift(examples)
    if shift is not None and typed_characters <= actual_characters:
        width = len(indent) + shift
        return character * width if width >= 0 else None

    scale = _common_scale(examples)
    if scale is None or not (len(indent) * scale).is_integer():
        return None
    return character * int(len(indent) * scale)


def _common_shift(examples: dict[str, str]) -> int | None:
    """Return how many characters the file adds to every indent, if that is the same for all."""
    shifts = {len(actual) - len(typed) for typed, actual in examples.items()}
    return shifts.pop() if len(shifts) == 1 else None


def _common_scale(examples: dict[str, str]) -> float | None:
    """Return the factor by which the file widens every indent, such as 2 for four spaces in place of two."""
    if examples.get(""):  # No factor makes something of nothing.
        return None
    scales = {len(actual) / len(typed) for typed, actual in examples.items() if typed}
    return scales.pop() if len(scales) == 1 else None
