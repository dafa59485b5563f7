"""A loopback file server that honours byte ranges, and can be made slow or unreliable.

It has a process of its own: from rasterio 1.5 on, a warp holds the GIL while it waits for an answer.
"""

import multiprocessing
import re
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import cloudpickle


class _RangeHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self)
        try:
            super().handle()
        finally:
            self.server.connections.discard(self)

    def do_GET(self):
        self.server.requests.append(self.path)
        time.sleep(self.server.delay)
        path = self.server.folder / urlsplit(self.path).path.lstrip("/")
        refusal = self.server.refuse(self.path)
        if refusal or not path.is_file():
            self.answer(refusal or 404)
            return
        content = path.read_bytes()
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if not wanted:
            self.answer(200, content)
            return
        first = int(wanted[1])
        last = min(int(wanted[2] or len(content)), len(content) - 1)
        self.answer(206, content[first : last + 1], f"bytes {first}-{last}/{len(content)}")

    do_HEAD = do_GET

    def answer(self, status, body=b"", content_range=None):
        self.send_response(status)
        self.send_header("Accept-Ranges", "bytes")
        self.send_header("Content-Length", len(body))
        if content_range:
            self.send_header("Content-Range", content_range)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    running = None

    def __init__(self, folder, delay):
        super().__init__(("127.0.0.1", 0), _RangeHandler)
        self.folder = folder
        self.delay = delay
        self.requests = []
        self.connections = set()
        self.refuse = lambda _: None
        self.url = f"http://127.0.0.1:{self.server_port}"

    def handle_error(self, *_):
        """Clients hang up when they are killed or have read enough."""


def _running_server():
    return _Server.running


def _serve(folder, delay, pipe):
    server = _Server(folder, delay)
    _Server.running = server
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with suppress(EOFError):
        while True:
            action = cloudpickle.loads(pipe.recv_bytes())
            pipe.send(action(server))


class _Requests(list):
    """The paths asked for so far. Clearing it clears the server's list too."""

    def __init__(self, remote):
        super().__init__(remote.call(lambda server: list(server.requests)))
        self.remote = remote

    def clear(self):
        super().clear()
        self.remote.call(lambda server: server.requests.clear())


class RemoteServer:
    """A test's handle on the server. Set `delay` to seconds, or `refuse` to a function from a path to a status or None.

    That function is copied to the server's process with what it refers to, and there this handle is the server itself.
    """

    def __init__(self, folder, pipe):
        self.folder = folder
        self.pipe = pipe
        self.url = self.call(lambda server: server.url)

    def call(self, action):
        self.pipe.send_bytes(cloudpickle.dumps(action))
        return self.pipe.recv()

    @property
    def requests(self):
        return _Requests(self)

    @property
    def connections(self):
        """How many are open."""
        return self.call(lambda server: len(server.connections))

    def __setattr__(self, name, value):
        if name in ("delay", "refuse"):
            self.call(lambda server: setattr(server, name, value))
        super().__setattr__(name, value)

    def __reduce__(self):
        return _running_server, ()


@contextmanager
def serve_files(folder, delay=0.0):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(folder, delay, theirs), daemon=True)
    process.start()
    theirs.close()
    try:
        yield RemoteServer(folder, ours)
    finally:
        process.kill()
        process.join()
        ours.close()
