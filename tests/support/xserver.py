"""An X server to open windows on, and the ways in which a user would act on them."""

import contextlib
import ctypes as c
import os
import shutil
import struct
import subprocess
import time

import numpy as np
from support import environment, eventually

SELECTION_REQUEST, SELECTION_NOTIFY, CLIENT_MESSAGE = 30, 31, 33


class Xlib:
    """Calls Xlib with a display of its own. Every argument is a word, a string or an event as a list of words."""

    def __init__(self, name):
        self.library = c.CDLL("libX11.so.6")
        self.library.XOpenDisplay.restype = c.c_void_p
        self.display = c.c_void_p(self.library.XOpenDisplay(name.encode()))

    def __getattr__(self, name):
        def word(value):
            return (
                (c.c_long * 24)(*value)
                if isinstance(value, list)
                else c.c_long(value)
                if isinstance(value, int)
                else value
            )

        return lambda *arguments: getattr(self.library, f"X{name}")(self.display, *map(word, arguments))

    def atom(self, name):
        return self.InternAtom(name.encode(), 0)

    def message(self, window, kind, *data):
        self.SendEvent(window, 0, 0, [CLIENT_MESSAGE, 0, 0, 0, window, self.atom(kind), 32, *data])
        self.Flush()

    def close(self):
        self.CloseDisplay()


class Display:
    """An X server that is running already."""

    def __init__(self, name):
        self.env = {"DISPLAY": name}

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

    def press(self, window, *keys):
        self.xdotool("windowfocus", "--sync", window, "key", *keys)

    @contextlib.contextmanager
    def layout(self, name):
        """Gives the keyboard a layout, such as "fr" or "ch(fr)", and then its old one again."""

        def call(*command, given=None):
            env = environment(**self.env)
            return subprocess.run(command, input=given, env=env, capture_output=True, check=True).stdout

        display = self.env["DISPLAY"]
        self.xdotool("key", "Shift_L")  # the core keyboard takes over the layout of the device that typed last
        before = call("xkbcomp", display, "-")
        try:
            call("xkbcomp", "-", display, given=call("setxkbmap", "-print", "-layout", name))
            yield
        finally:
            call("xkbcomp", "-", display, given=before)

    def xlib(self):
        return contextlib.closing(Xlib(self.env["DISPLAY"]))

    def close(self, window):
        """As the close button does."""
        with self.xlib() as x:
            x.message(int(window), "WM_PROTOCOLS", x.atom("WM_DELETE_WINDOW"))

    def set_dpi(self, dpi):
        with self.xlib() as x:
            text = f"Xft.dpi: {dpi}\n".encode()
            x.ChangeProperty(x.DefaultRootWindow(), x.atom("RESOURCE_MANAGER"), x.atom("STRING"), 8, 0, text, len(text))

    def drop(self, window, path):
        """Drags a file onto a window, by the XDND protocol."""
        with self.xlib() as x:
            source, uris = x.CreateSimpleWindow(x.DefaultRootWindow(), 0, 0, 1, 1, 0, 0, 0), x.atom("text/uri-list")
            x.SetSelectionOwner(x.atom("XdndSelection"), source, 0)
            x.message(int(window), "XdndEnter", source, 5 << 24, uris)
            x.message(int(window), "XdndDrop", source)
            request = (c.c_long * 24)()
            eventually(lambda: bool(x.CheckTypedEvent(SELECTION_REQUEST, request)))
            requestor, selection, target, place, when = request[5:10]
            text = f"{path.as_uri()}\r\n".encode()
            x.ChangeProperty(requestor, place, uris, 8, 0, text, len(text))
            x.SendEvent(requestor, 0, 0, [SELECTION_NOTIFY, 0, 0, 0, requestor, selection, target, place, when])
            eventually(lambda: bool(x.CheckTypedEvent(CLIENT_MESSAGE, request)))


class XServer(Display):
    """Xvfb, with a window manager if there is one. TP_XVFB_FLAGS is for an Xvfb that is not installed system-wide."""

    def __init__(self, glx=True, dpi=None):
        read, write = os.pipe()
        command = ["Xvfb", "-displayfd", str(write), "-screen", "0", "1920x1200x24", "-nolisten", "tcp", "-noreset"]
        command += ["+extension" if glx else "-extension", "GLX", *os.environ.get("TP_XVFB_FLAGS", "").split()]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.processes = [subprocess.Popen(command, pass_fds=[write], env=environment(), **quiet)]
        os.close(write)
        with open(read) as pipe:
            super().__init__(f":{int(pipe.readline())}")
        if dpi:
            self.set_dpi(dpi)
        if shutil.which("openbox"):
            self.processes.append(subprocess.Popen(["openbox", "--sm-disable"], env=environment(**self.env), **quiet))
            # Openbox can miss a window that is mapped while it starts, so wait until it acts on a request.
            eventually(lambda: self.xdotool("get_num_desktops") == "1", lambda: self.xdotool("set_num_desktops", 1))
        self.xdotool("mousemove", 1919, 1199)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in reversed(self.processes):
            process.terminate()
            process.wait()
