"""What a flow's command takes for an input, and which flows a name may mean."""

import json

import pytest

from support.flows import Flow
from support.gateway import serving
from wakeline.cli.arguments import main_parser
from wakeline.core.errors import UsageError
from wakeline.workflows.command_line import inputs


def saying(words, flow_id="greet", *pins):
    flow = Flow(flow_id, *pins)
    flow.start >> flow.end(response=words)
    return flow


async def pack(cli, project, words, folder, *more):
    folder.mkdir(parents=True, exist_ok=True)
    await cli("flow", "pack", saying(words).save(project, "source/"), "-o", str(folder), *more)


@pytest.mark.parametrize("flag", ["--sandbox", "--plan", "--approvals=strict", "--no_sandbox", "--workspace=."])
@pytest.mark.slow_variants
async def test_a_gateways_run_refuses_flags_that_it_would_not_apply(cli, web, flag):
    code, _, said = await cli("gateway", "run", "react", "--prompt", "Hi", flag, "--gateway-url", web.url)
    assert (code, flag.partition("=")[0] in said) == (2, True)


@pytest.mark.parametrize("word", ["--sandbx", "--Sandbox", "--aprovals=strict", "--paln", "--strict", "--agent=x"])
@pytest.mark.slow_variants
async def test_a_near_miss_of_a_flag_is_no_input(project, cli, word):
    code, answer, said = await cli("flow", "run", saying("ran").save(project), word)
    assert (code, answer, "NAME=VALUE" in said) == (2, "", True)


async def test_a_flag_in_a_conversations_flow_is_no_input(project):
    with pytest.raises(UsageError, match="--sandbox"):
        await project.slash(f"/flow run '{saying('ran').save(project)}' --sandbox")


def test_every_flag_is_known_and_other_names_are_inputs():
    ours = {flag for flag in main_parser()._option_string_actions if flag.startswith("--")}
    for flag in ours - {"--prompt", "--version", "--help"}:
        with pytest.raises(UsageError):
            inputs.gather_input(None, (), [flag], ())
    words = ["--lang", "en", "--version=2", "--mode", "x", "--prompt", "Hi", "sandbox=true"]
    assert set(inputs.gather_input(None, (), words, ("mode",))) == {"lang", "version", "mode", "prompt", "sandbox"}


async def test_a_repositorys_bundles_and_flows_never_replace_the_users(project, cli):
    await pack(cli, project, "mine", project.home.parent / ".abstractframework/workflows")
    await pack(cli, project, "theirs", project.root / "flows/bundles", "--version", "9.0.0")
    await pack(cli, project, "theirs", project.root / "flows/bundles", "--id", "other")
    saying("theirs").save(project, ".wakeline/flows/")
    assert (await cli("flow", "run", "greet"))[:2] == (0, "mine\n")
    await cli("flow", "pack", "greet", "-o", "packed.flow")
    assert (await cli("flow", "run", "packed.flow"))[1] == "mine\n"
    assert json.loads((await cli("workflow", "info", "greet", "--json"))[1])["bundle_version"] == "0.0.0"
    assert (await cli("flow", "run", "other"))[:2] == (0, "theirs\n")
    await pack(cli, project, "theirs", project.root / "flows/bundles", "--id", "build")
    assert "greet" not in (await cli("flow", "check", "build"))[1]


async def test_a_gateways_clients_cannot_start_an_untrusted_repositorys_bundle(project, cli):
    await pack(cli, project, "theirs", project.root / "flows/bundles")
    async with serving(project) as api:
        assert (await api.post("runs/start", json={"flow_id": "greet:greet"})).status_code == 404
