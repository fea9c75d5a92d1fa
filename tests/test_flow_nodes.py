"""What each type of node gives, and how a flow is evaluated."""

import json
from datetime import datetime

import pytest

from support.flows import Flow, failure_of, output_of, run
from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.host.display.reports import flow_result
from wakeline.workflows.interpreter import trail

PEOPLE = [{"n": "Ann", "age": 3}, {"n": "Bo", "age": 4}, {"n": "Ann", "age": 5}]
PURE = [
    ("concat", {}, {"a": "x", "b": None, "c": ..., "d": 2.0, "e": {"k": True}}, "x  2.0 {'k': True}"),
    ("concat", {"concatConfig": {"separator": "\\n"}}, {"b": 1, "a": 2}, "1\n2"),
    ("concat", {"concatConfig": {"separator": ""}}, {"a": 1, "b": 2}, "12"),
    ("join", {}, {"items": [1, None, "b"]}, "1,,b"),
    ("join", {}, {"items": "solo", "delimiter": "\\t"}, "solo"),
    ("split", {}, {"text": " a, ,b "}, ["a", "b"]),
    ("split", {}, {"text": "a\n\nb\nc", "delimiter": "\\n", "drop_empty": False, "maxsplit": 2}, ["a", "", "b\nc"]),
    ("split", {}, {"text": " a,b", "delimiter": "", "trim": False}, [" a,b"]),
    ("length", {}, {"text": 1234}, 4),
    ("contains", {}, {"text": "Abc", "pattern": "a"}, False),
    ("contains", {}, {"text": "abc", "pattern": ""}, False),
    ("contains", {}, {"text": "abc", "pattern": "bc"}, True),
    ("is_empty_string", {}, {"text": ""}, True),
    ("trim", {}, {"text": " a\n"}, "a"),
    ("lowercase", {}, {"text": "É"}, "é"),
    ("uppercase", {}, {"text": "é"}, "É"),
    ("substring", {}, {"text": "abcdef", "start": 1.0, "end": 3}, "bc"),
    ("substring", {}, {"text": "abcdef", "start": 4}, "ef"),
    ("replace", {}, {"text": "a.a.a", "pattern": ".", "replacement": "-"}, "a-a-a"),
    ("replace", {}, {"text": "a.a.a", "pattern": ".", "replacement": "-", "mode": "first"}, "a-a.a"),
    ("replace", {}, {"text": "a.a.a", "pattern": "a", "mode": 2}, "..a"),
    ("format", {}, {"template": "{n:>4} {{x}} {l[0]}", "values": {"n": "Bo", "l": [7]}}, "  Bo {x} 7"),
    (
        "string_template",
        {},
        {
            "template": '{{ a.b[1] | upper }}/{{no}}/{{o|json}}/{{a.b|join("|")}}/{{a.b|join}}/{{s|trim|what}}',
            "vars": {"a": {"b": ["x", "y"]}, "o": {"z": 1, "é": 2, "a": 3}, "s": " {{s}} "},
        },
        'Y//{"a": 3, "z": 1, "é": 2}/x|y/x, y/{{s}}',
    ),
    ("add", {}, {"a": "2", "b": ...}, 2.0),
    ("subtract", {}, {"a": 3, "b": 1}, 2.0),
    ("multiply", {}, {"a": 3, "b": 1.5}, 4.5),
    ("divide", {}, {"a": 1, "b": 4}, 0.25),
    ("modulo", {}, {"a": 7, "b": 4}, 3.0),
    ("power", {}, {"base": 2, "exp": 5}, 32.0),
    ("abs", {}, {"value": -2}, 2.0),
    ("round", {}, {"value": 1.256, "decimals": 2}, 1.26),
    ("random_int", {}, {"min": 4, "max": 4}, 4),
    ("random_float", {}, {"min": 4, "max": 4}, 4.0),
    ("compare", {}, {"a": "1", "b": 1}, False),
    ("compare", {}, {"a": "1", "op": "<", "b": 2}, False),
    ("compare", {}, {"a": 2, "op": ">=", "b": 2.0}, True),
    ("not", {}, {"value": []}, True),
    ("and", {}, {"a": "x", "b": 0}, False),
    ("or", {}, {"a": "x", "b": 0}, True),
    ("coalesce", {}, {"a": None, "b": "", "c": 1}, ""),
    ("array_length", {}, {"array": "abc"}, 0),
    ("has_tools", {}, {"array": [0]}, True),
    ("array_append", {}, {"array": "a", "item": None}, ["a", None]),
    ("make_array", {}, {"a": 0, "b": None, "c": ..., "d": [1]}, [0, [1]]),
    ("array_concat", {}, {"a": [1], "b": None, "c": 2}, [1, 2]),
    ("array_map", {}, {"items": [*PEOPLE[:2], 9], "key": "n"}, ["Ann", "Bo", 9]),
    ("array_filter", {}, {"items": PEOPLE, "key": "n", "value": "Ann"}, PEOPLE[::2]),
    ("array_dedup", {}, {"array": PEOPLE, "key": "n"}, PEOPLE[:2]),
    ("array_dedup", {}, {"array": [[1], "1", [1], 1]}, [[1], "1", 1]),
    ("get_element", {}, {"array": [1, 2, 3], "index": -1.7}, 3),
    ("get_element", {}, {"array": [1], "index": 1, "default": "none"}, "none"),
    ("get_random_element", {}, {"array": [], "default": 5}, 5),
    ("tools_allowlist", {"literalValue": [" a", "b", "a", ""]}, {}, ["a", "b"]),
    ("literal_number", {"literalValue": 3}, {}, 3),
    ("literal_boolean", {}, {}, False),
    ("get", {}, {"object": {"a": [{"b": 0}]}, "key": "a[0].b", "default": 1}, 0),
    ("get", {}, {"object": '{"a": 2}', "key": "a", "default": 1}, 1),
    ("set", {}, {"object": {"a": {"x": 1}}, "key": "a.result", "value": 2}, {"a": {"x": 1, "result": 2}}),
    ("set", {}, {"key": "result", "value": 2}, {"result": 2}),
    ("merge", {}, {"a": {"result": 1, "x": 1}, "b": {"x": 2}}, {"result": 1, "x": 2}),
    ("make_object", {}, {"result": None, "_hidden": 1, "gone": ...}, {"result": None}),
    ("parse_json", {}, {"text": '```json\n{"result": 1}\n```'}, {"result": 1}),
    ("parse_json", {}, {"text": 'Sure [sic]: {"a": [1]} done'}, {"a": [1]}),
    ("parse_json", {}, {"text": "{'a': [1], 'b': None}"}, {"a": [1], "b": None}),
    ("parse_json", {}, {"text": '{"code": "```py\\n[1]\\n```"}'}, {"code": "```py\n[1]\n```"}),
    ("parse_json", {}, {"text": "3"}, {"value": 3}),
    ("parse_json", {}, {"text": 'Not {"a": [0], ...} but {"a": [1]}'}, {"a": [1]}),
    ("set", {}, {"object": {"a": [{"b": 1}, 2]}, "key": "a.0.b", "value": 9}, {"a": [{"b": 9}, 2]}),
    ("stringify_json", {}, {"value": '{"é":1}'}, '{\n  "é": 1\n}'),
    ("stringify_json", {}, {"value": {"a": [1, 2]}, "mode": "none"}, '{"a": [1, 2]}'),
    ("stringify_json", {}, {"value": {"b": 1, "a": 2}, "indent": 0, "sort_keys": True}, '{"a":2,"b":1}'),
    ("make_context", {}, {"task": "t", "context_extra": {"x": 1}}, {"x": 1, "task": "t", "messages": []}),
    (
        "make_meta",
        {},
        {"model": "m", "provider": "", "extra": {"x": 1}},
        {"schema": "abstractcode.agent.v1.meta", "version": 1, "x": 1, "model": "m"},
    ),
    ("make_scratchpad", {}, {"task": "t", "steps": None}, {"task": "t"}),
    (
        "format_tool_results",
        {},
        {
            "tool_results": [
                {"name": "ls", "arguments": {"p": "."}, "success": True, "output": "a"},
                {"name": "x", "error": "no"},
            ]
        },
        "- ls(.) [SUCCESS] : a\n- x() [FAILURE] : no",
    ),
]


