"""The middle of the inspector, which shows one page: as text, with or without an outline, or as a tree."""

import re
from collections.abc import Callable

from textual.containers import Horizontal, Vertical

from wakeline.tui.screens.inspector.json_tree import JsonTree
from wakeline.tui.screens.inspector.outline import Outline
from wakeline.tui.screens.inspector.page_view import PageHeading, PageView
from wakeline.tui.screens.inspector.pages import Page
from wakeline.tui.screens.inspector.text_page import Spot, TextPage
from wakeline.tui.widgets.row_list import RowList

_ROWS_FOR_A_REASON = 4  # In the table of calls, the reason for a cache miss follows its row.


class Reader(Horizontal):
    def __init__(self) -> None:
        self.tree_view = JsonTree()
        self._outline = Outline()
        self._heading = PageHeading()
        self._view = PageView()
        super().__init__(self._outline, Vertical(self._heading, self._view, self.tree_view))
        self._outlined: TextPage | None = None
        self.tree_view.display = self._heading.display = False

    @property
    def page_widget(self) -> PageView | JsonTree:
        return self.tree_view if self.tree_view.display else self._view

    def show(self, page: Page, *, spot: Spot | None = None, row: int | None = None) -> None:
        """Show a page from its top, or from a spot in an outlined page, or with a row in view."""
        self._outlined = page.outlined
        self.screen.set_class(page.outlined is not None, "-outlined")
        self._heading.show(page.heading)
        self._view.display = page.paint is not None
        self.tree_view.display = page.paint is None
        if not page.paint:
            self.tree_view.show(page.data)
        elif page.outlined:
            self._view.show(page.paint, from_top=False, to_row=self._open_outline(page.outlined, spot))
        elif row is not None:
            self._view.show(page.paint, from_top=False, to_row=lambda: self._top_that_shows(row))
        else:
            self._view.show(page.paint)

    def _open_outline(self, page: TextPage, spot: Spot | None) -> Callable[[], int | None]:
        """Mark the spot's part in the outline. Return a function for its row, which is known once it is drawn."""
        opening = spot or page.what_is_new
        self._outline.show(page.sections)
        self._outline.move_to([section.index for section in page.sections].index(opening.part))
        return lambda: page.row_of(opening, self._view.drawn_width)

    def _top_that_shows(self, row: int) -> int | None:
        in_view = self._view.rows_in_view
        has_room = row in in_view and row + _ROWS_FOR_A_REASON in in_view
        return None if has_room else max(row - self._view.size.height // 2, 0)

    def search(self, pattern: re.Pattern[str] | None) -> None:
        self._view.search(pattern)
        self.tree_view.search(pattern)

    def go_to_section(self, step: int) -> None:
        """Go on or back by that many parts from the one that the outline marks."""
        if self._outlined:
            self._outline.move_to(self._outline.cursor + step)
            spot = Spot(self._outline.sections[self._outline.cursor].index)
            self._view.go_to_row(self._outlined.row_of(spot, self._view.drawn_width) or 0)

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        self.go_to_section(0)

    def on_page_view_scrolled(self) -> None:
        if self._outlined and self._outlined.row_of(Spot(0), self._view.drawn_width) is not None:
            in_view = self._outlined.sections_in(self._view.rows_in_view, self._view.drawn_width)
            if self._outline.cursor not in in_view:
                self._outline.move_to(in_view.start)
