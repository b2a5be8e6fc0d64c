"""A chat completions server on loopback, whose answers a test decides."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def call(name, arguments, id="call_1"):
    if isinstance(arguments, dict):
        arguments = json.dumps(arguments)
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def completion(content=None, calls=None, finish=None, usage=None, **more):
    message = {"role": "assistant", "content": content, **more}
    if calls is not None:
        message["tool_calls"] = calls
    finish = finish or ("tool_calls" if calls else "stop")
    return {"choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": usage}


def once_a_step(answer):
    """Give `answer` to each user message, and say "ok" to each tool result."""
    return lambda body: completion("ok") if body["messages"][-1]["role"] == "tool" else answer


class Endpoint(ThreadingHTTPServer):
    """`respond(body)` gives a document, bytes, or (status, document, headers)."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.headers = []
        self.respond = lambda body: completion("ok")

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients that time out or are killed hang up, which is no fault of the server's."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.headers.append(
            {"path": self.path} | {k.lower(): v for k, v in self.headers.items()}
        )
        answer = self.server.respond(body)
        if answer is None:
            self.close_connection = True
            return
        status, document, headers = answer if isinstance(answer, tuple) else (200, answer, {})
        data = document if isinstance(document, bytes) else json.dumps(document).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
