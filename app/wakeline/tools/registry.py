"""Every built-in tool, in the order that the model sees them."""

from typing import Any

from wakeline.tools.ask_user import ASK_USER
from wakeline.tools.edit_file import EDIT_FILE
from wakeline.tools.execute_command import EXECUTE_COMMAND
from wakeline.tools.fetch_url import FETCH_URL
from wakeline.tools.list_files import LIST_FILES
from wakeline.tools.read_file import READ_FILE
from wakeline.tools.search_files import SEARCH_FILES
from wakeline.tools.tool import Tool
from wakeline.tools.web_search import WEB_SEARCH
from wakeline.tools.write_file import WRITE_FILE

_ALL: list[Tool[Any]] = [
    LIST_FILES,
    SEARCH_FILES,
    READ_FILE,
    WRITE_FILE,
    EDIT_FILE,
    EXECUTE_COMMAND,
    WEB_SEARCH,
    FETCH_URL,
    ASK_USER,
]
TOOLS = {tool.name: tool for tool in _ALL}
