"""Writing flows in a few lines."""

from dataclasses import dataclass

from wakeline.workflows.definition.graph import AGENT_INTERFACE
from wakeline.workflows.nodes import NODES


@dataclass(frozen=True)
class Output:
    node: "Node"
    pin: str


class Node:
    """`a >> b` is an execution edge, as is `a["true"] >> b`. `a.o("pin")` is an output, and `a` alone its usual one."""

    def __init__(self, flow, raw, handle="exec-out"):
        self.flow, self.raw, self.id, self.handle = flow, raw, raw["id"], handle

    def __getitem__(self, handle):
        return Node(self.flow, self.raw, handle)

    def __rshift__(self, other):
        self.flow.edge(self.id, self.handle, other.id, "exec-in")
        return other

    def o(self, pin):
        return Output(self, pin)

    def wire(self, **pins):
        for pin, value in pins.items():
            self.raw["data"]["inputs"].append({"id": pin, "label": pin, "type": "any"})
            value = value.o(NODES[value.raw["type"]].output or "result") if isinstance(value, Node) else value
            if isinstance(value, Output):
                self.flow.edge(value.node.id, value.pin, self.id, pin)
            elif value is not ...:
                self.raw["data"]["pinDefaults"][pin] = value
        return self


class Flow:
    def __init__(self, flow_id="sample", *pins, agent=False, **defaults):
        """It begins with a start node that has those pins."""
        interfaces = [AGENT_INTERFACE] if agent else []
        self.raw = {"id": flow_id, "name": flow_id, "interfaces": interfaces, "nodes": [], "edges": []}
        self.start = self("on_flow_start", {"pinDefaults": defaults}, outputs=[*pins, *defaults])

    def __call__(self, kind, data=None, /, outputs=(), **pins):
        """A pin's value is an output to wire it to, a default, or `...` for neither."""
        execution = [{"id": "exec-in", "type": "execution"}] if kind not in NODES or NODES[kind].is_exec else []
        listed = {"inputs": execution, "outputs": [{"id": pin, "type": "any"} for pin in outputs], "pinDefaults": {}}
        raw = {"id": f"n{len(self.raw['nodes'])}", "type": kind, "data": listed | (data or {})}
        self.raw["nodes"].append(raw)
        return Node(self, raw).wire(**pins)

    def edge(self, source, output, target, pin):
        self.raw["edges"].append({"source": source, "sourceHandle": output, "target": target, "targetHandle": pin})

    def say(self, message):
        return self("answer_user", message=message)

    def end(self, **pins):
        return self("on_flow_end", **pins)

    def var(self, name):
        return self("get_var", name=name)

    def set(self, name, value):
        return self("set_var", name=name, value=value)

    def call(self, subflow, **pins):
        return self("subflow", {"subflowId": subflow}, **pins)

    def code(self, body, **pins):
        return self("code", {"codeBody": body}, **pins)

    def save(self, project, folder=""):
        return str(project.write(f"{folder}{self.raw['id']}.json", self.raw))


async def run(project, flow, *subflows, inputs=""):
    """Gives the turn, once it has ended or waits."""
    for each in subflows:
        each.save(project)
    await project.slash(f"/flow run '{flow.save(project)}' {inputs}")
    return await project.settled()


async def output_of(project, flow, *subflows, inputs=""):
    turn = await run(project, flow, *subflows, inputs=inputs)
    assert turn.status == "completed", turn.error
    return turn.flow.finished.output


async def failure_of(project, flow, *subflows, inputs=""):
    turn = await run(project, flow, *subflows, inputs=inputs)
    assert turn.status == "failed"
    return turn.error
