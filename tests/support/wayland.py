"""A headless Wayland compositor. scripts/get-wayland installs it."""

import contextlib
import io
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from support import ROOT, call, environment, eventually

NOBODY = 65534


class Sway(contextlib.AbstractContextManager):
    """Windows float and have no borders. `env` is for its clients."""

    def __init__(self, hz=60):
        self.folder = tempfile.TemporaryDirectory()
        folder, user = Path(self.folder.name), os.getuid() or NOBODY  # it refuses to run as root
        settings = ["xwayland disable", "swaybg_command -", "default_floating_border none", "default_border none"]
        settings += [
            "floating_minimum_size -1 x -1",
            "floating_maximum_size -1 x -1",
            f"output * mode --custom 1280x720@{hz}Hz",
            'for_window [title=".*"] floating enable',
        ]
        (folder / "config").write_text("\n".join(settings))
        os.chown(folder, user, -1)
        self.env = {"XDG_RUNTIME_DIR": folder, "WAYLAND_DISPLAY": "wayland-1", "SWAYSOCK": folder / "ipc"}
        self.process = subprocess.Popen(
            ["sway", "-c", folder / "config", "--unsupported-gpu"],
            env=environment(WLR_BACKENDS="headless", WLR_RENDERER="pixman", **self.env),
            user=user,
            group=None if os.getuid() else NOBODY,
            stderr=subprocess.DEVNULL,
        )
        eventually(lambda: (folder / "ipc").exists() and (folder / "wayland-1").exists())
        libraries = [*ROOT.glob("build/glfw-wayland/usr/lib/*"), os.environ.get("LD_LIBRARY_PATH")]
        self.env["LD_LIBRARY_PATH"] = ":".join(map(str, filter(None, libraries)))

    def do(self, command):
        call("swaymsg", command, **self.env)

    def window(self):
        """The one window's rectangle, or None."""
        nodes = [json.loads(call("swaymsg", "-t", "get_tree", **self.env))]
        for node in nodes:
            nodes += node["nodes"] + node["floating_nodes"]
        return next((node["rect"] for node in nodes if "pid" in node), None)

    def screenshot(self):
        """Of that window, in the screen's pixels."""
        area = "{x},{y} {width}x{height}".format(**eventually(lambda: self.window() or False))
        taken = subprocess.run(["grim", "-g", area, "-t", "ppm", "-"], env=environment(**self.env), capture_output=True)
        assert taken.returncode == 0, taken.stderr
        return np.asarray(Image.open(io.BytesIO(taken.stdout)))

    def __exit__(self, *error):
        self.process.terminate()
        self.process.wait()
        self.folder.cleanup()
