"""Tool calls as text, for models that have no native ones or that forget to use them."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from wakeline.core.text import one_line
from wakeline.core.values import ToolCall
from wakeline.providers.protocol import RawCall
from wakeline.tools.tool import Tool

FORM = '<tool_call>[{"name": "tool_name", "arguments": {"argument": "value"}}]</tool_call>'

# Once a small model has made a call it cannot stop making them, so it is given one more with which to answer.
ANSWER_TOOL = "final_answer"
_ANSWER_TAGS = re.compile(rf"\s*<{ANSWER_TOOL}>(.*)", re.DOTALL)

_ANSWER_BEGUN = re.compile(  # as far as its last whole character
    rf'\s*\{{\s*"name"\s*:\s*"{ANSWER_TOOL}"\s*,\s*"arguments"\s*:\s*\{{\s*"answer"\s*:\s*'
    r'("(?:[^"\\]|\\["\\/bfnrt]|(?:\\u[dD][89abAB]\w\w)?\\u(?![dD][89abAB])[\da-fA-F]{4})*+)',
    re.ASCII,
)

_GUIDED = {
    "edit_file": "edit_file(file_path): Change a file: to fix, add, remove or rename something in it",
    "write_file": "write_file(file_path): Create a new file",
}
_EXAMPLES = (  # None is of an answer, which it would copy.
    ("Make the title in page.html bold.", "edit_file", {"file_path": "page.html"}),
    ("Start the build with make.", "execute_command", {"command": "make"}),
)

_WRAPPING = re.compile(r"(?:\s|,|</?tool_calls?>|```(?:json|tool_call)?|\[TOOL_CALLS\]|<\|python_tag\|>)*")
_XML_CALL = re.compile(r"<function=([\w.-]+)>(.*?)</function>", re.DOTALL)
_XML_ARGUMENT = re.compile(r"<parameter=(\w+)>\n?(.*?)\n?</parameter>", re.DOTALL)
_DECODER = json.JSONDecoder(strict=False)  # small models put real line breaks in strings


def signature(tool: Tool[Any], *, brief: bool) -> str:
    parameters = tool.parameters(brief=brief)
    names = ", ".join(name if name in parameters["required"] else f"{name}?" for name in parameters["properties"])
    return f"{tool.name}({names}): {tool.schema(brief=brief)['function']['description']}"


def describe_tools(tools: Iterable[Tool[Any]], *, brief: bool) -> str:
    lines = []
    for tool in tools:
        properties = tool.parameters(brief=brief)["properties"]
        lines.append(signature(tool, brief=brief))
        lines += [f"  {name}: {entry['description']}" for name, entry in properties.items() if "description" in entry]
    if not lines:
        return ""
    listing = "\n".join(lines + [f"{ANSWER_TOOL}(answer): Give the user your answer, or say what you did"] * brief)
    ending = f"call {ANSWER_TOOL}" if brief else "answer in plain text"
    return (
        f"You have access to the following tools:\n<tools>\n{listing}\n</tools>\n\n"
        "You cannot see or change files except by a tool call. To call a tool, your reply MUST be exactly in this "
        f"format, with no other text:\n{FORM}\nWhen the task is done, {ending}."
    )


def describe_for_guiding(tools: Iterable[Tool[Any]]) -> str:
    lines = [_GUIDED.get(tool.name) or signature(tool, brief=True) for tool in tools]
    if not lines:
        return ""
    examples = (
        f"User: {said}\nYou: {json.dumps({'name': name, 'arguments': given})}" for said, name, given in _EXAMPLES
    )
    lines += [f"{ANSWER_TOOL}(answer): Answer a question, or say what you did", "", "Examples:", *examples]
    return "\n".join(["Each reply of yours is one tool call, as JSON. The tools:", *lines])


def write_calls(calls: Iterable[ToolCall], *, bare: bool = False) -> str:
    listing = [{"name": call.name, "arguments": call.arguments} for call in calls]
    if bare:
        return "\n".join(json.dumps(each, ensure_ascii=False) for each in listing)
    return f"<tool_call>{json.dumps(listing, ensure_ascii=False)}</tool_call>"


def write_results(results: Iterable[tuple[ToolCall, str]]) -> str:
    return "\n".join(f"Result of {call.name}:\n```\n{output}\n```" for call, output in results)


def next_move(call: ToolCall, request: str, *, brief: bool, planning: bool, retry: bool) -> str:
    """What follows the results that a model gets as text. A small one does just as it says."""
    reminder = f"My request was: {one_line(request, 300)}\n" * brief
    in_code = call.name == "execute_python" and call.written
    if planning:
        return f"{reminder}Write the plan with update_plan, once you know enough."
    if retry and call.name != "execute_command":  # whose failure may be the answer
        return f"{reminder}That failed. {'Write corrected code' if in_code else 'Make a corrected tool call'}."
    if call.name == "update_plan":
        return f"{reminder}Now do the next step" + (", with a tool call." if brief else ".")
    if in_code:
        return f"{reminder}If the task is done, reply with FINAL: and the answer. If not, write the next code."
    if brief and call.name in _GUIDED:
        return f"{reminder}If another file needs this change too, call edit_file for it. If not, call {ANSWER_TOOL}."
    if brief:
        return f"{reminder}Call {ANSWER_TOOL} now, unless there is more to do."
    return "If the task is done, tell me the answer in plain words. If not, make the next tool call."


def words_so_far(text: str) -> str:
    """Of a guided model's unfinished reply, what is meant for the user."""
    if begun := _ANSWER_BEGUN.match(text):
        return str(_DECODER.decode(f'{begun[1]}"'))
    return "" if text.lstrip()[:1] in "{" else text


