"""serve's server: the command, in a process of its own, so that the job's process has no network code."""

import contextlib
import html
import os
import signal
import sys
import threading
from typing import IO, TYPE_CHECKING, Self

from ._core import Error
from ._window import COMMAND

if TYPE_CHECKING:
    import subprocess

_STOP_SECONDS = 10
_NOTEBOOK_PAGE = os.path.join(os.path.dirname(__file__), "_notebook.html")


def _say(line: str) -> None:
    with contextlib.suppress(OSError, ValueError):  # a closed stderr
        print(line, end="", file=sys.stderr)


def _forward(stderr: IO[str], early: list[str], started: threading.Event) -> None:
    """Passes the server's messages on. Those before its URL are kept, as they say why it has failed if it does."""
    with stderr:
        for line in stderr:
            if not started.is_set():
                early.append(line)
            if not ("ssh -N -L" in line and "ipykernel" in sys.modules):  # a notebook's output has its own advice
                _say(line)


class Server:
    """What `serve` returns. It runs until `close`, or until this process ends. A notebook shows it live."""

    def __init__(self) -> None:
        self.url = ""
        """The page's address, with the token. Whoever has it can watch, and on loopback steer."""
        self._address: tuple[str | None, int] = (None, 0)
        self._allows_input = False
        self._process: subprocess.Popen[str] | None = None

    def _start(self, port: int, host: str | None, allow_input: bool) -> None:
        import subprocess

        command = [COMMAND, "watch", "--serve", f"--port={port}", f"--pid={os.getpid()}", "--with-parent"]
        command += [] if host is None else [f"--host={host}"]
        command += ["--allow-input"] * allow_input
        self._allows_input = allow_input
        # In a session of its own, so that Ctrl-C and a notebook's interrupt leave it alone.
        self._process = process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        )
        assert process.stdout and process.stderr
        early: list[str] = []
        started = threading.Event()
        forwarder = threading.Thread(target=_forward, args=(process.stderr, early, started), daemon=True)
        forwarder.start()
        try:
            with process.stdout:
                self.url = process.stdout.readline().strip()
            if not self.url:
                forwarder.join()
                cause = early[-1].strip().removeprefix("tensorpane: ") if early else f"status {process.wait()}"
                raise Error(f"the server did not start: {cause}")
        except BaseException:
            self.close()
            raise
        started.set()
        self._address = (host, int(self.url.rpartition(":")[2].partition("/")[0]))

    def _is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def _stop(self, how: signal.Signals) -> None:
        if not self._process:
            return
        import subprocess

        process, self._process = self._process, None
        process.send_signal(how)
        try:
            process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()

    def close(self) -> None:
        """Stops the server, and returns once its port is free. Tabs keep their last picture."""
        self._stop(signal.SIGTERM)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<tensorpane.Server {f'at {self.url}' if self._is_running() else 'that is not running'}>"

    def _repr_html_(self) -> str | None:
        if not self._is_running():
            return None
        with open(_NOTEBOOK_PAGE, encoding="utf-8") as file:
            page = f'<body data-url="{html.escape(self.url)}">{file.read()}'
        style = "width: 100%; height: 520px; border: 0"
        return f'<div><iframe title="tensorpane" style="{style}" srcdoc="{html.escape(page)}"></iframe></div>'


class Servers:
    """The servers of this process."""

    def __init__(self) -> None:
        self._servers: list[Server] = []

    def any_running(self) -> bool:
        return any(server._is_running() for server in self._servers)

    def find_or_start(self, port: int, host: str | None, allow_input: bool) -> Server:
        host = None if host in ("127.0.0.1", "localhost") else host
        self._servers = [server for server in self._servers if server._is_running()]
        for server in self._servers:
            if server._address[0] == host and port in (0, server._address[1]):
                if host is not None and server._allows_input != allow_input:
                    raise Error(f"a server with allow_input={not allow_input} is running there; close it first")
                return server
        server = Server()
        server._start(port, host, allow_input)
        self._servers.append(server)
        return server

    def wait(self) -> None:
        for server in list(self._servers):
            if process := server._process:
                process.wait()

    def disown(self) -> None:
        """In a forked child. The servers are the parent's."""
        for server in self._servers:
            if server._process:
                server._process.returncode = 0  # or subprocess would warn that it is still running
            server._process = None

    def close_at_exit(self) -> None:
        for server in self._servers:
            server._stop(signal.SIGHUP)  # which tells its tabs that the job has ended
