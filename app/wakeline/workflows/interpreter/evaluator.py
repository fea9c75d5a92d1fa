"""Walking one flow's graph. It is a generator that yields what it needs, so the same results give the same run."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import GeneratorType
from typing import Any

from wakeline.core.json_values import as_object, as_text
from wakeline.core.values import Json
from wakeline.workflows.definition.graph import CODE_TYPES, Node, Pin
from wakeline.workflows.errors import NodeError
from wakeline.workflows.interpreter.needs import Needs, RunChain, YieldControl
from wakeline.workflows.interpreter.node_type import Done, NodeContext, NodeType
from wakeline.workflows.interpreter.run_state import RunState
from wakeline.workflows.interpreter.trail import Trail

MOST_PASSES = 10_000  # of a loop node, or of a cycle of edges

_ABSENT: Any = object()

# The outputs of the pure nodes that have been read for one exec node, and would give the same again. By node id.
_PureCache = dict[str, Json]


@dataclass(slots=True)
class _Frame:
    """A control node whose chain is being run."""

    node: Node
    generator: Needs[Any]  # which goes on when the chain ends
    arrivals: Counter[str] = field(default_factory=Counter)  # at each node where edges meet, in this pass


class Evaluator:
    def __init__(self, run: RunState, node_types: Mapping[str, NodeType], trail: Trail) -> None:
        self._run = run
        self._node_types = node_types
        self._trail = trail
        self._entry = run.node
        self._frames: list[_Frame] = []
        self._arrivals: Counter[str] = Counter()  # as in a frame, but outside any control node
        self._route = ""  # the edge by which the latest exec node was reached

    def execute(self) -> Needs[Json]:
        """Run the flow to its end, and return its output."""
        run = self._run
        node: Node | None = self._entry
        output: Json = {}
        while node or self._frames:
            if node:
                result = yield from self._start(node)
            else:  # A chain has ended, so the control node that began it goes on.
                frame = self._frames.pop()
                run.node = node = frame.node
                result = frame.generator
            if isinstance(result, GeneratorType):
                result = yield from self._advance(node, result)

            if isinstance(result, RunChain):
                self._begin_pass(node, result)
                handle = result.handle
            else:
                done = self._finish(node, result)
                output = done.outputs if done.last is None else done.last
                if done.ends_run:
                    break
                handle = done.next
            self._route = f"{node.id}::{handle}"
            node = node.next.get(handle)
        return output if "success" in output else output | {"success": True}

    def _start(self, node: Node) -> Needs[Any]:
        """Call an exec node's function. Return its result, which is a generator if it needs anything."""
        self._run.node = node
        ways_in = node.edges_in + 1 if node is self._entry else node.edges_in
        if ways_in > 1:  # Every cycle has such a node.
            self._count_arrival(node)
        if self._trail.count_node(self._run.flow.id, node):
            yield YieldControl()
        pins = yield from self._read_pins(node)
        return self._node_types[node.type].function(NodeContext(node, pins, self._run, self._read_pins))

    def _count_arrival(self, node: Node) -> None:
        for depth, frame in enumerate(self._frames):
            if frame.node is node:  # A control node that is reached while it is active begins again.
                del self._frames[depth:]
                break
        arrivals = self._frames[-1].arrivals if self._frames else self._arrivals
        arrivals[node.id] += 1
        if arrivals[node.id] > MOST_PASSES + 1:
            raise NodeError(f"The edges have led back to it {MOST_PASSES:,} times, the limit.")

    def _advance(self, node: Node, generator: Needs[Any]) -> Needs[Any]:
        """Pass a node's needs on until it returns its result, or asks for one of its chains to be run."""
        reply = None
        while True:
            try:
                need = generator.send(reply)
            except StopIteration as end:
                return end.value
            if isinstance(need, RunChain):
                self._frames.append(_Frame(node, generator))
                return need
            reply = yield need

    def _begin_pass(self, node: Node, chain: RunChain) -> None:
        if chain.outputs:
            self._run.outputs[node.id] = chain.outputs
            self._run.carry = as_object(self._run.carry) | chain.outputs

    def _finish(self, node: Node, result: Any) -> Done:
        run = self._run
        only_pin = self._node_types[node.type].output
        if only_pin:
            done = Done({only_pin: result})
        elif isinstance(result, Done):
            done = result
        else:
            done = Done(result)
        run.outputs[node.id] = done.outputs
        self._trail.note_outputs(run.flow.id, node, done.outputs)
        if done.carry is not None:
            run.carry = done.carry
        if variable := node.data.get("outputKey"):
            pin = "output" if node.type in CODE_TYPES else only_pin
            run.write(as_text(variable), done.outputs.get(pin) if pin else done.outputs)
        return done

    def _read_pins(self, node: Node, cache: _PureCache | None = None) -> Needs[Json]:
        """Return the node's inputs: the carry, then what its edges bring, then the defaults of unwired pins."""
        if cache is None:
            cache = {}
        pins: Json = {}
        sources = node.sources
        if node.is_exec:
            pins = dict(as_object(self._run.carry_for(node)))
            pins |= {new: pins[old] for old, new in node.renamed.items() if pins.get(old) not in (None, "")}
            if "inputRouteOverrides" in node.data:
                sources = sources | self._routed_sources(node)
        for pin, source in sources.items():
            value = yield from self._read_output(source, cache)
            if value is _ABSENT:
                pins.pop(pin, None)
            else:
                pins[pin] = value
        for pin, value in node.defaults.items():
            # The default of a pin that the node does not list leaves the carry's value alone.
            if pin not in sources and (pin in node.inputs or pin not in pins):
                pins[pin] = value
        self._run.node = node
        return pins

    def _routed_sources(self, node: Node) -> dict[str, Pin]:
        return {pin: by_route[self._route] for pin, by_route in node.routes.items() if self._route in by_route}

    def _read_output(self, source: Pin, cache: _PureCache) -> Needs[Any]:
        """Return what an exec node last gave on that pin, or work out a pure node."""
        run = self._run
        node_id, pin = source
        node = run.flow.nodes.get(node_id)
        if not node or node.is_exec:
            return run.outputs.get(node_id, {}).get(pin, _ABSENT)
        if node_id in cache:
            return cache[node_id].get(pin, _ABSENT)

        run.node = node
        node_type = self._node_types[node.type]
        draws_before = run.thread.draws
        if self._trail.count_node(run.flow.id, node):
            yield YieldControl()
        pins = yield from self._read_pins(node, cache)
        result = node_type.function(NodeContext(node, pins, run, self._read_pins))
        if isinstance(result, GeneratorType):
            result = yield from result
        if node_type.output:  # The file may have another name for its one pin.
            outputs = dict.fromkeys((node_type.output, *node.outputs[:1]), result)
        else:
            outputs = result.outputs if isinstance(result, Done) else result
        if run.thread.draws == draws_before:  # What depends on a random number is worked out again for each reader.
            cache[node_id] = outputs
        return outputs.get(pin, _ABSENT)
