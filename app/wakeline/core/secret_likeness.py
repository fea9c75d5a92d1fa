"""How much a value is like a secret, and so how far it can be masked without garbling ordinary text."""

import re

from wakeline.core.secret_names import is_secret_variable, is_surely_secret, words_in

MARKER = re.compile(r"\[secret:[0-9a-f]{6}\]")
# A value that stands for another: a variable, a template's field, a path, or a filler such as `***`.
REFERENCE = re.compile(
    r"\$[A-Z_][A-Z0-9_]*|\$[A-Za-z_]+|\$\d|%\w+%|%[srv]|%\(\w+\)s|<.*>|\[.*\]|\{.*\}|[\W_xX]*"
    r"|((~|\.\.?)/|/([a-z]+|Users)/)[\w./-]+"
    r"|.*([$#]\{[^}]*+\}|\$\([^)]*+\)|\{\{[^}]*+\}\}|\{\w[\w.]*\}|`[^`]*+`).*"
)
# Words with nothing else but separators between them, as in `database-password`.
WORDS = re.compile(r"(?:[A-Z]?[a-z]++|[A-Z]++)(?:[-_. ](?:[A-Z]?[a-z]++|[A-Z]++))*")

_FILE_PATH = re.compile(r"(?:[\w.@-]++/)++[\w.@-]*\.[a-z][a-z0-9]{1,4}")
_PROSE = re.compile(r"(?:[^\W\d_]|['\u2019,.-])++(?: (?:[^\W\d_]|['\u2019,.?!:…-])++)++")
# One word or several in camel case, and perhaps a number: `cart`, `userProfile`, `sha256`, `hunter2hunter2`.
_READABLE_PART = re.compile(r"(?:[A-Z]?[a-z]{1,14}+|[A-Z]{1,14}+)?(?:\d?[A-Z][a-z]{2,14}+|\d[a-z]{4,14}+)*\d{0,5}")
_UNPRONOUNCEABLE = re.compile(r"[b-df-hj-np-tv-xz]{6}", re.IGNORECASE)
_PLACEHOLDER_WORD = re.compile(r"your|here|example|placeholder|change|changeme|replace|dummy|todo|redacted|xxx+")
_COMMON_WORD = re.compile(
    r"(my|db|app|user|dev|test)?(pass|passwd|password|pwd|pw|secret|token|key)|p|foo|bar|baz|xyz|abc|guest|admin|root"
    r"|user|username|postgres|mysql|redis|test|testing|dev|development|local|default|api|access|auth|jwt|my|db|app"
)
_WELL_KNOWN_PASSWORD = re.compile(rf"({_COMMON_WORD.pattern}|qwerty)[-_@]?(1|12|123|1234|12345|123456)!?", re.I)
_SAYS_IT_IS_SECRET = re.compile(r"^[sr]k[-_]|secret", re.IGNORECASE)
_VERSION_SUFFIX = re.compile(r"[\W_]v\d$")
_NOT_IN_A_LABEL = re.compile(r"[^\w ./:+@-]")

# These are lengths in characters.
SHORTEST_MASKED_ANYWHERE = 6
SURELY_NO_WORD = 12  # A shorter key may be a placeholder, such as "none" or "lm-studio".
_SHORTEST_SECRET = 4
_SHORTEST_DISTINCTIVE = 8  # A shorter run of digits or letters turns up in other text by chance.
_LONGEST_ORDINARY_WORD = 14
_LONGEST_COINCIDENCE = 15  # Longer runs of words do not turn up in other text by chance, unless they are identifiers.


def is_secret_anywhere(name: str, value: str) -> bool:
    """Tell whether the value of a variable with a secret's name can be masked in any text."""
    if could_be_ordinary(value) or not could_be_secret(value):
        return False
    if _repeats_its_name(name, value):
        return False
    return is_surely_secret(name) or not _is_a_label(value)


def could_be_secret(value: str) -> bool:
    """Rule out what is no secret even beside a secret's name: a switch, a reference, a path or a message."""
    if len(value) < _SHORTEST_SECRET or value.lower() in ("true", "false", "null", "none") or MARKER.search(value):
        return False
    return not (REFERENCE.fullmatch(value) or _FILE_PATH.fullmatch(value) or _is_a_message(value))


def could_be_ordinary(value: str) -> bool:
    """Tell whether a value might as well be a word, a number, a path or a placeholder. Masking it would garble code."""
    if len(value) < SHORTEST_MASKED_ANYWHERE:
        return True
    if REFERENCE.fullmatch(value) or MARKER.search(value) or _WELL_KNOWN_PASSWORD.fullmatch(value):
        return True
    if value.isdigit():
        return len(value) < _SHORTEST_DISTINCTIVE or value in "01234567890" or value.endswith("000")
    if not WORDS.fullmatch(value) or _UNPRONOUNCEABLE.search(value.replace("xxx", "")):
        return False
    words = words_in(value)
    if len(words) == 1:
        return len(value) <= _LONGEST_ORDINARY_WORD
    is_code = "." in value and any(map(is_secret_variable, words))  # An example is `form.password`.
    return len(value) < SURELY_NO_WORD or is_placeholder(value) or is_code


def is_placeholder(value: str) -> bool:
    """Tell whether it is what documentation and templates use, such as `postgres` or `your-key-here`."""
    if not WORDS.fullmatch(value):
        return False
    words = words_in(value)
    return any(map(_PLACEHOLDER_WORD.fullmatch, words)) or all(map(_COMMON_WORD.fullmatch, words))


def is_readable(value: str) -> bool:
    """Tell whether it is made of words and small numbers, as what a person writes is and a generated key is not."""
    return all(map(_READABLE_PART.fullmatch, re.split(r"[\W_]+", value))) and not _UNPRONOUNCEABLE.search(value)


def could_be_part_of_a_name(value: str) -> bool:
    """Tell whether a longer identifier might hold it by chance."""
    if len(value) < _SHORTEST_DISTINCTIVE:
        return True
    return is_readable(value) and (len(value) <= _LONGEST_COINCIDENCE or value.isidentifier())


def _repeats_its_name(name: str, value: str) -> bool:
    """Tell whether it is a constant such as `ACCESS_TOKEN = "access_token"`."""
    return is_readable(value) and words_in(value) == words_in(name) and not any(map(str.isdigit, value))


def _is_a_label(value: str) -> bool:
    """Tell whether it is what a program would call a cookie, a stored item or a file."""
    if not is_readable(value) or _SAYS_IT_IS_SECRET.search(value) or _NOT_IN_A_LABEL.search(value):
        return False
    if "/" in value or _PROSE.fullmatch(value):
        return True
    if re.search(r"\d", _VERSION_SUFFIX.sub("", value)):
        return len(value) < SURELY_NO_WORD
    return len(value) <= _LONGEST_COINCIDENCE or "-" not in value


def _is_a_message(value: str) -> bool:
    """Tell a sentence, such as "Password is required", from a passphrase."""
    if not value[0].isupper() or not _PROSE.fullmatch(value):
        return False
    return not value[-1].isalpha() or any(map(is_secret_variable, words_in(value)))
