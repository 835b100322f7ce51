"""Other machines, played by runtime folders of their own, which a watcher finds only through --via."""

import os
import shlex
import sys
from pathlib import Path
from unittest import mock

from support import BUILD, ROOT

REMOTE_COMMAND = "--remote-command", BUILD / "bin" / "tensorpane"


class Machine:
    def __init__(self, folder, name):
        self.name, self.folder = name, folder / name
        self.folder.mkdir()
        self.env = {"XDG_RUNTIME_DIR": str(self.folder), "TENSORPANE_HOST": name}

    def publisher(self, **env):
        from binding import Publisher

        with mock.patch.dict(os.environ, self.env | env):
            return Publisher()

    def via(self, *wrapper, **env):
        """Fails while the machine is unplugged. A sanitizer's report from the far end lands in the folder."""
        report = f"log_path={self.folder}/report"
        env = self.env | dict.fromkeys(("ASAN_OPTIONS", "TSAN_OPTIONS"), report) | env
        words = ["env", "-u", "LD_PRELOAD", *(f"{name}={value}" for name, value in env.items()), *map(str, wrapper)]
        folder = shlex.quote(str(self.folder))
        return f"test ! -e {folder}/unplugged && echo $$ >{folder}/pid && exec {shlex.join(words)}"

    def slow_via(self, bits_a_second, round_trip):
        return self.via(sys.executable, "-S", ROOT / "tests/support/slow_link.py", bits_a_second / 8, round_trip)

    def pid(self):
        """Of the command that was started last."""
        return int((self.folder / "pid").read_text())

    def bytes_sent(self):
        return int(Path(f"/proc/{self.pid()}/io").read_text().split()[3])

    def reports(self):
        return "".join(path.read_text() for path in self.folder.glob("report*"))


def through(*vias):
    """The options of `tensorpane watch`."""
    return *(word for via in vias for word in ("--via", via)), *REMOTE_COMMAND


def is_running(pid):
    return os.path.exists(f"/proc/{pid}/exe")
