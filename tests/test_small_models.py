"""Guiding a small model that has no native tool calls."""

import json
import re

import pytest

from support.script import say
from wakeline.core import events as e
from wakeline.core.answers import Approve
from wakeline.core.live import ReplyGrew

OLD, NEW = "def area(w, h):\n    return w + h\n", "def area(w, h):\n    return w * h\n"


def bare(name, **arguments):
    return json.dumps({"name": name, "arguments": arguments})


def rewrite(name, text):
    return bare("edit_file", file_path=name), f"Here it is:\n```python\n{text}```"


DONE = bare("final_answer", answer="Done.")
EDIT, INFORMATION, EXECUTION, NEW_TEST = (
    json.dumps({"need": need}) for need in ("edit", "information", "execution", "new test")
)
FORGETFUL = "def area(w, h):\n    return math.prod([w, h])\n"


def allowed(request):
    """The tools in the grammar, each with the files that it is held to."""
    calls = (each["properties"] for each in request.body["format"]["anyOf"])
    return {x["name"]["const"]: x["arguments"]["properties"].get("file_path", {}).get("enum") for x in calls}


@pytest.fixture
async def small(project, model):
    model.be_ollama("scripted", window=8192, capabilities=["completion"])
    project.write("shapes.py", OLD)
    return await project.open("ollama", approvals="auto")


async def test_a_file_is_named_then_written_whole_under_approval_and_can_be_taken_back(small, model):
    await small.open("ollama")
    model.will(EDIT, *rewrite("shapes.py", NEW), DONE)
    assert ((await small.ask("Fix area in shapes.py.")).status, small.read("shapes.py")) == ("waiting", OLD)
    await small.reopen()
    assert ((await small.answer(Approve)).response, small.read("shapes.py")) == ("Done.", NEW)
    choosing, naming, writing, ending = model.requests
    assert ("need" in choosing.body["format"]["properties"], OLD in choosing.text) == (True, False)
    assert (allowed(naming)["edit_file"], "final_answer" in allowed(naming)) == (["shapes.py"], False)
    assert "format" not in writing.body
    assert ("edit_file" in allowed(ending), "final_answer" in allowed(ending)) == (False, True)
    await small.slash("/rewind 1")
    assert small.read("shapes.py") == OLD


async def test_an_answer_cannot_be_an_echo_of_a_call(small, model):
    model.will(INFORMATION, bare("list_files"), DONE)
    await small.ask("What is here?")
    first, later = (
        request.body["format"]["anyOf"][-1]["properties"]["arguments"]["properties"]["answer"]
        for request in model.requests[1:]
    )
    answers = bare("read_file", file_path="shapes.py"), 'Été: "a"\n\t{b} C:\\d'
    matches = [bool(re.match(later["pattern"], json.dumps(x, ensure_ascii=False)[1:-1])) for x in answers]
    assert ("pattern" in first, matches) == (False, [False, True])


@pytest.mark.slow
async def test_a_ledger_cut_after_any_event_ends_with_the_same_file(small, model):
    naming, writing = rewrite("shapes.py", NEW)

    def script(request):
        last = request.messages[-1]["content"]
        if not any(message["role"] == "assistant" for message in request.messages):
            return say(EDIT)
        return say(writing if last.endswith("one code block.") else DONE if "Result of" in last else naming)

    model.will(script)
    await small.ask("Fix area in shapes.py.")
    await small.close()
    lines = small.ledger.read_bytes().splitlines(keepends=True)
    kinds = [json.loads(line)["type"] for line in lines]
    for cut in range(kinds.index("message_sent") + 1, kinds.index("call_started") + 1):
        small.ledger.write_bytes(b"".join(lines[:cut]))
        small.write("shapes.py", OLD)
        await small.reopen()
        assert ((await small.resume()).response, small.read("shapes.py")) == ("Done.", NEW), kinds[cut]
        await small.close()


