"""One connection to the kernel for all of a report's notebooks."""

from typing import Any

from jupyter_client.asynchronous.client import AsyncKernelClient


class LastingClient(AsyncKernelClient):
    """papermill connects for each notebook, and every handshake would wait 0.4 s."""

    is_connected = False

    def start_channels(self, *arguments: Any, **options: Any) -> None:
        if not self.is_connected:
            super().start_channels(*arguments, **options)

    async def wait_for_ready(self, timeout: float | None = None) -> None:
        if not self.is_connected:
            await super().wait_for_ready(timeout)
        self.is_connected = True
