"""The terminal app, driven by keys and clicks and read as a person would read it."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual import _wait, events
from textual._compositor import Compositor
from textual.css import stylesheet
from textual.widgets import Tooltip

from support.project import until
from wakeline.host.launch import Launch
from wakeline.tui.app import WakelineApp
from wakeline.tui.link.host_link import HostLink

WIDE = (160, 48)
# After a key the pilot waits, for up to 2 s, until the process is this idle. Its own limit is seldom met.
_wait.SLEEP_IDLE = _wait.SLEEP_GRANULARITY / 4
_parse_css, _parsed_css = stylesheet.parse, {}


def _parse_css_once(scope, css, read_from, *, variable_tokens, **options):
    """Every app reads the same styles, and Textual keeps what it has parsed only for the life of one."""
    variables = tuple((name, *(token.value for token in tokens)) for name, tokens in variable_tokens.items())
    key = (scope, css, read_from, variables, *options.items())
    if key not in _parsed_css:
        _parsed_css[key] = list(_parse_css(scope, css, read_from, variable_tokens=variable_tokens, **options))
    return _parsed_css[key]


def _draw_no_frame(compositor, full=False, **options):
    """A headless app throws its frames away. The screen is drawn whenever a test reads it or takes its picture."""
    if full:
        return _draw_frame(compositor, full, **options)
    compositor._dirty_regions.clear()
    return None


stylesheet.parse = _parse_css_once
_draw_frame, Compositor.render_update = Compositor.render_update, _draw_no_frame


def _mouse_event(kind, x, y, *, button):
    no_modifiers = {"shift": False, "meta": False, "ctrl": False}
    return kind(None, x, y, delta_x=0, delta_y=0, button=button, screen_x=x, screen_y=y, **no_modifiers)


class Screen:
    def __init__(self, pilot):
        self.app, self.pilot = pilot.app, pilot

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def draft(self):
        return self.app.composer.prompt.text

    async def _until(self, condition, complaint):
        try:
            await until(condition, every_s=0.08)
        except AssertionError:
            raise AssertionError(f"{complaint} on:\n{self.text}") from None

    async def shows(self, *phrases):
        await self._until(lambda: all(map(self.text.__contains__, phrases)), f"{phrases} never appeared")

    async def hides(self, words):
        await self._until(lambda: words not in self.text, f"{words!r} stayed")

    async def settle(self):
        """Until it has stopped changing."""
        seen = []
        while len(seen) < 2 or seen[-1] != seen[-2]:
            await self.pilot.pause(0.1 if seen else 0.05)
            seen.append("".join(line for line in self.text.split("\n") if "Esc interrupts" not in line))

    async def behind_the_app(self, work):
        """Do something to the app's session on the host's thread, as another front end might."""
        session = await self.app.link.current_session()
        await session.ask(work)

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def press_at_once(self, *keys):
        """For keys that count only in quick succession, which a busy machine could otherwise pull apart."""
        for key in keys:
            self.app.post_message(events.Key(key, None))
        await self.pilot.pause()

    async def keys(self, *keys):
        """At a person's pace: each after the screen has taken the one before."""
        for key in keys:
            await self.press(key)
            await self.settle()

    async def wheel(self, over, down):
        x, y = self.place(over, 0)
        for _ in range(down):
            self.app.post_message(_mouse_event(events.MouseScrollDown, x, y + 6, button=0))
        await self.settle()

    async def type(self, text):
        """All at once, as a terminal can deliver it."""
        for character in text:
            self.app.post_message(events.Key("tab" if character == "\t" else character, character))
        await self.pilot.pause()

    async def send(self, text):
        self.app.post_message(events.Paste(text))
        await until(lambda: self.app.composer.prompt.whole_text.endswith(text))
        await self.press("enter")

    async def answer(self, after, key):
        await self.shows(after)
        await asyncio.sleep(0.5)  # keys are not heard in the instant after other keys
        await self.press(key)
        await asyncio.sleep(0.5)  # nor is one that others follow

    def place(self, words, nth=-1):
        """The lowest place where they show, unless `nth` says another."""
        y, line = [(y, line) for y, line in enumerate(self.text.split("\n")) if words in line][nth]
        return line.index(words), y

    async def click(self, words, nth=-1, shift=0):
        await self.shows(words)
        await self.settle()
        await until(lambda: all(time.monotonic() > panel.clickable_at for panel in self.app.screen.query("Panel")))
        x, y = self.place(words, nth)
        await self.drag((x + shift, y))

    async def clicks(self, words, times, nth=-1, shift=0):
        """A double or a triple click."""
        await self.shows(words)
        await self.settle()
        x, y = self.place(words, nth)
        for kind in (events.MouseDown, events.MouseUp) * times:
            self.app.post_message(_mouse_event(kind, x + shift, y, button=1))
        await self.pilot.pause()

    async def right_click(self, words, nth=-1, shift=0, button=3):
        await self.shows(words)
        await self.settle()
        x, y = self.place(words, nth)
        for kind in (events.MouseDown, events.MouseUp):
            self.app.post_message(_mouse_event(kind, x + shift, y, button=button))
        await self.pilot.pause()

    async def hover(self, words, nth=-1, shift=0):
        """Rest the pointer there, and return the tip that appears."""
        await self.shows(words)
        await self.settle()
        x, y = self.place(words, nth)
        tooltip = self.app.screen.get_child_by_type(Tooltip)
        tooltip.display = False
        self.app.post_message(_mouse_event(events.MouseMove, x + shift, y, button=0))
        await self._until(lambda: tooltip.display, f"{words!r} has no tip")
        return str(tooltip.content)

    async def drag(self, start, end=None):
        """By the events that a terminal sends."""
        moves = [(events.MouseMove, end)] if end else []
        for kind, (x, y) in [(events.MouseDown, start), *moves, (events.MouseUp, end or start)]:
            self.app.post_message(_mouse_event(kind, x, y, button=1))
            await self.pilot.pause()


def make_app(root, first_message="", start_web=None, **launch):
    return WakelineApp(HostLink(Launch(root, **launch), start_web=start_web, warm_up=False), first_message)


@asynccontextmanager
async def opened(project, first_message="", *, flags=None, size=(80, 24), **launch):
    app = make_app(project.root, first_message, flags=project.flags() if flags is None else flags, **launch)
    try:
        async with app.run_test(size=size, tooltips=True) as pilot:
            yield Screen(pilot)
            # As a real run ends. Left to itself, run_test removes the widgets while the app still takes messages.
            app.exit()
            await app._task
    finally:
        app.link.close()
