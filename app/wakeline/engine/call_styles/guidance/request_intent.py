"""What a request in English asks for, judged by its words. One in another language matches none of them."""

import re
from dataclasses import dataclass
from pathlib import PurePath

_MOST_READ_CHARACTERS = 2000

_CHANGING = "add|bump|change|create|delete|fix|implement|make|refactor|remove|rename|repair|replace|set|update|write"
_FIXING_OR_ADDING = "add|fix|implement|give|repair"
_TAKING_AWAY = r"delet\w+|remov\w+|drop\w*|renam\w+|replac\w+|refactor\w*|rewrit\w+|mov\w+|merg\w+|instead"
_FAILING = r"fail\w*|\w*error|\w*exception|crash\w*"
_LAYOUT = r"\w*spac(es?|ing)|\w*indent\w*|tabs?|align\w*|reformat\w*|pep ?8"

_QUESTION = re.compile(r"(?is)\s*(what|which|where|who|when|why|how|is|are|does|do)\b.*\?\s*")
_ORDER_TO_RUN = re.compile(r"(?i)\s*(please\s+)?(run|execute)\b")
_COMMAND = re.compile(r"\b(?:(?:python3?|node|bash|sh) [\w./-]+\.\w+|pytest|npm test)\b(?! -)")
_FILE_PATH = re.compile(r"(?<![\w./~-])[\w-][\w./-]*\.[a-z]{1,5}\b(?!\()")
_RENAMING = re.compile(r"(?i)\brename\b.*?(?<![\w.])(?P<old_name>\w+)[`'\"()]*(?: (?:in|of) \S+)? to\b")


@dataclass(frozen=True, slots=True, kw_only=True)
class Intent:
    text: str  # The start of the request, from which the rest was judged.
    is_question: bool
    is_about_a_bug: bool
    is_about_layout: bool
    wants_run: bool
    wants_change: bool
    wants_new_file: bool
    wants_tests_changed: bool
    wants_json: bool
    wants_web: bool
    only_fixes_or_adds: bool
    applies_everywhere: bool
    paths: tuple[str, ...]  # The words that look like files, whether or not they exist.
    failing_command: str  # A command that the request says fails, if any.
    old_name: str  # The identifier that is to be renamed, if any.


def read_intent(request: str) -> Intent:
    text = request[:_MOST_READ_CHARACTERS]

    def mentions(words: str) -> bool:
        return bool(re.search(rf"\b(?:{words})\b", text, re.IGNORECASE))

    command = _COMMAND.search(text)
    renaming = _RENAMING.search(text)
    return Intent(
        text=text,
        is_question=bool(_QUESTION.fullmatch(text)),
        is_about_a_bug=mentions(rf"{_FAILING}|bugs?|wrong|incorrect\w*|broken|should"),
        is_about_layout=mentions(_LAYOUT),
        wants_run=bool(_ORDER_TO_RUN.match(text)),
        wants_change=mentions(_CHANGING),
        wants_new_file=mentions("create|write|new"),
        wants_tests_changed=mentions(r"tests?\w*") and not mentions(r"fail\w*|pass\w*"),
        wants_json=mentions("(?:as|in) json"),
        wants_web=mentions("https?|web|online|internet|google|latest|news|look up"),
        only_fixes_or_adds=mentions(_FIXING_OR_ADDING) and not mentions(_TAKING_AWAY),
        applies_everywhere=mentions("everywhere|all|every|both|each|callers?|uses"),
        paths=tuple(dict.fromkeys(_FILE_PATH.findall(text))),
        failing_command=command[0] if command and mentions(_FAILING) else "",
        old_name=renaming["old_name"] if renaming else "",
    )


def names_file(intent: Intent, path: str) -> bool:
    """Tell whether a request holds a file's name, with or without its folder."""
    name = re.escape(PurePath(path).name)
    return bool(re.search(rf"(?<![\w.-]){name}(?![\w-])", intent.text))
