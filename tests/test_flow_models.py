"""Nodes that call models and tools, and flows as agents."""

import json
import threading

import pytest

from support.flows import Flow, failure_of, output_of, run
from support.project import until
from support.script import call, refuse, say
from support.script import run as command
from support.server import Server
from wakeline.core.answers import Approve, Deny
from wakeline.core.errors import UsageError
from wakeline.host.display.chat import Chat
from wakeline.host.display.reports import conversation, model_calls

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def one(kind, data=None, /, outputs=("response",), **pins):
    flow = Flow()
    node = flow.start >> flow(kind, data, **pins)
    node >> flow.end(**{pin: node.o(pin) for pin in outputs})
    return flow


def texts(request):
    return [(each["role"], each["content"]) for each in request.messages]


async def test_a_model_node_sends_just_what_it_is_given(project, model):
    model.will(say("Hi.", tokens=(7, 3)))
    flow = one(
        "llm_call", outputs=("response", "meta", "raw"), system="Be kind.", prompt="Hello", seed=4, max_output_tokens=9
    )
    output = await output_of(project, flow)
    assert texts(model.last) == [("system", "Be kind."), ("user", "Hello")]
    assert {
        "temperature": 0.7,
        "seed": 4,
        "max_tokens": 9,
    }.items() <= model.last.body.items() and "tools" not in model.last.body
    assert (output["response"], output["raw"]["content"], output["raw"]["usage"]["output_tokens"]) == ("Hi.", "Hi.", 3)
    assert output["meta"]["model"] == "scripted" and project.state.turn.usage.input_tokens == 7
    [recorded] = model_calls(project.session.journal.records, project.session.journal.blobs)
    assert recorded["request"] == model.last.body


@pytest.mark.parametrize("provider", ["openai", "anthropic", "ollama", "gemini"])
@pytest.mark.slow_variants
async def test_structured_output_is_asked_for_and_checked(project, model, provider):
    model.be_ollama("scripted")
    await project.open(provider)
    model.will('```json\n{"n": 1}\n```')
    wrapped = {"type": "json_schema", "json_schema": {"schema": SCHEMA}}
    output = await output_of(
        project, one("llm_call", outputs=("response", "result"), prompt="Count", response_schema=wrapped)
    )
    assert (output["response"], output["result"]["data"]) == ('{"n":1}', {"n": 1})
    assert (
        model.last.text.count("integer") + model.last.text.count("INTEGER") == 2
    )  # in the prompt, and as a constraint


async def test_a_reply_that_breaks_the_schema_fails_the_run_and_resuming_asks_again(project, model):
    model.will('{"n": "one"}', '{"n": 1}')
    assert "At $.n, 'one' is not of type 'integer'" in await failure_of(
        project, one("llm_call", prompt="Count", resp_schema=SCHEMA)
    )
    assert len(model.requests) == 1
    assert (await project.resume()).response == '{"n":1}'
    model.will("Just words")
    lenient = one(
        "llm_call", {"effectConfig": {"structured_output_fallback": True}}, prompt="Count", resp_schema=SCHEMA
    )
    assert (await output_of(project, lenient))["response"] == "Just words"


async def test_a_schema_is_never_fetched_and_a_refused_argument_is_left_out(project, model, web):
    model.will(refuse(400, "response_format is not supported"), '{"n": 1}')
    flow = one("llm_call", prompt="Count", resp_schema={"$ref": web.page("/schema", "{}")})
    assert (await output_of(project, flow))["response"] == '{"n":1}'
    assert "response_format" not in model.last.body and not web.visits


async def test_model_nodes_share_the_runs_context(project, model):
    model.will("One.", "Two.", "Three.")
    flow = Flow()
    own = {"messages": [{"role": "assistant", "content": "Earlier."}]}
    (
        flow.start
        >> flow("llm_call", prompt="A", include_context=True)
        >> flow("llm_call", prompt="B", use_context=True)
        >> flow("llm_call", prompt="C", context=own)
    )
    await output_of(project, flow)
    assert texts(model.requests[1]) == [("user", "A"), ("assistant", "One."), ("user", "B")]
    assert texts(model.last)[-2:] == [("assistant", "Earlier."), ("user", "C")] and "Two." not in model.last.text