def said(project):
    return flow_result(project.state.flow)["messages"]


async def test_each_pure_node_gives_what_the_format_says(project):
    flow = Flow()
    flow.start >> flow.end(**{f"p{at}": flow(kind, data, **pins) for at, (kind, data, pins, _) in enumerate(PURE)})
    output = await output_of(project, flow)
    got = [(kind, pins, json.dumps(output[f"p{at}"])) for at, (kind, _, pins, _) in enumerate(PURE)]
    assert got == [(kind, pins, json.dumps(expected)) for kind, _, pins, expected in PURE]


@pytest.mark.parametrize(
    ("kind", "pins", "words"),
    [
        ("subtract", {"a": None}, "a must be a number, and is null"),
        ("divide", {"a": 1, "b": 0}, "Division by zero"),
        ("modulo", {"a": 1}, "Division by zero"),
        ("power", {"base": 10, "exp": 1000}, "too large"),
        ("compare", {"op": "=~"}, "no operator"),
        ("parse_json", {"text": " "}, "no text"),
        ("parse_json", {"text": '{"files": ["a]"], "ok": true,}'}, "not JSON"),
        ("parse_json", {"text": 'Here: {"ok": oops, "files": [{"n": 1}], "te'}, "not JSON"),
        ("parse_json", {"text": "1,000"}, "not JSON"),
        ("set", {"object": {"a": [1]}, "key": "a.2", "value": 0}, "no item 2"),
        ("parse_json", {"text": "just words"}, "not JSON: just words"),
        ("format", {"template": "{who}", "values": {}}, "{who} is not among the values"),
        ("format", {"template": "{a.__class__}", "values": {"a": 1}}, "not among the values"),
        ("format", {"template": "{a:>99999999999}", "values": {"a": 1}}, "past the limit"),
        ("format", {"template": "{", "values": {}}, "Single '{'"),
    ],
)
@pytest.mark.slow_variants(every=3)
async def test_a_node_that_fails_fails_the_run_even_inside_a_loop(project, kind, pins, words):
    flow = Flow()
    bad = flow(kind, **pins)
    (flow.start >> (loop := flow("loop", items=[1, 2])))["loop"] >> flow.say(bad)
    loop["done"] >> flow.say("done")
    error = await failure_of(project, flow)
    assert f"sample.json: node {bad.id} ({kind}): " in error and words in error
    assert said(project) == []


