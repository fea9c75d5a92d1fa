"""A model server on loopback that says what it is told to, in the format that it is asked in. It also serves pages."""

import json
import socket
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import ClassVar
from urllib.parse import urlsplit

from support.formats.common import BEFORE_THE_FINISH, Rejected, Verbatim
from support.script import Reply, Request, refuse


class Server(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128
    running: ClassVar[list["Server"]] = []

    def __init__(self, tls=None, *, uses_sdks=True):
        """Without `uses_sdks`, requests and events are not checked against the SDKs' types, which need not be there."""
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.uses_sdks = uses_sdks
        self.script = []  # replies, or functions from a request to one; the last is repeated
        self.requests = []
        self.rejections = []
        self.owed = {}
        self.hides_reasoning = False  # whether, like the real services, it shows reasoning only if asked to
        self.pages = {}  # path: JSON data, or a function of the handler
        self.visits = []
        self.hung_up = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        self.running.append(self)

    def will(self, *replies):
        self.script = [Reply(reply) if isinstance(reply, str) else reply for reply in replies]

    def page(self, path, text="", kind="text/html; charset=utf-8", status=200, **headers):
        data = text if isinstance(text, bytes) else text.encode()
        self.pages[path] = lambda handler: handler.answer(status, data, {"Content-Type": kind, **headers})
        return self.url + path

    def be_ollama(self, *models, window=40960, capabilities=("completion", "tools"), parameters=None):
        self.pages["/api/version"] = {"version": "0.13.5"}
        self.pages["/api/tags"] = {"models": [{"name": model} for model in models]}
        info = {"llama.context_length": window, "general.parameter_count": parameters}
        self.pages["/api/show"] = {"capabilities": capabilities, "model_info": info}

    def be_hub(self, repository, folder):
        """Serve a folder's files as Hugging Face serves a repository."""
        commit, listing = "c" * 40, []
        for number, file in enumerate(sorted(folder.iterdir())):
            tag = f"{number:040}"
            listing.append({"type": "file", "path": file.name, "size": file.stat().st_size, "oid": tag})
            headers = {"ETag": tag, "X-Repo-Commit": commit}
            self.page(f"/{repository}/resolve/{commit}/{file.name}", file.read_bytes(), **headers)
        self.pages[f"/api/models/{repository}/revision/main"] = {"id": repository, "sha": commit}
        self.pages[f"/api/models/{repository}/tree/{commit}"] = listing

    @property
    def last(self):
        return self.requests[-1]

    def asked(self, purpose):
        return [request for request in self.requests if request.purpose == purpose]

    def reply_to(self, request, *, checks_types=False):
        """Record the request, check it as a strict provider would, and take the script's next reply."""
        self.requests.append(request)
        body = request.body
        try:
            json.dumps(body, ensure_ascii=False).encode()
            if checks_types:
                request.wire.check_types(request)
            request.wire.check(request, self.owed)
        except (Rejected, UnicodeEncodeError) as error:
            self.rejections.append(str(error))
            return refuse(400, str(error))
        reply = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        reply = reply(request) if callable(reply) else reply
        if self.hides_reasoning and not request.wire.asks_for_reasoning(body):
            reply = reply.with_reasoning_hidden()
        # A test of many calls is not about how one is split, which is costly.
        if len(self.requests) > 10 and reply.piece == Reply.piece and not reply.delay_s:
            return replace(reply, piece=1000)
        return reply

    def encode(self, event, wire):
        """Give the bytes of an event, which must be of one of the SDK's response types unless a test wrote it."""
        if self.uses_sdks and not isinstance(event, Verbatim):
            try:
                wire.check_event(event)
            except Rejected as error:
                self.rejections.append(f"The provider would never send {event}: {error}")
        return wire.encode(event)

    def close(self):
        self.running.remove(self)
        with suppress(OSError):  # On Linux this wakes `serve_forever`, which otherwise notices only at its next poll.
            self.socket.shutdown(socket.SHUT_RDWR)
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # clients are killed on purpose
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self, status, data, headers=None):
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def do_GET(self):
        length = int(self.headers.get("Content-Length", 0))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request, path = Request(self.path, headers, self.rfile.read(length), time.monotonic()), urlsplit(self.path).path
        if len(request.raw) < length:
            self.close_connection = True
        elif request.wire and path not in self.server.pages:
            try:
                self._reply(request)
            except ConnectionError:  # A client that hangs up with some of the reply unread resets the connection.
                self.server.hung_up.set()
                raise
        else:
            self.server.visits.append(request)
            page = self.server.pages.get(path)
            page(self) if callable(page) else self.answer(200 if page else 404, page or {"error": "no such page"})

    do_HEAD = do_POST = do_GET

    def _reply(self, request):
        server, wire = self.server, request.wire
        reply = server.reply_to(request, checks_types=server.uses_sdks)
        if reply.status != 200:
            self.answer(reply.status, reply.error_body(wire), reply.headers)
            return
        self.send_response(200)
        self.send_header("Content-Type", wire.CONTENT_TYPE)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in wire.stream(reply, request, server.owed):
            if event is not BEFORE_THE_FINISH:
                data = server.encode(event, wire)
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
                time.sleep(reply.delay_s)
            elif reply.breaks == "close":
                break
            elif reply.hold and not self._wait(reply.hold):
                return
        if reply.stays_open:
            self._wait(threading.Event())
        else:
            self.wfile.write(b"0\r\n\r\n")

    def _wait(self, hold):
        self.connection.settimeout(0.02)
        while not hold.is_set():
            try:
                if not self.connection.recv(1):
                    self.server.hung_up.set()
                    self.close_connection = True
                    return False
            except TimeoutError:
                continue
        self.connection.settimeout(None)
        return True
