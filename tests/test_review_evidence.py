"""What the reviewer is told of the user's words and of the commands."""

from support.script import by_purpose, call, run, together, verdict
from wakeline.core.answers import Deny, Reply


def evidence(model):
    return model.asked("review")[-1].messages[-1]["content"]


async def test_the_reviewer_gets_all_that_the_user_said(project, model):
    for number in range(5):
        await project.ask(f"Earlier wish {number}.")
    await project.slash("/compact --preserve 0")
    await project.settled()
    await project.slash("/review on")
    steps = [call("ask_user", question="Which port?"), run("touch a"), "Done."]
    model.will(by_purpose(turn=steps, review=verdict()))
    await project.ask("Start the server.")
    await project.answer(Reply, "Take 9123")
    await project.answer(Deny, "no marker files")
    wanted = ["Earlier wish 0.", "Earlier wish 4.", "Start the server.", "Which port?", "Take 9123", "no marker files"]
    assert [words for words in wanted if words not in evidence(model)] == []
    assert "$ touch a\n  did not run: the user refused it" in evidence(model)


async def test_the_reviewer_gets_every_command_with_its_true_ending(project, model):
    project.add_rule("^touch forbidden")
    first = [run("touch forbidden"), run("exit 3"), run("sleep 30", timeout=0.05)]
    model.will(by_purpose(turn=[*first, together(*(run(f"echo {n}") for n in range(9))), "Done."], review=verdict()))
    await project.open(approvals="auto", review=True)
    await project.ask()
    text = evidence(model)
    assert "$ touch forbidden\n  did not run: it was blocked" in text
    assert "$ exit 3\n  exit code 3" in text
    assert "$ sleep 30\n  failed, with no exit code: [Timed out" in text


async def test_a_failing_test_in_a_pipe_is_not_told_as_a_pass(project, model):
    project.write("run_tests.sh", "echo 1 failed; exit 1")
    project.configure(check="sh run_tests.sh | tail -1")
    model.will(by_purpose(turn=[run("sh run_tests.sh 2>&1 | tail -3"), "All pass."], review=verdict()))
    await project.open(approvals="auto", review=True, review_max_rounds=1)
    await project.ask()
    assert "failed with exit code 1" in evidence(model)
    assert "The check `sh run_tests.sh | tail -1` failed" in project.state.review.findings[0].text
