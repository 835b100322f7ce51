"""A window in a process of its own, since GLFW connects to one display for good."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time

from reference import pattern
from support import environment, finish


class Streamer(contextlib.AbstractContextManager):
    """It shows a frame whenever one is wanted, until its window closes."""

    def __init__(self, env, max_fps=0):
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log}
        inherited = {name: os.environ.get(name) for name in ("LD_PRELOAD", "ASAN_OPTIONS")}
        command = [sys.executable, __file__, str(max_fps)]
        self.process = subprocess.Popen(command, env=environment(**inherited, **env), text=True, **pipes)

    def state(self):
        print(file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def rate(self):
        """Frames drawn a second."""
        before, _, after = self.state(), time.sleep(0.7), self.state()
        return (after["drawn"] - before["drawn"]) / (after["time"] - before["time"])

    def __exit__(self, *error):
        try:
            finish(self.process, timeout=20)
        finally:
            with self.log:
                self.log.seek(0)
                self.errors = self.log.read()
            print(self.errors[-2000:])


def main():
    import select

    from binding import Failure, Viewer, lib
    from window import BARE

    values, closed = pattern(45, 77), False
    with Viewer("streamer", (77, 45), BARE, "auto", None, float(sys.argv[1])) as viewer:
        while True:
            if lib.tp_viewer_wanted(viewer) or closed:
                viewer.show(values)
            closed = viewer.wait(1) == 1
            if select.select([sys.stdin], [], [], 0.01 * closed)[0]:
                if not sys.stdin.readline():
                    break
                info = viewer.info()
                state = {"drawn": info.drawn, "size": [info.width, info.height], "closed": closed}
                print(json.dumps({**state, "time": time.monotonic()}), flush=True)
        assert lib.tp_viewer_set_title(viewer, b"the end") == 0
        viewer.capture(8, 8)
    try:
        Viewer("second", (77, 45), BARE, "auto").__exit__()
    except Failure as failure:
        print(failure, file=sys.stderr)


if __name__ == "__main__":
    main()
