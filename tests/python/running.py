"""Running a script of its own."""

import subprocess
import sys

from support import environment

PRELUDE = "import sys, os, numpy as np, tensorpane as tp\n"
PRELUDE += "x = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), 'u1')\n"


def python(*arguments, **env):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment(**env), text=True, **pipes)
