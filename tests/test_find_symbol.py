"""find_symbol tells a model all that it needs for a rename, and no more than a search may."""

import re

import pytest

from support.script import call, together

CART = '''\
__all__ = ["total"]


def total(items):
    """Return the total of the items."""
    return sum(items)


class Cart:
    def total(self):  # the total
        return total(self.items)
'''
CHECKOUT = """\
from shop.cart import total as add_up
subtotal = 0


@total.register
def pay(cart: "list[total] | None"):
    print("The total is", f"{cart.total()}")
    patch("shop.cart.total")
"""
TOKEN = "sk-ant-" + "madeUp42" * 4


def find(name=None, **arguments):
    return call("find_symbol", name=name, **arguments)


@pytest.fixture
def shop(project):
    project.write("shop/cart.py", CART)
    project.write("shop/checkout.py", CHECKOUT)
    project.write("Till.java", "int subtotal;\nint total() {}\n")


async def test_definitions_and_references_are_enough_to_rename_by(project, shop):
    assert await project.use(find("total")) == (
        "Definitions:\n"
        "shop/cart.py:4-6 function total: def total(items)\n"
        "shop/cart.py:10-11 method Cart.total: def total(self)\n"
        "\n"
        "References (7 lines in 2 files):\n"
        "shop/cart.py\n"
        '1 in __all__: __all__ = ["total"]\n'
        "11 in Cart.total: return total(self.items)\n"
        "shop/checkout.py\n"
        "1: from shop.cart import total as add_up\n"
        "5 in pay: @total.register\n"
        '6 in pay: def pay(cart: "list[total] | None"):\n'
        '7 in pay: print("The total is", f"{cart.total()}")\n'
        '8 in pay: patch("shop.cart.total")\n'
        "\n"
        "As a whole word in other files (only Python, JavaScript, TypeScript, Go and Rust are parsed):\n"
        "Till.java\n"
        "2: int total() {}\n"
        "\n"
        "[Matched by name alone: any other total is included, and no alias is followed.]\n"
        "[Left out, in comments and strings: 2 lines (shop/cart.py:5, shop/cart.py:10). To see them use search_files.]"
    )


async def test_a_method_comes_before_its_namesakes_and_a_miss_gives_near_names(project, model, shop):
    await project.use(together(find("Cart.total"), find("totl"), find("Till.total"), find("total", path="Till.java")))
    method, misspelt, wrong_class, unparsed = (result.split("\n") for result in model.last.results)
    assert method[1:3] == ["shop/cart.py:10-11 method Cart.total: def total(self)", "Others called total:"]
    assert misspelt[1:3] == ["Similar names:", "shop/cart.py:4-6 function total: def total(items)"]
    assert wrong_class[0] == "No definition of Till.total was found."
    assert unparsed[0].startswith("As a whole word")


async def test_a_wrong_call_is_told_what_to_do(project, model, shop):
    project.write("broken.py", "def fine(): pass\n\ndef broken(:\n")
    expected = [
        (find(), "Give a symbol's name"),
        (find("shop/cart.py"), "For an outline give only a file's path"),
        (find(path="Till.java"), "has no outline"),
        (find("total", path="shop/carts.py"), "Did you mean shop/cart.py"),
        (find(path="broken.py"), "1: def fine()"),
        (find(path="broken.py"), "could not be parsed"),
        (find("a+[*"), "No definition"),
    ]
    await project.use(together(*(attempt for attempt, _ in expected)))
    assert [
        result for result, (_, words) in zip(model.last.results, expected, strict=True) if words not in result
    ] == []


async def test_it_keeps_to_what_a_search_may_show(project, model, tmp_path):
    source = f'def needle(key="{TOKEN}"):\n    return needle("{TOKEN}")\n'
    for name in ("open.py", "ignored.py", "blocked/a.py", ".ssh/a.py", "node_modules/a.js", "unread.py", "unsought.py"):
        project.write(name, source)
    project.write(".gitignore", "ignored.py")
    project.write("bundle.js", "needle();" * 1000)
    (tmp_path / "outside.py").write_text(source)
    (project.root / "link.py").symlink_to(tmp_path / "outside.py")
    project.add_rule(r"unread\.py", tool="Read", name="no-reading")
    project.add_rule(r"unsought\.py", tool="search_files", name="no-searching")
    await project.open()
    await project.slash("/blacklist blocked")
    attempts = [find("needle"), find("neddle"), find(path="open.py"), find(path="unread.py"), find(path="unsought.py")]
    await project.use(together(*attempts))
    found, similar, _, unread, unsought = model.last.results
    assert set(re.findall(r"(?m)^\S+\.(?:py|js)", found + similar)) == {"open.py"}
    assert sorted(re.findall(r": (\S+)]", found)) == [".ssh/", "bundle.js", "link.py", "node_modules/"]
    assert "forbids" in unread and "no-searching" in unsought
    assert "madeUp42" not in model.last.text


@pytest.mark.slow
async def test_what_has_no_room_is_named_and_comes_as_the_advice_says(project):
    for number in range(60):
        project.write(f"part{number % 3}/use{number}.py", "print(needle, 'with some words to fill the line')\n" * 20)
    project.write("zz/last.py", "def needle(): pass\n" + "".join(f"def f{n}(a, b): pass\n" for n in range(5000)))
    await project.open(max_tokens=200_000)
    first = await project.use(find("needle"))
    assert "zz/last.py:1 function needle" in first and "Some references" in first and len(first) < 24_000
    seen = set(re.findall(r"(?m)^part\S+", first))
    for folder in re.findall(r"(part\d/) \(\d+ files\)", first):
        seen.update(re.findall(r"(?m)^part\S+", await project.use(find("needle", path=folder))))
    assert len(seen) == 60
    assert re.search(r"\d+: f\d+\n\[Cut before line \d+", await project.use(find(path="zz/last.py")))


@pytest.mark.parametrize(
    ("name", "source", "first_line"),
    [
        ("zz.ts", "class Z {\n  needle(a: number): void {\n  }\n}\n", "Definitions:"),
        ("zz.ts", "interface Z {\n  needle: number;\n}\n", "Definitions:"),
        ("zz.js", "Z.prototype.needle = function () {};\n", "Definitions:"),
        ("zz.rs", 'pub(in crate::a) extern "C" fn needle() {}\n', "Definitions:"),
        ("zz.rs", "static mut needle: u8 = 1;\n", "Definitions:"),
        ("zz.py", "a, needle = 1, 2\n", "No definition of needle was found, but not every file"),
    ],
)
@pytest.mark.slow_variants
async def test_many_uses_do_not_hide_a_definition(project, name, source, first_line):
    for number in range(30):
        project.write(f"use{number}.js", "function f() {\n" + "  needle('with some words to fill it');\n" * 40 + "}\n")
    project.write(name, source)
    assert (await project.use(find("needle"))).startswith(first_line)


@pytest.mark.slow
async def test_a_small_model_is_not_offered_it_and_a_cell_can_call_it(project, model, shop):
    await project.open(max_tokens=8192)
    await project.ask()
    assert "find_symbol" not in model.last.text
    await project.open(agent="codeact", approvals="auto", max_tokens=200_000)
    assert "4-6: def total(items)" in await project.use(
        call("execute_python", code="print(find_symbol(path='shop/cart.py'))")
    )
