"""What counts as a definition and as a reference, in each language that we parse."""

import pytest

from support.script import call, together

PYTHON = '''\
"""Shapes, each with an area."""
__all__ = ["Circle", "area"]
type Size[T] = int
WIDTH, HEIGHT = 3, 4
if WIDTH:
    UNIT = "cm"


@dataclass
class Circle(Shape):  # round
    radius: float = 1

    def __init__(self):
        self.cache = {}
        self.cache = None

    @property
    async def area(
        self,
        scale: int = 1,
    ) -> float:
        local = 3
        return local
'''
TYPESCRIPT = """\
export const LIMIT = 3, { left, top: up } = box;
/** Adds. */
export const add = (a: number, b: number): number => {
  const local = a;
  return local + b;
};
export default class Cart<T> extends Base {
  #items = [];
  onClick = () => 1;
  constructor(private store: Store, readonly tax: number) {}
  @logged
  total(): number { return 0; }
}
export interface Item { price: number; label(): string }
type Id = string | number;
namespace Shop {
  export enum Size { Small, Large = 2 }
}
"""
JAVASCRIPT = """\
var { local } = require("cache").parts;
function* walk(tree) {}
Stack.prototype.push = function (item) {};
const api = {
  fetch: async (url) => url,
};
class View { shown = true; render() { this.node = 1; } }
exports.SIZES = { small: 1 };
const mixin = (base) => class Sized extends base { grow() {} };
"""
GO = """\
package stack

const (
\tSmall = iota
\tLarge
)

var ErrEmpty = errors.New("empty")

// Stack holds items.
type Stack[T any] struct {
\titems []T
}

type Pusher interface {
\tPush(item int)
}

type ID = string

func (s *Stack[T]) Push(item T) {
\tvar local int
}
"""
RUST = """\
const LIMIT: u8 = 3;
/// A stack.
#[derive(Debug)]
pub struct Stack<T> {
    items: Vec<T>,
}
enum Size { Small }
trait Push { fn push(&mut self); }
impl<T> Push for crate::Stack<T> {
    fn push(&mut self) { println!("{LIMIT} is the LIMIT"); }
}
macro_rules! stack { () => {} }
mod tests { fn empty() {} }
"""
CASES = {
    "shapes.py": (
        PYTHON,
        {
            "Size": "3 type Size: type Size[T] = int",
            "HEIGHT": "4 variable HEIGHT: WIDTH, HEIGHT = 3, 4",
            "UNIT": '6 variable UNIT: UNIT = "cm"',
            "Circle": "9-23 class Circle: class Circle(Shape)",
            "radius": "11 field Circle.radius: radius: float = 1",
            "cache": "14 attribute Circle.cache: self.cache = {}",
            "shapes.Circle.area": "17-23 method Circle.area: async def area(self, scale: int = 1) -> float",
        },
    ),
    "cart.ts": (
        TYPESCRIPT,
        {
            "up": "1 variable up: { left, top: up } = box",
            "add": "2-6 function add: export const add = (a: number, b: number): number =>",
            "Cart": "7-13 class Cart: export default class Cart<T> extends Base",
            "Cart.#items": "8 field Cart.#items: #items = []",
            "onClick": "9 method Cart.onClick: onClick = () =>",
            "store": "10 attribute Cart.store: private store: Store",
            "this.tax": "10 attribute Cart.tax: readonly tax: number",
            "total()": "11-12 method Cart.total: total(): number",
            "price": "14 field Item.price: price: number",
            "Item.label": "14 method Item.label: label(): string",
            "Id": "15 type Id: type Id = string | number;",
            "Large": "17 member Shop.Size.Large: Large = 2",
        },
    ),
    "view.jsx": (
        JAVASCRIPT,
        {
            "walk": "2 function walk: function* walk(tree)",
            "Stack.push": "3 function Stack.push: Stack.prototype.push = function (item)",
            "Stack.prototype.push": "3 function Stack.push: Stack.prototype.push = function (item)",
            "SIZES": "8 variable SIZES: exports.SIZES = { small: 1 }",
            "Sized.grow": "9 method mixin.Sized.grow: grow()",
            "fetch": "5 method api.fetch: fetch: async (url) =>",
            "shown": "7 field View.shown: shown = true",
            "node": "7 attribute View.node: this.node = 1",
        },
    ),
    "stack.go": (
        GO,
        {
            "Large": "5 constant Large: Large",
            "ErrEmpty": '8 variable ErrEmpty: var ErrEmpty = errors.New("empty")',
            "Stack": "10-13 struct Stack: type Stack[T any] struct {",
            "items": "12 field Stack.items: items []T",
            "Pusher.Push": "16 method Pusher.Push: Push(item int)",
            "ID": "19 type ID: type ID = string",
            "(*Stack[T]).Push": "21-23 method Stack.Push: func (s *Stack[T]) Push(item T)",
            "func (s *Stack) Push(item)": "21-23 method Stack.Push: func (s *Stack[T]) Push(item T)",
            "Stack.Push": "21-23 method Stack.Push: func (s *Stack[T]) Push(item T)",
        },
    ),
    "stack.rs": (
        RUST,
        {
            "LIMIT": "1 constant LIMIT: const LIMIT: u8 = 3;",
            "Stack": "2-6 struct Stack: pub struct Stack<T>",
            "Size::Small": "7 member Size.Small: Small",
            "Push::push": "8 method Push.push: fn push(&mut self);",
            "Stack::push": "10 method Stack.push: fn push(&mut self)",
            "Stack<T>::push": "10 method Stack.push: fn push(&mut self)",
            "stack!": "12 macro stack: macro_rules! stack { () => {} }",
            "empty": "13 function tests.empty: fn empty()",
        },
    ),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow_variants
async def test_each_kind_of_definition_is_found_with_its_lines_and_signature(project, model, name):
    source, expected = CASES[name]
    project.write(name, source)
    await project.use(together(*(call("find_symbol", name=symbol) for symbol in [*expected, "local"])))
    *results, local = model.last.results
    found = [result.split("\n")[1].removeprefix(f"{name}:") for result in results]
    assert dict(zip(expected, found, strict=True)) == expected
    assert local.startswith("No definition of local")


async def test_an_outline_gives_the_lines_to_read(project):
    project.write("shapes.py", "\ufeff" + PYTHON.replace("\n", "\r\n"))
    assert await project.use(call("find_symbol", path="shapes.py")) == (
        "shapes.py has 23 lines:\n"
        '2: __all__ = ["Circle", "area"]\n'
        "3: type Size[T] = int\n"
        "4: WIDTH, HEIGHT = 3, 4\n"
        '6: UNIT = "cm"\n'
        "9-23: class Circle(Shape)\n"
        "  11: radius: float = 1\n"
        "  13-15: def __init__(self)\n"
        "  17-23: async def area(self, scale: int = 1) -> float"
    )


@pytest.mark.slow
async def test_code_inside_strings_is_a_reference_and_prose_is_not(project):
    project.write("a.tsx", "const $n = 1;\n`${n}`;\n<b>n</b>;\n`the n`;\n<n.Item />;\nuse({ n });\n/n/;\n")
    project.write("b.rs", 'fn f() {\n  println!("is {n:?}");\n  println!("the n");\n  vec![n];\n}\n')
    found = await project.use(call("find_symbol", name="n"))
    assert [line.split()[0].rstrip(":") for line in found.split("\n")[3:10]] == [
        "a.tsx",
        "2",
        "5",
        "6",
        "b.rs",
        "2",
        "4",
    ]
    assert "4 lines (a.tsx:3, a.tsx:4, a.tsx:7, b.rs:3)" in found
