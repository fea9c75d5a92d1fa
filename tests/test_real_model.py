"""The embedded provider, on a real model."""

import os
from importlib.util import find_spec

import pytest

from wakeline.core.live import Progress, ReplyGrew
from wakeline.providers.client import ModelWorker

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"


def skip_outside_ci(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture
async def embedded(project, hub):
    if not find_spec("mistralrs"):
        skip_outside_ci("the `local` extra is not installed")
    project.configure(providers={"local": {"params": {"max_tokens": 24}}})
    project.patience_s *= 5  # Nothing is heard while it is loaded, or reads its prompt.
    project.worker = ModelWorker()  # one that knows the real hub
    yield project
    await project.close()
    await project.worker.close()


@pytest.mark.slow
async def test_a_real_model_is_downloaded_in_the_open_and_streams_a_turn(embedded, monkeypatch, tmp_path):
    if os.environ.get("CI"):
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))  # so that the download is tested every time
    await embedded.open(None, model=f"local/{SMALLEST}")
    await embedded.slash("/tools only read_file")
    turn = await embedded.ask("Say hello to me.")
    if "could not be downloaded" in (turn.error or ""):
        skip_outside_ci(turn.error)
    pieces = [update.text for update in embedded.updates if isinstance(update, ReplyGrew)]
    assert (turn.status, turn.usage.estimated, turn.usage.cost_usd) == ("completed", False, 0)
    assert (len(pieces) > 1, turn.usage.input_tokens > 100, bool(turn.response.strip())) == (True, True, True)
    assert turn.response.startswith("".join(pieces))
    assert embedded.state.prepared.profile.window == 8192
    if os.environ.get("CI"):
        said = str(embedded.updates)
        assert (
            0
            < said.index("(272 MB), once. It runs on this machine and suits only small tasks")
            < said.index("Downloading the")
        )
        assert any(isinstance(each, Progress) and 0 < each.done_bytes <= each.total_bytes for each in embedded.updates)


async def test_a_model_that_cannot_be_downloaded_says_so(project):
    if not find_spec("mistralrs"):
        skip_outside_ci("the `local` extra is not installed")
    await project.open(None, model="local/nobody/nothing")
    assert "nobody/nothing could not be downloaded" in (await project.ask()).error
