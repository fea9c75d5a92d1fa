"""`wakeline flow` and `wakeline workflow`."""

import io
import json
import shlex
import zipfile

import pytest

from support.flows import Flow


def greeter(flow_id="greeter", greeting="Hello"):
    child = Flow("words")
    child.start >> child.end(text=greeting)
    flow = Flow(flow_id, "prompt", agent=True)
    words = flow.start >> flow.call("words")
    words >> flow.end(response=flow("concat", a=words.o("text"), b=flow.start.o("prompt")))
    flow.raw["name"] = 'The "Greeter" <b>'
    return flow, child


async def packed(project, cli, version, greeting="Hello"):
    flow, child = greeter(greeting=greeting)
    child.save(project, "source/")
    code, out, _ = await cli("flow", "pack", flow.save(project, "source/"), "--id", "kit", "--version", version)
    assert (code, out) == (0, f"kit@{version}.flow\n")
    return out.strip()


async def test_inputs_come_in_every_form_and_later_ones_win(project, cli):
    path = Flow().save(project)
    project.write("in.json", '\ufeff{"a": 1, "b": 1, "c": 1}'.encode())
    words = shlex.split("--param b=2 --param c=2 --c 3.5 --d=yes e=null --f --g -4 h=007 i=a=b")
    code, out, _ = await cli(
        "flow", "run", path, "--input-file", "in.json", *words, 'j={"k": [1]}', "--prompt", "x y", "--output", "json"
    )
    assert (code, json.loads(out)["output"]) == (
        0,
        {"a": 1, "b": 2, "c": 3.5, "d": True, "e": None, "f": True, "g": -4, "h": "007", "i": "a=b"}
        | {"j": {"k": [1]}, "prompt": "x y", "success": True},
    )
    for wrong in (["--input-json", "[1]"], ["--input-json", "{"], ["--param", "x"], ["stray"]):
        assert (await cli("flow", "run", path, *wrong))[:2] == (2, "")


async def test_a_misspelt_input_is_pointed_out_and_progress_has_three_levels(project, cli):
    flow = Flow("sample", "first_name")
    (
        flow.start
        >> flow("emit_event", name="abstract.status", payload="Busy")
        >> flow.say("\x1b[2Jhi")
        >> flow.end(x=flow.start.o("first_name"))
    )
    path = flow.save(project)
    assert await cli("flow", "run", path, "--first-name", "Al", "--verbosity", "none") == (0, "Al\n", "␛[2Jhi\n")
    assert (
        "no pin frist. Its pins are first_name" in (err := (await cli("flow", "run", path, "frist=1"))[2])
        and "[Busy]" in err
    )
    assert (
        'n0 on_flow_start → {"first_name":"Al"}'
        in (await cli("flow", "run", path, "first_name=Al", "--verbosity", "full"))[2]
    )


async def test_runs_are_listed_attached_and_answered(project, cli, home):
    flow = Flow()
    flow.start >> flow("ask_user", prompt="Who?") >> flow.code("return 1")
    store = "--flow-state-file", str(project.root.parent / "flows.json")
    assert (await cli("flow", "resume", *store))[0] == 2
    for _ in range(2):
        code, out, _ = await cli("flow", "run", flow.save(project), "--output", "json", *store)
        assert (code, json.loads(out)["pending"][0]["arguments"]["question"]) == (3, "Who?")
    newer, older = json.loads((await cli("flow", "runs", "--json", *store))[1])
    assert (newer["current"], older["current"], older["status"]) == (True, False, "waiting")
    await cli("flow", "attach", older["id"], *store)
    code, _, err = await cli("flow", "resume", "--answer", "Me", *store)
    assert code == 3 and "return 1" in err and f"wakeline flow resume {older['id']} --state-file" in err
    assert (await cli("flow", "resume", "--approve", *store))[:2] == (0, "1\n")
    assert (await cli("flow", "cancel", *store))[0] == 2
    assert (await cli("flow", "cancel", newer["id"], *store))[0] == 0
    assert [line.split()[3] for line in (await cli("flow", "runs", *store))[1].splitlines()] == [
        "cancelled",
        "completed",
    ]
    assert not (home / "state.d").exists()


def test_piped_lines_answer_questions_but_approve_nothing(project):
    flow = Flow()
    flow.start >> (asked := flow("ask_user", prompt="Who?")) >> flow.say(asked.o("response")) >> flow.code("return 1")
    done = project.command("flow", "run", flow.save(project), "--no-state", input="Ann\r\ny\n")
    assert done.returncode == 3 and "Ann\nApproval is needed" in done.stderr and not project.home.exists()


async def test_show_draws_the_graph_with_its_subflows(project, cli):
    flow, child = greeter()
    child.save(project, "elsewhere/")
    assert (await cli("flow", "show", flow.save(project)))[0] == 2
    code, out, _ = await cli("flow", "show", "greeter.json", "--flows-dir", "elsewhere")
    assert code == 0 and out.startswith('flowchart TD\n  subgraph f0["The #34;Greeter#34; #60;b#62;"]\n')
    assert {"f0n0 ==> f0n1", 'f0n1 -.->|"text to a"| f0n2', "f0n1 -->|calls| f1n0"} <= set(
        map(str.strip, out.splitlines())
    )


