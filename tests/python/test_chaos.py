"""A job near its limits, among watchers that stop, die and send rubbish, while its runtime folder comes and goes; and
jobs that end in every way, among watchers that look and that do not."""

import concurrent.futures
import contextlib
import json
import os
import random
import shutil
import signal
import struct
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import runs
import wire
from machines import Machine, through
from running import python
from serving import View
from support import CUDA, ROOT, eventually, finish

SEED, STEPS = int(os.environ.get("TP_SEED", 1)), int(os.environ.get("TP_CHAOS_STEPS", 1100 if CUDA else 700))
WATCHER = """import sys, os, tensorpane as tp
os.nice(10)
with tp.Viewer(offscreen=True, size=(96, 64)) as viewer:
    viewer.watch(pid=int(sys.argv[1]))
    while viewer.next_image():
        print(viewer.route[0], end="", flush=True)"""


def watch_badly(rng, pid, done):
    """Returns how many images its watchers drew of the job's frames."""
    images = 0
    while not done.is_set():
        watcher = python("-c", WATCHER, pid)
        for _ in range(rng.randrange(1, 5)):
            done.wait(1.5 * rng.random())
            watcher.send_signal(signal.SIGSTOP)
            done.wait(1.5 * rng.random() ** 2)
            watcher.send_signal(signal.SIGCONT)
        watcher.kill()
        images += len(finish(watcher, -signal.SIGKILL).stdout.replace("a", ""))
    return images


def send_rubbish(rng, runtime, done):
    """Returns how many connections it made."""
    count = 0
    while not done.wait(0.05):
        with contextlib.suppress(OSError, ValueError, struct.error), contextlib.ExitStack() as stack:
            for peer in [stack.enter_context(wire.connect(runtime)) for _ in range(rng.choice([1, 1, 30]))]:
                count += 1
                asked = wire.request(
                    rng.randrange(5), rng.randrange(66), rng.choice([0, 2**64 - 1]), rng.randrange(-1, 17)
                )
                message = bytearray(wire.encode(rng.choice([wire.REQUEST, wire.LIST, wire.LEAVE]), *asked))
                for _ in range(rng.randrange(3)):
                    message[rng.randrange(len(message))] = rng.randrange(256)
                peer.send(rng.choice([message, message[: rng.randrange(len(message))], rng.randbytes(300)]))
            done.wait(0.1 * rng.random())
    return count


def log_out_and_in(rng, runtime, done):
    """Returns how often the job's socket was taken away."""
    count = 0
    fallback = Path(f"/tmp/tensorpane-{os.geteuid()}")
    while not done.wait(1 + 3 * rng.random()):
        shutil.rmtree(runtime.parent, ignore_errors=True)
        done.wait(rng.random())
        runtime.mkdir(0o700, parents=True, exist_ok=True)
        done.wait(1)
        for socket in fallback.glob(f"{done.pid}-*.feed"):
            socket.unlink()
        count += 1
    return count


def run_job(pause, *nuisances):
    script, device = ROOT / "tests" / "python" / "chaos_job.py", "cuda" if CUDA else "cpu"
    paths = os.pathsep.join([os.environ["PYTHONPATH"], str(ROOT / "tests" / "support")])
    job = python(script, device, SEED, STEPS, pause, PYTHONPATH=paths, TENSORPANE_MEMORY=None if CUDA else "12M")
    done = threading.Event()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        try:
            assert job.stdout.readline() == "\n", job.stderr.read()
            done.pid = job.pid
            running = [pool.submit(nuisance, random.Random(SEED + i), done) for i, nuisance in enumerate(nuisances)]
            assert job.stdout.readline() == "\n", job.stderr.read()
        finally:
            done.set()
    print(file=job.stdin, flush=True)
    return json.loads(finish(job).stdout), [future.result() for future in running]