@pytest.mark.parametrize(
    ("need", "offered", "withheld"),
    [
        (INFORMATION, {"final_answer", "read_file", "web_search"}, {"edit_file", "write_file"}),
        (EXECUTION, {"execute_command", "edit_file"}, {"final_answer"}),
        (EDIT, {"edit_file", "write_file", "read_file", "execute_command"}, {"final_answer"}),
    ],
)
async def test_the_grammar_follows_the_models_choice_and_not_the_users_wording(small, model, need, offered, withheld):
    wordings = "Explain shapes.py. Do not change anything.", "Why does area crash, and can you fix it?", "Run area"
    for asked in (*wordings, "Répare area."):
        await small.slash("/clear")
        before = len(model.requests)
        model.will(need, DONE)
        await small.ask(asked)
        tools = set(allowed(model.requests[before + 1]))
        assert (offered - tools, withheld & tools) == (set(), set()), asked


async def test_the_choice_is_not_shown_as_an_answer_and_goes_back_as_it_came(small, model):
    model.will(INFORMATION, INFORMATION, DONE)
    turn = await small.ask("What is area?")
    shown = "".join(each.text for each in small.updates if isinstance(each, ReplyGrew))
    assert (turn.response, shown, model.last.messages[2]["content"]) == ("Done.", "Done.", INFORMATION)


@pytest.mark.parametrize(("need", "files"), [(EDIT, ["shapes.py"]), (NEW_TEST, ["test_it.py", "shapes.py"])])
async def test_a_test_is_the_file_to_change_only_if_a_test_is_wanted(small, model, need, files):
    small.write("test_it.py", "from shapes import area\n")
    model.will(need, DONE)
    await small.ask("test_it.py")
    assert allowed(model.requests[1])["edit_file"] == files


async def test_a_file_that_the_request_names_can_be_created_by_either_tool(small, model):
    model.will(EDIT, *rewrite("lib/lines.py", "LENGTH = 1\n"), DONE)
    await small.ask("Move nothing, but start lib/lines.py beside shapes.py.")
    assert allowed(model.requests[1])["edit_file"] == ["shapes.py", "lib/lines.py"]
    assert small.read("lib/lines.py") == "LENGTH = 1\n"


@pytest.mark.parametrize("can", [{"window": 32_768, "capabilities": ["completion"]}, {"window": 8192}])
async def test_a_larger_window_or_native_calls_are_left_alone(small, model, can):
    model.be_ollama("scripted", **can)
    await small.open("ollama")
    await small.ask("Fix area in shapes.py.")
    assert ("format" in model.last.body, "return w + h" in model.last.text) == (False, False)


async def test_it_is_shown_the_files_that_its_request_is_about(small, model):
    small.write("test_it.py", "from shapes import area\n")
    small.write("mail.py", "POSTMASTER_ADDRESS = 'a'\n")
    model.will(INFORMATION, DONE, INFORMATION, DONE)
    await small.ask("test_it.py fails.")
    await small.ask("Who is the postmaster?")
    assert [each.file.name for each in small.events(e.FileShown)] == ["test_it.py", "shapes.py", "mail.py"]
    assert "```\n\nMy request was: Who is the postmaster?\n" in model.last.messages[-1]["content"]


@pytest.mark.parametrize("why", ["rule", "strict", "hook", "secret", "link", "tool"])
@pytest.mark.slow_variants(every=4)
async def test_nothing_is_shown_that_it_could_not_read_unasked(small, model, tmp_path, why):
    name = ".env" if why == "secret" else "private.txt"
    if why == "link":
        (tmp_path / "outside.txt").write_text("not for the model")
        (small.root / name).symlink_to(tmp_path / "outside.txt")
    else:
        small.write(name, "not for the model")
    if why == "rule":
        small.add_rule("private", tool="read_file")
    if why == "hook":
        small.configure(hooks={"beforeTool": [{"command": "false"}]})
    await small.open("ollama", approvals="strict" if why == "strict" else "ask")
    if why == "tool":
        await small.slash("/tools only list_files")
    model.will(EDIT, bare("edit_file", file_path=name), DONE)
    await small.ask(f"Fix {name}.")
    assert not any("not for the model" in request.text for request in model.requests)
    assert small.read(name) == "not for the model"


async def test_a_rewrite_keeps_line_ends_and_the_byte_order_mark(small, model):
    small.write("shapes.py", b"\xef\xbb\xbfSIDES = 4\r\n" + OLD.replace("\n", "\r\n").encode())
    model.will(*rewrite("shapes.py", f"SIDES = 4\n{NEW}"), DONE)
    await small.ask("Fix area in shapes.py.")
    assert (small.root / "shapes.py").read_bytes() == b"\xef\xbb\xbfSIDES = 4\r\n" + NEW.replace("\n", "\r\n").encode()


