"""Finding @mentions in what the user wrote, and making them."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from wakeline.config.environment import expand_user

_RANGE = r"(?::L?|#L)(\d{1,9})(?::\d{1,9})?(?:-L?(\d{1,9}))?"
_MENTION = re.compile(rf"""(?<![^\s(\["'*])@(?:["“]([^"”\n]+)["”]((?:{_RANGE})?)|((?:\\ |[^\s"“])+))""")
_WITH_RANGE = re.compile(rf"(.+?){_RANGE}")
_CODE = re.compile(r"^[ \t]*```.*?(?:^[ \t]*```|\Z)|`[^`\n]+`", re.DOTALL | re.MULTILINE)
# What follows a decorator or an annotation: its arguments, and then another or a definition.
_DECORATES = re.compile(
    r"[ \t]*\r?\n[+ \t-]*(?:@[\w.]+(?:\(.*)?\s*\n[+ \t-]*){0,8}"
    r"(?:(?:async )?(?:def|fun|func|function) \w+ ?[(\[<]|(?:export )?class \w+\s*[:({<e]"
    r"|(?:public|private|protected) \w)"
)
_PUNCTUATION = ".,;:!?)]}'’…*"


@dataclass(frozen=True, slots=True)
class Mention:
    spellings: tuple[str, ...]  # the path as written, and with less and less of the punctuation after it
    start: int
    end: int
    certain: bool  # that a file is meant, and not a person or a package


def find_mentions(text: str) -> Iterator[Mention]:
    prose = _CODE.sub(lambda code: "`" * len(code[0]), text) if "@" in text else ""
    for match in _MENTION.finditer(prose):
        if match[1]:
            yield Mention((match[1] + match[2],), *match.span(), True)
        elif len(word := match[5].replace("\\ ", " ")) <= 4096 and not _DECORATES.match(prose, match.end()):
            bare = word.removesuffix("'s").rstrip(_PUNCTUATION)
            spellings = [*(word[:end] for end in range(len(word), len(bare), -1)[-4:]), bare]
            like_a_path = re.search(r"^[.~]*/|/$|\.[A-Za-z]\w{0,3}$", split_range(bare)[0]) and "(" not in bare
            if bare:
                yield Mention(tuple(spellings), *match.span(), bool(like_a_path))


def split_range(text: str) -> tuple[str, int, int]:
    """The path, and the first and last line, which are 0 if none are given."""
    match = _WITH_RANGE.fullmatch(text)
    return (match[1], max(int(match[2]), 1), int(match[3] or match[2])) if match else (text, 0, 0)


def mention(path: str) -> str:
    return f'@"{path}"' if re.search(r"\s", path) else f"@{path}"


def dropped_files(pasted: str) -> list[str]:
    """The paths, if that is all it is. Terminals paste a dropped file as its path: plain, quoted or as an address."""
    text = pasted.strip()
    if len(text) > 20_000 or not text.lstrip("'\"").startswith(("/", "~/", "file://")):
        return []
    try:
        readings = [text.splitlines(), shlex.split(text)]
    except ValueError:
        readings = [text.splitlines()]
    for words in readings:
        paths = [unquote(urlsplit(word).path) if word.startswith("file:///") else word for word in words]
        if all(path.startswith(("/", "~/")) and os.path.exists(expand_user(path)) for path in paths):  # noqa: PTH110
            return paths if all(path.count("/") > 1 or path[0] == "~" for path in paths) else []  # /help is a command
    return []