async def test_pins_come_from_the_carry_then_edges_then_defaults(project):
    flow = Flow("sample", "carried", "beaten", "unlisted", "lost", usual="default")
    never = flow.say("never")
    end = flow.end(carried=..., beaten="own", usual=..., lost=never.o("message"), unlisted=...)
    end.raw["data"]["pinDefaults"]["lost"] = "unused"
    flow.start >> flow.set("x", 1) >> end
    output = await output_of(project, flow, inputs="carried=1 beaten=2 unlisted=3 lost=4")
    assert output == {"carried": 1, "beaten": "own", "usual": "default", "lost": None, "unlisted": 3, "success": True}


async def test_a_run_without_an_end_node_gives_its_last_result(project):
    flow = Flow()
    flow.start >> flow.set("a.b", 2)
    assert await output_of(project, flow) == {"result": 2, "success": True}
    assert await output_of(project, Flow("bare"), inputs="a=1 _b=2") == {"a": 1, "success": True}


async def test_variables(project):
    flow = Flow("sample", count="many")
    typed = flow.set("flag", ...)
    typed.raw["data"]["inputs"][-1]["type"] = "boolean"
    (
        flow.start
        >> flow.set("a.list", [{"b": 1}])
        >> (before := flow.set("copy", flow.var("a")))
        >> flow("set_var_property", name="a", key="c.d", value=2)
        >> flow("set_vars", updates='{"x.y": 3}')
        >> typed
        >> flow("add_message", {"outputKey": "added"}, content="hello")
        >> flow.end(
            deep=flow.var("a.list.0.b"),
            a=flow.var("a"),
            copy=before.o("value"),
            x=flow.var("x"),
            flag=flow.var("flag"),
            count=flow("var_decl", {"literalValue": {"name": "count", "type": "number", "default": 7}}).o("value"),
            empty=flow("var_decl", {"literalValue": {"name": "none", "type": "array"}}).o("value"),
            named=flow("bool_var", {"literalValue": "flag"}).o("name"),
            role=flow.var("added.message.role"),
            messages=flow("array_map", items=flow("get_context").o("messages"), key="content"),
        )
    )
    assert await output_of(project, flow) == {
        "deep": 1,
        "a": {"list": [{"b": 1}], "c": {"d": 2}},
        "copy": {"list": [{"b": 1}]},
        "x": {"y": 3},
        "flag": False,
        "count": 7,
        "empty": [],
        "named": "flag",
        "role": "user",
        "messages": ["hello"],
        "success": True,
    }
    assert json.loads(await project.slash("/flow vars a.c")) == {"d": 2}