async def test_the_shipped_flows_are_sound(cli):
    for name in ("build", "until-green"):
        code, out, err = await cli("flow", "check", name)
        assert (code, err) == (0, "") and "an agent" in out


async def test_bundles_are_packed_installed_chosen_by_version_and_removed(project, cli):
    for version, greeting in (("1.10.0", "New"), ("1.9.0", "Old")):
        assert (await cli("workflow", "install", await packed(project, cli, version, greeting)))[0] == 0
    assert (await cli("workflow", "install", "kit@1.9.0.flow"))[0] == 2
    assert (await cli("workflow", "install", "kit@1.9.0.flow", "--overwrite"))[0] == 0
    answers = {"kit": "New", "kit@1.9.0:greeter": "Old", 'the "greeter" <b>': "New", "kit@1.9.0.flow": "Old"}
    for reference, greeting in answers.items():
        assert (await cli("flow", "run", reference, "prompt=you"))[1] == f"{greeting} you\n"
    await project.open(agent="kit")
    assert (await project.ask("you")).response == "New you"
    assert len((await cli("workflow", "list", "--all"))[1].splitlines()) == 2
    assert (await cli("workflow", "list", "--interface", "other"))[1] == ""
    assert json.loads((await cli("workflow", "info", "kit", "--json"))[1])["flows"] == ["greeter", "words"]
    await cli("workflow", "deprecate", "kit", "--reason", "rude")
    assert (await cli("workflow", "list"))[1] == "" and "deprecated (rude)" in (await cli("flow", "run", "kit"))[2]
    assert "(deprecated: rude)" in (await cli("workflow", "list", "--include-deprecated"))[1]
    await cli("workflow", "undeprecate", "kit")
    await cli("workflow", "remove", "kit@1.10.0")
    assert (await cli("flow", "run", "kit", "prompt=you"))[1] == "Old you\n"


async def test_another_tools_bundles_are_used_but_never_changed(project, cli, monkeypatch):
    theirs = project.root / await packed(project, cli, "1")
    monkeypatch.setenv("ABSTRACTFRAMEWORK_WORKFLOWS_DIR", str(project.root))
    assert (await cli("flow", "run", "kit", "prompt=you"))[0] == 0
    assert (await cli("workflow", "remove", "kit"))[0] == 2 and theirs.exists()


def bundle(members=(), **manifest):
    flow, child = greeter()
    usual = {"bundleFormatVersion": 1, "bundleId": "kit", "entrypoints": [{"flowId": "greeter"}]}
    files = {"manifest.json": usual | manifest, "flows/greeter.json": flow.raw, "flows/words.json": child.raw}
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (files | dict(members)).items():
            if content is not None:
                archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return data.getvalue()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (bundle, None),
        (lambda: b"not a zip", "not a sound .flow bundle"),
        (lambda: bundle({"../up.json": {}}), "unsafe path: ../up.json"),
        (lambda: bundle({"/top.json": {}}), "unsafe path: /top.json"),
        (lambda: bundle(assets={"a": "assets/../../x"}), "unsafe path"),
        (lambda: bundle(bundleId="../kit"), "bundle_id must be"),
        (lambda: bundle({"assets/big": bytes(100_000_001)}), "over the limit of 100 MB"),
        (lambda: bundle({"manifest.json": None}), "no manifest.json"),
        (lambda: bundle({"flows/words.json": None}), "node n1 (subflow): its subflow words cannot be loaded"),
        (lambda: bundle({"flows/words.json": b"{"}), "flows/words.json is not valid JSON"),
        (lambda: bundle(bundleFormatVersion="2"), 'only "1"'),
        (lambda: bundle(entrypoints=[]), "one or more entry points"),
    ],
)
@pytest.mark.slow_variants(every=4)
async def test_a_bad_bundle_is_refused_and_nothing_is_installed(project, cli, home, make, words):
    code, _, err = await cli("workflow", "install", str(project.write("given.flow", make())))
    assert [each.name for each in home.rglob("*.flow")] == ([] if words else ["kit@0.0.0.flow"])
    assert (code, "given.flow" in err and words in err) == (2, True) if words else code == 0


async def test_with_a_gateway_the_bundles_are_its(project, cli, web, home):
    path, route = await packed(project, cli, "1"), "/api/gateway/bundles"
    item = {"bundle_ref": "kit@1", "entrypoints": [{"flow_id": "greeter", "name": "\x1b[2J"}]}
    web.pages |= {f"{route}/upload": item, route: {"items": [item]}, f"{route}/kit/deprecate": {"ok": True}}
    gateway = "--gateway-url", web.url, "--gateway-token", "made-up"
    assert (await cli("workflow", "install", path, "--overwrite", *gateway))[0] == 0
    assert (project.root / path).read_bytes() in web.visits[-1].raw and web.visits[-1].headers[
        "authorization"
    ] == "Bearer made-up"
    assert (await cli("workflow", "list", "--all", *gateway))[1] == "kit@1:greeter  ␛[2J\n"
    assert "all_versions=true" in web.visits[-1].path
    await cli("workflow", "deprecate", "kit", "--reason", "old", *gateway)
    assert web.visits[-1].body == {"flow_id": None, "reason": "old"}
    code, _, err = await cli("workflow", "info", "kit@2", *gateway)
    assert code == 1 and "answered 404" in err and web.visits[-1].path == f"{route}/kit?bundle_version=2"
    assert not list(home.rglob("*.flow"))
