"""A conversation as one HTML page, which has no script and loads nothing.

The page is built as a tree, in which text is never anything but a leaf. Only `_html` makes markup, and it escapes every
leaf. The page's own policy forbids scripts and requests too.
"""

import hashlib
from base64 import b64encode
from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files
from typing import assert_never

from wakeline.core.diffs import split_diffs
from wakeline.core.state import State
from wakeline.core.text import count, for_terminal, revealed, to_json
from wakeline.core.values import Json
from wakeline.host.display import markup
from wakeline.host.display.items import OUTCOME_WORDS, Call, Item, Message, Notice, Receipt, Reply
from wakeline.host.display.liveness import Liveness
from wakeline.host.display.markup import Tree
from wakeline.host.display.reports import local_time, usage_line
from wakeline.host.handover.images import media_types

_WITHOUT_END_TAG = ("br", "hr", "img", "meta")


def page_of(state: State, items: Sequence[Item], images: Mapping[str, bytes], liveness: Liveness) -> str:
    """Return the page. `images` has the contents of the conversation's images, by digest."""
    addresses = {
        digest: f"data:{media_type};base64,{b64encode(images[digest]).decode()}"
        for digest, media_type in media_types(images).items()
    }
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    title = revealed(state.name or state.title, inline=True) or "A wakeline session"
    head = [
        ["meta", {"charset": "utf-8"}],
        ["meta", {"http-equiv": "Content-Security-Policy", "content": _policy(style)}],
        ["meta", {"name": "viewport", "content": "width=device-width, initial-scale=1"}],
        ["meta", {"name": "referrer", "content": "no-referrer"}],
        ["title", {}, title],
    ]
    header = ["header", {}, ["h1", {}, title], ["p", {}, _facts(state)]]
    main = ["main", {}, *(part for item in items for part in _draw(item, addresses, liveness))]
    return "\n".join(
        [
            "<!doctype html>",
            "<html><head>",
            *map(_html, head),
            f"<style>{style}</style>",
            "</head>",
            _html(["body", {}, header, main]),
            "</html>",
        ]
    )


def _policy(style: str) -> str:
    style_hash = b64encode(hashlib.sha256(style.encode()).digest()).decode()
    return f"default-src 'none'; style-src 'sha256-{style_hash}'; img-src data:; base-uri 'none'; form-action 'none'"


def _html(tree: Tree) -> str:
    """Write a tree as HTML. This does not recurse, since Markdown can nest emphasis without limit."""
    pieces = []
    open_elements = [(iter([tree]), "")]  # Each has its children that are still to be written, and its end tag.
    while open_elements:
        children, end_tag = open_elements[-1]
        child = next(children, None)
        if child is None:
            pieces.append(end_tag)
            open_elements.pop()
        elif isinstance(child, str):
            pieces.append(escape(for_terminal(child), quote=False))
        else:
            tag, attributes, *grandchildren = child
            pieces.append(_start_tag(tag, attributes))
            open_elements.append((iter(grandchildren), "" if tag in _WITHOUT_END_TAG else f"</{tag}>"))
    return "".join(pieces)


def _start_tag(tag: str, attributes: Json) -> str:
    if tag == "a":  # A link's words can pose as another address, so the true one shows when it is pointed at.
        attributes = {**attributes, "title": attributes["href"]}
    written = "".join(f' {name}="{escape(for_terminal(str(value)))}"' for name, value in attributes.items())
    return f"<{tag}{written}>"


def _facts(state: State) -> str:
    has_usage = state.usage.input_tokens or state.usage.output_tokens
    facts = [
        "wakeline",
        local_time(state.created, "%Y-%m-%d %H:%M %Z") if state.created else "",
        state.settings.model_name,
        count(state.turns, "turn"),
        usage_line(state.usage) if has_usage else "",
    ]
    return " · ".join(filter(None, facts))


def _draw(item: Item, image_addresses: Mapping[str, str], liveness: Liveness) -> list[Tree]:
    match item:
        case Message():
            return [_draw_message(item, image_addresses)]
        case Reply():
            return _draw_reply(item)
        case Call():
            return [_draw_call(item, liveness)]
        case Notice():
            return [["p", {"class": f"notice plain {item.level}"}, item.text]]
        case Receipt():
            return [["p", {"class": "receipt plain"}, item.text]]
        case _:
            assert_never(item)


def _draw_message(message: Message, image_addresses: Mapping[str, str]) -> Tree:
    text = ["p", {"class": "plain", "dir": "auto"}, message.text]
    section: Tree = ["section", {"class": "message", "aria-label": "User"}, text]
    for image in message.images:
        if image.blob in image_addresses:
            section.append(["img", {"src": image_addresses[image.blob], "alt": image.name}])
        else:
            section.append(["p", {"class": "notice"}, f"The image {image.name} was lost."])
    return section


def _draw_reply(reply: Reply) -> list[Tree]:
    parts: list[Tree] = []
    if reply.reasoning:
        label = f"Reasoning ({count(len(reply.reasoning.split()), 'word')})"
        text = ["p", {"class": "plain"}, reply.reasoning.strip()]
        parts.append(["details", {"class": "reasoning"}, ["summary", {}, label], text])
    if reply.text.strip():
        parts.append(["section", {"class": "reply", "aria-label": "Model", "dir": "auto"}, markup.markdown(reply.text)])
    if reply.stage == "cut":
        parts.append(["p", {"class": "notice warning"}, "The reply was cut off."])
    return parts


def _draw_call(call: Call, liveness: Liveness) -> Tree:
    stage = liveness.stage(call)
    summary = [
        "summary",
        {},
        ["span", {"class": "title"}, revealed(call.title, inline=True)],
        ["span", {"class": f"stage {stage}"}, OUTCOME_WORDS.get(stage, stage)],
    ]
    attributes = {"class": "call nested" if call.nested else "call"}
    if call.is_question:  # Its result is what the user said.
        attributes["open"] = ""
    return ["details", attributes, summary, *_details_of(call)]


def _details_of(call: Call) -> list[Tree]:
    """Return what a call unfolds to. An edit's diff says all that its arguments do."""
    has_only_a_command = call.arguments.keys() == {"command"}
    main_argument = call.arguments.get("command" if has_only_a_command else call.main_argument)
    if call.diff:
        details = [markup.diff(diff) for diff in split_diffs(call.diff)]
    elif isinstance(main_argument, str):
        details = [markup.code(main_argument)]
    elif call.arguments and not call.is_question:
        details = [markup.code(to_json(call.arguments, indent=2), "json")]
    else:
        details = []
    if call.output:
        details.append(["pre", {"class": "output"}, ["code", {}, call.output]])
    return details
