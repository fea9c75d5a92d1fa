"""Every built-in tool, in the order that the model sees them."""

from typing import Any

from wakeline.core.tool_traits import ToolTraits
from wakeline.tools.builtin.ask_user import ASK_USER, NODE_QUESTION
from wakeline.tools.builtin.check_job import CHECK_JOB
from wakeline.tools.builtin.delegate import DELEGATE
from wakeline.tools.builtin.edit_file import EDIT_FILE
from wakeline.tools.builtin.execute_command import EXECUTE_COMMAND
from wakeline.tools.builtin.execute_python import EXECUTE_PYTHON
from wakeline.tools.builtin.fetch_url import FETCH_URL
from wakeline.tools.builtin.list_files import LIST_FILES
from wakeline.tools.builtin.node_code import NODE_CODE
from wakeline.tools.builtin.read_file import READ_FILE
from wakeline.tools.builtin.recall_memory import RECALL_MEMORY
from wakeline.tools.builtin.search_files import SEARCH_FILES
from wakeline.tools.builtin.update_memory import UPDATE_MEMORY
from wakeline.tools.builtin.update_plan import UPDATE_PLAN
from wakeline.tools.builtin.use_skill import USE_SKILL
from wakeline.tools.builtin.web_search import WEB_SEARCH
from wakeline.tools.builtin.write_file import WRITE_FILE
from wakeline.tools.tool import Tool

_ALL: list[Tool[Any]] = [
    LIST_FILES,
    SEARCH_FILES,
    READ_FILE,
    WRITE_FILE,
    EDIT_FILE,
    EXECUTE_COMMAND,
    CHECK_JOB,
    EXECUTE_PYTHON,
    WEB_SEARCH,
    FETCH_URL,
    ASK_USER,
    UPDATE_PLAN,
    USE_SKILL,
    DELEGATE,
    RECALL_MEMORY,
    UPDATE_MEMORY,
]
TOOLS = {tool.name: tool for tool in _ALL}
TRAITS = {tool.name: tool.traits for tool in _ALL}
# For a flow's nodes. They go by the names of the tools that they resemble, so that the same rules hold for them.
NODE_TOOLS: dict[str, Tool[Any]] = {tool.name: tool for tool in (NODE_CODE, NODE_QUESTION)}

_USUAL_TRAITS = ToolTraits()


def traits_of(name: str) -> ToolTraits:
    """Return the traits of the built-in tool with this name, or the usual ones for any other tool.

    An executor's tool or a node's that goes by a built-in tool's name is treated as that one is.
    """
    return TRAITS.get(name, _USUAL_TRAITS)