async def test_a_pinned_model_is_used_unless_the_user_names_one(project, model, monkeypatch, nowhere):
    pinned = Server()
    pinned.will("Pinned.")
    pinned.pages["/v1/models"] = {"data": [{"id": "a"}, {"id": "b"}, {"id": "c"}]}
    monkeypatch.setenv("LM_STUDIO_API_BASE", pinned.url + "/v1")
    flow = Flow()
    listed = flow(
        "provider_models", {"providerModelsConfig": {"provider": "lmstudio", "allowedModels": ["a", "lmstudio/c"]}}
    )
    loop = flow.start >> flow("loop", items=listed.o("models"))
    loop["loop"] >> flow("llm_call", {"effectConfig": {"provider": "lmstudio"}}, prompt="Hi", model=loop.o("item"))
    try:
        await project.open(None)
        await output_of(project, flow)
        assert [each.body["model"] for each in pinned.requests] == ["a", "c"]
    finally:
        pinned.close()
    monkeypatch.setenv("LM_STUDIO_API_BASE", nowhere)
    flow = one("llm_call", {"effectConfig": {"provider": "lmstudio", "model": "a"}}, prompt="Hi")
    await project.open(None)
    assert "The flow names lmstudio/a; --model puts another in its place" in await failure_of(project, flow)
    await project.reopen("openai")
    await project.reopen()
    assert (await project.resume()).response == "Done." and model.last.body["model"] == "scripted"


async def test_a_model_node_only_offers_tools_and_a_tools_node_runs_them_through_the_gate(project, model):
    project.write("a.txt", "apple\n")
    project.add_rule("secret", tool="read_file")
    calls = [("read_file", {"file_path": "a.txt"}), ("read_file", {"file_path": "secret"}), ("list_files", {})]
    model.will(say("", calls=[*calls, ("write_file", {"file_path": "b.txt", "content": "b"})]))
    flow = Flow()
    asked = flow.start >> flow("llm_call", prompt="Go", tools=["read_file", "analyze_code", "write_file"])
    ran = asked >> flow("tool_calls", tool_calls=asked.o("tool_calls"), allowed_tools=["read_file", "write_file"])
    ran >> flow.end(results=ran.o("results"), ok=ran.o("success"))
    assert (await run(project, flow)).status == "waiting"
    assert [each["function"]["name"] for each in model.last.body["tools"]] == ["read_file", "write_file"]
    output = (await project.answer(Deny)).flow.finished.output
    assert [each["output"] or each["error"] for each in output["results"]] == [
        "1\tapple",
        'blocked by your rule "house-rule": Not here.',
        "'list_files' is not among this node's allowed tools.",
        "Rejected by user",
    ]
    assert output["ok"] is False and not project.has("b.txt") and len(model.requests) == 1


async def test_an_agent_node_takes_the_old_task_pin_and_gives_the_old_result(project, model):
    project.write("a.txt", "apple\n")
    model.will(call("read_file", file_path="a.txt"), call("write_file", file_path="b", content=""), "An apple.")
    flow = Flow("sample", "prompt")
    agent = flow.start >> flow("agent", task="Read it", system="Be fruity.", tools=["read_file"])
    agent >> flow.end(
        result=agent.o("result"),
        meta=agent.o("meta"),
        report=flow("agent_trace_report", scratchpad=agent.o("scratchpad")),
    )
    output = await output_of(project, flow, inputs="prompt=other")
    system, task = texts(model.requests[0])
    assert system[1].startswith("You are wakeline") and system[1].endswith("Be fruity.") and task[1] == "Read it"
    assert "There is no tool called 'write_file'" in model.last.results[-1]
    assert (output["result"]["result"], output["result"]["task"], output["meta"]["iterations"]) == (
        "An apple.",
        "Read it",
        3,
    )
    assert "**read_file** (ok)" in output["report"] and "apple" in output["report"]


async def test_an_agent_node_with_a_schema_makes_one_more_call(project, model):
    model.will("It is one.", '{"n": 1}')
    flow = one(
        "agent",
        {"agentConfig": {"outputSchema": {"enabled": True, "jsonSchema": SCHEMA}}},
        outputs=("response", "result"),
        prompt="Count",
    )
    output = await output_of(project, flow)
    assert (output["response"], output["result"]["n"], output["result"]["result"]) == ('{"n":1}', 1, {"n": 1})
    assert ["response_format" in each.body for each in model.requests] == [False, True]


async def test_limits_and_budgets_hold(project, model):
    model.will(call("list_files"))
    own = one("agent", outputs=("response", "success"), prompt="Look", tools=["list_files"], max_iterations=2)
    assert "ended without success" in await failure_of(project, own) and len(model.requests) == 2
    await project.open(max_iterations=2)
    assert (await run(project, one("agent", prompt="Look", tools=["list_files"]))).status == "limit"
    model.will("Enough.")
    assert (await project.resume()).response == "Enough." and len(model.last.results) == 2
    flow = Flow()
    (flow.start >> flow("for", start=0, end=3))["loop"] >> flow("llm_call", prompt="Hi")
    assert "after 2 model nodes" in (await run(project, flow)).error
    project.configure(budgets={"turnHardInputTokens": 1000})
    model.will(say("Hi.", tokens=(950, 20)))
    await project.open()
    model.requests.clear()
    assert "turnHardInputTokens" in (await run(project, flow)).error and len(model.requests) == 1


