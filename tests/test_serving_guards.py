"""The guards that a session keeps hold for the executor and the gateway's file routes too."""

from support.gateway import serving
from support.project import put
from wakeline.executor.tools import Offered


async def test_an_executor_whose_settings_cannot_be_read_runs_nothing(project):
    await project.open()
    put(project.home / "config.json", '{"sandbox": true oops}')
    offered = Offered(project.session.project, None, lambda _: None)
    result = await offered.call("execute_command", {"command": "touch x"}, {}, lambda _: None)
    await offered.close()
    assert (result["isError"], project.has("x")) == (True, False)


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