@pytest.mark.alone
def test_chaos(runtime):
    def watcher(rng, done):
        return watch_badly(rng, done.pid, done)

    calm, _ = run_job(0)
    began = time.monotonic()
    wild, (*images, connections, logouts) = run_job(
        0.01,
        *[watcher] * (4 if CUDA else 2),
        lambda rng, done: send_rubbish(rng, runtime, done),
        lambda rng, done: log_out_and_in(rng, runtime, done),
    )
    print(
        f"{time.monotonic() - began:.0f} s: {sum(images)} images, {connections} connections, {logouts} logouts; {wild}"
    )
    assert sum(images) > 10 and connections > 50 and logouts > 1
    assert wild["result"] == calm["result"] and wild["longest"][0] < 0.05
    # The driver may end with less than it had, as it gives back a pool of its own.
    assert wild["after"].pop("device") <= wild["before"].pop("device") and wild["after"] == wild["before"]


ENDING_JOB = """import multiprocessing, os, select, sys, time, numpy as np, tensorpane as tp
name, ending, device = sys.argv[1:]
if device == "cuda":
    import cupy as np

def train():
    for step in range(10**6):
        tp.plot({"loss": np.asarray(step / 4), "acc": -step}, name, step)
        tp.publish({key: np.full((5, 7), step + shift) for shift, key in enumerate("ab")}, name + " seen")
        print(step, time.monotonic(), flush=True)
        if ending == "short" or select.select([0], [], [], 0.002)[0]:
            break
    if ending == "raise":
        raise KeyboardInterrupt
    if ending == "_exit":
        os._exit(0)

if ending == "worker":
    (worker := multiprocessing.get_context("fork").Process(target=train)).start()
    worker.join()
else:
    train()"""
ORDERLY, SUDDEN = ["return", "raise", "worker", "poor", "short"], ["_exit", "SIGTERM", "SIGKILL"]


@pytest.mark.alone
def test_no_watcher_loses_a_point_however_its_jobs_end(serve, runtime, tmp_path):
    def keep_looking():
        while not done.is_set():
            tabs[0].fetch()

    def end(ending, pause):
        """Returns the last step, and how many points every watcher must have."""
        device = "cuda" if CUDA and ending in ("return", "SIGKILL") else "cpu"
        memory = "1kB" if ending == "poor" else None
        job = python("-c", ENDING_JOB, ending, ending, device, TENSORPANE_MEMORY=memory)
        lines = [job.stdout.readline()]
        time.sleep(0 if ending == "short" else pause)
        ended_at = time.monotonic()
        if ending.startswith("SIG"):
            job.send_signal(getattr(signal, ending))
        else:
            job.stdin.close()
        times = [float(line.split()[1]) for line in lines + job.stdout.readlines()]
        job.wait(), job.stdin.close(), job.stdout.close(), job.stderr.close()
        return len(times) - 1, sum(ending in ORDERLY or at < ended_at - 0.2 for at in times)

    rng, done, endings = random.Random(SEED), threading.Event(), ORDERLY + SUDDEN
    (elsewhere := tmp_path / "elsewhere").mkdir()
    via = Machine(tmp_path, "node").via(XDG_RUNTIME_DIR=runtime.parent)
    ours = [f"{ending}{part}/" for ending in endings for part in ("", " seen")]
    servers = [
        serve("watch", *ours),
        serve("watch", *ours),
        serve("watch", *ours, *through(via), env={"XDG_RUNTIME_DIR": elsewhere}),
    ]
    tabs = [View(servers[0], 320, 200)]
    time.sleep(1)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        looking = pool.submit(keep_looking)
        try:
            results = list(pool.map(end, endings, [0.5 + rng.random() for _ in endings]))
        finally:
            done.set()
        looking.result()

    def has_all(index, tab):
        arrays = runs.load(runs.download(tab))[0]
        for ending, (last, needed) in zip(endings, results, strict=True):
            for key, scale in [("loss", 0.25), ("acc", -1)]:
                steps, values = arrays.get(f"{ending}/{key}", np.zeros((0, 2))).T
                assert len(steps) >= max(needed, 1), (index, ending, key)
                assert (steps == np.arange(len(steps))).all() and (values == scale * steps).all(), (index, ending, key)
            a, b = (arrays.get(f"{ending} seen/{key}", np.full((1, 1), np.nan))[0, 0] for key in "ab")
            assert np.array_equal([a, b], [last if ending in ORDERLY else a, a + 1], equal_nan=True), (index, ending)

    for watcher in enumerate(tabs + [View(server, 320, 200) for server in servers[1:]]):
        eventually(lambda watcher=watcher: has_all(*watcher))
