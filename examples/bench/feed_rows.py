"""What it costs a job to publish shapes that change, to skip a call, to read controls, and to lose its watcher.

Usage: feed_rows.py cpu|cuda
"""

import random
import statistics
import subprocess
import sys
import time
import timeit
from collections import Counter

import tensorpane as tp
import torch

CALLS, SIDE = 300, 1000
device = torch.device(sys.argv[1])
pool = torch.rand(4 * SIDE * SIDE, device=device)
rng = random.Random(0)
Shapes = list[tuple[int, int]]
PATTERNS: dict[str, Shapes] = {
    "random": [(rng.randrange(1, SIDE), rng.randrange(1, SIDE)) for _ in range(CALLS)],
    "growing": [(SIDE, 3 * call + 1) for call in range(CALLS)],
    "wide and tall": [(100, 10 * SIDE), (10 * SIDE, 100)] * (CALLS // 2),
    "large and small": [(2 * SIDE, 2 * SIDE), (10, 10)] * (CALLS // 2),
}


def finish() -> None:
    if device.type == "cuda":
        torch.cuda.current_stream().synchronize()


def publish_all(shapes: Shapes, name: str) -> float:
    tensors = [pool[: height * width].view(height, width) for height, width in shapes]
    finish()
    began = time.perf_counter()
    for x in tensors:
        tp.publish(x, name)
    finish()
    return time.perf_counter() - began


def share_of_steady_speed(shapes: Shapes) -> float:
    """The changing feed starts empty. Each steady one has one shape, and has its memory before the clock starts."""
    changing, steady = publish_all(shapes, "changing"), 0.0
    for shape, count in Counter(shapes).items():
        publish_all([shape], "steady")
        steady += publish_all([shape] * max(count, 20), "steady") * count / max(count, 20)
        tp.close()
    return steady / changing


def longest_step_ms(x: torch.Tensor, seconds: float) -> float:
    longest, end = 0.0, time.monotonic() + seconds
    while (began := time.monotonic()) < end:
        tp.publish(x.mul_(1), "large")
        finish()
        longest = max(longest, time.monotonic() - began)
    return 1000 * longest


tp.publish(pool[:1], "first")  # starts the drivers
for pattern, shapes in PATTERNS.items():
    share = statistics.median(share_of_steady_speed(shapes) for _ in range(3))
    print(f"{pattern} shapes: {share:.0%} of the speed of steady ones")

small = pool[:1]
for what, call in {
    "a call that rate skips": lambda: tp.publish(small, rate=1e-3),
    "a slider": lambda: tp.slider("slider", 0.0, 1.0, 0.5),
    "a checkbox": lambda: tp.checkbox("checkbox"),
    "a choice": lambda: tp.choice("choice", ("left", "middle", "right")),
    "a button": lambda: tp.button("button"),
    "a camera": lambda: tp.camera("camera"),
    "events": lambda: tp.events("events"),
}.items():
    print(f"{what}: {min(timeit.repeat(call, number=10000)) * 100:.2f} us")

large = torch.rand(6144, 8192, device=device)
tp.publish(large, "large")
alone = longest_step_ms(large, 3)
watch = "import os, tensorpane as tp\nv = tp.Viewer(offscreen=True)\nv.watch('large', pid=os.getppid())\n"
with subprocess.Popen([sys.executable, "-c", watch + "while v.next_image(): pass"]) as watcher:
    watched = longest_step_ms(large, 5)
    watcher.kill()
print(
    f"the longest step with a 192 MiB frame: {alone:.1f} ms alone, {watched:.1f} ms while a watcher comes and stays, "
    f"{longest_step_ms(large, 5):.1f} ms while its frames are freed"
)
