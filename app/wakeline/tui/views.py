"""Showing the views that commands name, and acting on what comes back from them."""

import asyncio
import json
from typing import TYPE_CHECKING, TypeVar

from wakeline.config.themes import Theme
from wakeline.core.answers import WebLink
from wakeline.engine.rewind.changes import diffs_in
from wakeline.host.session.mentions import mention
from wakeline.host.settings.preferences import preferences
from wakeline.host.slash.snapshots import listed
from wakeline.tui.clipboard import Copy
from wakeline.tui.controls import Option
from wakeline.tui.keys import KEYS
from wakeline.tui.link import Viewed
from wakeline.tui.screens.changes import ChangesScreen
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.screens.help import HelpScreen
from wakeline.tui.screens.inspector import Inspector
from wakeline.tui.screens.jobs import JobsScreen
from wakeline.tui.screens.picker import Picker
from wakeline.tui.screens.pickers import ModelPicker, ThemePicker, WorkspacePicker
from wakeline.tui.screens.preview import FilePreview
from wakeline.tui.screens.rewind import screen_for
from wakeline.tui.screens.servers import ServersScreen
from wakeline.tui.screens.sessions import SessionsScreen
from wakeline.tui.screens.settings import SettingsScreen
from wakeline.tui.screens.setup import SetupScreen
from wakeline.tui.screens.web import WebScreen

if TYPE_CHECKING:
    from wakeline.tui.app import WakelineApp

T = TypeVar("T")


async def show(app: "WakelineApp", wanted: Viewed) -> None:
    link, settings = app.link, app.state.settings
    model = settings.model_name if settings.model else ""
    match wanted.view:
        case "copy":
            app.post_message(Copy(wanted.text))
        case "mode":
            app.composer.activity.flash(wanted.text)
        case "ledger":
            app.go_to_event(app.state.seq)
        case "mouse":
            app.toggle_mouse()
        case "theme":
            app.theming.choose(Theme(**json.loads(wanted.subject)))
            app.composer.activity.flash(wanted.text)
        case "inspector":
            await inspect(app, None)
        case "diff":
            await _ask(app, ChangesScreen(link, wanted.subject))
        case "servers":
            if command := await _ask(app, ServersScreen(link)):
                link.submit(command)
        case "jobs":
            await _ask(app, JobsScreen(link))
        case "rewind" | "redo" | "load":
            screen = await screen_for(link, wanted.view, wanted.subject, wanted.text)
            if command := await _ask(app, screen):
                link.confirm_preview(command, Viewed(wanted.view, subject=screen.subject))
        case "snapshots":
            options = [Option(name, name, detail) for name, detail in (await link.call(listed)).items()]
            _submit(app, "snapshot load", await _ask(app, Picker("Snapshots", options, size="small")))
        case "web":
            await _ask(app, WebScreen(WebLink(**json.loads(wanted.subject))))
        case "help":
            await _ask(app, HelpScreen(await link.commands()))
        case "settings":
            if await _ask(app, SettingsScreen(link, await link.call(lambda _: preferences()))):
                link.look_around()
                app.composer.activity.flash("Saved.")
        case "setup" if wanted.subject == "unasked" and app.composer.prompt.text:
            app.tell("/setup helps you to pick and test a model.")  # The screen would take the rest of the sentence.
        case "setup":
            await _set_up(app, model)
        case "choices":
            word, current = wanted.subject.split(maxsplit=1)
            options = [Option(name, name, what, name == current) for name, what in (await link.arguments(word)).items()]
            _submit(app, word, await _ask(app, Picker(wanted.text.partition(":")[0], options, size="small")))
        case "models":
            _submit(app, "model", await _ask(app, ModelPicker(link, model)))
        case "themes":
            _submit(app, "theme", await _ask(app, ThemePicker(app.theming, wanted.text.split("\n"))))
        case "workspaces":
            _submit(app, "workspaces", await _ask(app, WorkspacePicker(await link.arguments("workspaces"))))
        case "sessions":
            chosen = await _ask(app, SessionsScreen(link, app.state.workspace))
            _submit(app, "sessions" if chosen else "new", chosen)


async def _ask(app: "WakelineApp", screen: Dialog[T]) -> T | None:
    """A key pressed twice opens it once."""
    return None if any(type(each) is type(screen) for each in app.screen_stack) else await app.push_screen_wait(screen)


def _submit(app: "WakelineApp", word: str, argument: str | None) -> None:
    if argument is not None:
        app.link.submit(f"/{word} {argument}")


async def _set_up(app: "WakelineApp", model: str) -> None:
    screen = SetupScreen(app.link, model, app.state.settings.approvals)
    if chosen := await _ask(app, screen):
        approvals = screen.approvals
        await app.link.call(lambda session: session.host.save({"approvals": approvals}))
        _submit(app, "approvals", approvals)
        _submit(app, "model", chosen)


async def inspect(app: "WakelineApp", seq: int | None, page: str = "Text") -> None:
    await _ask(app, Inspector(app.link, seq, page))


async def preview(app: "WakelineApp", path: str) -> None:
    files = await app.link.files()
    journal = await app.link.call(lambda session: session.journal)
    diffs = await asyncio.to_thread(lambda: diffs_in(list(journal.records), journal, files.workspace, path))
    if await _ask(app, FilePreview(path, *await asyncio.to_thread(files.text, path), diffs)):
        app.composer.prompt.add_word(mention(path))
        app.action_to_prompt()


async def palette(app: "WakelineApp") -> None:
    commands = {f"/{command.name}": command for command in await app.link.commands()}
    shortcuts = {key.action: f" ({key.label})" for key in KEYS}
    options = [Option(name, name, each.help + shortcuts.get(name, "")) for name, each in commands.items()]
    options += [Option(key.action, key.help, key.label) for key in KEYS if key.action not in (*commands, "palette")]
    if not (action := await _ask(app, Picker("Commands", options))):
        return
    if action in commands and commands[action].usage[:1].isupper():  # it cannot do without an argument
        app.composer.prompt.put(f"{action} {app.composer.prompt.whole_text}")
        app.action_to_prompt()
    else:
        await app.action_shortcut(action)
