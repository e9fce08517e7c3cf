"""An IPython kernel that opens no TCP port."""

from typing import Any

from ipykernel import iostream, kernelapp


class _Unpiped(iostream.IOPubThread):
    """The pipe is a loopback port for the output of forked children, which reports do without."""

    def __init__(self, socket: Any, **options: Any) -> None:
        super().__init__(socket, **options | {"pipe": False})


if __name__ == "__main__":
    kernelapp.IOPubThread = _Unpiped  # type: ignore[attr-defined, assignment]
    kernelapp.launch_new_instance()
