"""Data files that are templates, such as Helm's, Jinja's or Maven's, and become valid only when they are filled in."""

import re

_PLACEHOLDER = re.compile(r'(?<!\$)\{\{(?!\s*")[^\n]*?\}\}|<%=[^\n]*?%>|\$\{(?!\{)[^\n}]*\}|@[\w.-]+@')
# These add or leave out whole lines, or run over several.
_CHANGES_THE_LAYOUT = re.compile(
    r'\{%|<%(?!=)|\{\{-|^[ \t]*(?:- )?(?:\{\{(?!\s*")|<%)|(?<!\$)\{\{[^\n]*indent \d|(?<!\$)\{\{(?!\s*")[^\n}]*$'
    r"|^%(?!YAML|TAG)",
    re.MULTILINE,
)


def filled_in(text: str) -> str | None:
    """Return the text with a number for each placeholder, or None if there is no telling what it becomes."""
    return None if _CHANGES_THE_LAYOUT.search(text) else _PLACEHOLDER.sub("0", text)
