"""Running the built programs, and an X server to look at them on."""

import os
import re
import shutil
import struct
import subprocess
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TP_BUILD", ROOT / "build")).resolve()
CUDA = os.environ.get("TP_TEST_DEVICE") == "cuda"
VALIDATION_MESSAGE = r"Validation (Error|Warning|Performance)|VUID-|SYNC-HAZARD"


def environment(**changes):
    """For a child. It links its own sanitizer, and unlike Python it is checked for leaks."""
    merged = {**os.environ, "LD_PRELOAD": None, "ASAN_OPTIONS": "exitcode=99", **changes}
    return {name: str(value) for name, value in merged.items() if value is not None}


def start(program, *arguments, env=None, **options):
    command = [BUILD / "bin" / program, *map(str, arguments)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    return subprocess.Popen(command, env=environment(**(env or {})), **options)


def finish(process, status=0, timeout=240):
    try:
        out, err = process.communicate(timeout=timeout)
    finally:
        process.kill()
    assert not re.search(VALIDATION_MESSAGE, f"{out}{err}"), f"{out}{err}"
    assert process.returncode == status, f"status {process.returncode}: {out}{err}"
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def run(program, *arguments, status=0, **options):
    return finish(start(program, *arguments, **options), status)


def eventually(check, pump=lambda: time.sleep(0.02), seconds=20):
    """Retries a function until it returns something true, or stops failing its assertions."""
    deadline = time.monotonic() + seconds
    while True:
        pump()
        try:
            result = check()
            assert result is None or result, f"{check} stayed false"
            return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise


class XServer:
    """Xvfb, with a window manager if there is one. TP_XVFB_FLAGS is for an Xvfb that is not installed system-wide."""

    def __init__(self, glx=True):
        read, write = os.pipe()
        command = ["Xvfb", "-displayfd", str(write), "-screen", "0", "1920x1200x24", "-nolisten", "tcp", "-noreset"]
        command += ["+extension" if glx else "-extension", "GLX", *os.environ.get("TP_XVFB_FLAGS", "").split()]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.processes = [subprocess.Popen(command, pass_fds=[write], env=environment(), **quiet)]
        os.close(write)
        with open(read) as pipe:
            self.env = {"DISPLAY": f":{int(pipe.readline())}"}
        self.managed = bool(shutil.which("openbox"))
        if self.managed:
            self.processes.append(subprocess.Popen(["openbox", "--sm-disable"], env=environment(**self.env), **quiet))
            eventually(lambda: bool(self.xdotool("get_num_desktops")))
        self.xdotool("mousemove", 1919, 1199)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in reversed(self.processes):
            process.terminate()
            process.wait()

    def xdotool(self, *arguments):
        command = ["xdotool", *map(str, arguments)]
        return subprocess.run(command, env=environment(**self.env), capture_output=True, text=True).stdout.strip()

    def find(self, title, pump=lambda: time.sleep(0.02)):
        return eventually(lambda: self.xdotool("search", "--onlyvisible", "--name", title), pump).split()[0]

    def screenshot(self, window):
        """What the server holds for a window, as [height, width, RGB]."""
        taken = subprocess.run(["xwd", "-silent", "-id", window], env=environment(**self.env), capture_output=True)
        assert taken.returncode == 0, taken.stderr
        header = struct.unpack(">25I", taken.stdout[:100])
        width, height, bits, pitch, colours = header[4], header[5], header[11], header[12], header[19]
        rows = np.frombuffer(taken.stdout, np.uint8, height * pitch, header[0] + 12 * colours).reshape(height, pitch)
        return rows[:, : width * bits // 8].reshape(height, width, -1)[..., 2::-1]

    def close(self, window):
        """Sends WM_DELETE_WINDOW, as the close button does."""
        import ctypes as c

        xlib = c.CDLL("libX11.so.6")
        xlib.XOpenDisplay.restype = c.c_void_p
        display = c.c_void_p(xlib.XOpenDisplay(self.env["DISPLAY"].encode()))
        protocols, delete = (xlib.XInternAtom(display, name, 0) for name in (b"WM_PROTOCOLS", b"WM_DELETE_WINDOW"))
        client_message = (c.c_long * 24)(33, 0, 0, 0, int(window), protocols, 32, delete)
        xlib.XSendEvent(display, c.c_long(int(window)), 0, c.c_long(0), client_message)
        xlib.XCloseDisplay(display)
