"""One rank of a torchrun job. It publishes its own noise and the sum over all ranks, until the file `stop` is there."""

import os
import time
from pathlib import Path

import numpy as np
import tensorpane as tp
import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
dist.init_process_group("gloo", init_method=(Path.cwd() / "store").as_uri(), rank=rank, world_size=world)
own = torch.from_numpy(np.random.default_rng(rank).integers(0, 60, (3, 37, 53), "u1"))
dist.all_reduce(total := own.clone())
os.write(1, b"%d %d\n" % (rank, os.getpid()))
while not os.path.exists("stop"):
    tp.publish(own, "own")
    tp.publish(total, "sum")
    time.sleep(0.05)
dist.destroy_process_group()
