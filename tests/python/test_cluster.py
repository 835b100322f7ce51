"""A torchrun job on two nodes, each with its own runtime folder and sshd, watched from a third."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
from feeds import listed, saved
from machines import Machine, through
from running import python
from sshd import Sshd
from support import eventually, finish

# The rendezvous is in a file, since torchrun's TCP store would listen on every address.
TORCHRUN = "-m torch.distributed.run --nnodes=2 --nproc-per-node=2 --local-addr=127.0.0.1 --rdzv-backend=c10d"
TORCHRUN += " --rdzv-conf=store_type=file --rdzv-endpoint=rendezvous --rdzv-id=test"
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": 1, "OMP_NUM_THREADS": 1}


@pytest.mark.host
def test_four_ranks_on_two_nodes(runtime, tmp_path):
    nodes = [Machine(tmp_path, name) for name in ("node2", "node3")]
    own = [np.random.default_rng(rank).integers(0, 60, (3, 37, 53), "u1").transpose(1, 2, 0) for rank in range(4)]
    with contextlib.ExitStack() as stack:
        vias = through(*(stack.enter_context(Sshd(node)).via() for node in nodes))
        script = Path(__file__).with_name("cluster_job.py")
        # Under srun, all of a node's ranks inherit its task's number.
        agents = [python(*TORCHRUN.split(), script, SLURM_PROCID=9, **node.env, **LOOPBACK) for node in nodes]
        for agent in agents:
            stack.enter_context(agent)
            stack.callback(agent.terminate)
        ranks = sorted(
            (*agent.stdout.readline().split(), node.name)
            for node, agent in zip(nodes, agents, strict=True)
            for _ in "12"
        )
        assert [rank for rank, _, _ in ranks] == ["0", "1", "2", "3"]

        def lists_them():
            assert [(row.rank, str(row.pid), row.host) for row in listed("sum", *vias, pid=0)] == ranks

        eventually(lists_them)
        assert listed("sum", pid=0) == []
        for rank in (1, 2):
            assert (saved("own", "--rank", rank, *vias, pid=0)[..., :3] == own[rank]).all()
        assert (saved("sum", "--rank", 3, *vias, pid=0)[..., :3] == sum(own)).all()
        Path("stop").touch()
        for agent in agents:
            finish(agent)
        assert listed("sum", *vias, pid=0) == []
