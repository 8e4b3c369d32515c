"""A webhook receiver on loopback. It is the only address that these tests connect to."""

import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import openai

SECRET = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="


@dataclass
class Delivery:
    path: str
    headers: dict
    body: bytes

    def unwrap(self, secret=SECRET):
        client = openai.OpenAI(api_key="unused", webhook_secret=secret)
        return client.webhooks.unwrap(self.body, self.headers)


class Receiver(ThreadingHTTPServer):
    """Answers with `status`. With None, it drips an answer that never ends."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status, self.deliveries, self.closing = 200, [], threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def about(self, subject_id):
        return [delivery for delivery in self.deliveries if subject_id.encode() in delivery.body]

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        super().__exit__(*error)

    def handle_error(self, *_details):
        pass


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["content-length"])), self.server.status
        self.server.deliveries.append(Delivery(self.path, dict(self.headers), body))
        if status is None:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nx-slow: ")
            while not self.server.closing.wait(0.01):
                self.wfile.write(b".")
            return
        self.send_response(status)
        self.send_header("location", f"{self.server.url}/elsewhere")
        self.end_headers()

    def log_message(self, *_details):
        pass