def read_bare_reply(text: str, known: Collection[str]) -> tuple[str, list[RawCall]]:
    """As read_reply, for a model that is told to leave out the tag. An answer that was cut off is still an answer."""
    if not re.match(r'\s*\{\s*"name"\s*:.*"arguments"', text, re.DOTALL):
        return read_reply(text, known)
    said, calls = read_reply(f"<tool_call>{text}", known)
    if any(call.fault for call in calls) and (words := words_so_far(text)):
        return words, []
    return said.removeprefix("<tool_call>"), calls


def read_reply(text: str, known: Collection[str]) -> tuple[str, list[RawCall]]:
    """Its words, or its calls. An answer that comes with other calls is dropped, as it has not seen their results."""
    if tagged := _ANSWER_TAGS.fullmatch(text):
        return tagged[1].strip().removesuffix(f"</{ANSWER_TOOL}>").strip(), []
    calls = read_calls(text, [*known, ANSWER_TOOL])
    real = [call for call in calls if call.name != ANSWER_TOOL or call.fault]
    if real or not calls:
        return ("" if real else text), real
    try:
        [answer] = json.loads(calls[0].arguments).values()
    except (ValueError, AttributeError):
        answer = calls[0].arguments
    if isinstance(answer, list) and len(answer) == 1:
        [answer] = answer
    return (answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)), []


def read_calls(text: str, known: Collection[str]) -> list[RawCall]:
    """The calls of a reply that is nothing but calls. One quoted in an explanation is only an example."""
    # A tag says that a call was meant, so a wrong name or broken JSON earns the model an error that it can act on.
    tagged = text.lstrip().startswith("<tool_call>")
    try:
        calls = list(_calls(text))
    except (ValueError, RecursionError) as error:
        body = text.strip().removeprefix("<tool_call>").removesuffix("</tool_call>")
        name = re.search(r'"name"\s*:\s*"([^"]+)"', body)
        meant = tagged and "</tool_call>" not in body
        return [RawCall(None, name[1], body, fault=str(error))] if meant and name else []
    return calls if tagged or all(call.name in known for call in calls) else []


def ends_with_call(text: str, known: Collection[str]) -> bool:
    """Whether words are followed by a call on a line of its own, which may have been meant."""
    words, tag, rest = text.rpartition("\n<tool_call>")
    return bool(tag and words.count("```") % 2 == 0 and read_calls(tag + rest, known))


def _calls(text: str) -> Iterator[RawCall]:
    position = 0
    while (wrapping := _WRAPPING.match(text, position)) and (position := wrapping.end()) < len(text):
        if xml := _XML_CALL.match(text, position):
            yield RawCall(None, xml[1], json.dumps(dict(_XML_ARGUMENT.findall(xml[2]))))
            position = xml.end()
        else:
            value, position = _DECODER.raw_decode(text, position)
            yield from map(_call, value if isinstance(value, list) else [value])


def _call(value: Any) -> RawCall:
    match value:
        case {"function": dict(inner)}:
            return _call(inner)
        case {"name": str(name), "arguments": given} | {"name": str(name), "parameters": given}:
            if "description" not in value:  # which would make it a tool's schema
                return RawCall(None, name, given if isinstance(given, str) else json.dumps(given))
        case {"tool": str(name), "arguments": given} | {"tool": str(name), "args": given}:
            return RawCall(None, name, json.dumps(given))
    raise ValueError('a call needs "name" and "arguments"')
