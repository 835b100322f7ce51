"""The job of test_chaos.py: chaos_job.py DEVICE SEED STEPS SECONDS_A_STEP. It prints JSON."""

import hashlib
import json
import os
import resource
import sys
import time

import numpy as np
import tensorpane as tp
import torch
from feeds import count_fds, shared_bytes

device, seed, steps, pause = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4])
rng, digest = np.random.default_rng(seed), hashlib.sha256()
torch.set_num_threads(1)
torch.manual_seed(seed)
state = torch.rand(3, 400, 400, device=device)
schedule = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
NAMES = ["state", "crop", "bad"]


def clock():
    """Seconds, less those that this thread has waited for a core."""
    return time.monotonic() - int(os.pread(schedule, 100, 0).split()[1]) / 1e9


def settle():
    for name in NAMES:
        tp.publish(state, name)
    time.sleep(5 if pause else 0)  # for watchers' frames to be freed; a run with no pause has no watchers
    used = torch.cuda.mem_get_info()[1] - torch.cuda.mem_get_info()[0] if device == "cuda" else 0
    return {"fds": count_fds(), "shared": shared_bytes(), "device": used}


def step():
    state.copy_((state.roll(1, 1) * 3.7 + state.flip(2)).frac())
    digest.update(state[:, ::37, ::41].cpu().numpy().tobytes())


step()
tp.publish(state, "state")
if device == "cuda":
    ballast = torch.empty(torch.cuda.mem_get_info()[0] - (1500 << 20), dtype=torch.uint8, device=device)
resource.setrlimit(resource.RLIMIT_NOFILE, (count_fds() + 40, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
before, longest = settle(), (0, 0, "")
print(flush=True)
for number in range(steps):
    step()
    height, width = rng.integers(1, 401, 2)
    bad = [(state[:0], {}), (state, {"vmax": float("nan")}), (state, {"vmin": 2, "vmax": 1}), (state / 0, {})]
    for name, (x, options) in zip(
        NAMES, [(state, {}), (state[:, :height, :width], {}), bad[rng.integers(4)]], strict=True
    ):
        began = clock()
        tp.wanted(name)
        tp.publish(x, name, **options)
        longest = max(longest, (clock() - began, number, name))
    time.sleep(pause)
print(flush=True)
input()
print(json.dumps({"result": digest.hexdigest(), "longest": longest, "before": before, "after": settle()}))
