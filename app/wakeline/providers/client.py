"""Our side of the model worker: it runs jobs there, and starts another worker if that one dies."""

import asyncio
import itertools
import logging
import os
from collections.abc import Callable
from typing import TypeVar

from wakeline.core.text import one_line
from wakeline.providers.process import WorkerProcess
from wakeline.providers.protocol import Cancel, Job, ModelError, frame, receive

log = logging.getLogger(__name__)
T = TypeVar("T")


class _Connection:
    def __init__(self, worker: WorkerProcess, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        assert worker.process.stdout
        self.worker = worker
        self.writer = writer
        self.inboxes: dict[int, asyncio.Queue[object]] = {}
        self._printed = b""
        self._output = worker.process.stdout.fileno()
        os.set_blocking(self._output, False)
        asyncio.get_running_loop().add_reader(self._output, self._drain)
        self.task = asyncio.create_task(self._deliver(reader))

    def _drain(self) -> None:
        try:
            data = os.read(self._output, 65536)
        except BlockingIOError:
            return
        self._printed = (self._printed + data)[-4000:]
        if not data:
            asyncio.get_running_loop().remove_reader(self._output)

    async def _deliver(self, reader: asyncio.StreamReader) -> None:
        try:
            while True:
                job, message = await receive(reader)
                if inbox := self.inboxes.get(job):
                    inbox.put_nowait(message)
        except (asyncio.IncompleteReadError, OSError):
            self._drain()
            printed = self._printed.decode(errors="replace").strip()
            log.warning("The model worker died. It printed: %s", printed)
            last_words = f" ({one_line(printed.splitlines()[-1], 200)})" if printed else ""
            for inbox in self.inboxes.values():
                inbox.put_nowait(ModelError("passing", f"The process that calls the model ended{last_words}."))
        finally:
            asyncio.get_running_loop().remove_reader(self._output)
            self.writer.close()
            self.worker.close()


class ModelWorker:
    def __init__(self, started: WorkerProcess | None = None) -> None:
        self._unused = started
        self._connection: _Connection | None = None
        self._connecting = asyncio.Lock()
        self._jobs = itertools.count()

    @property
    def pid(self) -> int | None:
        return self._connection.worker.process.pid if self._connection else None

    def warm_up(self) -> None:
        """Have litellm loaded by the time that it is needed."""
        if not self._connection:
            self._unused = self._unused or WorkerProcess()

    async def run(self, request: Job, answer: type[T], on_news: Callable[[object], None]) -> T:
        """Raises ModelError. Cancelling this cancels the job in the worker."""
        connection = await self._connect()
        job = next(self._jobs)
        inbox = connection.inboxes[job] = asyncio.Queue()
        try:
            connection.writer.write(frame(job, request))
            while not isinstance(message := await inbox.get(), answer | ModelError):
                on_news(message)
        except BaseException:
            if not connection.task.done():
                connection.writer.write(frame(job, Cancel()))
            raise
        finally:
            del connection.inboxes[job]
        if isinstance(message, answer):
            return message
        assert isinstance(message, ModelError)
        raise message

    async def _connect(self) -> _Connection:
        async with self._connecting:
            if not self._connection or self._connection.task.done():
                self._unused = worker = self._unused or WorkerProcess()
                streams = await asyncio.open_unix_connection(sock=worker.socket.dup())
                self._unused, self._connection = None, _Connection(worker, *streams)
            return self._connection

    async def close(self) -> None:
        if self._unused:
            self._unused.close()
        if self._connection:
            await asyncio.sleep(0)  # a task cancelled before its first step would skip its clean-up
            self._connection.task.cancel()
            await asyncio.wait([self._connection.task])
