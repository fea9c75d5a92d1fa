"""What is said of work on an executor is as true as what is said of work here."""

import pytest

from support.project import put
from support.script import call, run
from test_executor import use_box
from wakeline.core.answers import Approve

pytestmark = pytest.mark.slow


@pytest.fixture
def there(tmp_path):
    return put(tmp_path.resolve() / "far away" / "keep", "precious\n").parent


async def test_a_checks_own_exit_code_comes_back(project, there):
    put(there / "test.sh", "exit 3")
    await use_box(project, there, approvals="auto")
    await project.use(run("sh test.sh | tail"))
    [finished] = [record.event for record in project.state.history if getattr(record.event, "checks", ())]
    assert [(each.command, each.exit_code) for each in finished.checks] == [("sh test.sh", 3)]


async def test_replacing_unread_text_asks(project, model, there):
    put(there / "read", "known\n")
    await use_box(project, there, approvals="edits")
    await project.use(call("read_file", file_path="read"), call("write_file", file_path="read", content="new"))
    model.will(call("write_file", file_path="keep", content="new"), "Done.")
    assert (await project.ask()).status == "waiting"
    await project.answer(Approve)
    assert "1 line that you had not read" in model.last.results[-1]


async def test_a_line_that_times_out_does_not_go_on(project, there):
    await use_box(project, there, approvals="auto")
    assert "Timed out" in await project.use(run("trap : TERM; sleep 300; rm keep", timeout=0.3))
    assert (there / "keep").exists()
