"""What somebody who adds an event or a tool can rely on."""

from typing import get_args

from support.script import call
from wakeline.core import events as e
from wakeline.core.codec import EVENT_TYPES, decode, encode
from wakeline.core.intent import Intent
from wakeline.core.tool_traits import ToolTraits
from wakeline.tools import registry
from wakeline.tools.tool import Action, Arguments, Tool, ToolResult


def test_every_event_is_in_the_union_that_mypy_holds_the_fold_to():
    assert set(get_args(e.AnyEvent)) == set(EVENT_TYPES.values())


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
    tool = Tool("greet", "Greet a person.", Greeting, prepare_greeting, traits=traits)
    monkeypatch.setitem(registry.TOOLS, tool.name, tool)
    monkeypatch.setitem(registry.TRAITS, tool.name, traits)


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