async def test_a_rewrite_that_is_cut_off_or_stale_writes_nothing(small, model):
    naming, writing = rewrite("shapes.py", NEW)

    def meanwhile(_):
        small.write("shapes.py", f"# mine\n{OLD}")
        return say(writing)

    model.will(naming, say(writing[:-12], finish="length"))
    await small.ask("Fix area in shapes.py.")
    assert (small.read("shapes.py"), small.state.status) == (OLD, "limit")
    model.will(naming, meanwhile, DONE)
    await small.ask("Fix area in shapes.py.")
    assert small.read("shapes.py") == f"# mine\n{OLD}"


@pytest.mark.parametrize("piece", [1, 7])
async def test_an_answer_streams_as_words_and_counts_even_if_cut_off(small, model, piece):
    words = 'It says "héllo" 😀\nand \\ more'
    model.will(bare("read_file", file_path="shapes.py"), say(bare("final_answer", answer=words), piece=piece))
    assert (await small.ask("What is it?")).response == words
    pieces = [each.text for each in small.updates if isinstance(each, ReplyGrew)]
    assert (len(pieces) > 2, words.startswith("".join(pieces))) == (True, True)
    model.will(say(bare("final_answer", answer="It is 😀")[:-7], finish="length"))
    assert (await small.ask("What is it?")).response.strip() == "It is"
    assert "may be incomplete" in small.events(e.NoticeShown)[-1].text


async def test_a_check_that_failed_is_run_again_after_each_change_until_it_passes(small, model):
    small.write("test_it.py", "from shapes import area\nassert area(2, 3) == 6\n")
    check = bare("execute_command", command="python3 -B test_it.py")
    model.will(
        EDIT, check, *rewrite("shapes.py", OLD.replace("+", "-")), check, *rewrite("shapes.py", NEW), check, DONE
    )
    assert (await small.ask("test_it.py ist rot.")).status == "completed"
    after_a_change, after_failing_again = model.requests[4:6]
    assert list(allowed(after_a_change)) == ["execute_command"]
    assert "python3 -B test_it.py" in str(after_a_change.body["format"])
    assert allowed(after_failing_again)["edit_file"] == ["shapes.py"]
    assert ("final_answer" in allowed(after_failing_again), "final_answer" in allowed(model.last)) == (False, True)


async def test_after_a_renaming_it_is_shown_where_the_old_name_still_stands(small, model):
    small.write("main.py", "from shapes import area\n")
    small.write("other.py", "# This has no size.\n")
    renamed = rewrite("shapes.py", OLD.replace("area", "size")), rewrite("main.py", "from shapes import size\n")
    model.will(EDIT, *renamed[0], *renamed[1], DONE)
    await small.ask("Dans shapes.py, `area()` devient size.")
    first, second, last = model.requests[1::2]
    assert ("from shapes" in first.text, allowed(second)["edit_file"]) == (False, ["main.py"])
    assert second.messages[-1]["content"].endswith("main.py still has area.")
    assert ("edit_file" in allowed(last), small.read("main.py")) == (False, "from shapes import size\n")


@pytest.mark.parametrize(
    ("replies", "reason"),
    [
        ([DONE], "No file has been changed."),
        (rewrite("shapes.py", OLD) * 2, "No file has been changed."),
        (rewrite("shapes.py", OLD.replace(":\n", ":\n\n")) * 2, "No file has been changed."),
        ([bare("edit_file", file_path="shapes.py"), EDIT], "No file has been changed."),
        (
            [reply for name in "abc" for reply in rewrite("shapes.py", FORGETFUL.replace("math", name))],
            "The change has left an error in shapes.py.",
        ),
    ],
    ids=["claim", "copy", "blank line", "no code", "errors"],
)
@pytest.mark.slow_variants
async def test_work_that_is_not_done_is_never_a_success_and_can_be_resumed(small, model, replies, reason):
    model.will(EDIT, *replies)
    turn = await small.ask("area?")
    assert (turn.status, reason in turn.error, turn.response) == ("limit", True, "")
    assert len(model.requests) <= 7
    model.will(*rewrite("shapes.py", NEW), DONE)
    assert ((await small.resume()).status, small.read("shapes.py")) == ("completed", NEW)


