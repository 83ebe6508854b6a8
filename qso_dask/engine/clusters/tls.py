"""TLS connections that outlive their neighbours.

With recent Pythons and OpenSSL 3.4 or later, a write to a dead peer leaves its error in a queue of
the thread's, and the next read on any other connection fails with it. One dead worker would thus
cut off other workers, or the driver. See https://github.com/python/cpython/issues/148594.
"""

import ssl
from collections.abc import Callable
from typing import Any

from distributed import Security


class Keys(Security):
    """dask's `Security`, with sockets that keep their errors to themselves."""

    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _with_our_sockets(super().get_connection_args(role))

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _with_our_sockets(super().get_listen_args(role))


def _with_our_sockets(arguments: dict[str, Any]) -> dict[str, Any]:
    if context := arguments["ssl_context"]:
        context.sslsocket_class = _Socket
    return arguments


def _leaving_no_error(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(self: ssl.SSLSocket, *arguments: Any, **options: Any) -> Any:
        try:
            return method(self, *arguments, **options)
        except OSError as error:
            if not isinstance(error, ssl.SSLError):
                # Python has no call that empties the queue, but making a session does.
                self.context.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), self.server_side)
            raise

    return call


class _Socket(ssl.SSLSocket):
    do_handshake = _leaving_no_error(ssl.SSLSocket.do_handshake)
    read = _leaving_no_error(ssl.SSLSocket.read)
    send = _leaving_no_error(ssl.SSLSocket.send)
