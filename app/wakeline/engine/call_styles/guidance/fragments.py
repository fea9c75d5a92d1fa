"""Putting a fragment in its place. Asked for a whole file, a small model often writes only the part that changes."""

import re

from wakeline.engine.call_styles.guidance.blocks import Block, least_indentation, split_blocks
from wakeline.engine.call_styles.guidance.word_matches import holds_name

_CLASS = re.compile(r"\b(class|impl)\b")
_IMPORT = re.compile(r"\s*(import|from|use|#include)\b|.*\brequire\(")

# For each block of the new text that is a version of an old one, this has the index of the old by that of the new.
_Pairs = dict[int, int]


def merge_fragment(new: str, old: str, request: str) -> str:
    """Return the whole new text. What the model has left out is kept, unless taking it out is the change."""
    lines = _merge(new.removesuffix("\n").split("\n"), old.removesuffix("\n").split("\n"), request)
    return "".join(f"{line}\n" for line in lines)


def _merge(new_lines: list[str], old_lines: list[str], request: str) -> list[str]:
    new_lines = _indented_like(new_lines, old_lines)
    new, old = split_blocks(new_lines), split_blocks(old_lines)
    if not (new and old):
        return new_lines if not old else [*old_lines, *new_lines]
    pairs = _pair(new, old, request)
    if not pairs and (owner := _owner_of(new, old)):
        owner.lines[owner.body] = _merge(new_lines, owner.lines[owner.body], request)
        return _lines_of(old)
    for new_index, old_index in pairs.items():
        new_block, old_block = new[new_index], old[old_index]
        if _holds_members(old_block) and new_block.has_body:
            members = new_block.lines[new_block.body]
            new_block.lines[new_block.body] = _merge(members, old_block.lines[old_block.body], request)
    if _is_whole(new, old, pairs, request):
        return _lines_of(new)
    return _lines_of(_placed(new, old, pairs))


def _lines_of(blocks: list[Block]) -> list[str]:
    return [line for block in blocks for line in block.lines]


def _indented_like(lines: list[str], model: list[str]) -> list[str]:
    """Shift lines so that their outermost are as deep as the model's."""
    depth = least_indentation(model)
    margin = next((line[:depth] for line in model if line.strip()), "")
    surplus = least_indentation(lines)
    return [margin + line[surplus:] if line.strip() else line for line in lines]


def _holds_members(block: Block) -> bool:
    return block.has_body and bool(_CLASS.search(block.name) or block.name == "{")


def _owner_of(new: list[Block], old: list[Block]) -> Block | None:
    """Find the class or object of which the new blocks are members, written without it."""
    owners = [block for block in old if _holds_members(block)]
    for owner in owners:
        if {block.name for block in split_blocks(owner.lines[owner.body])} & {block.name for block in new}:
            return owner
    is_method = "(self" in new[0].lines[new[0].head]
    return owners[-1] if owners and is_method else None


def _pair(new: list[Block], old: list[Block], request: str) -> _Pairs:
    """Find the earlier version of each new block, looking first below that of the block before it."""
    pairs: _Pairs = {}
    start = 0
    for new_index, block in enumerate(new):
        free = [index for index in (*range(start, len(old)), *range(start)) if index not in pairs.values()]
        versions = [index for index in free if old[index].name == block.name]
        unchanged = [index for index in versions if old[index].words == block.words]
        is_definition_or_setting = block.has_body or "=" in block.lines[block.head]
        if not versions and is_definition_or_setting:
            versions = [index for index in free if _is_renamed(block, old[index], request)]
        if versions:
            is_next = versions[0] == start
            start = (versions if is_next or not unchanged else unchanged)[0] + 1
            pairs[new_index] = start - 1
    return pairs


def _is_renamed(new: Block, old: Block, request: str) -> bool:
    new_name, old_name = new.name.split()[-1], old.name.split()[-1]
    renamed = " ".join(old.lines[old.head :]).replace(old_name, new_name)
    return holds_name(request, old_name) and renamed.split() == " ".join(new.lines[new.head :]).split()


def _is_whole(new: list[Block], old: list[Block], pairs: _Pairs, request: str) -> bool:
    """Tell whether the new text is the whole file, so that whatever it lacks is meant to go."""
    missing = [block for index, block in enumerate(old) if index not in pairs.values()]
    if not missing:
        return True
    if not pairs:
        return len(new) >= len(old) and not any(block.has_body for block in (*new, *old))
    only_removes = {word for block in new for word in block.words} <= {word for block in old for word in block.words}
    missing_definitions = [block for block in missing if block.has_body]
    if missing_definitions:
        are_named = all(holds_name(request, block.name.split()[-1]) for block in missing_definitions)
        copies = [new[index] for index in pairs if new[index].words == old[pairs[index]].words]
        copies_the_rest = len(copies) == len(new) and sum(block.has_body for block in copies) > len(missing_definitions)
        return (only_removes and are_named) or copies_the_rest
    keeps_both_ends = {0, len(old) - 1} <= set(pairs.values())
    replaces_lines = sum(not block.has_body for index, block in enumerate(new) if index not in pairs) >= len(missing)
    is_lone_definition = len(new) == 1 and new[0].has_body
    keeps_half = 2 * len(pairs) >= len(old)
    return keeps_half and (keeps_both_ends or replaces_lines or (only_removes and not is_lone_definition))


def _placed(new: list[Block], old: list[Block], pairs: _Pairs) -> list[Block]:
    """Return the old blocks, with the new ones in place of their earlier versions or beside them."""
    result = [[block] for block in old]
    imports = []
    has_definitions = any(block.has_body for block in new)
    place = max((index for index, block in enumerate(old) if _is_definition(block)), default=len(old) - 1)
    for index, block in enumerate(new):
        if index in pairs:
            place = pairs[index]
            result[place] = [_in_place_of(old[place], block)]
        elif _IMPORT.match(block.lines[block.head]):
            imports.append(block.lines[block.head])
        elif block.has_body:
            is_outermost_python = block.lines[block.head].startswith(("def ", "class "))
            result[place].append(_with_gap(block, ["", ""] if is_outermost_python else [""]))
        elif not has_definitions:
            result[place].append(block)
        elif block.name.isupper():  # Other lines beside a definition are the model's examples of its use.
            imports.append(block.lines[block.head])
    first = result[0][0]
    top = first.head if not first.has_body else int(first.lines[0].startswith("#!"))
    first.lines[top:top] = imports
    return [block for blocks in result for block in blocks]


def _is_definition(block: Block) -> bool:
    return block.has_body and not block.name.startswith("if ")


def _with_gap(block: Block, gap: list[str]) -> Block:
    start = next(index for index, line in enumerate(block.lines) if line.strip())
    return Block([*gap, *block.lines[start:]], block.head - start + len(gap))


def _in_place_of(old: Block, new: Block) -> Block:
    """Return the new block with what stood around the old: the lines above it, and a comma after it."""
    old_above = old.lines[: old.head]
    has_own_comments = any(line.strip() for line in new.lines[: new.head])
    if has_own_comments:
        block = _with_gap(new, [line for line in old_above if not line.strip()])
    else:
        block = Block([*old_above, *new.lines[new.head :]], len(old_above))
    if old.lines[-1].endswith(",") and not block.lines[-1].endswith(","):
        block.lines[-1] += ","
    return block
