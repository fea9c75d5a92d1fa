"""The guards that a session keeps hold for the executor and the gateway's file routes too."""

from support.gateway import serving
from support.project import put
from wakeline.host.executor.tool_runner import ToolRunner


async def test_an_executor_whose_settings_cannot_be_read_runs_nothing(project):
    await project.open()
    put(project.home / "config.json", '{"sandbox": true oops}')
    runner = ToolRunner(project.session.checkout, None, lambda _: None)
    result = await runner.call("execute_command", {"command": "touch x"}, {}, lambda _: None)
    await runner.close()
    assert (result["isError"], project.has("x")) == (True, False)


async def test_an_executor_runs_the_hooks_of_its_own_machine_before_a_call(project):
    hooks = [
        {"tool": "Bash", "command": "if grep -q forbidden; then echo Not here.; exit 1; fi"},
        {"tool": "write_file", "command": 'test "$WAKELINE_FILE" = "$PWD/fine"'},
        {"tool": "list_files", "command": "sleep 60", "timeout": 0.05},
    ]
    project.configure(hooks={"beforeTool": hooks})
    await project.open()
    runner = ToolRunner(project.session.checkout, None, lambda _: None)

    async def answer(tool, **arguments):
        return (await runner.call(tool, arguments, {}, lambda _: None))["content"][0]["text"]

    try:
        assert "Not here." in await answer("execute_command", command="touch forbidden")
        await answer("execute_command", command="touch allowed")
        await answer("write_file", file_path="fine", content="x")
        await answer("write_file", file_path="other", content="x")
        assert "timed out" in await answer("list_files")
    finally:
        await runner.close()
    assert [name for name in ("forbidden", "allowed", "fine", "other") if project.has(name)] == ["allowed", "fine"]


async def test_the_gateway_keeps_to_the_blacklist_of_a_session_that_is_not_open(project):
    project.write("private/notes.txt", "mine")
    await project.ask()
    await project.slash("/blacklist private")
    closed = project.session.journal.id
    await project.open()
    async with serving(project) as api:
        asked = {"path": "private/notes.txt"}
        assert (await api.get("/files/text", params=asked)).status_code == 200
        assert (await api.get("/files/text", params=asked | {"session_id": closed})).status_code == 403
