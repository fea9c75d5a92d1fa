"""Wrapping text, and colouring diffs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from textual.geometry import Offset
from textual.selection import Selection

from wakeline.config.themes import load_theme
from wakeline.core.diffs import diff_of
from wakeline.core.file_changes import FileDiff
from wakeline.core.secrets import Secrets
from wakeline.core.values import Image
from wakeline.host.display.items import Message
from wakeline.tui.drawing.chat_items import draw_item
from wakeline.tui.drawing.code import draw_code
from wakeline.tui.drawing.colours import palette_of
from wakeline.tui.drawing.diffs import draw_changes
from wakeline.tui.drawing.file_changes import draw_diffs
from wakeline.tui.drawing.hunk_colours import highlight_diff
from wakeline.tui.drawing.moves import moved_lines
from wakeline.tui.drawing.text import draw_text
from wakeline.tui.drawing.wrapping import wrap
from wakeline.tui.widgets.selecting import selected_text

PALETTE = palette_of(load_theme("tokyo"))
words = st.text("ab/.(,界é", min_size=1, max_size=30)
lines = st.lists(st.tuples(st.sampled_from([" ", "  "]), words), min_size=1, max_size=20).map(
    lambda pairs: "".join(gap + word for gap, word in pairs).strip()
)


@given(st.lists(lines, min_size=1, max_size=3).map("\n".join), st.integers(8, 40))
def test_rows_fit_and_a_copy_of_them_is_the_text(text, width):
    for strips in (
        draw_text(text, width),
        draw_text(text, width, is_code=True),
        draw_code(text, "python", width, PALETTE),
    ):
        assert all(cell_len(strip.text) <= width for strip in strips)
        everything = Selection(Offset(0, 0), Offset(width, len(strips) - 1))
        assert selected_text(everything, range(len(strips)), strips.__getitem__) == text


def test_code_breaks_between_words_and_shows_every_space():
    assert list(wrap("rm -rf /tmp/build /home", 17, is_code=True)) == ["rm -rf /tmp/build", " /home"]
    assert list(wrap("AssertionError: expected something", 30, is_code=True))[1] == " something"
    assert list(wrap("a first.second.third.fourth", 18, is_code=True)) == ["a first.second.", "third.fourth"]


def colour_of(word, diff, language):
    strips = highlight_diff(diff, language, PALETTE)
    return next(segment.style for strip in strips for segment in strip if word in segment.text)


@pytest.mark.parametrize(
    ("language", "start"),
    [
        ("a.py", ["     More about it.", '     """']),
        ("a.py", ['     the last of it."""']),
        ("a.py", ["     FROM items", "     ''', (1,))"]),
        ("a.py", [" def f():", '     """', "     About it.", '     """']),
        ("a.py", [' QUERY = f"""', " SELECT 1", ' """']),
        ("a.py", ['     """One line."""']),
        ("a.py", ['-    """Old.', '+    """New.', '     """']),
        ("a.js", ["  * It isn't closed.", "  */"]),
        ("a.ts", ["   </div>", " `;"]),
        ("a.ts", [" const a = `${b}`;"]),
    ],
)
def test_code_after_a_string_or_comment_is_coloured_as_code_wherever_the_hunk_begins(language, start):
    diff = ["@@ -20,4 +20,4 @@", *start, "-    return 1", "+    return 2"]
    assert colour_of("return", diff, language) == PALETTE.secondary


def test_a_hunk_that_ends_inside_a_string_does_not_colour_the_next():
    diff = ["@@ -5,2 +5,2 @@", " def f():", '+    """About', "@@ -40,1 +40,1 @@", "+    return 2"]
    assert colour_of("About", diff, "a.py") == PALETTE.good
    assert colour_of("return", diff, "a.py") == PALETTE.secondary


def test_lines_that_only_moved_are_told_from_those_that_changed():
    block = ["def total(prices):", "    return sum(prices)"]
    diff = ["@@ -1,9 +1,9 @@", *(f"-{line}" for line in block), "-old", " a", "-}", " b", "+}", " c"]
    diff += [*(f"+{line}" for line in block), "+new"]
    assert moved_lines(diff) == {1, 2, 9, 10}
    rows = draw_changes(diff, 60, PALETTE, language="a.py")
    assert [index for index, row in enumerate(rows) if "↕" in row.text] == [0, 1, 8, 9]
    assert PALETTE.removed.bgcolor not in {segment.style.bgcolor for segment in rows[0]}
    assert PALETTE.removed.bgcolor in {segment.style.bgcolor for segment in rows[2]}


def test_a_file_that_only_moved_is_not_drawn_twice_over():
    texts = {"old.py": ("x = 1\n", ""), "new.py": ("", "x = 1\n"), "other.py": ("", "x = 2\n")}
    changes = [FileDiff(name, name, diff_of(name, *both, Secrets()).text) for name, both in texts.items()]
    drawn = "\n".join(strip.text for strip in draw_diffs(changes, 80, PALETTE))
    assert "old.py\nIts text only moves, between here and new.py." in drawn
    assert ("x = 1" in drawn, "+ x = 2" in drawn) == (False, True)


def test_a_message_names_its_images():
    message = Message("Look", images=(Image("0" * 64, "image/png", "shot.png"),))
    rows = draw_item(message, 40, palette_of(load_theme("tokyo")), expanded=False)
    assert [row.text.strip("▎ ") for row in rows] == ["Look", "Image: shot.png"]
