"""A minimal HTTP server on loopback. Subclasses declare routes with the `route` decorator."""

import json
import re
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


@dataclass
class FakeRequest:
    method: str
    path: str
    query: dict
    headers: Message
    json: object

    def get_parameter(self, name, default=None):
        return self.query.get(name, [default])[0]


@dataclass
class FakeResponse:
    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


class FakeHttpError(Exception):
    """Raised by a route to stop handling the request and send `response`."""

    def __init__(self, status, body):
        super().__init__(status, body)
        self.response = FakeResponse(status, body)


# Sentinel: close the connection without a response.
DROP_CONNECTION = FakeResponse(0)


def route(method, pattern):
    def attach_route(function):
        function.route = (method, re.compile(pattern))
        return function

    return attach_route


class LocalServer:
    def __init__(self):
        self.requests = []
        # Maps a path to bytes, a JSON value or a `FakeResponse`.
        self.files = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,)).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def serve_file(self, path, content):
        self.files[path] = content
        return self.url + path

    def handle_request(self, request):
        if request.path in self.files:
            return self.files[request.path]
        for name in dir(type(self)):
            method, pattern = getattr(getattr(type(self), name), "route", (None, None))
            if method == request.method and (route_match := pattern.fullmatch(request.path)):
                return getattr(self, name)(request, *route_match.groups())
        return FakeResponse(404, {"message": "Not Found"})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
        request = FakeRequest(
            self.command,
            unquote(url.path),
            parse_qs(url.query),
            self.headers,
            json.loads(body or "null"),
        )
        self.server.owner.requests.append(request)
        try:
            response = self.server.owner.handle_request(request)
        except FakeHttpError as error:
            response = error.response
        if response is not DROP_CONNECTION:
            self._write_response(
                response if isinstance(response, FakeResponse) else FakeResponse(200, response)
            )

    do_POST = do_PUT = do_PATCH = do_GET  # noqa: N815

    def _write_response(self, response):
        is_file = isinstance(response.body, bytes)
        body = response.body if is_file else json.dumps(response.body).encode()
        headers = {"Content-Type": "application/octet-stream" if is_file else "application/json"}
        self.send_response(response.status)
        for name, value in {**headers, "Content-Length": str(len(body)), **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
