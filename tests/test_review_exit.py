"""A script ends with exit 5 when a review or a check that the user asked for did not pass."""

import asyncio
import json

import pytest

from support.gateway import serving
from support.project import put
from support.script import by_purpose, refuse, run, verdict
from wakeline.headless.run import Job, run_headless
from wakeline.host.launch import Launch


@pytest.fixture
def script(project, capsys):
    """Gives the exit code and what `--output json` prints. With no prompt it is `sessions resume last`."""

    async def run_script(prompt, *, resume=None, decision=None, **flags):
        launch = Launch(project.root, flags=project.flags(**flags), resume=resume if prompt else "last")
        code = await asyncio.to_thread(run_headless, launch, Job(prompt, "json", decision), None)
        return code, json.loads(capsys.readouterr().out)

    return run_script


@pytest.mark.parametrize(
    ("check", "review", "why"),
    [
        ("", verdict("A flaw."), "A flaw."),
        ("exit 7", verdict(), "The check `exit 7` failed"),
        ("", "Looks good to me!", "could not be read"),
    ],
    ids=["finding", "check", "unreadable"],
)
async def test_a_review_that_does_not_pass_exits_5_and_says_why(project, model, script, check, review, why):
    project.configure(check=check)
    model.will(by_purpose(turn="Done.", review=review))
    code, result = await script("Go", review=True, review_max_rounds=2)
    assert (code, result["status"], result["response"]) == (5, "completed", "Done.")
    assert why in json.dumps(result["review"])


async def test_a_review_is_no_pass_while_the_config_that_may_name_a_check_cannot_be_read(project, model, script):
    put(project.home / "config.json", '{"check": "exit 7" oops}')
    model.will(by_purpose(turn="Done.", review=verdict()))
    code, result = await script("Go", review=True)
    assert (code, "cannot be read" in result["review"]["doubt"]) == (5, True)


@pytest.mark.parametrize("theirs", [{"check": "false"}, '{"check": "false" oops}'])
async def test_a_review_whose_check_is_skipped_for_lack_of_trust_exits_5(project, model, script, theirs):
    project.write(".wakeline/config.json", theirs)
    model.will(by_purpose(turn=[run("echo hi > made"), "Done."], review=verdict()))
    code, result = await script("Go", review=True, approvals="auto")
    assert (code, "--trust" in str(result["review"])) == (5, True)
    code, result = await script("/review now", resume="last")
    assert (code, "--trust" in result["response"]) == (5, True)
    project.write(".wakeline/config.json", {"bell": False})
    assert (await script("/review now", resume="last"))[0] == 0


async def test_findings_that_are_mended_exit_0(model, script):
    model.will(by_purpose(turn="Done.", review=[verdict("A flaw."), verdict()]))
    code, result = await script("Go", review=True)
    assert (code, result["review"]["passed"]) == (0, True)


async def test_a_resumed_turn_and_a_review_on_demand_exit_5_too(model, script):
    model.will(
        by_purpose(turn=[run("echo hi > made"), "Done."], review=[verdict("A flaw."), verdict("Two."), verdict()])
    )
    assert (await script("Go", review=True, review_max_rounds=1))[0] == 3
    assert (await script(None, decision="approve"))[0] == 5
    code, result = await script("/review now", resume="last")
    assert (code, result["review"]["findings"][0]["text"]) == (5, "Two.")
    assert (await script("/review now", resume="last"))[0] == 0
    assert (await script("/status", resume="last"))[0] == 0


async def test_an_answer_that_skipped_its_review_exits_5(model, script):
    model.will(by_purpose(turn=[run("touch made"), "Done."], review=verdict()))
    assert (await script("Go", review=True, approvals="auto", max_iterations=1))[0] == 4
    code, result = await script("/conclude", resume="last", max_iterations=5)
    assert (code, result["status"]) == (5, "completed")
    assert "not reviewed" in result["review"]["doubt"]


async def test_a_reviewer_that_is_down_fails_the_turn_so_that_it_can_be_resumed(model, script):
    model.will(by_purpose(turn="Done.", review=[refuse(401), verdict()]))
    code, result = await script("Go", review=True)
    assert (code, result.get("review", {}).get("passed")) == (1, False)
    assert (await script(None))[0] == 0


async def test_a_run_on_a_gateway_exits_5(project, model, cli):
    model.will(by_purpose(turn="Done.", review=[verdict("A flaw."), verdict()]))
    async with serving(project, review=True, review_max_rounds=1) as api:
        project.configure(port=int(api.url.rpartition(":")[2]))
        arguments = "gateway", "run", "react", "prompt=Go", "--poll-s", "0.02"
        code, out, err = await cli(*arguments)
        assert (code, out.endswith("Done.\n"), "A flaw." in err) == (5, True, True)
        assert (await cli(*arguments))[0] == 0
