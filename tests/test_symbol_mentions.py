"""`@Name` completes a symbol, and attaches its lines."""

import pytest

from support.project import until
from support.screen import opened
from wakeline.core import events as e
from wakeline.core.errors import UsageError

SHAPES = """\
import math


class Circle:
    @property
    def radius(self): ...

    @radius.setter
    def radius(self, value): ...

    def area(self):
        return math.pi


def area(shape): ...
"""


@pytest.fixture
def shapes(project):
    project.write("my shapes/[id].py", SHAPES)
    project.write("square.ts", "export class Square {\n  area() {}\n}\n")
    project.write("doc.js", "const { Circle } = require('shapes');\nclass Doc {\n  param = 1;\n}\n")
    project.write("old.js", "Stack.prototype.push = function () {};\n")


def attached(project):
    return [event.file.name.removeprefix("my shapes/") for event in project.events(e.FileShown)]


def warnings(project):
    return [event.text for event in project.events(e.NoticeShown) if event.level == "warning"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Explain @Circle.", ["[id].py:4-12"]),
        ("Is @Circle.area like (@Square.area), or @area()?", ["[id].py:11-12", "square.ts:2-2", "[id].py:15-15"]),
        (
            'Fix @"my shapes/[id].py#Circle.radius" and @square.ts#Square',
            ["[id].py:5-9", "square.ts:1-3"],
        ),
        ("Fix @Stack.push", ["old.js:1-1"]),
        ("Ask @sam about @param, or see @square.ts#L2 and @Doc.param", ["square.ts:2-2", "doc.js:3-3"]),
    ],
)
@pytest.mark.slow_variants
async def test_a_symbol_attaches_its_lines(project, shapes, text, names):
    await project.ask(text)
    assert (attached(project), warnings(project)) == (names, [])


async def test_a_name_with_many_definitions_or_none_is_not_guessed_at(project, shapes):
    for number in range(4):
        project.write(f"{number}.py", "def main(): ...")
    await project.ask("See @main")
    assert attached(project) == [] and "such as @0.py#main" in warnings(project)[0]
    with pytest.raises(UsageError, match=r"No definition of Round was found in square\.ts\. Nothing was sent"):
        await project.ask("See @square.ts#Round")


async def test_symbols_pass_the_guards_of_their_files(project, tmp_path):
    for name in ("private.py", ".ssh/keys.py", "ignored.py"):
        project.write(name, "class Vault: ...")
    (tmp_path / "outside.py").write_text("class Vault: ...")
    project.write(".gitignore", "ignored.py")
    project.add_rule(r"private\.py", tool="read_file")
    await project.ask("See @Vault and @.ssh/keys.py#Vault")
    assert attached(project) == []
    with pytest.raises(UsageError, match="blocked by your rule"):
        await project.ask("See @private.py#Vault")
    for typed in ("Vau", "private.py#", ".ssh/keys.py#", f"{tmp_path}/outside.py#"):
        assert await project.handle.lookups.symbols(typed) == []


@pytest.mark.slow
async def test_the_app_offers_symbols_beside_files(project, model, shapes):
    project.write("circles.md", "")
    async with opened(project) as screen:
        await screen.type("Fix @circ")
        await screen.shows("circles.md", "class in my shapes/[id].py:4")
        assert screen.place("circles.md")[1] < screen.place("Circle")[1]
        await screen.press("down", "tab")
        await screen.type("and @Square.\t")  # Tab waits for the symbols, where no file is on offer.
        await until(lambda: screen.draft == 'Fix @"my shapes/[id].py#Circle" and @square.ts#Square.area ')
        await screen.press("enter")
        await until(lambda: model.requests)
        assert "return math.pi" in model.last.text and "import math" not in model.last.text