async def test_file_nodes_ask_keep_to_the_workspace_and_can_be_rewound(project):
    flow = Flow("sample", path="out/data.json")
    wrote = flow.start >> flow("write_file", file_path=flow.start.o("path"), content={"é": [1]})
    read = wrote >> flow("read_file", file_path=wrote.o("file_path"))
    read >> flow.end(content=read.o("content"), size=wrote.o("bytes"))
    assert (await run(project, flow)).status == "waiting" and not project.has("out")
    turn = await project.answer(Approve)
    assert turn.flow.finished.output["content"] == {"é": [1]} and turn.files_changed == {"out/data.json"}
    assert turn.flow.finished.output["size"] == len(project.read("out/data.json").encode())
    await project.slash("/rewind")
    assert not project.has("out")
    await project.open(approvals="auto")
    assert "outside the workspace" in await failure_of(project, flow, inputs="path=../escaped.txt")


@pytest.mark.slow
async def test_code_asks_first_and_can_be_allowed_for_good(project):
    def adding(body):
        flow = Flow()
        loop = flow.start >> flow("loop", items=[1, 2])
        code = loop["loop"] >> flow.code(body, **{"the-item": loop.o("item")})
        code["true"] >> flow.end(output=code.o("output"), twice=code.o("twice"))
        return flow

    body = "print('noise')\nreturn {'twice': the_item * 2, 'branch': str(the_item > 1), 'seen': {_input['index']}}"
    assert (await run(project, adding(body))).status == "waiting" and "the_item * 2" in project.state.pending.preview
    output = (await project.answer(Approve, "workspace")).flow.finished.output
    assert output == {"output": {"twice": 4, "branch": "True", "seen": [1]}, "twice": 4, "success": True}
    await project.open()
    await output_of(project, adding(body))
    assert (await run(project, adding(body + " "))).status == "waiting"
    assert "node n2 (code): Rejected by user" in (await project.answer(Deny)).error
    project.add_rule("twice", tool="execute_python")
    assert "blocked by your rule" in await failure_of(project, adding(body))


@pytest.mark.parametrize(
    ("body", "pins", "words"),
    [
        ("import os", {}, "an import is not allowed"),
        ("return ().__class__", {}, "__class__ is not allowed"),
        ("return open('x', 'w')", {}, "NameError: name 'open' is not defined"),
        ("x = 1\nreturn x / 0", {}, "ZeroDivisionError: division by zero (line 3)"),
        ("while True: pass", {"timeout_s": 0.3}, "stopped after 0.3 s"),
        ("import os", {"permissions": "full_access"}, "needs WAKELINE_CODE_FULL_ACCESS=1"),
    ],
)
@pytest.mark.slow_variants(every=4)
async def test_code_that_fails_or_reaches_too_far_fails_the_run(project, body, pins, words):
    await project.open(approvals="auto")
    assert words in await failure_of(project, one("code", {"codeBody": body}, **pins), inputs="permissions=full_access")


async def test_code_with_full_access_runs_in_another_process_and_its_changes_are_recorded(project, monkeypatch):
    monkeypatch.setenv("ABSTRACTRUNTIME_CODE_FULL_ACCESS", "1")
    await project.open(approvals="auto")
    source = "import os\ndef go(given):\n    print('noise')\n    open('made', 'w').close()\n    return os.getcwd()"
    flow = one("function", {"code": source, "functionName": "go"}, outputs=["output"], permissions="full_access")
    assert (await output_of(project, flow))["output"] == str(project.root)
    assert project.state.turn.files_changed == {"made"}


