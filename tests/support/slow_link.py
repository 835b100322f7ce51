"""Runs a command behind a poor link: slow_link.py BYTES_A_SECOND ROUND_TRIP_SECONDS COMMAND...

Like ssh it buffers megabytes, and like srun it passes output on only in whole lines or blocks of 1024 bytes."""

import os
import queue
import subprocess
import sys
import threading
import time

rate, delay = float(sys.argv[1]), float(sys.argv[2]) / 2
child = subprocess.Popen(sys.argv[3:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def take(source, under_way, by_line):
    held, free_at = b"", 0.0
    while data := os.read(source, 8192):
        held += data
        end = max(held.rfind(b"\n") + 1, len(held) // 1024 * 1024) if by_line else len(held)
        free_at = max(free_at, time.monotonic()) + end / rate
        under_way.put((free_at + delay, held[:end]))
        held = held[end:]
    under_way.put(None)


def carry(source, sink, by_line):
    threading.Thread(target=take, args=(source, under_way := queue.Queue(512), by_line), daemon=True).start()
    try:
        while item := under_way.get():
            time.sleep(max(item[0] - time.monotonic(), 0))
            os.write(sink, item[1])
    except BrokenPipeError:
        pass
    os.close(sink)


threading.Thread(target=carry, args=(child.stdout.fileno(), 1, True), daemon=True).start()
carry(0, child.stdin.fileno(), False)
os._exit(child.wait())