@pytest.mark.parametrize(("name", "words"), [("_temp.x", "reserved"), (" ", "no name")])
async def test_some_variables_cannot_be_written(project, name, words):
    flow = Flow()
    flow.start >> flow.set(name, 1)
    assert words in await failure_of(project, flow)


async def test_loops_branches_and_sequences(project):
    flow = Flow()
    order = flow.start >> flow("parallel")
    order["then:10"] >> (count := flow("for", start=2, end=0, step=-1))
    order["then:2"] >> (each := flow("loop", items=["a", "b", 3]))
    order["then:11"] >> (bodiless := flow("for"))
    bodiless["done"] >> flow.say("bodiless")
    order["completed"] >> flow.say("completed")
    count["loop"] >> flow.say(flow("concat", a=count.o("i"), b=count.o("index")))
    cases = [{"id": "x", "value": "a"}, {"id": "y", "value": "3"}]
    switch = each["loop"] >> flow("switch", {"switchConfig": {"cases": cases}}, value=each.o("item"))
    switch["case:x"] >> flow.say(flow("concat", a=each.o("index"), b=each.o("total")))
    switch["case:y"] >> flow("if", condition=0)["true"]
    switch["default"] >> flow.say("other")
    each["done"] >> flow.say("done")
    await output_of(project, flow)
    assert said(project) == ["0 3", "other", "done", "2.0 0", "1.0 1", "bodiless", "completed"]


async def test_a_while_reads_its_condition_afresh_and_an_end_node_leaves_it(project):
    flow = Flow("sample", n=0)
    loop = flow.start >> flow("while", condition=flow("compare", a=flow.var("n"), op="<", b=3))
    loop["loop"] >> flow.set("n", flow("add", a=flow.var("n"), b=1))
    inner = loop["done"] >> flow("while", condition=True)
    inner["loop"] >> flow.end(n=flow.var("n"), passes=loop.o("index"))
    assert await output_of(project, flow) == {"n": 3.0, "passes": 2, "success": True}


async def test_an_edge_back_to_a_loop_restarts_it_and_a_pin_can_follow_the_edge_taken(project):
    flow = Flow()
    loop, first, again = (
        flow("loop", items=[1, 2]),
        flow("literal_array", {"literalValue": [1, 2]}),
        flow.set("again", True),
    )
    other = flow("literal_array", {"literalValue": [8, 9]})
    source = {"sourceNodeId": other.id, "sourceHandle": "value"}
    loop.raw["data"]["inputRouteOverrides"] = {"items": {f"{again.id}::exec-out": source}}
    flow.edge(first.id, "value", loop.id, "items")
    flow.start >> loop
    (loop["loop"] >> flow.say(loop.o("item")) >> flow("if", condition=flow.var("again")))["false"] >> again >> loop
    await output_of(project, flow)
    assert said(project) == ["1", "8", "9"]


async def test_random_nodes_draw_anew_for_each_reader_and_shared_nodes_are_not_run_twice(project):
    flow = Flow()
    draw, doubled = flow("add", a=flow("random_float")), flow("literal_number", {"literalValue": 1})
    for _ in range(60):
        doubled = flow("add", a=doubled, b=doubled)
    flow.start >> flow.end(a=draw, b=draw, doubled=doubled, now=flow("system_datetime").o("iso"))
    output = await output_of(project, flow)
    assert output["a"] != output["b"] and output["doubled"] == 2.0**60
    assert datetime.fromisoformat(output["now"]).tzinfo