async def test_secrets_reach_neither_the_ledger_nor_the_model(project, model, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", secret := "made-up-key-0123456789")
    flow = Flow("sample", "key")
    key = flow("concat", a="x" * 190, b=flow.start.o("key"))
    context = flow("add_message", content=key)
    (
        flow.start
        >> flow.set("k", key)
        >> flow.say(key)
        >> context
        >> flow("llm_call", system=key, prompt=key, use_context=True)
        >> flow.end(key=key)
    )
    await output_of(project, flow, inputs=f"key={secret}")
    assert secret[:8].encode() not in project.stored_bytes(blobs=False) + model.last.raw


async def test_memory_nodes_keep_find_and_tag_notes(project):
    await project.slash("/memorize The user likes green tea --scope global --tag topic=tea")
    flow = Flow()
    note = flow.start >> flow(
        "memory_note", content="Black tea is at noon", tags={"topic": "tea"}, location="desk", keep_in_context=True
    )
    tagged = (
        note
        >> flow("memory_note", content="Coffee", scope="global")
        >> flow("memory_tag", span_id=note.o("note_id"), tags={"topic": "drink"})
    )
    queries = {
        "run": flow("memory_query"),
        "words": flow("memory_query", query="green", scope="all"),
        "tags": flow("memory_query", tags={"topic": "drink"}, locations=["desk"], scope="all"),
        "late": flow("memory_query", since="2999-01-01", scope="all"),
    }
    for query in queries.values():
        tagged = tagged >> query
    previews = {name: flow("array_map", items=each.o("results"), key="note_preview") for name, each in queries.items()}
    tagged >> flow.end(**previews, kept=flow("array_length", array=flow("get_context").o("messages")))
    output = await output_of(project, flow)
    assert output == {
        "run": ["Coffee", "Black tea is at noon"],
        "words": ["The user likes green tea"],
        "tags": ["Black tea is at noon"],
        "late": [],
        "kept": 1,
        "success": True,
    }
    await project.open()
    assert "Coffee" in await project.slash("/recall coffee") and "noon" not in await project.slash("/recall tea")


async def test_a_flows_messages_can_be_compacted_and_brought_back(project, model):
    model.will("They counted.")
    flow = Flow()
    loop = flow.start >> flow("loop", items=["one", "two", "three"])
    loop["loop"] >> flow("add_message", content=loop.o("item"))
    contents = flow("array_map", items=flow("get_context").o("messages"), key="content")
    span = loop["done"] >> flow("memory_compact", preserve_recent=1, focus="numbers")
    short = span >> flow.set("short", contents)
    again = (
        short
        >> flow("memory_rehydrate", span_ids=span.o("span_id"))
        >> flow("memory_rehydrate", span_ids=span.o("span_id"))
    )
    again >> flow.end(short=short.o("value"), long=contents, skipped=again.o("skipped"))
    output = await output_of(project, flow)
    assert "numbers" in model.last.text and "three" not in model.last.text
    assert output["short"][0].endswith("They counted.") and output["short"][1:] == ["three"]
    assert output["long"][1:] == ["one", "two", "three"] and output["skipped"] == 2


async def test_catalogue_nodes_ask_the_server(project, model):
    model.be_ollama("scripted", "other")
    model.pages |= {"/api/generate": {"done": True}, "/api/ps": {"models": [{"name": "other"}]}}
    await project.open("ollama")
    flow = Flow()
    catalogue, unload = flow("model_catalog"), flow("model_residency", operation="unload")
    (
        flow.start
        >> unload
        >> flow.end(**{pin: catalogue.o(pin) for pin in ("models", "providers")}, left=unload.o("models"))
    )
    output = await output_of(project, flow)
    assert (output["models"], output["left"]) == (["scripted", "other"], ["other"]) and "anthropic" in output[
        "providers"
    ]
    assert [each.body for each in model.visits if "generate" in each.path] == [{"model": "scripted", "keep_alive": 0}]


async def test_a_flow_as_the_agent_gets_the_conversation_and_joins_it(project, model):
    flow = Flow("mirror", agent=True)
    seen = {
        name.lstrip("_"): flow.var(name) for name in ("prompt", "provider", "model", "tools", "_limits.max_iterations")
    }
    messages = flow("array_map", items=flow.var("context.messages"), key="content")
    flow.start >> flow.end(
        response=flow("stringify_json", value=flow("make_object", **seen, messages=messages), mode="none")
    )
    await project.ask("First")
    await project.slash(f"/agent {flow.save(project, 'flows/')}")
    assert json.loads((await project.ask("Second")).response) == {
        "prompt": "Second",
        "provider": "openai",
        "model": "scripted",
        "tools": [],
        "limits.max_iterations": 200,
        "messages": ["First", "Done."],
    }
    await project.slash("/agent MIRROR")
    await project.slash("/tools only read_file")
    answer = (await project.ask("Third")).response
    assert json.loads(answer)["tools"] == ["read_file"]
    await project.slash("/agent react")
    await project.ask("Fourth")
    assert texts(model.last)[-3:] == [("user", "Third"), ("assistant", answer), ("user", "Fourth")]


async def test_only_a_trusted_flow_with_the_interface_can_be_the_agent(project):
    plain, theirs = Flow("plain"), Flow("theirs", agent=True)
    theirs.start >> theirs.end(result={"answer": "Theirs."}, meta={"success": False})
    theirs.save(project, ".wakeline/flows/")
    for reference, words in {
        plain.save(project): "lack abstractcode.agent.v1",
        Flow("endless", agent=True).save(project): "no on_flow_end",
        "theirs": "not trusted",
        "biuld": "Did you mean build?",
    }.items():
        with pytest.raises(UsageError, match=words):
            await project.open(agent=reference)
    await project.open(agent="theirs", launch={"trust": True})
    turn = await project.ask()
    assert (turn.status, turn.response) == ("failed", "Theirs.")


async def test_a_flows_news_shows_in_the_chat(project):
    flow = Flow("sample")
    news = {
        "abstractcode.message": {"text": "Careful", "level": "warning", "title": "Note"},
        "abstract.tool_execution": [{"id": "1", "function": {"name": "dig", "arguments": '{"deep": 2}'}}],
        "abstract.tool_result": {"tool": "dig", "error": "rock"},
        "abstract.message": "Plain",
    }
    last = flow.start
    for name, payload in news.items():
        last = last >> flow("emit_event", name=name, payload=payload)
    last >> flow.say("Bye")
    await output_of(project, flow)
    assert conversation(project.session.conversation).split("\n\n")[1:] == [
        "> Note: Careful",
        '- The flow says: dig {"deep": 2} (ok)',
        "- The flow says: Result of dig (failed)",
        "wakeline: Plain",
        "wakeline: Bye",
    ]


async def test_a_message_sent_while_a_flow_works_starts_the_next_run(project, model):
    model.will(say("One.", hold=(hold := threading.Event())), "Two.")
    flow = Flow("chat", agent=True)
    asked = flow.start >> flow("llm_call", use_context=True)
    asked >> flow.end(response=asked.o("response"))
    project.write("notes.txt", "a pear\n")
    await project.open(agent=flow.save(project))
    await project.session.messages.send("First")
    await until(lambda: model.requests)
    await project.session.messages.send("Second @notes.txt")
    hold.set()
    assert (await project.settled()).response == "Two."
    assert [role for role, _ in texts(model.last)] == ["user", "assistant", "user"] and "a pear" in model.last.text


async def test_plan_and_review_modes_hold_for_a_flow(project, model):
    model.will('{"complete": false, "findings": [{"text": "Too short"}]}')
    await project.open(plan=True, review=True, approvals="edits")
    flow = one("write_file", outputs=["bytes"], file_path="a", content="a")
    assert (await run(project, flow)).status == "waiting" and project.state.pending.effect == "plan"
    assert "not accepted" in (await project.answer(Deny)).error and not project.has("a")
    await project.resume()
    assert (await project.answer(Approve)).status == "completed" and project.has("a")
    assert project.state.review.findings[0].text == "Too short" and len(model.requests) == 1


async def test_the_build_flow_goes_round_until_the_review_approves(project, model):
    def verdict(approved):
        return json.dumps({"approved": approved, "findings": [] if approved else ["Say please", "Smile"]})

    rounds = [
        [
            call("write_file", file_path="a.txt", content=text),
            "Wrote it.",
            command("cat a.txt"),
            "It shows.",
            "Hm.",
            verdict(ok),
        ]
        for text, ok in (("tea", False), ("tea, please", True))
    ]
    model.will("1. Write a.txt", *rounds[0], *rounds[1])
    await project.open(agent="build", approvals="auto")
    turn = await project.ask("Ask for tea")
    assert (turn.status, project.read("a.txt")) == ("completed", "tea, please") and "nothing to mend" in turn.response
    assert (
        model.requests[7].messages[-1]["content"].endswith("1. Write a.txt\n\nThe review found:\n- Say please\n- Smile")
    )
    assert "write_file" not in str(model.requests[0].body["tools"]) + str(model.requests[3].body["tools"])
    assert [item.stage for item in Chat(project.session.conversation).items if getattr(item, "tool", "") == "node"] == [
        "ok"
    ] * 9


async def test_the_until_green_flow_fixes_until_the_command_passes(project, model):
    model.will("I see nothing.", call("write_file", file_path="fixed", content=""), "Made it.")
    await project.open(agent="until-green", approvals="auto")
    assert (await project.ask("test -e fixed")).response == "`test -e fixed` passes.\n\nI see nothing.\n\nMade it."
    model.requests.clear()
    assert (await project.ask("Please-fix my tests")).status == "failed" and not model.requests
    assert (await project.ask("false")).status == "failed" and len(model.requests) == 3
