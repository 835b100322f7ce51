"""Pools and graphs. On the CPU a pool has only `empty`'s tensors, and each capture is refused."""

import collections
import concurrent.futures
import ctypes
import gc
import re
import threading
import weakref

import pytest
import tensorpane as tp
import torch
from running import python
from support import CUDA, ROOT, finish

DEVICE = "cuda" if CUDA else "cpu"
MIB = 1 << 20


class Copy(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint64) for name in ("source", "target", "size")]


def copy_in_vulkan(pool, commands, source, target):
    def function(find, handle, name, result, *arguments):
        address = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)(find)(handle, name)
        return address if result else ctypes.CFUNCTYPE(None, *arguments)(address)

    vk, handle = pool.context.vk, ctypes.c_void_p
    find = function(vk.get_proc, vk.instance, b"vkGetDeviceProcAddr", True)
    copy = function(find, vk.device, b"vkCmdCopyBuffer", False, handle, handle, handle, ctypes.c_uint32, handle)
    (buffer, start), end = pool.locate(source), pool.locate(target).offset
    copy(commands, buffer, buffer, 1, ctypes.byref(Copy(start, end, source.nbytes)))


def test_vulkan_reads_and_writes_a_tensor_where_it_lies():
    pool = tp.torch.Pool(DEVICE)
    source, target = pool.empty((3, 701, 503), torch.int32), pool.empty((2, 701, 503), torch.int32)
    assert source.device.type == DEVICE and pool.locate(source[1:]).offset - pool.locate(source).offset == 4 * 701 * 503
    assert pool.address(target) - pool.address(source) == target.data_ptr() - source.data_ptr()
    assert pool.address(source) == source.data_ptr() or not CUDA
    with tp.Ring(buffers=[pool], mode="turns", context=pool.context) as ring:
        with ring.write():
            source.random_(), target.zero_()
        with ring.vk_write(submit="lent") as frame:
            assert frame.buffers == [pool.vk] == [pool.locate(target).buffer]
            copy_in_vulkan(pool, frame.commands, source[2], target[1])
        with ring.read():
            assert torch.equal(target[1], source[2]) and not target[0].any()


def test_a_tensor_keeps_its_pool_and_a_pool_gives_memory_back():
    class Owner:
        context = tp.Context(DEVICE)

    owner, vk = Owner(), Owner.context.vk
    context = tp.Context.adopt(*vk[1:4], get_proc=vk.get_proc, queue_family=vk.queue_family, owner=owner, pools=True)
    pool, is_kept = tp.torch.Pool(context), weakref.finalize(owner, int)
    kept, dropped = pool.empty(5).fill_(3), pool.empty(30 * MIB, torch.uint8)
    assert pool.held_bytes == 32 * MIB
    del dropped
    pool.trim()
    assert pool.held_bytes == 2 * MIB
    del pool, context, owner
    gc.collect()
    assert kept.sum() == 15 and is_kept.alive
    del kept
    torch.cuda.empty_cache()
    assert not is_kept.alive


@pytest.mark.cuda
def test_neither_dropped_pools_nor_gaps_in_cudas_addresses_keep_a_pool_from_being_made():
    context = tp.Context("cuda")
    for number in range(40):
        assert tp.torch.Pool(context).empty(3).fill_(number).sum() == 3 * number
    # The small allocations share the large one's range, which so outlives it.
    large, *small = (torch.empty(size * MIB, dtype=torch.uint8, device="cuda") for size in (4098, *[20] * 8))
    del large
    torch.cuda.empty_cache()
    assert tp.torch.Pool(max_bytes=1).empty(3).fill_(2).sum() == 6


