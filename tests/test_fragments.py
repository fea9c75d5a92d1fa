"""What a small model's code block does to a file, when it holds all of it or only a part."""

import pytest

from wakeline.engine.call_styles.guidance.excerpts import best_excerpt
from wakeline.engine.call_styles.guidance.fragments import merge_fragment

AREA, FIXED = "def area(w, h):\n    return w + h\n", "def area(w, h):\n    return w * h\n"
HALF = "# Keep me.\ndef half(x):\n    return x / 2\n"
MAIN = 'if __name__ == "__main__":\n    print(area(1, 2))\n'
MODULE = f"import math\n\nSIDES = 4\n\n\n{AREA}\n\n{HALF}\n\n{MAIN}"
CWD = "def cwd():\n    return os.getcwd()\n"

PUSH = "    def push(self, x):\n        self.items.append(x)\n"
POP = "    def pop(self):\n        return self.items.pop(0)\n"
PEEK = "    def peek(self):\n        return self.items[-1]\n"
STACK = f"class Stack:\n{PUSH}\n{POP}"

SUM = "function sum(a, b) {\n  return a - b;\n}\n"
SCRIPT = f"const fs = require('fs');\n\n{SUM}\nmodule.exports = {{ sum }};\n"
PROGRAM = "#include <stdio.h>\n\nint twice(int x)\n{\n    return x;\n}\n\nint main(void)\n{\n    return twice(0);\n}\n"
SHEET = "h1 {\n  color: red;\n}\n\np {\n  color: red;\n}\n"
PACKAGE = '{\n  "name": "a",\n  "scripts": {\n    "test": "jest"\n  },\n  "private": true\n}\n'
SETTINGS = "[cache]\ntimeout = 30\n\n[database]\nhost = db\ntimeout = 30\n"


def dedented(text):
    return "".join(line[4:] for line in text.splitlines(keepends=True))


CASES = {
    "a whole file": ("", MODULE, MODULE.replace(AREA, FIXED), MODULE.replace(AREA, FIXED)),
    "a function and its use": ("", MODULE, f"{FIXED}\nx = area(1, 2)\nprint(x)\n", MODULE.replace(AREA, FIXED)),
    "a function that the request compares with another": (
        "Make area like half",
        MODULE,
        FIXED,
        MODULE.replace(AREA, FIXED),
    ),
    "a new function and its import": (
        "",
        MODULE,
        f"import os\n{CWD}",
        f"import os\n{MODULE}".replace(HALF, f"{HALF}\n\n{CWD}"),
    ),
    "a new function beside the only one": ("Add cwd after area", AREA, CWD, f"{AREA}\n\n{CWD}"),
    "a renamed function": ("area -> size", AREA, AREA.replace("area", "size"), AREA.replace("area", "size")),
    "a quotation": ("Fix area", f"{AREA}\n\n{HALF}", AREA, f"{AREA}\n\n{HALF}"),
    "a function that is named, taken out": ("Weg mit half", f"{AREA}\n\n{HALF}", AREA, AREA),
    "one of many, taken out": ("Drop the unused one", MODULE, *[MODULE.replace(f"{HALF}\n\n", "")] * 2),
    "an import, taken out": ("", MODULE, *[MODULE.removeprefix("import math\n\n")] * 2),
    "a method in its class": ("", STACK, f"class Stack:\n{POP.replace('0', '')}", STACK.replace("0", "")),
    "a method alone": ("", STACK, dedented(POP.replace("0", "")), STACK.replace("0", "")),
    "a new method alone": ("", STACK, dedented(PEEK), f"{STACK}\n{PEEK}"),
    "JavaScript": ("", SCRIPT, SUM.replace("-", "+"), SCRIPT.replace("-", "+")),
    "C": ("", PROGRAM, "int twice(int x)\n{\n    return 2 * x;\n}\n", PROGRAM.replace("return x", "return 2 * x")),
    "CSS": ("", SHEET, "p {\n  color: blue;\n}\n", "h1 {\n  color: red;\n}\n\np {\n  color: blue;\n}\n"),
    "a member of JSON": ("", PACKAGE, '"scripts": {\n  "test": "mocha"\n}\n', PACKAGE.replace("jest", "mocha")),
    "a key of JSON, taken out": ("", PACKAGE, *[PACKAGE.replace('  "name": "a",\n', "")] * 2),
    "a section": ("", SETTINGS, "[database]\nhost = db\ntimeout = 60\n", SETTINGS[:-3] + "60\n"),
    "a line more": ("", "*.pyc\nbuild/\n", "*.log\n", "*.pyc\nbuild/\n*.log\n"),
    "a line like another": ("", "*.pyc\nbuild/\n", "*.pyo\n", "*.pyc\nbuild/\n*.pyo\n"),
    "the only line": ("", "1.2.0\n", "1.3.0\n", "1.3.0\n"),
    "a line less": ("", "flask\nsix\nrich\n", "flask\nrich\n", "flask\nrich\n"),
    "one line of many": ("", "a = 1\nb = 2\nc = 3\n", "b = 5\n", "a = 1\nb = 5\nc = 3\n"),
    "prose": ("", "# Old\n\nSome words.\n\nMore.\n", *["# A title\n\nQuite another thing.\n\nMore.\n"] * 2),
    "only comments": ("", "# one\n", "# two\n", "# two\n"),
}


@pytest.mark.parametrize(("asked", "old", "written", "expected"), CASES.values(), ids=CASES)
def test_what_is_left_out_is_kept_unless_that_is_the_change(asked, old, written, expected):
    assert merge_fragment(written, old, asked) == expected


def functions(indent="", first=100, end=200):
    lines = (f"{indent}def step_{number}(x):\n{indent}    return x + {number}\n\n" for number in range(first, end))
    return "".join(lines)


@pytest.mark.parametrize(
    ("text", "topic", "excerpt"),
    [
        (functions(), "step_150 ist falsch", functions("", 150, 152)[:-1]),
        (f"class Steps:\n{functions('    ')}", "mend step_150", functions("    ", 150, 152)[:-1]),
        (
            "".join(f"key_{number} = 0\n" for number in range(100, 500)),
            "key_300",
            "".join(f"key_{number} = 0\n" for number in range(298, 303)),
        ),
    ],
    ids=["function", "method", "setting"],
)
def test_of_a_long_file_the_part_that_matches_is_chosen(text, topic, excerpt):
    assert best_excerpt(text, topic) == (text[: text.index(excerpt)].count("\n") + 1, excerpt)
