"""Context that survives long work: compaction, spans, notes, and the budgets' fresh start."""

import json
import threading
from dataclasses import replace
from itertools import count, pairwise

import pytest

from support.project import until
from support.script import by_purpose, call, refuse, run, say, together, within
from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.fold import replay
from wakeline.ledger.reader import read_ledger

RULE = "Never touch the vendor folder."
CONSTRAINT = "Rename the module, and keep the old name importable."
OPEN_STEP = "Update the changelog"
TOO_SHORT_TO_DROP = 360  # A longer result is dropped to make room, and then no summary is needed.
PLAN = call("update_plan", todos=["[x] Look", OPEN_STEP])


def reads(project, how_many, size=1500):
    for number in range(how_many):
        project.write(f"f{number}", f"word{number}x " + "filler text " * (size // 12))
    return [call("read_file", file_path=f"f{number}") for number in range(how_many)]


async def compacted(project, arguments=""):
    await project.slash(f"/compact {arguments}")
    await project.session.work.idle()
    return project.session.work.failure or project.session.work.report


@pytest.mark.slow
@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.parametrize("how", ["asked", "window", "refusal", "silent refusal"])
async def test_a_history_of_twice_the_window_is_summarised_in_pieces_that_fit(project, model, provider, how):
    steps = reads(project, 132, TOO_SHORT_TO_DROP)
    await project.open(provider, approvals="auto")
    await project.use(*(together(*steps[at : at + 4]) for at in range(0, 132, 4)))
    assert len(model.last.raw) // 4 > 16_000
    pieces = count(1)
    script = by_purpose(turn="Carried on.", summary=lambda _: f"Summary {next(pieces)}.")
    model.will(within(8000, script, tells=how != "silent refusal"))
    if "refusal" not in how:
        await project.slash("/max-tokens 8000")
    if how == "asked":
        assert "kept as span 1" in await compacted(project)
    assert (await project.ask("And now?")).response == "Carried on."
    summaries = [each for each in model.asked("summary") if not each.refused]
    assert len(summaries) > 2
    assert all(f"Summary {number}." in each.text for number, each in enumerate(summaries[1:], 1))
    seen = "".join(each.text for each in (*summaries, model.last))
    assert [number for number in range(132) if f"word{number}x" not in seen] == []
    assert ("word131x" in model.last.results[-1], "word0x" in model.last.text) == (True, False)
    assert "refusal" in how or not any(each.refused for each in model.requests)


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.slow
async def test_the_rule_the_request_and_the_plan_outlast_summaries_that_drop_them(project, model, native):
    project.configure(providers={"openai": {"nativeTools": native}}, budgets={"compactAtInputTokens": 5000})
    project.write("AGENTS.md", RULE)
    project.write("docs/AGENTS.md", "Write in the present tense.")
    steps = [PLAN, call("list_files", directory_path="docs"), *reads(project, 70, TOO_SHORT_TO_DROP)]
    model.will(by_purpose(turn=[*steps, "Renamed."], summary="Things happened."))
    assert (await project.ask(CONSTRAINT)).response == "Renamed."
    assert len(project.events(e.ConversationCompacted)) >= 2
    for request in model.asked("turn")[2:]:
        assert all(words in request.text for words in (RULE, CONSTRAINT, OPEN_STEP, "present tense"))
    await project.ask("One more thing.")
    await compacted(project, "heavy --preserve 0")
    await project.ask()
    assert all(words in model.last.text for words in (RULE, CONSTRAINT, f"- [ ] {OPEN_STEP}", "One more thing."))


@pytest.mark.slow
async def test_a_thousand_steps_in_a_strict_window_of_8000_tokens(project, model):
    project.configure(budgets={"turnSoftInputTokens": 0, "turnHardInputTokens": 0})
    project.write("AGENTS.md", RULE)
    model.will(within(8000, by_purpose(turn=[*reads(project, 1000, 200), "All read."], summary="Files were read.")))
    await project.open(max_iterations=2000, max_tokens=8000)
    turn = await project.ask(CONSTRAINT)
    assert (turn.response, turn.spent.steps, any(each.refused for each in model.requests)) == ("All read.", 1001, False)
    assert all(words in model.last.text for words in (RULE, CONSTRAINT, "word999x"))
    assert len(list(project.state.history)) + len(project.state.archived) < 700
    breaks = [b for a, b in pairwise(model.asked("turn")) if b.messages[: len(a.messages)] != a.messages]
    assert len(breaks) == project.state.spans < 40
    assert replay(read_ledger(project.ledger).records) == project.state
    assert "word3x" in await project.slash("/recall word3x")


@pytest.mark.parametrize("failure", [refuse(401), say(""), say("Half a", breaks="close")], ids=["401", "empty", "cut"])
@pytest.mark.slow_variants
async def test_a_failed_summary_loses_nothing(project, model, failure):
    await project.use(*reads(project, 8))
    before = model.last.messages
    model.will(by_purpose(turn="Here.", summary=failure))
    assert "The summary failed, so the conversation is as it was." in await compacted(project)
    await project.ask()
    assert (model.last.messages[: len(before)], project.state.spans) == (before, 0)


async def test_a_summary_that_fails_in_mid_turn_is_not_tried_at_every_step(project, model):
    project.configure(budgets={"compactAtInputTokens": 4000})
    model.will(by_purpose(turn=[*reads(project, 30, TOO_SHORT_TO_DROP), "Done."], summary=refuse(400)))
    assert (await project.ask()).status == "completed"
    assert ("word0x" in model.last.text, 0 < len(model.asked("summary")) < 8) == (True, True)


async def test_an_interrupted_summary_loses_nothing(project, model):
    await project.use(*reads(project, 8))
    model.will(by_purpose(turn="Here.", summary=say("So far", hold=threading.Event())))
    await project.slash("/compact")
    await until(lambda: model.asked("summary"))
    for command, refusal in (("/pause", "Only a turn"), ("/compact", "still working")):
        with pytest.raises(UsageError, match=refusal):
            await project.slash(command)
    await project.slash("/cancel")
    assert (project.state.status, project.state.spans, project.events()[-1].text) == ("completed", 0, "Interrupted.")
    await project.ask()
    assert ("word0x" in model.last.text, "So far" in model.last.text) == (True, False)


async def test_compact_takes_a_brevity_a_number_to_keep_and_a_focus(project, model):
    with pytest.raises(UsageError, match="nothing to compact"):
        await project.slash("/compact")
    await project.use(*reads(project, 8))
    model.will(by_purpose(turn="Here.", summary="The gist."))
    assert "nothing to compact" in await compacted(project, "--preserve 99")
    await compacted(project, "heavy --preserve 3 the parser's errors")
    assert all(words in model.last.text for words in ("only final decisions", "concerns: the parser's errors"))
    await project.ask()
    assert "[CONVERSATION HISTORY SUMMARY span_id=1]\nThe gist." in model.last.messages[1]["content"]
    assert ["word7x" in result for result in model.last.results] == [True]
    for wrong in ("--preserve", "--preserve -1", "--keep 3"):
        with pytest.raises(UsageError):
            await project.slash(f"/compact {wrong}")


async def test_compact_while_the_agent_works_waits_for_the_next_call(project, model):
    steps = [*reads(project, 8), run("touch began; until [ -e go ]; do sleep 0.02; done"), "Done."]
    model.will(by_purpose(turn=steps, summary="The gist."))
    await project.open(approvals="auto")
    await project.session.messages.send("Go")
    await until(lambda: project.has("began"))
    assert "before the turn's next model call" in await project.slash("/compact")
    project.write("go", "")
    assert ((await project.settled()).response, "The gist." in model.last.text) == ("Done.", True)


async def test_the_originals_are_found_again_by_the_user_and_the_model(project, model, cli):
    await project.use(*reads(project, 8))
    model.will(by_purpose(turn="Here.", summary="The gist."))
    await compacted(project)
    await project.reopen()
    assert (await project.slash("/spans")).startswith("1  20")
    assert "Result of read_file (ok): 1\tword2x" in await project.slash("/expand 1")
    with pytest.raises(UsageError, match="has 1 span"):
        await project.slash("/expand 2")
    found = await project.slash("/recall WORD2X")
    assert ("word2x" in found, "word3x" in found) == (True, False)
    assert "word1x" in await project.use(call("recall_memory", query="word1x"))
    assert (await project.use(call("recall_memory", span_id=1))).startswith("User: Go on.")
    assert "no span 7" in await project.use(call("recall_memory", span_id=7))
    before = model.last.messages
    await project.slash("/expand 1 --into-context")
    await project.ask()
    assert (model.last.messages[: len(before)], "word4x" in model.last.messages[-2]["content"]) == (before, True)
    assert "Read f0" in (await cli("sessions", "export", "last"))[1]


async def test_notes_are_kept_by_scope_and_found_by_words_tags_and_dates(project, model, tmp_path):
    await project.slash("/memorize Deploys need the VPN, don't forget --tag topic=ops")
    await project.slash("/memorize --scope session The VPN is down today")
    await project.slash("/memorize I like short VPN answers --scope global")
    assert (await project.slash("/recall vpn")).count("VPN") == 3
    await project.open()
    assert "down today" not in await project.slash("/recall vpn")
    assert "don't forget" in await project.use(call("recall_memory", query="deploy"))
    assert (await project.slash("/recall --tag topic=ops")).count("VPN") == 1
    assert "Nothing was found" in await project.slash("/recall vpn --until 2001-01-01")
    with pytest.raises(UsageError, match="Give a date"):
        await project.slash("/recall --since yesterday")
    project.root = tmp_path
    await project.open()
    assert await project.slash("/forget") == "1. I like short VPN answers (global)"
    await project.slash("/forget 1")
    assert "Nothing was found" in await project.slash("/recall vpn")


async def test_a_note_keeps_words_that_look_like_options_and_is_found_in_any_script(project):
    await project.slash("/memorize 部署需要VPN连接 so run pytest --last 5 times --tag a=b")
    assert (await project.slash("/recall vpn")).endswith("a=b]\n部署需要VPN连接 so run pytest --last 5 times")


async def test_with_an_embeddings_model_recall_goes_by_meaning(project, model):
    def embed(handler):
        texts = model.visits[-1].body["input"]
        vectors = [[1.0, 0.1] if "car" in text or "vehicle" in text else [0.1, 1.0] for text in texts]
        data = [{"object": "embedding", "index": at, "embedding": vector} for at, vector in enumerate(vectors)]
        handler.answer(200, {"data": data, "model": "e", "usage": {"prompt_tokens": 9, "total_tokens": 9}})

    for note in ("The car is red", "Lunch is at noon"):
        await project.slash(f"/memorize {note}")
    assert "Nothing was found" in await project.slash("/recall vehicle")
    project.configure(roles={"embeddings": "openai/embedder"})
    assert "Nothing was found" in await project.slash("/recall vehicle")
    assert "by words alone" in project.events(e.NoticeShown)[-1].text
    model.pages["/v1/embeddings"] = embed
    assert "The car is red" in await project.slash("/recall vehicle --limit 1")
    assert "Lunch" in await project.slash("/recall food --limit 1")
    assert model.visits[-1].body["input"] == ["food"]


async def test_memory_shows_where_the_tokens_go(project, model):
    assert "not been called" in await project.slash("/memory")
    await project.use(*reads(project, 8, 6000))
    total, largest, *others = (await project.slash("/memory")).split("\n")
    assert largest.startswith("Tool results") and {line[:14].strip() for line in others} >= {"Tools", "System prompt"}
    assert abs(int(total.split()[1].replace(",", "")) / (len(model.last.raw) / 4) - 1) < 0.1


async def test_max_messages_leaves_the_oldest_out_with_no_model_call(project, model):
    await project.open()
    await project.slash("/max-messages 8")
    model.will(*reads(project, 12), "Done.")
    await project.ask(CONSTRAINT)
    assert max(len(request.messages) for request in model.requests) <= 8 + 2  # the system prompt and the request
    assert (CONSTRAINT in model.last.text, model.asked("summary")) == (True, [])


@pytest.mark.parametrize(("plan", "continues"), [([PLAN], 2), ([], 0)], ids=["open plan", "no plan"])
@pytest.mark.slow
async def test_at_the_hard_budget_an_open_plan_continues_twice(project, model, plan, continues):
    project.configure(budgets={"turnSoftInputTokens": 0, "turnHardInputTokens": 105_000})
    steps = [run(f"echo {number} >> log") for number in range(99)]
    script = by_purpose(turn=[*plan, *steps], summary="The gist.")
    model.will(lambda request: replace(script(request), tokens=(10_000, 20)))
    await project.open(approvals="auto")
    turn = await project.ask()
    assert (turn.status, turn.spent.continues, len(model.asked("summary"))) == ("limit", continues, continues)
    ran = project.read("log").split()
    assert (ran == [str(number) for number in range(len(ran))], len(ran) // 9) == (True, continues + 1)


async def test_a_message_too_long_for_any_window_fails_with_the_cause(project, model):
    model.will(within(2000, by_purpose(turn="Done.", summary="The gist.")))
    turn = await project.ask("word " * 5000)
    assert (turn.status, "nothing left to summarise" in turn.error, len(model.requests) < 4) == ("failed", True, True)
    assert (await project.ask("Something shorter")).status == "completed"


def test_a_script_can_compact(project, model):
    model.will(by_purpose(turn=[*reads(project, 8), "Done."], summary="The gist."))
    project.prompt("Go")
    result = json.loads(project.command("-c", "-p", "/compact", "--output", "json").stdout)
    assert (result["status"], result["usage"]["input_tokens"]) == ("completed", 100)
    assert "kept as span 1" in result["response"]
