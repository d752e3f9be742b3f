"""Native compaction against a stand-in for OpenCode's service, which this process plays."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from builders.history import Chat, Say, Turn
from editing import do, send
from mounting import PATIENCE, wait_for


class Service(ThreadingHTTPServer):
    def __init__(self, store):
        super().__init__(("127.0.0.1", 0), Handler)
        self.store = store
        self.chat = Chat("Long", [Turn("Ask", [Say("Answer.")])])
        store.add(self.chat)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pid = os.getpid()
        self.status = 200
        self.paths = []
        self.is_idle = threading.Event()
        self.is_idle.set()
        self.announce()

    def announce(self, **changed):
        path = self.store.home / ".local/state/opencode/service.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"url": self.url, "pid": self.pid, "password": "pw", **changed}))

    def answer(self, path):
        self.paths.append(path)
        if path.endswith("/compact"):
            with self.store.transaction():
                summary = {"status": "completed", "summary": "In short."}
                return {"data": {"id": self.store.put_message(self.chat, "compaction", summary)}}
        if path.endswith("/wait"):
            self.is_idle.wait(PATIENCE)
        return {"pid": self.pid}

    def handle_error(self, request, client_address):
        """A caller that gives up closes its connection."""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = json.dumps(self.server.answer(self.path)).encode()
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET


@pytest.fixture
def service(store):
    with Service(store) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.is_idle.set()
        server.shutdown()


def test_requests_go_straight_to_the_service_whatever_proxy_is_set(service, mount):
    mounted = mount(http_proxy=service.url, ALL_PROXY=service.url)
    assert "method: native" in do(mounted.session(service.chat.id), "compact").text
    assert all(path.startswith("/api/") for path in service.paths)  # a proxy gets whole URLs
    assert mounted.messages(service.chat.id)[-1]["role"] == "compaction"


def test_a_redirect_is_not_followed(service, mount):
    service.status = 307
    outcome = send(mount().session(service.chat.id), "compact", "run native")
    assert "HTTP 307" in outcome.text and service.paths == ["/api/info"]


def test_a_process_that_does_not_have_this_database_is_not_asked(service, mount):
    service.store.close()
    path = mount().session(service.chat.id)
    assert send(path, "compact", "run native").error == "ECONNREFUSED"
    assert "method: digest" in do(path, "compact").text and service.paths == []


def test_another_server_on_the_port_is_not_asked_to_compact(service, mount):
    service.pid += 1
    assert send(mount().session(service.chat.id), "compact", "run native").error == "ECONNREFUSED"
    assert service.paths == ["/api/info"]


def test_the_wait_can_be_cancelled(service, mount):
    service.is_idle.clear()
    mounted = mount()
    with ThreadPoolExecutor() as pool:
        job = pool.submit(send, mounted.session(service.chat.id), "compact", "run native")
        wait_for(lambda: any(path.endswith("/wait") for path in service.paths))
        do(mounted.root, "cancel", "all")
    assert job.result().error == "ECANCELED" and "may still" in job.result().text
