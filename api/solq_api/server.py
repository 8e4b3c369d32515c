"""Serves the application from a thread, which leaves signals to the command that started it."""

import errno
import socket
import threading
from functools import partial
from typing import Any

import uvicorn

from solq import allocator
from solq.errors import SolqError
from solq_api.app import create_app
from solq_api.dependencies import Services
from solq_api.http import connections

_BACKLOG = 4096
_SHUTDOWN_SECONDS = 3


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            message = f"Port {port} is in use. Stop what listens there, or pass another --port."
        else:
            message = f"Cannot listen on {host}, port {port}: {error}. Check --host and --port."
        raise SolqError(message) from None


def local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Server:
    def __init__(self, services: Services, listener: socket.socket) -> None:
        self._services = services
        connections.drop_stalled_peers(listener)
        # uvicorn asks for classes, but only calls them.
        http: Any = partial(
            connections.HttpConnection, connections.raise_file_limit(), services.memory
        )
        web_sockets: Any = partial(connections.WebSocketConnection, services.memory)
        self._uvicorn = uvicorn.Server(
            uvicorn.Config(
                create_app(services),
                http=http,
                ws=web_sockets,
                lifespan="off",
                log_config=None,
                access_log=False,
                server_header=False,
                proxy_headers=False,
                backlog=_BACKLOG,
                timeout_keep_alive=connections.IDLE_SECONDS,
                timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
                ws_max_size=services.settings.max_body_mb << 20,
                # Its buffers take several times the memory of the socket that they serve.
                ws_per_message_deflate=False,
            )
        )
        allocator.collect_as_usual()
        self.thread = threading.Thread(
            target=self._uvicorn.run, args=[[listener]], name="api", daemon=True
        )

    def stop(self) -> None:
        # uvicorn drops WebSockets at once, so each gets its last event first.
        self._services.subscriptions.close(_SHUTDOWN_SECONDS)
        self._uvicorn.should_exit = True
        self.thread.join()
