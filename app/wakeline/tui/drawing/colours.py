"""A theme's colours, as Textual and as the widgets that draw their own lines take them."""

from dataclasses import dataclass, replace
from functools import lru_cache

from rich.style import Style
from textual.color import Color
from textual.theme import BUILTIN_THEMES
from textual.theme import Theme as TextualTheme

from wakeline.config.themes import Theme

_FAINT_SHARE = 0.22
_SELECTED_SHARE = 0.3


@dataclass(frozen=True, slots=True, eq=False)
class Palette:
    # Colours of text
    muted: Style
    accent: Style
    secondary: Style
    good: Style
    warning: Style
    bad: Style
    faint: Style  # This is for lines and empty meters, and never for words.
    # Backgrounds
    raised: Style
    cursor: Style
    added: Style
    removed: Style
    # Text and background together
    added_word: Style
    removed_word: Style
    selected: Style
    match: Style  # This marks what a search has found.
    other_match: Style  # This is for the rest of the matches, where one of them is current.


def _tint(theme: Theme, colour: str, share: float) -> str:
    """Return the theme's background with that share of the colour mixed in."""
    return Color.parse(theme.background).blend(Color.parse(colour), share).hex


# Whether the terminal is dark or light is not known, so these use no background but by swapping colours.
_TERMINAL_PALETTE = Palette(
    muted=Style(dim=True),
    accent=Style(color="blue"),
    secondary=Style(color="magenta"),
    good=Style(color="green"),
    warning=Style(color="yellow"),
    bad=Style(color="red"),
    faint=Style(dim=True),
    raised=Style(),
    cursor=Style(bold=True),
    added=Style(color="green"),
    removed=Style(color="red"),
    added_word=Style(color="green", reverse=True),
    removed_word=Style(color="red", reverse=True),
    selected=Style(color="default", reverse=True),
    match=Style(color="black", bgcolor="yellow", underline=True, dim=False),
    other_match=Style(color="default", reverse=True),
)


@lru_cache(maxsize=32)
def palette_of(theme: Theme) -> Palette:
    if theme.terminal_colours:
        return _TERMINAL_PALETTE

    def tinted(colour: str, share: float, text_colour: str | None = None) -> Style:
        return Style(color=text_colour, bgcolor=_tint(theme, colour, share))

    return Palette(
        muted=Style(color=theme.muted),
        accent=Style(color=theme.primary),
        secondary=Style(color=theme.secondary),
        good=Style(color=theme.success),
        warning=Style(color=theme.warning),
        bad=Style(color=theme.error),
        faint=Style(color=_tint(theme, theme.foreground, _FAINT_SHARE)),
        raised=Style(bgcolor=theme.surface),
        cursor=tinted(theme.primary, 0.12),
        added=tinted(theme.success, 0.1),
        removed=tinted(theme.error, 0.1),
        added_word=tinted(theme.success, 0.28, theme.foreground),
        removed_word=tinted(theme.error, 0.28, theme.foreground),
        selected=tinted(theme.primary, _SELECTED_SHARE, theme.foreground),
        match=Style(color=theme.background, bgcolor=theme.warning, underline=True),
        other_match=tinted(theme.warning, _SELECTED_SHARE, theme.foreground),
    )


def _terminal_theme(name: str) -> TextualTheme:
    native = BUILTIN_THEMES["ansi-dark"]
    variables = {"muted": "ansi_default", "faint": "ansi_bright_black", "input-cursor-text-style": "reverse"}
    variables |= {"input-cursor-background": "ansi_default", "input-cursor-foreground": "ansi_default"}
    variables |= {"scrollbar": "ansi_bright_black", "scrollbar-background": "ansi_default"}
    return replace(native, name=name, secondary="ansi_magenta", variables=native.variables | variables)


def textual_theme(theme: Theme, name: str) -> TextualTheme:
    if theme.terminal_colours:
        return _terminal_theme(name)
    faint = _tint(theme, theme.foreground, _FAINT_SHARE)
    selected = _tint(theme, theme.primary, _SELECTED_SHARE)
    return TextualTheme(
        name=name,
        primary=theme.primary,
        secondary=theme.secondary,
        warning=theme.warning,
        error=theme.error,
        success=theme.success,
        accent=theme.primary,
        foreground=theme.foreground,
        background=theme.background,
        surface=theme.surface,
        panel=theme.surface,
        dark=not theme.is_light,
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
