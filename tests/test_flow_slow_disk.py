"""A slow disk holds up a flow's run, and nothing else."""

import threading

from support.flows import Flow
from support.project import until
from wakeline.workflows.execution import driver
from wakeline.workflows.loading.loader import program_from_bytes


async def test_a_run_can_be_paused_while_its_stored_flow_is_being_read(project, cli, monkeypatch):
    reading, disk_answers = threading.Event(), threading.Event()

    def read_slowly(data):
        reading.set()
        assert disk_answers.wait(10)
        return program_from_bytes(data)

    monkeypatch.setattr(driver, "program_from_bytes", read_slowly)
    flow = Flow()
    flow.start >> flow.say("Begun")
    await project.slash(f"/flow run '{flow.save(project)}'")
    await until(reading.is_set)
    assert (await cli("flow", "pause"))[0] == 0
    disk_answers.set()

    turn = await project.settled()
    assert turn.status == "paused" and not turn.flow.results.last
