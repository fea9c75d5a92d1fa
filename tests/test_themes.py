"""Themes: that each can be read, and choosing one."""

import json
from dataclasses import asdict

import pytest
from textual.color import Color

from support.demo import make_demo
from support.project import put
from support.screen import WIDE, opened
from wakeline.config import themes
from wakeline.config.config import load_config
from wakeline.core.errors import UsageError
from wakeline.tui.drawing.colours import palette_of

PRESETS = "tokyo tokyo-night midnight dracula nord gruvbox-dark aurora ember ocean coral high-contrast"
LIGHT = "paper daylight sand meadow lilac"


def contrast(*colours):
    """As WCAG 2 defines it."""

    def luminance(colour):
        linear = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in Color.parse(colour).normalized)
        return sum(weight * channel for weight, channel in zip((0.2126, 0.7152, 0.0722), linear, strict=True))

    dark, light = sorted(map(luminance, colours))
    return (light + 0.05) / (dark + 0.05)


def test_the_measure_and_the_list():
    assert (round(contrast("#000000", "#ffffff")), round(contrast("#777777", "#ffffff"), 2)) == (21, 4.48)
    assert set(themes.theme_files()) == {*PRESETS.split(), *LIGHT.split(), "terminal"}
    assert {theme.name for theme in themes.usable_themes() if theme.is_light} == set(LIGHT.split())


@pytest.mark.parametrize("name", [*PRESETS.split(), *LIGHT.split()])
def test_every_text_colour_can_be_read_on_every_ground(name):
    theme = themes.load_theme(name)
    palette, least = palette_of(theme), 7 if name == "high-contrast" else 4.5
    inks = [
        colour
        for role, colour in asdict(theme).items()
        if role not in ("name", "background", "surface", "terminal_colours")
    ]
    grounds = [
        theme.background,
        *(s.bgcolor.name for s in (palette.raised, palette.cursor, palette.added, palette.removed)),
    ]
    pairs = [(ink, ground) for ink in inks for ground in grounds]
    marks = palette.added_word, palette.removed_word, palette.selected, palette.match
    pairs += [(style.color.name, style.bgcolor.name) for style in marks]
    assert {pair: round(contrast(*pair), 2) for pair in pairs if contrast(*pair) < least} == {}


def test_variables_beat_config_and_a_wrong_one_only_warns(project, monkeypatch):
    project.configure(theme="nord", themeColors={"muted": "AABBCC", "primary": "#111111"})
    config = load_config()
    monkeypatch.setenv("ABSTRACTCODE_THEME_PRIMARY", "FF0000")
    monkeypatch.setenv("WAKELINE_THEME_SURFACE", "red")
    theme, warnings = themes.chosen_theme(config)
    assert (theme.name, theme.primary, theme.muted) == ("nord", "#ff0000", "#aabbcc")
    assert themes.first_theme() == theme
    assert warnings == ["WAKELINE_THEME_SURFACE must be a colour such as #7aa2f7, not 'red'."]
    monkeypatch.setenv("WAKELINE_THEME", "Paper")
    assert themes.chosen_theme(config)[0].muted == themes.load_theme("paper").muted


def test_a_theme_saved_on_windows_reads_the_same(home):
    put(home / "themes/Mine.json", b'\xef\xbb\xbf{\r\n"primary": "#ABCDEF", "name": "Mine", "base": null\r\n}\r\n')
    assert themes.load_theme("mine").primary == "#abcdef"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("[]", "one JSON object"),
        ({"primry": "#000000"}, "'primry'"),
        ({"base": "x"}, "base in"),
        ({"muted": 7}, "muted in"),
    ],
)
def test_a_broken_theme_names_its_fault(home, content, words):
    put(home / "themes/mine.json", content)
    with pytest.raises(UsageError, match=words):
        themes.load_theme("mine")


async def test_custom_colours_are_saved_until_another_theme_is_chosen(project):
    await project.slash("/theme custom 111111 222222 #333333 444444")
    assert json.loads((project.home / "config.json").read_text())["themeColors"]["surface"] == "#333333"
    await project.slash("/theme ember")
    assert json.loads((project.home / "config.json").read_text()) == {"theme": "ember"}


@pytest.mark.slow
async def test_the_terminal_theme_draws_in_no_colour_of_its_own(project):
    make_demo(project.root)
    async with opened(project, flags={}, resume="last", size=WIDE) as screen:
        await screen.click("Theme", 0)
        await screen.shows("Dark", "Light", "Aa ■■■■■")
        await screen.click("terminal  ")
        await screen.click("Keep")
        await screen.shows("Theme: terminal")
        for keys in ((), ("ctrl+o",), ("escape", "ctrl+p")):
            await screen.keys(*keys)
            await screen.settle()
            styles = {piece.style for strip in screen.app.screen._compositor.render_strips() for piece in strip}
            colours = {colour for style in styles if style for colour in (style.color, style.bgcolor) if colour}
            assert len(colours) > 2
            assert [colour for colour in colours if not (colour.is_default or (colour.number or 0) in range(16))] == []
            assert [colour for colour in colours if colour.triplet] == []
    with pytest.raises(UsageError, match="terminal's own colours"):
        await project.slash("/theme custom 111111 222222 333333 444444")