def test_mistakes_are_named():
    pool = tp.torch.Pool(DEVICE, max_bytes=4 * MIB)
    for error, words, mistake in [
        (ValueError, r"tensor of shape \[2\] is not in this pool", lambda: pool.locate(torch.ones(2, device=DEVICE))),
        (ValueError, "is not in this pool", lambda: tp.torch.Pool(DEVICE).locate(pool.empty(1))),
        (TypeError, "expected a PyTorch tensor", lambda: pool.locate([1])),
        (ValueError, "must be 1 or more", lambda: pool.empty((3, 0))),
        (ValueError, "max_bytes is -1", lambda: tp.torch.Pool(DEVICE, max_bytes=-1)),
        (RuntimeError, "max_bytes is 4194304", lambda: [pool.empty(3 * MIB, torch.uint8) for _ in range(9)]),
        (tp.Error, "over the pool's max_bytes", lambda: pool.empty((1 << 40, 1 << 40))),
        (TypeError, "a shape and then a torch.dtype", lambda: pool.empty(3, 4)),
        (ValueError, "is empty", lambda: pool.locate(pool.empty(3)[3:])),
        (ValueError, 'needs mode="turns"', lambda: tp.Ring(buffers=[pool], context=pool.context)),
        (TypeError, r"its result\[1\]\['a'\], which is a float", lambda: pool.capture(lambda: (None, {"a": 1.0}))),
        (ValueError, "warmups is 0", lambda: pool.capture(int, warmups=0)),
        (tp.Error, "cannot be exported", pool.export),
        (ValueError, "cmd is NULL", lambda: pool.record_acquire(0)),
    ]:
        with pytest.raises(error, match=words):
            mistake()


def test_a_pool_outside_a_ring_crosses_by_barriers():
    pool = tp.torch.Pool(DEVICE)
    source, target = pool.empty(999).uniform_(), pool.empty(999).zero_()
    expected = source.cpu()
    with tp.Ring(buffers=[4], mode="turns", context=pool.context) as ring:
        with ring.vk_write(submit="lent") as frame:
            pool.record_acquire(frame.commands)
            with pytest.raises(tp.Error, match="the pool is on the Vulkan side already"):
                pool.record_acquire(frame.commands)
            copy_in_vulkan(pool, frame.commands, source, target)
            pool.record_release(frame.commands, pool.context.vk.queue_family)
        with ring.read():
            assert torch.equal(target.cpu(), expected)


def test_after_a_refusal_the_graph_replays_into_the_pool():
    pool, pair = tp.torch.Pool(DEVICE), collections.namedtuple("pair", "twice count")
    x = pool.empty((5, 7)).uniform_()
    with pytest.raises(tp.torch.RefusedError, match="launch=True" if CUDA else "its tensors are on the CPU") as refusal:
        pool.capture(lambda: {"sum": x.sum(0), "pair": pair(x * 2, None)})
    graph = refusal.value.graph
    assert isinstance(graph, tp.torch.Graph) and graph.launches == graph.barriers == 0
    x.fill_(1.5)
    graph.replay()
    assert graph.output["sum"].tolist() == [7.5] * 7 and (graph.output["pair"].twice == 3).all()
    assert pool.locate(graph.output["sum"]).buffer == pool.vk
    with pytest.raises(tp.torch.RefusedError, match="cannot launch"):
        graph.record(1)


def refused(pool, function):
    with pytest.raises(tp.torch.RefusedError) as refusal:
        pool.capture(function)
    graph = refusal.value.graph
    del refusal
    return graph


def test_an_output_is_laid_out_as_the_function_made_it():
    pool = tp.torch.Pool(DEVICE)
    x = pool.empty((2, 3, 5)).zero_()
    output = refused(pool, lambda: collections.OrderedDict(turned=x.permute(0, 2, 1) + 1, same=x.add_(1))).output
    assert type(output) is collections.OrderedDict and output["turned"].stride() == (15, 1, 5)
    assert output["same"] is x and (x == 3).all()


