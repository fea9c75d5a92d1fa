"""The embedded provider, on a real model."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from conftest import OUTER_ENVIRONMENT
from wakeline.core.live import Progress, ReplyGrew
from wakeline.providers.client import ModelWorker

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"


def skip_outside_ci(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture
def real_files():
    """The model's folder in the developer's own cache, to which wakeline downloads it from the real hub once."""
    if not find_spec("mistralrs"):
        skip_outside_ci("the `local` extra is not installed")
    script = f"""if True:
        import asyncio
        from wakeline.providers.worker.download import model_folder
        print(asyncio.run(model_folder({SMALLEST!r}, lambda news: None)))
    """
    done = subprocess.run([sys.executable, "-P", "-c", script], env=OUTER_ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        skip_outside_ci(done.stderr.splitlines()[-1])
    return Path(done.stdout.strip())


@pytest.fixture
async def embedded(project, web, real_files, monkeypatch, tmp_path):
    """A project with an empty cache, and a hub of ours that has the model."""
    web.be_hub(SMALLEST, real_files)
    monkeypatch.setenv("HF_ENDPOINT", web.url)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    project.configure(providers={"local": {"params": {"max_tokens": 24}}})
    project.patience_s *= 20  # Nothing is heard while it is loaded, or reads its prompt.
    project.worker = ModelWorker()  # one that has those variables
    yield project
    await project.close()
    await project.worker.close()
    shutil.rmtree(tmp_path / "hub", ignore_errors=True)


@pytest.mark.slow
async def test_a_real_model_is_downloaded_in_the_open_and_streams_a_turn(embedded):
    await embedded.open(None, model=f"local/{SMALLEST}")
    await embedded.slash("/tools only read_file")
    turn = await embedded.ask("Say hello to me.")
    assert turn.error is None
    pieces = [update.text for update in embedded.updates if isinstance(update, ReplyGrew)]
    assert (turn.status, turn.usage.estimated, turn.usage.cost_usd) == ("completed", False, 0)
    assert (len(pieces) > 1, turn.usage.input_tokens > 100, bool(turn.response.strip())) == (True, True, True)
    assert turn.response.startswith("".join(pieces))
    assert embedded.state.prepared.profile.window == 8192
    said = str(embedded.updates)
    announced = said.index("(272 MB), once. It runs on this machine and suits only small tasks")
    assert 0 < announced < said.index("Downloading the")
    assert any(isinstance(each, Progress) and 0 < each.done_bytes <= each.total_bytes for each in embedded.updates)


async def test_a_model_that_cannot_be_downloaded_says_so(project):
    if not find_spec("mistralrs"):
        skip_outside_ci("the `local` extra is not installed")
    await project.open(None, model="local/nobody/nothing")
    assert "nobody/nothing could not be downloaded" in (await project.ask()).error
