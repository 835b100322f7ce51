"""Running the built programs."""

import os
import re
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TP_BUILD", ROOT / "build")).resolve()
CUDA = os.environ.get("TP_TEST_DEVICE") == "cuda"
PATIENCE = float(os.environ.get("TP_PATIENCE", 20))
VALIDATION_MESSAGE = r"Validation (Error|Warning|Performance)|VUID-|SYNC-HAZARD"


def environment(**changes):
    """For a child, which does not get Python's sanitizer. One of ours links its own, and is checked for leaks."""
    merged = {**os.environ, "LD_PRELOAD": None, "ASAN_OPTIONS": "exitcode=99:quarantine_size_mb=32", **changes}
    return {name: str(value) for name, value in merged.items() if value is not None}


def assert_validated():
    """Call it while an instance exists. The loader passes over a layer that fails to load, and says nothing."""
    assert "TP_NO_VALIDATION" in os.environ or "khronos_validation" in Path("/proc/self/maps").read_text()


def only_drivers(words):
    """Variables that leave the loader those drivers whose manifests have any of the words in their names."""
    listed = os.environ.get("VK_DRIVER_FILES", "").split(":") + [
        str(p) for p in Path("/usr/share/vulkan/icd.d").glob("*")
    ]
    files = ":".join(path for path in listed if any(word in Path(path).name for word in words))
    return {"VK_DRIVER_FILES": files, "VK_ICD_FILENAMES": files}


def start(program, *arguments, env=None, **options):
    command = [BUILD / "bin" / program, *map(str, arguments)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    return subprocess.Popen(command, env=environment(LD_PRELOAD=os.environ.get("TP_PRELOAD"), **(env or {})), **options)


def finish(process, status=0, timeout=150):
    try:
        out, err = process.communicate(timeout=timeout)
    finally:
        process.kill()
    assert not re.search(VALIDATION_MESSAGE, f"{out}{err}"), f"{out}{err}"
    assert process.returncode == status, f"status {process.returncode}: {out}{err}"
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def run(program, *arguments, status=0, **options):
    return finish(start(program, *arguments, **options), status)


def call(*command, cwd=None, **env):
    """Any other program, which must succeed. Returns what it printed."""
    done = subprocess.run(command, cwd=cwd, env=environment(**env), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def eventually(check, pump=lambda: time.sleep(0.02), seconds=PATIENCE):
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
