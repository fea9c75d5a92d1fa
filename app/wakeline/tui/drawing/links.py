"""Making a link of every `path:line` in lines that have been drawn."""

from rich.cells import cell_len
from rich.style import Style
from textual.strip import Strip

from wakeline.core.locations import Location, find_locations
from wakeline.tui.drawing.text import clickable, restyle

FOLLOW_LINK = "link"
_LINK = Style(underline=True) + clickable(FOLLOW_LINK)


def with_links(strips: list[Strip]) -> list[Strip]:
    return [_with_links(strip) for strip in strips]


def _with_links(strip: Strip) -> Strip:
    for mention in find_locations(strip.text):
        strip = restyle(strip, _LINK, start=mention.start, end=mention.end)
    return strip


def location_at(strip: Strip, column: int) -> Location | None:
    """Return the location that a line's link names, if there is one in that column."""
    text = strip.text
    for mention in find_locations(text):
        if cell_len(text[: mention.start]) <= column < cell_len(text[: mention.end]):
            return mention.location
    return None
