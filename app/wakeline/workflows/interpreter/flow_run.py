"""One run of one flow. It is a generator that yields whatever it needs, so the same inputs always give the same run."""

from collections import Counter
from dataclasses import dataclass, field
from types import GeneratorType
from typing import TYPE_CHECKING, Any

from wakeline.core.values import Json
from wakeline.workflows.definition.graph import Flow, Node, Pin
from wakeline.workflows.definition.pin_values import NodeError, as_object, as_text, lookup, with_path
from wakeline.workflows.interpreter.needs import Breath, Follow, Needs
from wakeline.workflows.nodes import NODES
from wakeline.workflows.nodes.control import MOST_PASSES
from wakeline.workflows.nodes.node import Done, Use

if TYPE_CHECKING:
    from wakeline.workflows.interpreter.machine import Strand

_ABSENT: Any = object()


@dataclass(slots=True)
class _Frame:
    """A control node whose chain is being run."""

    node: Node
    rest: Needs[Any]
    arrivals: Counter[str] = field(default_factory=Counter)  # at each node where edges meet, in this pass


class Run:
    def __init__(self, strand: "Strand", flow: Flow, entry: Node, run_id: str, variables: Json, session: str) -> None:
        self.strand, self.flow, self.id, self.session = strand, flow, run_id, session
        self.owner = run_id  # whose events of the scope "run" it shares
        self.variables = dict(variables)
        self.carry: Any = {name: value for name, value in variables.items() if not name.startswith("_")}
        self.outputs: dict[str, Json] = {}  # of each exec node, from the last time that it ran
        self.node = self._entry = entry  # the first is the one at work
        self._route = ""  # the edge by which the latest exec node was reached
        self._draws = 0

    def write(self, name: str, value: Any) -> None:
        if not (name := name.strip()) or name.startswith("_"):
            raise NodeError(f"Names that start with _ are reserved: {name}" if name else "The variable has no name.")
        top, dot, rest = name.partition(".")
        self.variables[top] = with_path(self.variables.get(top), rest, value) if dot else value

    def random(self) -> float:
        self._draws += 1
        return self.strand.random.random()

    def new_id(self, kind: str) -> str:
        return self.strand.new_id(kind)

    def execute(self) -> Needs[Json]:
        """Gives the run's output."""
        frames: list[_Frame] = []
        arrivals: Counter[str] = Counter()
        node: Node | None = self._entry
        last: Json = {}
        while node or frames:
            if node:
                self.node = node
                if node.ways_in > (node is not self._entry):  # Every cycle has such a node.
                    self._arrive(node, frames, arrivals)
                if self.strand.count(self, node):
                    yield Breath()
                pins = yield from self.inputs(node)
                result = NODES[node.type].function(Use(node, pins, self))
            else:
                frame = frames.pop()
                self.node, result = (node := frame.node), frame.rest
            if isinstance(rest := result, GeneratorType):
                result = yield from _up_to_a_chain(rest)
            if isinstance(result, Follow):
                frames.append(_Frame(node, rest))
                if result.outputs:
                    self.outputs[node.id], self.carry = result.outputs, as_object(self.carry) | result.outputs
                handle = result.handle
            else:
                done = self._finish(node, result)
                last, handle = done.outputs if done.last is None else done.last, done.next
                if done.ends_run:
                    break
            self._route, node = f"{node.id}::{handle}", node.next.get(handle)
        return last if "success" in last else last | {"success": True}

    def _arrive(self, node: Node, frames: list[_Frame], outermost: Counter[str]) -> None:
        """A control node that is reached while it is active begins again."""
        del frames[next((at for at, frame in enumerate(frames) if frame.node is node), len(frames)) :]
        arrivals = frames[-1].arrivals if frames else outermost
        arrivals[node.id] += 1
        if arrivals[node.id] > MOST_PASSES + 1:
            raise NodeError(f"The edges have led back to it {MOST_PASSES:,} times, the limit.")

    def _finish(self, node: Node, result: Any) -> Done:
        output = NODES[node.type].output
        done = Done({output: result}) if output else result if isinstance(result, Done) else Done(result)
        self.outputs[node.id] = done.outputs
        self.strand.gave(self, node, done.outputs)
        if done.carry is not None:
            self.carry = done.carry
        if name := node.data.get("outputKey"):
            whole = done.outputs.get("output") if node.type in ("code", "function") else done.outputs
            self.write(as_text(name), result if output else whole)
        return done

    def carried_to(self, node: Node) -> Any:
        return lookup(self.variables, as_text(name)) if (name := node.data.get("inputKey")) else self.carry

    def inputs(self, node: Node, known: dict[str, Json] | None = None) -> Needs[Json]:
        """`known` holds the pure nodes that have been read for the same exec node, and would give the same again."""
        pins: Json = {}
        sources = node.sources
        if node.is_exec:
            pins = dict(as_object(self.carried_to(node)))
            pins |= {new: pins[old] for old, new in node.renamed.items() if pins.get(old) not in (None, "")}
            if "inputRouteOverrides" in node.data:
                sources = sources | {pin: by[self._route] for pin, by in node.routes.items() if self._route in by}
        known = {} if known is None else known
        for pin, source in sources.items():
            if (value := (yield from self._read(source, known))) is _ABSENT:
                pins.pop(pin, None)
            else:
                pins[pin] = value
        for pin, value in node.defaults.items():
            if pin not in sources and (pin in node.inputs or pin not in pins):
                pins[pin] = value
        self.node = node
        return pins

    def _read(self, source: Pin, known: dict[str, Json]) -> Needs[Any]:
        node, pin = self.flow.nodes.get(source[0]), source[1]
        if not node or node.is_exec:
            return self.outputs.get(source[0], {}).get(pin, _ABSENT)
        if (outputs := known.get(node.id)) is None:
            self.node, draws, kind = node, self._draws, NODES[node.type]
            if self.strand.count(self, node):
                yield Breath()
            result = kind.function(Use(node, (yield from self.inputs(node, known)), self))
            if isinstance(result, GeneratorType):
                result = yield from result
            if kind.output:  # Under whatever name the file has for its one pin.
                outputs = dict.fromkeys((kind.output, *node.outputs[:1]), result)
            else:
                outputs = result.outputs if isinstance(result, Done) else result
            if draws == self._draws:
                known[node.id] = outputs
        return outputs.get(pin, _ABSENT)


def _up_to_a_chain(rest: Needs[Any]) -> Needs[Any]:
    """Carry a node on until it returns, or asks for one of its chains to be run."""
    result = None
    try:
        while not isinstance(need := rest.send(result), Follow):
            result = yield need
    except StopIteration as end:
        return end.value
    return need
