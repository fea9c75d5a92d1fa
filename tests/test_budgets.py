"""Budgets hold before the money is spent."""

import json
import threading
from dataclasses import replace

import pytest

from support import flows
from support.flows import Flow
from support.project import until
from support.script import Reply, by_purpose, call, refuse, run, say, together, verdict
from wakeline.core import events as e

INPUT_USD, OUTPUT_USD = 1e-6, 10e-6  # for one token
PRICE = {"input": 1, "output": 10}
PLAN = call("update_plan", todos=[{"content": "Go on", "status": "in_progress"}])


def cap(project, usd, price=PRICE, **config):
    project.configure(budgets={"turnCostUsd": usd}, providers={"openai": {"price": price}} if price else {}, **config)


def billed(reply, writes=20):
    """Answer as a real server does: count the request, and stop writing at the limit that it gives."""

    def answer(request):
        given = Reply(reply) if isinstance(reply, str) else reply
        written = min(writes, request.body.get("max_tokens", writes))
        finish = given.finish or ("length" if written < writes else None)
        request.cost = len(request.raw) // 4 * INPUT_USD + written * OUTPUT_USD
        return replace(given, tokens=(len(request.raw) // 4, written), finish=finish)

    return answer


def bill(model):
    return sum(request.cost for request in model.requests)


def steps(count):
    return [run(f"echo {number} >> log; echo {number}") for number in range(count)]


async def test_a_request_whose_input_alone_passes_the_cap_is_not_sent(project, model):
    cap(project, 0.01)
    turn = await project.ask("word " * 10_000)
    assert (turn.status, len(model.requests)) == ("limit", 0)
    assert "budgets.turnCostUsd" in turn.error
    cap(project, 1)
    assert (await project.resume()).status == "completed"


@pytest.mark.parametrize(
    "reply",
    [together(run("touch whole"), call("write_file", file_path="half")), say("So far"), say("So far", finish="stop")],
)
@pytest.mark.slow_variants
async def test_the_reply_is_limited_to_what_remains_and_one_cut_there_is_no_answer(project, model, reply):
    cap(project, 0.01)
    model.will(billed(reply, writes=10_000))
    await project.open(approvals="auto")
    turn = await project.ask()
    assert 0.008 < bill(model) <= 0.01
    assert (turn.status, list(project.root.iterdir())) == ("limit", [])
    assert project.state.usage.cost_usd == pytest.approx(bill(model))
    model.will(billed("Done."))
    assert (await project.resume()).response == "Done."


@pytest.mark.slow
async def test_a_lower_limit_of_the_users_own_stays_and_is_not_taken_for_the_cap(project, model):
    providers = {"openai": {"price": PRICE, "params": {"max_tokens": 50}}}
    project.configure(budgets={"turnCostUsd": 0.01}, providers=providers)
    model.will(billed("So far", writes=10_000))
    assert ((await project.ask()).status, model.last.body["max_tokens"]) == ("completed", 50)


@pytest.mark.slow
async def test_a_server_that_refuses_so_high_a_limit_is_given_a_lower_one(project, model):
    cap(project, 5)
    too_high = refuse(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]")
    model.will(lambda request: too_high if request.body["max_tokens"] > 8192 else say("Done."))
    assert (await project.ask()).status == "completed"


@pytest.mark.parametrize("price", [None, {"input": 1}])
async def test_a_cap_that_cannot_be_enforced_stops_the_turn_and_says_how_to_give_a_price(project, model, price):
    cap(project, 1, price)
    turn = await project.ask()
    assert (turn.status, model.requests) == ("limit", [])
    advice = json.loads(turn.error[turn.error.index("{") : turn.error.rindex("}") + 1])
    project.configure(budgets={"turnCostUsd": 1}, **advice)
    assert (await project.resume()).status == "completed"


@pytest.mark.parametrize("provider", ["lmstudio", "openai"])
@pytest.mark.slow
async def test_local_models_and_those_priced_at_nothing_are_free(project, model, provider):
    cap(project, 0.000001, {"input": 0, "output": 0})
    await project.open(provider)
    assert ((await project.ask()).status, "max_tokens" in model.last.body) == ("completed", False)


@pytest.mark.wire
@pytest.mark.slow
async def test_listed_models_are_held_to_their_listed_price_with_their_reasoning(project, model):
    cap(project, 0.05, None)
    await project.open("anthropic", effort="high")
    model.will(say("So far", finish="length"))
    assert (await project.ask()).status == "limit"
    body = model.last.body
    assert len(model.last.raw) / 4 * 3.75e-6 + body["max_tokens"] * 15e-6 <= 0.05
    assert 1024 <= body["thinking"]["budget_tokens"] < body["max_tokens"]
    await project.open("gemini")
    await project.ask()
    assert 0 < model.last.body["generationConfig"]["max_output_tokens"] < 20_000
    sent = len(model.requests)
    await project.open("openrouter", model="openrouter/auto")  # litellm lists it with a price of 0.
    assert ("No price is known" in (await project.ask()).error, len(model.requests)) == (True, sent)


@pytest.mark.slow
async def test_sub_agents_side_by_side_share_one_cap(project, model):
    cap(project, 0.03)
    tasks = [{"label": name, "task": name} for name in "abcd"]
    model.will(by_purpose(turn=billed(call("delegate", tasks=tasks)), subagent=billed("Report.", writes=1000)))
    turn = await project.ask()
    assert bill(model) <= 0.03
    assert turn.status == "limit"


@pytest.mark.slow
async def test_sub_agents_stay_side_by_side_while_the_cap_covers_them_all(project, model):
    cap(project, 5)
    both_asked = threading.Event()
    tasks = [{"label": name, "task": name} for name in "ab"]
    model.will(by_purpose(turn=[call("delegate", tasks=tasks), "Done."], subagent=say("Report.", hold=both_asked)))
    await project.open()
    await project.session.messages.send("Go on.")
    await until(lambda: len(model.asked("subagent")) == 2)
    both_asked.set()
    assert (await project.settled()).status == "completed"


@pytest.mark.parametrize("reply", [say("word, more " * 180), call("write_file", file_path="a", content="x1 y2 " * 330)])
@pytest.mark.slow
async def test_a_reply_that_breaks_off_is_charged_before_the_next_try(project, model, reply):
    cap(project, 0.015)
    model.will(billed(replace(reply, breaks="close", piece=500), writes=500))
    turn = await project.ask()
    assert bill(model) <= 0.015
    assert turn.status == "limit"


@pytest.mark.slow
async def test_a_review_that_the_cap_cuts_short_ends_the_turn_at_the_limit(project, model):
    cap(project, 0.01)
    model.will(by_purpose(turn=billed("Done."), review=billed(verdict(), writes=5000)))
    await project.open(review=True)
    turn = await project.ask()
    assert bill(model) <= 0.01
    assert (turn.status, len(model.asked("review"))) == ("limit", 1)


@pytest.mark.slow
async def test_a_summary_between_turns_has_the_cap_to_itself(project, model):
    model.will(by_purpose(turn="Done.", summary=billed("The gist.")))
    await project.ask("word " * 10_000)
    await project.ask()
    cap(project, 0.001)
    await project.slash("/compact --preserve 0")
    await project.session.work.idle()
    assert model.asked("summary") == []
    assert "budgets.turnCostUsd" in str(project.updates[-3:])
    cap(project, 0.05)
    await project.slash("/compact --preserve 0")
    await project.settled()
    assert len(project.events(e.ConversationCompacted)) == 1


@pytest.mark.slow
async def test_a_flows_node_that_the_cap_cuts_short_gives_no_result_and_is_asked_again(project, model):
    cap(project, 0.01)
    flow = Flow()
    node = flow.start >> flow("llm_call", prompt="Write")
    node >> flow.end(response=node.o("response"))
    model.will(billed("Half", writes=10_000))
    assert (await flows.run(project, flow)).status == "limit"
    assert bill(model) <= 0.01
    model.will(billed("Whole"))
    assert "Whole" in (await project.resume()).response


@pytest.mark.slow
async def test_embeddings_that_the_cap_does_not_cover_are_not_asked_for(project, model):
    cap(project, 0.000001, roles={"embeddings": "scripted"})
    await project.slash("/memorize The pears are ripe")
    assert "The pears are ripe" in await project.slash("/recall pears")
    assert [visit.path for visit in model.visits if "embeddings" in visit.path] == []


@pytest.mark.parametrize("counts", [True, False])
@pytest.mark.slow
async def test_the_soft_budget_nudges_once_and_no_request_passes_the_hard_one(project, model, counts):
    project.configure(budgets={"turnSoftInputTokens": 3000, "turnHardInputTokens": 10_000})
    model.will(*(billed(step) if counts else replace(step, tokens=None) for step in steps(6)), "Done.")
    await project.open(approvals="auto")
    turn = await project.ask()
    assert 6000 < sum(len(request.raw) // 4 for request in model.requests) <= 10_000
    assert (model.requests[0].text.count("Pace yourself"), model.last.text.count("Pace yourself")) == (0, 1)
    assert (turn.status, "turnHardInputTokens is 10,000" in turn.error) == ("limit", True)
    assert "nudge at 3,000, stop at 10,000" in await project.slash("/budget")
    assert ((await project.resume()).status, project.read("log").split()) == ("completed", list("012345"))


@pytest.mark.slow
async def test_an_open_plan_buys_no_summary_at_the_cost_cap(project, model):
    cap(project, 0.01)
    model.will(by_purpose(turn=[billed(PLAN), billed("So far", writes=10_000)], summary=billed("The gist.")))
    turn = await project.ask()
    assert (turn.status, turn.spent.continues, model.asked("summary")) == ("limit", 0, [])


async def test_zero_turns_a_budget_off(project, model):
    project.configure(budgets={"turnSoftInputTokens": 0, "turnHardInputTokens": 0, "turnCostUsd": 0})
    await project.use(*(replace(step, tokens=(9_000_000, 1)) for step in steps(2)))
    assert ("Pace yourself" in model.last.text, "max_tokens" in model.last.body) == (False, False)
