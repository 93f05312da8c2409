"""Uvicorn's HTTP protocol, with a limit on headers, and each response sent in one piece."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from fraudline.service import limits


class Protocol(HttpToolsProtocol):
    _header_bytes = 0

    def data_received(self, data: bytes) -> None:
        # Uvicorn keeps headers of any size, and they come before the key is checked.
        self._header_bytes = self._header_bytes + len(data) if self._within_headers() else 0
        super().data_received(data)
        if self._header_bytes > limits.HEADER_BYTES and self._within_headers():
            self.send_400_response(f"The headers are past the limit of {limits.HEADER_BYTES:,} bytes.")

    def connection_made(self, transport: Any) -> None:
        # Uvicorn writes a response's head and body apart, which costs two system calls and two packets.
        joining: Any = _JoiningTransport(transport, self.loop)
        super().connection_made(joining)

    def _within_headers(self) -> bool:
        """A request gets its scope at its first byte, and its cycle at the end of its headers."""
        return self.scope is not (self.cycle and self.cycle.scope)


class _JoiningTransport:
    """Joins what is written in one turn of the event loop."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport = transport
        self._loop = loop
        self._parts: list[bytes] = []
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._parts:
            self._loop.call_soon(self._flush)
        self._parts.append(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        if self._parts and not self.is_closing():
            self._transport.write(b"".join(self._parts))
        self._parts.clear()