@pytest.mark.host
def test_a_replay_on_the_cpu_refuses_results_that_a_graph_could_not_have():
    pool = tp.torch.Pool("cpu")
    x, is_kept = pool.empty(3).fill_(1), weakref.finalize(pool, int)
    gc.disable()
    try:
        graph = refused(pool, lambda: x[x > 0])
        x[1:] = 0
        with pytest.raises(tp.Error, match=r"float32 \[3\].* became .*float32 \[1\]"):
            graph.replay()
        del pool, graph
        assert not is_kept.alive
    finally:
        gc.enable()


@pytest.mark.cuda
def test_threads_and_a_failed_capture_leave_the_pool_working():
    pool, barrier = tp.torch.Pool(), threading.Barrier(2)

    def allocate(_):
        with pool:
            barrier.wait(10)
            return torch.ones(3, device="cuda")

    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        x, y = threads.map(allocate, range(2))
    assert pool.locate(x) != pool.locate(y)
    with pytest.raises(ZeroDivisionError):
        pool.capture(lambda: x / (1 / (not torch.cuda.is_current_stream_capturing())))
    with pool:
        graph = refused(pool, lambda: x + y)
        graph.replay()
        assert graph.output.tolist() == [2] * 3
        del graph
    assert torch.cuda.current_stream() == torch.cuda.default_stream()


@pytest.mark.host
def test_the_allocators_functions_keep_their_pool():
    """As PyTorch calls them."""
    library, pool = ctypes.CDLL(tp._core.__file__), tp.torch.Pool("cpu", max_bytes=4 * MIB)
    allocate, free = library.tensorpane_allocate, library.tensorpane_free
    allocate.argtypes, allocate.restype = [ctypes.c_size_t, ctypes.c_int, ctypes.c_void_p], ctypes.c_void_p
    free.argtypes = [ctypes.c_void_p, *allocate.argtypes]
    assert allocate(MIB, 0, None) is None
    tp._core.route_allocations(pool._pool, True)
    first, second, none = (allocate(2 * MIB, 0, None) for _ in range(3))
    assert second == first + 2 * MIB and none is None and "no room" in tp._core.route_allocations(None, True)
    free(first, 2 * MIB, 0, None)
    assert pool.held_bytes == 2 * MIB
    del pool
    gc.collect()
    ctypes.memset(second, 1, 2 * MIB)
    free(second, 2 * MIB, 0, None)


@pytest.mark.parametrize("was_on", [True, False])
def test_attention_is_as_it_was_after_the_last_context(was_on):
    from tensorpane._attention import avoid_cudnn_attention

    torch.backends.cuda.enable_cudnn_sdp(was_on)
    holds = [tp.Context(launch=True) if CUDA else avoid_cudnn_attention() for _ in range(2)]
    del holds[0]
    assert not torch.backends.cuda.cudnn_sdp_enabled()
    del holds[0]
    assert torch.backends.cuda.cudnn_sdp_enabled() == was_on
    torch.backends.cuda.enable_cudnn_sdp(True)


def test_cudnns_attention_is_off_in_a_pytorch_that_is_imported_later():
    code = """import importlib.util, sys
from tensorpane._attention import avoid_cudnn_attention
hold = avoid_cudnn_attention()
assert importlib.util.find_spec("torch") and "torch" not in sys.modules
import torch
assert not torch.backends.cuda.cudnn_sdp_enabled()
del hold
assert torch.backends.cuda.cudnn_sdp_enabled()
"""
    finish(python("-c", code))


# These need a process in which no kernel has run yet.
PRELUDE = """import pytest, tensorpane as tp, torch
torch.set_grad_enabled(False)
early = torch.rand(64, device="cuda").erfinv()
context = tp.Context("cuda", launch=True)
pool = tp.torch.Pool(context)
ring = tp.Ring(buffers=[pool], mode="turns", context=context)
def run(graph, times=1):
    with ring.write():
        pass
    with ring.vk_write(submit="lent") as frame:
        for _ in range(times):
            graph.record(frame.commands)
    with ring.read():
        return graph.output.clone()
"""


