"""Running a script of its own."""

import os
import subprocess
import sys

from support import environment

PRELUDE = "import sys, os, numpy as np, tensorpane as tp\n"
PRELUDE += "x = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), 'u1')\n"


def python(*arguments, **env):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    if preload := os.environ.get("TP_PYTHON_PRELOAD"):  # the extension has a sanitizer
        env = {"LD_PRELOAD": preload, "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"], **env}
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment(**env), text=True, **pipes)
