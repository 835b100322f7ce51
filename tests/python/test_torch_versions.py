"""scripts/test runs these with the oldest PyTorch that is supported, and with the newest."""

import numpy as np
import pytest
import tensorpane as tp
import torch
from feeds import listed, saved_values
from running import python

pytestmark = [pytest.mark.host, pytest.mark.filterwarnings("ignore")]

VALUES = np.arange(35, dtype="f4").reshape(5, 7) ** 2
JOB = """
import torch, tensorpane as tp
{change}
weight = torch.ones(5, 7, requires_grad=True)
optimiser = torch.optim.SGD([weight], 1.0)

@torch.compile(backend="aot_eager", fullgraph={whole})
def step(x, top):
    y = x * weight + top
    if tp.wanted("inside"):
        tp.publish(y, "inside", vmax=top)
    tp.plot(y.sum(), "sum")
    return y.sum()

for top in range(12):
    step(torch.arange(35.0).view(5, 7) ** 2, top + 0.5).backward()
tp.publish(weight.grad, "outside")
print(weight.grad.sum().item(), flush=True)
input()
"""
HAS_OPERATOR = torch.__version__ >= "2.8"
# As a later release might.
LOSE_A_NAME = """
import importlib.util, sys, types, torch._dynamo, torch._inductor.compile_fx
real = sys.modules.get(name := "torch._higher_order_ops.effects")
sys.modules[name] = stand_in = types.ModuleType(name)
vars(stand_in).update({key: value for key, value in vars(real or stand_in).items() if key != "_EffectType"})
"""


def run_job(whole, change="", **env):
    """Returns the job's feeds, the last frame that it published while compiled, and what it warned of."""
    with python("-c", JOB.format(whole=whole, change=change), **env) as job:
        assert job.stdout.readline() == f"{12 * VALUES.sum()}\n", job.communicate("\n")[1]
        feeds = {feed.name: feed for feed in listed(pid=job.pid)}
        inside = saved_values("inside", job.pid) if "inside" in feeds and feeds["inside"].frames else None
        warnings = job.communicate("\n")[1]
    assert job.returncode == 0
    return feeds, inside, warnings


@pytest.mark.parametrize("change", ["", LOSE_A_NAME], ids=["as it is", "with a private name gone"])
def test_compiled_code_publishes_every_step(runtime, change):
    feeds, inside, warnings = run_job(False, change)
    assert (inside == VALUES + 11.5).all() and feeds["outside"].frames == 1
    assert feeds["sum"].contents == "a curve of 12 points" and "tensorpane" not in warnings


@pytest.mark.parametrize("change", [LOSE_A_NAME if HAS_OPERATOR else ""], ids=["no operator"])
def test_one_graph_with_no_operator_costs_only_its_frames(runtime, change):
    feeds, inside, warnings = run_job(True, change)
    assert inside is None and feeds["outside"].frames == 1
    assert warnings.count("compile without fullgraph=True") == 2


def test_a_disabled_call_leaves_the_graph_whole(runtime):
    feeds, _, warnings = run_job(True, TENSORPANE_DISABLE=1)
    assert not feeds and "tensorpane" not in warnings


def test_tensors_of_every_make(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TENSORPANE_STRICT", "1")
    x = torch.tensor(VALUES)
    torch.optim.SGD([torch.nn.Parameter(x)], 1.0).step()  # which imports the compiler
    makes = {
        "parameter": (torch.nn.Parameter(x), VALUES),
        "view": (x.T[::2], VALUES.T[::2]),
        "list": ([x, -x], np.stack([VALUES, -VALUES])),
        "nested": (torch.nested.nested_tensor([x, -x]), np.stack([VALUES, -VALUES])),
        "quantized": (torch.quantize_per_tensor(x, 1.0, 0, torch.qint32), VALUES),
    }
    for name, (tensor, values) in makes.items():
        tp.publish(tensor, name)
        assert saved_values(name).tolist() == values.tolist(), name
    torch.vmap(lambda plane: tp.publish(plane, "mapped") or plane)(torch.stack([x, -x]))
    assert saved_values("mapped").tolist() == [VALUES.tolist(), (-VALUES).tolist()]
    tp.close()


def test_a_tensor_goes_through_an_image_and_back():
    x, back = torch.tensor(VALUES), torch.zeros(5, 7)
    image = tp.Image("r32f", (7, 5), context="cpu")
    image.write(x)
    image.read(back)
    assert back.tolist() == VALUES.tolist()
