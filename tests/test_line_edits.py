"""Edits are followed, taken back and made again in texts whose lines repeat. FUZZ=20 tries more."""

import os
import random

import pytest

from wakeline.core.diffs import split_lines
from wakeline.core.line_edits import Revision, follow_edits
from wakeline.engine.changes.commit.transplant import parts_for, with_parts

SEEDS = range(300 * int(os.environ.get("FUZZ", 1)))
COMMON = ("\n", "\n", "}\n", "pass\n", "else:\n")


def by_agent(lines):
    return Revision("".join(lines), is_agents=True)


def by_user(lines):
    return Revision("".join(lines), is_agents=False)


def some_lines(pick, most):
    return pick.choices(COMMON, k=pick.randint(0, most))


def edited(pick, lines):
    lines = list(lines)
    for _ in range(pick.randint(1, 4)):
        start = pick.randint(0, len(lines))
        lines[start : start + pick.randint(0, 2)] = some_lines(pick, 3)
    return lines


def transplanted(text, target):
    parts = parts_for(text, target)
    assert not any(part.overlaps for part in parts)
    return with_parts(target, parts)


def test_all_of_the_agents_edits_reach_a_commit_and_none_twice():
    for seed in SEEDS:
        pick = random.Random(seed)
        first = some_lines(pick, 30)
        second = edited(pick, first)
        last = edited(pick, second)
        text = follow_edits("".join(first), [by_agent(second), by_agent(last)])
        assert text.without(text.edits) == first, seed
        partly_committed = text.without([edit for edit in text.edits if pick.random() < 0.5])
        for target in (first, partly_committed, last):
            assert transplanted(text, target) == last, seed


def test_taking_back_some_edits_leaves_the_others_standing():
    for seed in SEEDS:
        pick = random.Random(seed)
        first = some_lines(pick, 30)
        revisions = [by_agent(edited(pick, first))]
        text = follow_edits("".join(first), revisions)
        rest = text.without([edit for edit in text.edits if pick.random() < 0.5])
        after = follow_edits("".join(first), [*revisions, by_user(rest)])
        assert after.without(after.edits) == first, seed


def test_where_each_edits_functions_of_their_own_a_commit_and_a_revert_part_them():
    def file(bodies):
        return [line for number, body in enumerate(bodies) for line in (f"def f{number}():\n", *body)]

    for seed in SEEDS:
        pick = random.Random(seed)
        first = [some_lines(pick, 8) for _ in range(6)]
        is_agents = [pick.random() < 0.5 for _ in first]
        bodies = list(first)
        revisions = []
        for index in pick.choices(range(len(first)), k=8):
            bodies[index] = edited(pick, bodies[index])
            revisions.append(Revision("".join(file(bodies)), is_agents=is_agents[index]))
        text = follow_edits("".join(file(first)), revisions)
        versions = list(zip(first, bodies, is_agents, strict=True))
        assert text.without(text.edits) == file(old if agents else new for old, new, agents in versions), seed
        assert transplanted(text, file(first)) == file(new if agents else old for old, new, agents in versions), seed


def test_undoing_one_of_two_edits_that_look_alike_leaves_the_other():
    def file(*values):
        return [line for value in values for line in ("{\n", "a\n", "b\n", f"{value}\n", "c\n", "d\n", "}\n")]

    text = follow_edits("".join(file(1, 1)), [by_agent(file(2, 2)), by_user(file(2, 1))])
    assert [(edit.start, edit.new) for edit in text.edits] == [(3, ("2\n",))]


@pytest.mark.parametrize("rows", [300, 20_000])
def test_the_users_line_keeps_its_place_between_distant_edits_to_a_table_of_repeats(rows):
    first = random.Random(0).choices(COMMON, k=rows)
    agents = ["top\n", *first[1:-1], "bottom\n"]
    middle = rows // 2
    text = follow_edits("".join(first), [by_agent(agents), by_user([*agents[:middle], "mine\n", *agents[middle:]])])
    assert text.without(text.edits).index("mine\n") == middle
    assert transplanted(text, first) == agents


def test_thousands_of_edits_to_a_large_file_are_followed():
    first = "".join(f"row {number}\nvalue {number}\n" for number in range(20_000))
    agents = split_lines(first.replace("value", "worth"))
    text = follow_edits(first, [by_agent(agents), by_user(["mine\n", *agents])])
    assert len(text.edits) == 20_000
    assert transplanted(text, split_lines(first)) == agents