def countdown():
    flow = Flow("countdown", "n")
    test = flow.start >> flow("if", condition=flow("compare", a=flow.start.o("n"), op=">", b=0))
    child = test["true"] >> flow.call("countdown", n=flow("subtract", a=flow.start.o("n"), b=1))
    child >> flow.end(path=flow("concat", a=flow.start.o("n"), b=child.o("path")))
    test["false"] >> flow.end(path="liftoff", result={"path": "hidden"})
    return flow


async def test_a_flow_can_call_itself(project):
    assert (await output_of(project, countdown(), inputs="n=3"))["path"] == "3 2.0 1.0 liftoff"
    assert len({each.result["sub_run_id"] for each in project.events(e.NodeFinished)}) == 3


async def test_a_subflow_gets_its_pins_and_perhaps_the_context_but_gives_none_back(project):
    child = Flow("child")
    (
        child.start
        >> child("add_message", content="the child's")
        >> child.end(all=child.var("context.messages"), a=..., b=...)
    )
    flow = Flow()
    flow.start >> flow("add_message", content="the parent's") >> (alone := flow.call("child"))
    heir = alone >> flow.call("child", input={"a": 1, "b": 1}, b=2, inherit_context=True)
    lengths = {
        name: flow("array_length", array=x)
        for name, x in {"heir": heir.o("all"), "alone": alone.o("all"), "own": flow.var("context.messages")}.items()
    }
    heir >> flow.end(a=heir.o("a"), b=heir.o("b"), carried=alone.o("a"), **lengths)
    project.write("named otherwise.json", child.raw)
    output = await output_of(project, flow, inputs="a=5")
    assert output == {"a": 1, "b": 2, "carried": 5, "heir": 2, "alone": 1, "own": 1, "success": True}


@pytest.mark.slow
async def test_ten_thousand_passes_are_allowed_and_take_few_records(project):
    flow = Flow("sample", "end", n=0)
    loop = flow.start >> flow("for", start=0, end=flow.start.o("end"))
    loop["loop"] >> flow.set("n", flow("add", a=flow.var("n"), b=1))
    assert (await output_of(project, flow, inputs="end=10000"))["success"]
    assert json.loads(await project.slash("/flow vars n")) == 10_000 and len(project.events()) < 20
    assert [step.content for step in project.state.flow.progress] == ["on_flow_start", "for", "set_var ×10,000"]
    assert "stopped after 10,000 passes" in await failure_of(project, flow, inputs="end=10001")


@pytest.mark.slow
async def test_nothing_runs_or_grows_for_ever(project, monkeypatch):
    flow = Flow("spin")
    (flow.start >> flow("while", condition=True))["loop"] >> flow.set("x", 1)
    assert "node n1 (while): It was stopped after 10,000 passes" in await failure_of(project, flow)
    flow = Flow("cycle")
    flow.start >> (again := flow.set("x", 1)) >> flow.set("y", 1) >> again
    assert "node n1 (set_var): The edges have led back to it 10,000 times" in await failure_of(project, flow)
    flow = Flow("deep")
    flow.start >> flow.call("deep")
    assert "deep.json: node n1 (subflow): Subflows are nested 200 deep" in await failure_of(project, flow)
    for kind in ("concat", "make_array"):
        flow = Flow("grow", x="x")
        loop = flow.start >> flow("for", start=0, end=60)
        loop["loop"] >> flow.set("x", flow(kind, a=flow.var("x"), b=flow.var("x")))
        loop["done"] >> flow.say(flow.var("x"))
        assert "grown past the limit" in await failure_of(project, flow)
    monkeypatch.setattr(trail, "MOST_NODES", 5000)
    flow = Flow("nested")
    ((flow.start >> flow("for", start=0, end=9000))["loop"] >> flow("for", start=0, end=9000))["loop"] >> flow.set(
        "x", 1
    )
    assert "5,000 nodes' work" in await failure_of(project, flow)


