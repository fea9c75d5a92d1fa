"""A theme's colours, as Textual and as the widgets that draw their own lines take them."""

from dataclasses import dataclass
from functools import lru_cache

from rich.style import Style
from textual.color import Color
from textual.theme import Theme as TextualTheme

from wakeline.config.themes import Theme


@dataclass(frozen=True, slots=True, eq=False)
class Palette:
    # Colours of text
    muted: Style
    accent: Style
    second: Style
    good: Style
    warning: Style
    bad: Style
    faint: Style  # lines and empty meters, never words
    # Grounds
    raised: Style
    cursor: Style
    added: Style
    removed: Style
    # Both
    added_word: Style
    removed_word: Style
    selected: Style
    found: Style


def _tint(theme: Theme, colour: str, share: float) -> str:
    return Color.parse(theme.background).blend(Color.parse(colour), share).hex


@lru_cache(maxsize=32)
def palette_of(theme: Theme) -> Palette:
    def ground(colour: str, share: float, ink: str | None = None) -> Style:
        return Style(color=ink, bgcolor=_tint(theme, colour, share))

    return Palette(
        muted=Style(color=theme.muted),
        accent=Style(color=theme.primary),
        second=Style(color=theme.secondary),
        good=Style(color=theme.success),
        warning=Style(color=theme.warning),
        bad=Style(color=theme.error),
        faint=Style(color=_tint(theme, theme.foreground, 0.22)),
        raised=Style(bgcolor=theme.surface),
        cursor=ground(theme.primary, 0.12),
        added=ground(theme.success, 0.1),
        removed=ground(theme.error, 0.1),
        added_word=ground(theme.success, 0.28, theme.foreground),
        removed_word=ground(theme.error, 0.28, theme.foreground),
        selected=ground(theme.primary, 0.3, theme.foreground),
        found=Style(color=theme.background, bgcolor=theme.warning, underline=True),
    )


def textual_theme(theme: Theme, name: str) -> TextualTheme:
    faint, selected = _tint(theme, theme.foreground, 0.22), _tint(theme, theme.primary, 0.3)
    return TextualTheme(
        name,
        theme.primary,
        theme.secondary,
        theme.warning,
        theme.error,
        theme.success,
        accent=theme.primary,
        foreground=theme.foreground,
        background=theme.background,
        surface=theme.surface,
        panel=theme.surface,
        dark=Color.parse(theme.background).brightness < 0.5,
        variables={
            "muted": theme.muted,
            "faint": faint,
            "text": theme.foreground,
            "text-muted": theme.muted,
            "text-disabled": theme.muted,
            "scrollbar": faint,
            "scrollbar-background": theme.background,
            "input-selection-background": selected,
            "screen-selection-background": selected,
        },
    )