async def test_it_may_answer_once_it_has_been_refused(small, model):
    small.add_rule("shapes", tool="write_file")
    model.will(EDIT, *rewrite("shapes.py", NEW), DONE)
    assert (await small.ask("Change area in shapes.py.")).status == "completed"
    assert ("final_answer" in allowed(model.last), small.read("shapes.py")) == (True, OLD)


async def test_a_fragment_is_put_in_its_place_and_a_quotation_is_passed_over(small, model):
    module = f"import math\n\n\n{OLD}\n\ndef half(x):\n    return x / 2\n"
    small.write("shapes.py", module)
    naming, writing = rewrite("shapes.py", NEW)
    model.will(EDIT, naming, f"It was:\n```python\n{module}```\n{writing}", DONE)
    await small.ask("Fix area in shapes.py.")
    assert small.read("shapes.py") == module.replace(OLD, NEW)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
async def test_of_a_long_file_only_the_part_in_question_is_shown_and_written(small, model, ending):
    others = "".join(f"def f{number}():\n    return {number}\n\n\n" for number in range(100))
    module = f"{others}{OLD}\n\n{others}"
    small.write("shapes.py", module.replace("\n", ending).encode())
    model.will(EDIT, *rewrite("shapes.py", NEW), DONE)
    await small.ask("area is wrong.")
    assert (OLD in model.last.text.replace("\\n", "\n"), "def f50" in model.last.text) == (True, False)
    assert (small.root / "shapes.py").read_bytes() == module.replace(OLD, NEW).replace("\n", ending).encode()


async def test_a_file_with_code_blocks_of_its_own_is_written_whole(small, model):
    page = "# Use\n\n```sh\nmake\n```\n\nThat is al.\n"
    small.write("README.md", page)
    model.will(EDIT, *rewrite("README.md", page.replace("al.", "all.")), DONE)
    await small.ask("There is a typo in the readme.")
    assert small.read("README.md") == page.replace("al.", "all.")


async def test_in_strict_mode_a_file_is_shown_once_the_user_has_let_it_be_read(small, model):
    await small.open("ollama", approvals="strict")
    naming, writing = rewrite("shapes.py", NEW)
    model.will(EDIT, naming, bare("read_file", file_path="shapes.py"), naming, writing, DONE)
    await small.ask("Fix area in shapes.py.")
    assert ("w + h" in model.last.text, "Call read_file for it" in model.last.text) == (False, True)
    await small.answer(Approve)
    assert ((await small.answer(Approve)).status, small.read("shapes.py")) == ("completed", NEW)


async def test_a_file_that_was_broken_earns_a_warning_only_for_another_fault(small, model):
    small.write("a.json", '{"a": 1 "b": 2,}\n')
    small.write("b.json", '{// why\n"a": 1}\n')
    model.will(*rewrite("a.json", '{"a": 1, "b": 2,}\n'), *rewrite("b.json", '\n{// why\n"a": 2}\n'), DONE)
    await small.ask("Repair a.json and b.json.")
    [note] = [event.text for event in small.events(e.NoteAdded) if event.kind == "diagnostics"]
    assert "a.json:1: not valid JSON: remove the last comma" in note


async def test_a_new_error_gets_another_try_before_any_answer(small, model):
    model.will(EDIT, *rewrite("shapes.py", FORGETFUL), *rewrite("shapes.py", f"import math\n{FORGETFUL}"), DONE)
    await small.ask("Fix area in shapes.py.")
    after_the_error = model.requests[3]
    assert "undefined name `math`" in after_the_error.text
    assert (allowed(after_the_error)["edit_file"], "final_answer" in allowed(after_the_error)) == (["shapes.py"], False)
    assert "final_answer" in allowed(model.last)


async def test_a_tool_that_gave_the_same_result_twice_is_withheld(small, model):
    model.will(INFORMATION, *[bare("read_file", file_path="absent.py")] * 2, DONE)
    await small.ask("What is in it?")
    assert ["read_file" in allowed(each) for each in model.requests[1:]] == [True, True, False]


async def test_an_edit_whose_arguments_are_a_number_fails_and_the_turn_goes_on(small, model):
    model.will('{"name": "edit_file", "arguments": 3}', DONE)
    assert (await small.ask("Fix area in shapes.py.")).response == "Done."
    assert small.read("shapes.py") == OLD
