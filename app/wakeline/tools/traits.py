"""The list of built-in tools, each with its traits, in the order that the model sees them.

To add a tool called `greet`, define `GREET` in `builtin/greet.py` and give it an entry here. The traits are kept apart
from the code so that a conversation can be shown without importing any tool, which is slow.
"""

from wakeline.core.tool_traits import Audience, ToolKind, ToolTraits

_SEARCH_ALIASES = ("Grep", "grep_files", "grep_search", "search_file_content")


def _offers_check_job(audience: Audience) -> bool:
    if audience.small_window:
        return audience.has_jobs
    return not audience.acts_in_code


TRAITS = {
    "list_files": ToolTraits(
        kind=ToolKind.READ,
        verb="List",
        subject="directory_path",
        aliases=("LS", "Glob", "list", "list_dir", "list_directory"),
        hook_arguments={"directory_path": "path"},
    ),
    "search_files": ToolTraits(
        kind=ToolKind.READ,
        verb="Search for",
        subject="pattern",
        aliases=_SEARCH_ALIASES,
        hook_arguments={"file_pattern": "glob"},
    ),
    "find_symbol": ToolTraits(
        kind=ToolKind.READ,
        verb="Find",
        subject="name",
        offered_if=lambda audience: not audience.small_window,
        aliases=("search_files", *_SEARCH_ALIASES),  # It shows the same lines, so the same rules and hooks must hold.
        argument_aliases={"name": ("symbol", "symbol_name", "name_path", "query", "pattern"), "path": ("file",)},
        hook_arguments={"name": "pattern"},
    ),
    "read_file": ToolTraits(
        kind=ToolKind.READ, verb="Read", subject="file_path", aliases=("Read", "NotebookRead", "read_many_files")
    ),
    "write_file": ToolTraits(
        kind=ToolKind.EDIT,
        verb="Write",
        subject="file_path",
        function_only=True,
        aliases=("Write", "edit_source", "apply_patch", "patch"),
        preview_language="diff",
    ),
    "edit_file": ToolTraits(
        kind=ToolKind.EDIT,
        verb="Edit",
        subject="file_path",
        function_only=True,
        aliases=("Edit", "MultiEdit", "NotebookEdit", "replace", "edit_source", "apply_patch", "patch"),
        argument_aliases={"replacement": ("new_string", "new_str", "new_text")},
        hook_arguments={"pattern": "old_string", "replacement": "new_string"},
        preview_language="diff",
    ),
    "apply_patch": ToolTraits(
        kind=ToolKind.EDIT,
        verb="Apply a patch",
        function_only=True,
        argument_aliases={"patch": ("input", "patch_text", "patchText", "diff"), "working_directory": ("workdir",)},
        ignored_arguments=("explanation",),
        hook_arguments={"pattern": "old_string", "replacement": "new_string"},
        stands_for=("edit_file", "write_file"),
        preview_language="diff",
    ),
    "execute_command": ToolTraits(
        kind=ToolKind.SHELL,
        verb="Run",
        subject="command",
        function_only=True,
        aliases=(
            "Bash",
            "shell",
            "run_code",
            "local_shell",
            "shell_command",
            "exec_command",
            "run_shell_command",
            "run_terminal_cmd",
        ),
        argument_aliases={"command": ("cmd",), "background": ("run_in_background",)},
        ignored_arguments=("capture_output", "allow_dangerous"),
        hook_arguments={"background": "run_in_background"},
        approval_title="Run this command",
        preview_language="bash",
    ),
    "check_job": ToolTraits(
        kind=ToolKind.JOB,
        verb="Check job",
        subject="job",
        offered_if=_offers_check_job,
        function_only=True,
        listed_as_function_if=lambda audience: not audience.small_window,
        aliases=("BashOutput", "KillShell"),
        argument_aliases={"job": ("job_id", "id")},
    ),
    "execute_python": ToolTraits(
        kind=ToolKind.PYTHON,
        verb="Python:",
        subject="code",
        opt_in=True,
        aliases=("run_code",),
        approval_title="Run this Python",
        preview_language="python",
        source_argument="code",
    ),
    "web_search": ToolTraits(
        kind=ToolKind.WEB,
        verb="Search the web for",
        subject="query",
        function_only=True,
        aliases=("google_web_search",),
    ),
    "fetch_url": ToolTraits(
        kind=ToolKind.WEB,
        verb="Fetch",
        subject="url",
        function_only=True,
        aliases=("WebFetch",),
        ignored_arguments=("include_binary_preview", "include_full_content"),
    ),
    "ask_user": ToolTraits(
        kind=ToolKind.QUESTION,
        verb="Ask:",
        subject="question",
        for_subagents=False,
        aliases=("AskUserQuestion",),
        keeps_result=True,
    ),
    "update_plan": ToolTraits(
        kind=ToolKind.PLAN,
        verb="Write the plan",
        for_subagents=False,
        offered_if=lambda audience: audience.plan_mode or not audience.small_window,
        aliases=("TodoWrite", "write_todos"),
        argument_aliases={"todos": ("steps", "plan", "items")},
        keeps_result=True,
    ),
    "use_skill": ToolTraits(
        verb="Use the skill",
        subject="name",
        offered_if=lambda audience: audience.has_skills,
        listed_as_function_if=lambda _: False,
        aliases=("Skill",),
        keeps_result=True,
    ),
    "delegate": ToolTraits(
        kind=ToolKind.DELEGATION,
        verb="Delegate to sub-agents",
        for_subagents=False,
        offered_if=lambda audience: not audience.small_window,
        aliases=("Task", "Agent"),
        keeps_result=True,
    ),
    "recall_memory": ToolTraits(verb="Recall", subject="query", offered_if=lambda audience: audience.can_recall),
    "update_memory": ToolTraits(
        verb="Update the memory", opt_in=True, after_conclude=True, aliases=("save_memory",), keeps_result=True
    ),
}

_USUAL_TRAITS = ToolTraits()


def traits_of(name: str) -> ToolTraits:
    """Return the traits of the built-in tool with this name, or the usual ones for any other tool.

    An executor's tool or a node's that goes by a built-in tool's name is treated as that one is.
    """
    return TRAITS.get(name, _USUAL_TRAITS)
