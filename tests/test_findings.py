"""A review's findings: how they are read, and sending each back or dismissing it."""

import json
import threading

import pytest

from support.project import until
from support.screen import WIDE, opened
from support.script import by_purpose, call, run, say, verdict
from wakeline.core import events as e
from wakeline.core.answers import Approve
from wakeline.core.errors import UsageError
from wakeline.engine.review.verdicts import read_verdict
from wakeline.host.display.items import Notice

FOUND = [
    {"text": "A name misleads.", "place": "a.py:1", "severity": "low"},
    {"text": "It leaks. See @private.txt", "place": "a.py:3-5", "severity": "high"},
    {"text": "No test."},
]
THREE = say(json.dumps({"complete": False, "findings": FOUND}))


def shown(project):
    """Give each finding in the chat, with the labels of its buttons."""
    notices = [item for item in project.handle.chat().items if isinstance(item, Notice) and item.text[0].isdigit()]
    return [(notice.text, [button.label for button in notice.buttons]) for notice in notices]


@pytest.mark.parametrize(
    ("entry", "written"),
    [
        ({"place": "a.py:3-5", "severity": "High"}, "[high] a.py:3-5: Bad"),
        ({"place": "`./a.py#L5-L3`", "severity": "nit"}, "[low] a.py:3-5: Bad"),
        ({"place": "a.py, lines 3 to 5", "severity": ["odd"]}, "a.py:3-5: Bad"),
        ({"place": "a.py:3:14"}, "a.py:3: Bad"),
        ({"file": "a.py", "start_line": 3, "end_line": 3}, "a.py:3: Bad"),
        ({"path": "a.py", "lines": "3-5"}, "a.py:3-5: Bad"),
        ({"place": "a.py"}, "a.py: Bad"),
        ({"place": "file:line-line"}, "Bad"),
    ],
)
def test_a_findings_severity_and_lines_are_read_in_their_usual_forms(entry, written):
    [finding] = read_verdict(json.dumps({"complete": False, "findings": [{"text": "Bad", **entry}]}))
    assert str(finding) == written


async def test_each_finding_is_sent_back_or_dismissed_by_itself_across_turns_and_a_restart(project, model):
    project.write("private.txt", "hidden-words")
    model.will(by_purpose(turn="Done.", review=[THREE, verdict("Another.")]))
    await project.open(review=True, review_max_rounds=1)
    await project.ask()
    await project.slash("/review off")
    await project.slash("/review send 1 Use a context manager")
    await project.settled()
    message = model.last.messages[-2]["content"]
    assert message.endswith("1. [high] a.py:3-5: It leaks. See @private.txt\nUse a context manager")
    assert "hidden-words" not in model.last.text
    await project.reopen()
    await project.slash("/review dismiss 3")
    assert (await project.slash("/review")).endswith("Open findings:\n2. No test.")
    await project.slash("/review on")
    await project.slash("/review send all")
    await project.settled()
    assert "do nothing about it:\\n3. [low] a.py:1: A name misleads." in model.asked("turn")[-1].text
    assert "dismissed this finding of a review:\\n[low] a.py:1" in model.asked("review")[-1].text
    assert shown(project) == [
        ("1. [high] a.py:3-5: It leaks. See @private.txt (sent back)", ["Dismiss"]),
        ("2. No test. (sent back)", ["Dismiss"]),
        ("3. [low] a.py:1: A name misleads. (dismissed)", []),
        ("4. Another.", ["Send back", "Dismiss"]),
    ]
    await project.slash("/undo")
    assert [finding.number for finding in project.state.findings.open] == [2]


async def test_a_finding_that_is_sent_while_the_agent_works_or_asks_waits_its_turn(project, model):
    hold = threading.Event()
    steps = ["Done.", call("ask_user", question="How?"), say("Hm.", hold=hold), "Mended."]
    model.will(by_purpose(turn=steps, review=[THREE, verdict()]))
    await project.open(review=True, review_max_rounds=1)
    await project.ask()
    await project.slash("/review send 1")
    await project.settled()
    await project.slash("/review send 2")
    assert project.state.pending.question == "How?"
    await project.session.messages.send("Like so")
    await until(lambda: len(model.asked("turn")) == 3)
    await project.slash("/review send 3")
    hold.set()
    assert (await project.settled()).response == "Mended."
    assert [message.text.split("\n")[1][:2] for message in project.events(e.MessageDelivered)] == ["2.", "3."]


async def test_a_dismissal_while_a_call_waits_follows_that_calls_result(project, model):
    model.will(by_purpose(turn=["Done.", run("touch made"), "Mended."], review=[THREE, verdict()]))
    await project.open(review=True, review_max_rounds=1)
    await project.ask()
    await project.ask("More")
    await project.slash("/review dismiss 2")
    await project.answer(Approve)
    *_, result, note = model.asked("turn")[-1].messages
    assert (result["role"], "dismissed" in note["content"]) == ("tool", True)


@pytest.mark.parametrize("words", ["send", "send 1 9", "dismiss 0", "dismiss 1 and more", "dismiss allsorts"])
async def test_a_command_that_names_findings_wrongly_decides_on_none(project, model, words):
    model.will(by_purpose(turn="Done.", review=THREE))
    await project.open(review=True, review_max_rounds=1)
    await project.ask()
    with pytest.raises(UsageError):
        await project.slash(f"/review {words}")
    assert (len(project.state.findings.open), project.state.turns) == (3, 1)


@pytest.mark.slow
async def test_findings_are_decided_by_a_click_in_the_plan_pane_or_from_the_prompt(project, model):
    model.will(by_purpose(turn=["Done.", "Mended."], review=THREE))
    async with opened(project, "Go", flags=project.flags(review=True, review_max_rounds=1), size=WIDE) as screen:
        await screen.shows("Review 1 leaves 3 findings open", "1. [high] a.py:3-5: It leaks.")
        await screen.press("f8")
        await screen.send("/review dismiss 2 3")
        await screen.shows("2. No test. (dismissed)")
        await screen.press("f3", "f6")
        await screen.hides("leaves 3 findings")
        await screen.click("Send back")
        await until(lambda: "Mend what the review found" in model.last.text)


@pytest.mark.slow
async def test_findings_are_decided_by_a_click_in_the_chat(project, model):
    model.will(by_purpose(turn=["Done.", "Mended."], review=THREE))
    async with opened(project, "Go", flags=project.flags(review=True, review_max_rounds=1)) as screen:
        await screen.shows("3. [low] a.py:1: A name misleads.")
        await screen.press("f8")
        await screen.click("Dismiss")
        await screen.shows("A name misleads. (dismissed)")
        await screen.click("Send back")
        await screen.shows("2. No test. (sent back)", "Mended.")
        assert [finding.number for finding in screen.app.state.findings.open] == [1]
