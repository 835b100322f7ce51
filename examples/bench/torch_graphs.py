"""torch_rows.py's graph rows: a graph of PyTorch's and a draw, in slangpy's queue and on a stream beside OpenGL.

Both draws copy the words of the graph's output, over and over, into 512x512 pixels.
"""

import itertools
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import moderngl
import numpy as np
import slangpy as spy
import tensorpane as tp
import torch
from cuda.bindings import runtime as cuda

SIDE = 512
ROUNDS, FRAMES = (2, 8) if "--quick" in sys.argv else (10, 192)
SLANG = """[shader("compute")] [numthreads(32, 8, 1)]
void main(uint2 at: SV_DispatchThreadID, uniform uint *words, uniform uint count, RWTexture2D<uint> target) {
    target[at] = words[(at.y * 512 + at.x) % count]; }"""
GLSL = """#version 450
layout(local_size_x = 32, local_size_y = 8) in; layout(r32ui) uniform writeonly uimage2D target;
layout(binding = 0) readonly buffer Words { uint words[]; }; uvec2 at = gl_GlobalInvocationID.xy;
void main() { imageStore(target, ivec2(at), uvec4(words[(at.y * 512u + at.x) % uint(words.length())])); }"""


def words_of(x: Any) -> Any:
    """In the order of its memory."""
    return x.as_strided((x.numel(),), (1,)).view(torch.int32)


def report(name: str, rounds: list[float], pixels: Any, expected: Any) -> None:
    if not expected.any() or not np.array_equal(pixels.view("i4").flatten(), np.resize(expected, SIDE * SIDE)):
        sys.exit(f"{name} gave wrong pixels")
    print(f"{name:32} {1e6 * statistics.median(rounds[1:]) / FRAMES:9.1f}", flush=True)


def with_opengl(gl: Any, graph: tp.torch.Graph) -> tuple[list[float], Any]:
    shader, target = gl.compute_shader(GLSL), gl.texture((SIDE, SIDE), 1, dtype="u4")
    buffer, stream = gl.buffer(reserve=graph.output.nbytes), torch.cuda.current_stream().cuda_stream
    discard = cuda.cudaGraphicsRegisterFlags.cudaGraphicsRegisterFlagsWriteDiscard
    resource, within_device = cuda.cudaGraphicsGLRegisterBuffer(buffer.glo, discard)[1], cuda.cudaMemcpyKind(3)
    target.bind_to_image(0, read=False)
    buffer.bind_to_storage_buffer(0)
    rounds = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        for _ in range(FRAMES):
            cuda.cudaGraphicsMapResources(1, resource, stream)
            graph.replay()
            _, mapped, size = cuda.cudaGraphicsResourceGetMappedPointer(resource)
            cuda.cudaMemcpyAsync(mapped, graph.output.data_ptr(), size, within_device, stream)
            cuda.cudaGraphicsUnmapResources(1, resource, stream)
            shader.run(SIDE // 32, SIDE // 8)
            gl.memory_barrier(moderngl.SHADER_IMAGE_ACCESS_BARRIER_BIT)
        gl.finish()
        rounds.append(time.perf_counter() - began)
    cuda.cudaGraphicsUnregisterResource(resource)
    gl.memory_barrier()
    return rounds, np.frombuffer(target.read(), "u4")


def in_queue(device: Any, pool: tp.torch.Pool, graph: tp.torch.Graph) -> tuple[list[float], Any]:
    """Each frame has its own submit. A round's frames are recorded before it is timed."""
    module = device.load_module_from_source("words", SLANG)
    kernel = device.create_compute_kernel(device.link_program([module], [module.entry_point("main")]))
    usage, words = spy.TextureUsage.unordered_access, words_of(graph.output)
    target = device.create_texture(format=spy.Format.r32_uint, width=SIDE, height=SIDE, usage=usage)

    def recorded(record: Callable[[int], None], draws: bool = False) -> Any:
        commands = device.create_command_encoder()
        commands.execute_callback(lambda handle: record(handle.value))
        if draws:
            kernel.dispatch([SIDE, SIDE, 1], {}, commands, words=words.data_ptr(), count=len(words), target=target)
        return commands.finish()

    device.submit_command_buffer(recorded(pool.record_acquire))
    rounds = []
    for _ in range(ROUNDS):
        frames = [recorded(graph.record, True) for _ in range(FRAMES)]
        began = time.perf_counter()
        for frame in frames:
            device.submit_command_buffer(frame)
        device.wait()
        rounds.append(time.perf_counter() - began)
    device.submit_command_buffer(recorded(pool.record_release))
    return rounds, target.to_numpy()


def convolutions(*channels: int) -> Callable[[], Any]:
    layers = [torch.nn.Conv2d(before, after, 3, padding=1) for before, after in itertools.pairwise(channels)]
    network = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2])
    network = network.requires_grad_(False).to("cuda", torch.float16, memory_format=torch.channels_last)
    image = torch.rand(1, channels[0], SIDE, SIDE).to("cuda", torch.float16, memory_format=torch.channels_last)
    return lambda: network(image)


def run() -> None:
    """Call it before PyTorch's first kernel."""
    adapter = next(each for each in spy.Device.enumerate_adapters(spy.DeviceType.vulkan) if "NVIDIA" in each.name)
    device = spy.Device(spy.DeviceType.vulkan, adapter_luid=adapter.luid)
    context = tp.Context.adopt(*(handle.value for handle in device.native_handles), owner=device, launch=True)
    pool, gl = tp.torch.Pool(context), moderngl.create_context(450, standalone=True, backend="egl")
    with pool:
        x = torch.rand(4, SIDE, SIDE, device="cuda")
        functions = {"convolve": convolutions(3, 16, 16, 3), "convolve-rgba": convolutions(4, 16, 16, 4)}
    reduce = torch.compile(lambda x: x.square().mean((1, 2)))
    functions["reduce"] = lambda: reduce(x)
    graphs = {}
    for name, function in functions.items():
        try:
            graphs[name] = pool.capture(function)
        except tp.torch.RefusedError as refusal:
            print(f"The rows graph/{name}-* are left out: {refusal}", file=sys.stderr)
    pool.stop_tracking()  # so that CUPTI costs the baseline nothing
    for name, graph in graphs.items():
        expected = words_of(functions[name]()).cpu().numpy()
        report(f"graph/{name}-gl", *with_opengl(gl, graph), expected)
        graph.output.zero_()
        torch.cuda.current_stream().synchronize()
        report(f"graph/{name}-queue", *in_queue(device, pool, graph), expected)