async def test_files_as_the_editor_has_saved_them_over_time(project):
    flow = Flow()
    text = flow("literal_string", {"literalValue": "hi"})
    upper = flow.start >> flow("uppercase", text=text)
    end = upper >> flow.end(response=upper)
    end.raw["type"] = "NodeType.ON_FLOW_END"
    flow("generate_image")
    flow.raw["edges"] += [{"source": "n0", "target": "n1"}, dict(flow.raw["edges"][0]), {"source": "gone"}]
    for entry in (text.id, end.id, None):
        flow.raw["entryNode"] = entry
        assert (await output_of(project, flow))["response"] == "HI"


def broken():
    flow = Flow()
    one, other = flow("trim"), flow("trim")
    one.wire(text=other), other.wire(text=one)
    flow.start >> flow("teleport") >> flow("memory_kg_query") >> flow.call("nowhere") >> flow.code("return (")
    flow.start >> (twice := flow.say(one))
    flow.edge(other.id, "result", twice.id, "message")
    return flow


async def test_a_flow_that_cannot_run_is_refused_with_every_problem(project, cli):
    path = broken().save(project)
    project.write("half.json", '{"id": "nowhere", ')
    code, out, err = await cli("flow", "check", path)
    assert (code, out) == (2, "")
    for words in (
        "node n0 (on_flow_start): exec-out has two edges",
        "node n7 (answer_user): its pin message has two edges",
        "node n3 (teleport): wakeline does not know this type",
        "node n4 (memory_kg_query): wakeline has no knowledge-graph nodes",
        "node n6 (code): its code is not valid Python",
        "node n1 (trim): it is in a cycle of pure nodes: n1 → n2 → n1",
        "node n5 (subflow): its subflow nowhere cannot be loaded",
    ):
        assert f"{path}: {words}" in err
    assert "half.json is not valid JSON" in err
    with pytest.raises(UsageError):
        await run(project, broken())
    assert not project.session.journal.stored


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"id": "x",\n "nodes": [}', "not valid JSON: Invalid value at line 2"),
        ("[]", "is not a flow"),
        ('{"nodes": []}', 'no "id"'),
        ('{"id": "x", "nodes": []}', "no node to start from"),
        ('{"id": "x", "nodes": [3, {"id": "a"}], "edges": [7]}', "node a has no type"),
        (" " * 5_000_001, "over the limit of 5 MB"),
    ],
    ids=range(6),
)
async def test_a_file_that_is_no_flow_is_named(project, cli, content, words):
    code, _, err = await cli("flow", "run", str(project.write("bad.json", content)))
    assert code == 2 and "bad.json" in err and words in err


async def test_an_input_key_replaces_the_carry_of_an_end_node_and_of_a_subflow(project):
    child, flow = Flow("child"), Flow("parent", "x", "v")
    child.start >> child("on_flow_end", {"inputKey": "k"})
    called = flow.start >> flow("subflow", {"subflowId": "child", "inputKey": "v"})
    called >> flow.end(got=called.o("output"))
    output = await output_of(project, flow, child, inputs="""x=1 'v={"k": {"deep": 2}}'""")
    assert output["got"] == {"deep": 2, "success": True}


async def test_old_pins_are_filled_from_the_carry_and_an_input_called_model_is_the_users(project, model):
    flow = Flow("old", "task", "prompt", "max_output_tokens", "model")
    flow.start >> flow("llm_call", task=..., max_output_tokens=...) >> flow.end(car=flow.start.o("model"))
    output = await output_of(project, flow, inputs="task=Mine prompt=Other max_output_tokens=77 model=Corolla")
    assert output["car"] == "Corolla" and model.last.messages[-1]["content"] == "Mine"
    assert (model.last.body["model"], model.last.body["max_tokens"]) == ("scripted", 77)


async def test_a_listener_in_a_subflow_is_warned_of(project, cli):
    child, flow = Flow("child"), Flow("parent")
    child("on_event") >> child.say("Heard")
    flow.start >> flow.call("child")
    child.save(project)
    assert "only the root flow's nodes listen" in (await cli("flow", "check", flow.save(project)))[2]