def check_in_a_new_process(code):
    assert finish(python("-c", PRELUDE + code + "\nprint('checked')"), timeout=280).stdout == "checked\n"


@pytest.mark.cuda
@pytest.mark.part("graphs")
def test_graphs_in_the_queue_give_pytorchs_results():
    check_in_a_new_process("""
with pool:
    x, count = torch.rand(4, 203, 301, device="cuda"), torch.zeros(3, device="cuda")
    network = torch.nn.Sequential(torch.nn.Conv2d(4, 8, 3), torch.nn.ReLU(), torch.nn.Conv2d(8, 4, 3)).cuda().half()
    compiled = torch.compile(lambda x: (x * x).mean((1, 2)))
    functions = [lambda: (x / (1 + x)).amax(1), lambda: compiled(x), lambda: network(x[None].half())]
    graphs = [pool.capture(function) for function in functions]
    counting = pool.capture(lambda: count.add_(1), warmups=2)
    later = [torch.full((n,), 7.0, device="cuda") for n in (10, 10_000, 1_000_000)]
pool.stop_tracking()
for graph, function in zip(graphs, functions):
    x.uniform_()
    assert torch.equal(run(graph), function()) and graph.launches > graph.barriers > 0
assert run(counting, 5).tolist() == [7] * 3 and all((each == 7).all() for each in later)

query = torch.rand(2, 4, 1024, 128, device="cuda", dtype=torch.float16)  # cuDNN's kernel for this would fail
expected = torch.softmax(query.float() @ query.float().mT / 128**0.5, -1) @ query.float()
attention = torch.nn.functional.scaled_dot_product_attention(query, query, query)
assert torch.allclose(attention.float(), expected, atol=2e-3)
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    x.sum().item()
assert any("reduce" in event.name for event in profile.events())
""")


@pytest.mark.cuda
@pytest.mark.part("inductor")
def test_the_manuals_recipe_keeps_inductors_kernels_within_the_limit():
    recipe = re.search(r"```python\n(import re\n.*?)```", (ROOT / "docs/renderers/kernels.md").read_text(), re.S)[1]
    check_in_a_new_process(f"""
with pool:
    layers = torch.nn.Conv2d(32, 64, 3, padding=1), torch.nn.ReLU(), torch.nn.Linear(256, 1024)
    network = eager = torch.nn.Sequential(*layers).cuda().half()
    x = torch.rand(1, 32, 61, 256, device="cuda").half()
with pytest.raises(tp.torch.RefusedError, match="shared memory|clusters"):
    pool.capture(lambda: eager(x))
{recipe}
graph = pool.capture(lambda: network(x))
x.uniform_()
assert torch.allclose(run(graph), eager(x), atol=4e-3) and graph.output.std() > 0.04
""")


@pytest.mark.cuda
@pytest.mark.part("refusals")
def test_each_refusal_names_its_cause_and_leaves_a_graph_for_a_ring():
    check_in_a_new_process("""
with pool:
    x, wide = torch.rand(64, device="cuda"), torch.rand(2048, 2048, device="cuda", dtype=torch.float16)
for cause, function in [
    ("outside the pools: .*kernel", lambda: x + early),
    ("loaded too early.*erfinv", lambda: x.erfinv()),
    ("shared memory|clusters", lambda: wide @ wide),
    ("random numbers", lambda: torch.rand_like(x)),
]:
    with pytest.raises(tp.torch.RefusedError, match=cause) as refusal:
        pool.capture(function)
    graph = refusal.value.graph
    with ring.write():
        graph.replay()
        first = graph.output.clone()
        graph.replay()
        assert torch.equal(first, graph.output) == torch.equal(first, function()) == ("random" not in cause)
    assert pool.locate(graph.output).buffer == pool.vk
with pytest.raises(RuntimeError, match="stream is capturing"):
    pool.capture(lambda: x * x.sum().item())
pool.trim()
assert torch.equal(run(pool.capture(lambda: x * 2)), x * 2)
""")
