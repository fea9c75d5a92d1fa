"""What somebody who adds an event or a tool can rely on."""

import subprocess
import sys
from graphlib import TopologicalSorter
from importlib import import_module
from pkgutil import iter_modules
from typing import get_args

import grimp
import pytest

from support.script import call
from wakeline.core import events as e
from wakeline.core.answers import Approve
from wakeline.core.codec import EVENT_TYPES, decode, encode
from wakeline.core.intent import Intent
from wakeline.core.tool_traits import ToolKind, ToolTraits
from wakeline.host.display.approval_text import declared_title, preview_language
from wakeline.host.display.chat import Chat
from wakeline.host.display.items import Call, Receipt
from wakeline.tools import registry
from wakeline.tools.tool import Action, Arguments, Tool, ToolResult
from wakeline.tools.traits import TRAITS


def test_every_event_is_in_the_union_that_mypy_holds_the_fold_to():
    modules = [import_module(module.name) for module in iter_modules(e.__path__, f"{e.__name__}.")]
    classes = {kind for module in modules for kind in vars(module).values() if isinstance(kind, type)}
    defined = {kind for kind in classes if e.Event in kind.__bases__}
    assert set(get_args(e.AnyEvent)) == set(EVENT_TYPES.values()) == defined


def test_a_note_of_a_kind_that_this_release_does_not_know_still_opens():
    record = e.Record(1, "2026-01-01T00:00:00.000+00:00", e.NoteAdded("from_a_later_release", "Hello."))
    assert decode(encode(record)) == record


class Greeting(Arguments):
    person: str


def prepare_greeting(arguments, context):
    async def run():
        return ToolResult(f"Hello, {arguments.person}.")

    return Action(Intent("session", "Greet"), run)


def add_greeting_tool(monkeypatch, traits):
    tool = Tool("greet", "Greet a person.", Greeting, prepare_greeting)
    monkeypatch.setitem(registry.TOOLS, tool.name, tool)
    monkeypatch.setitem(TRAITS, tool.name, traits)


def is_offered(request):
    return "greet" in [tool["function"]["name"] for tool in request.body["tools"]]


async def test_a_new_tool_says_for_itself_that_it_is_not_for_subagents(project, model, monkeypatch):
    add_greeting_tool(monkeypatch, ToolTraits(for_subagents=False))
    await project.use(call("delegate", tasks=[{"label": "look", "task": "Look around."}]))
    assert [is_offered(request) for request in model.requests] == [True, False, True]


async def test_a_new_tool_says_for_itself_when_it_is_offered(project, model, monkeypatch):
    add_greeting_tool(monkeypatch, ToolTraits(offered_if=lambda audience: audience.plan_mode))
    model.will("Hello.")
    await project.ask()
    await project.slash("/plan on")
    await project.ask()
    assert [is_offered(request) for request in model.requests] == [False, True]


async def test_a_new_tool_takes_the_other_names_that_it_gives_for_its_arguments(project, monkeypatch):
    add_greeting_tool(monkeypatch, ToolTraits(argument_aliases={"person": ("who",)}))
    assert await project.use(call("greet", who="Ada")) == "Hello, Ada."


class Script(Arguments):
    script: str


def prepare_script(arguments, context):
    async def run():
        return ToolResult("3")

    return Action(Intent("command", "Work out a sum", preview=arguments.script), run)


async def test_a_new_tool_is_titled_previewed_and_counted_by_what_it_declares(project, model, monkeypatch):
    traits = ToolTraits(
        kind=ToolKind.PYTHON, approval_title="Run this Lua", preview_language="lua", source_argument="script"
    )
    monkeypatch.setitem(TRAITS, "run_lua", traits)
    monkeypatch.setitem(registry.TOOLS, "run_lua", Tool("run_lua", "Run Lua.", Script, prepare_script))
    model.will(call("run_lua", script="print(1 + 2)"), "It is 3.")
    await project.ask()
    asked = project.session.state.pending
    assert (declared_title(asked), preview_language(asked)) == ("Run this Lua", "lua")

    await project.session.messages.answer(Approve(asked.call_id))
    await project.session.work.idle()
    items = Chat(project.session.journal.records).items
    [shown] = [item for item in items if isinstance(item, Call)]
    [receipt] = [item for item in items if isinstance(item, Receipt)]
    assert shown.arguments[shown.main_argument] == "print(1 + 2)"
    assert "1 command" in receipt.text
    assert "$ Work out a sum  (ok)" in receipt.text


def test_a_conversation_is_shown_without_importing_any_tool():
    script = "import sys, wakeline.host.display.reports, wakeline.host.display.approval_text; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pydantic", "wakeline.tools.registry", "wakeline.tools.tool"} & set(imported)


@pytest.mark.slow
def test_no_modules_import_each_other_in_a_circle_even_for_types():
    graph = grimp.build_graph("wakeline", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # This raises CycleError, which names the circle.
    assert order.index("wakeline.core.events") < order.index("wakeline.host.host")
