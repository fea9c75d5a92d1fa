"""A small model's first reply to a message says what the user needs. Its later replies are held to that.

Offered its tools at once, it edits a file in answer to a question. Shown only the message, it tells them apart.
"""

import re
from typing import cast, get_args

from wakeline.core import events as e
from wakeline.core.values import Json
from wakeline.engine.call_styles.guidance.call_schemas import closed_object
from wakeline.engine.call_styles.guidance.turn_history import events_of_request
from wakeline.engine.call_styles.text_writer import write_need
from wakeline.engine.runtime import Runtime

NEED_SCHEMA: Json = closed_object({"need": {"enum": list(get_args(e.Need))}}, required=["need"])

_NEED_REPLY = re.compile(rf'\s*\{{\s*"need"\s*:\s*"({"|".join(get_args(e.Need))})"\s*\}}\s*')
_EXAMPLES: dict[str, e.Need] = {
    "Make the title in page.html bold.": "edit",
    "Where is the logo loaded?": "information",
    "the menu opens twice when i click it": "edit",
    "Which library draws the charts?": "information",
    "Start the build with make.": "execution",
    "Describe how queue.go works, without touching it.": "information",
    "Why is the clock late? Could you mend it?": "edit",
    "¿Cuántos idiomas admite la tienda?": "information",
    "Peux-tu agrandir le bouton ?": "edit",
    "Cover the empty queue with a unit test.": "new test",
    "menu_spec.rb has to go green again": "edit",
    "launch the unit tests": "execution",
    "What does the --dry flag do?": "information",
    "Write a helper that reverses a list.": "edit",
}


def read_need(text: str) -> e.Need | None:
    match = _NEED_REPLY.fullmatch(text)
    return cast(e.Need, match[1]) if match else None


def describe_needs() -> str:
    """Return the part of the system prompt that asks for this reply."""
    examples = "\n".join(f"User: {message}\nYou: {write_need(need)}" for message, need in _EXAMPLES.items())
    return (
        "First say what the user wants: information, an edit of their files, a new test, or the execution of a "
        "program.\n\n"
        f"Examples:\n{examples}"
    )


def awaits_need(runtime: Runtime) -> bool:
    """Tell whether the next reply is the one that says what the user needs."""
    state = runtime.state
    if not state.turn or state.turn.concluding or (state.planning and not runtime.thread):
        return False
    return not any(isinstance(event, e.ModelReplied) for event in events_of_request(state))
