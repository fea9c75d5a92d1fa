"""The web app as a front end: what it can do, and how it is told of a screen."""

from dataclasses import asdict
from typing import NamedTuple, assert_never

from wakeline.core.confirmation import Confirm
from wakeline.core.text import to_json
from wakeline.host import screens as s
from wakeline.host.front_end import FrontEnd

# These are the screens that `VIEWS` in web/main.js has.
_SCREENS: tuple[type[s.Screen], ...] = (
    s.CopyText,
    s.FlashText,
    s.PickModel,
    s.PickSession,
    s.PickTheme,
    s.PreviewRewind,
    s.ShowDiff,
    s.ShowHelp,
    s.ShowInspector,
    s.ShowLedger,
    s.ShowOutput,
    s.UseTheme,
    s.WentBack,
)


def browser_front_end(confirm: Confirm | None) -> FrontEnd:
    """Describe the gateway's clients. They cannot be asked anything, so `confirm` is that of a terminal beside them."""
    return FrontEnd(
        confirm=confirm,
        screens=frozenset(_SCREENS),
        stays_open=True,
        shows_conversation=True,
        is_interactive=True,
        holds_several_sessions=True,
        is_remote=True,
    )


class View(NamedTuple):
    """A screen as it goes over the wire. For a name that it does not know, the web app shows the command's text."""

    name: str | None
    subject: str = ""


def view_of(screen: s.Screen | None) -> View:
    match screen:
        case None | s.EditSystemPrompt():
            return View(None)
        case s.CopyText():
            return View("copy")
        case s.FlashText():
            return View("mode")
        case s.PickArgument(command=command, current=current):
            return View("choices", f"{command} {current}")
        case s.PickModel():
            return View("models")
        case s.PickSession():
            return View("sessions")
        case s.PickSnapshot():
            return View("snapshots")
        case s.PickTheme():
            return View("themes")
        case s.PickWorkspace():
            return View("workspaces")
        case s.PreviewRewind():
            return _view_of_preview(screen)
        case s.ShowDiff(span):
            return View("diff", span)
        case s.ShowHelp():
            return View("help")
        case s.ShowInspector():
            return View("inspector")
        case s.ShowJobs():
            return View("jobs")
        case s.ShowLedger():
            return View("ledger")
        case s.ShowOutput(title):
            return View("output", title)
        case s.ShowServers():
            return View("servers")
        case s.UseTheme(theme):
            return View("theme", to_json(asdict(theme)))
        case s.WentBack():
            return View("rewound")
        case (
            s.PreviewCommit()
            | s.ShowSettings()
            | s.ShowSetup()
            | s.ShowSignIn()
            | s.ShowUsage()
            | s.ShowWebLink()
            | s.ToggleMouse()
        ):
            return View(None)  # No client can run the commands that ask for these.
        case _:
            assert_never(screen)


def _view_of_preview(screen: s.PreviewRewind) -> View:
    match screen.target:
        case s.RewindTo(seq):
            return View("rewind", f"{screen.scope} {seq}")
        case s.Redo(seq):
            return View("redo", f"{screen.scope} {seq}")
        case s.LoadSnapshot(name):
            return View("load", f"{screen.scope} {name}")
        case _:
            assert_never(screen.target)
