"""Modules as real compilers make them, whole and damaged, on the GPU."""

import json
import shutil

import numpy as np
import pytest
from binding import Failure, Image, Mirror
from native import Handle, Struct, lib
from support import call, run

pytestmark = pytest.mark.cuda

SOURCE = """
__constant__ int offsets[2] = {100, 200};
extern "C" __global__ void square(int *x, int count) {
    if (int i = threadIdx.x; i < count) x[i] = x[i] * x[i] + offsets[i % 2];
}
extern "C" __global__ void sample(float *x, cudaTextureObject_t row) {
    x[threadIdx.x] = tex2D<float>(row, threadIdx.x, 0);
}
#if __CUDA_ARCH__ >= 900
extern "C" __global__ void __cluster_dims__(2, 1, 1) pairs() {}
#endif
"""


class Module(Handle):
    destroy = lib.tp_module_destroy

    def __init__(self, context, code):
        self.create(lib.tp_module_create, context, Struct("tp_module_desc", code=code, bytes=len(code)))
        self.context = context

    def kernel(self, name):
        return lib.tp_module_kernel.outputs(self, name)[0]

    def apply(self, name, array, blocks, threads, *more, shared=0, images=()):
        """Launches a kernel whose first argument is the array."""
        with Mirror(array, context=self.context) as mirror:
            args, kernel = [lib.tp_arg_buffer(mirror.buffer, 0), *more], self.kernel(name)
            launch = Struct("tp_launch", (blocks, 1, 1), (threads, 1, 1), shared, args=args, arg_count=len(args))
            self.context.run(lambda cmd: lib.tp_kernel_cmd_launch(kernel, cmd, launch), mirror.buffer, *images)
            mirror.fetch()


@pytest.fixture(scope="module")
def nvcc(tmp_path_factory):
    folder = tmp_path_factory.mktemp("modules")
    (folder / "square.cu").write_text(SOURCE)

    def compile(options):
        output = folder / options.replace(" ", "")
        if not output.exists():
            call(
                shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc", *options.split(), "-o", output, folder / "square.cu"
            )
        return output.read_bytes()

    return compile


SAMPLERS = "-Xptxas=--set-texmode-raw=true -Xfatbin=--ident=set-texmode-raw"
KINDS = ["-cubin -arch=native", "-ptx", "-fatbin -arch=native -Xfatbin=-compress-all", "-fatbin -arch=compute_75"]


@pytest.mark.parametrize("options", KINDS)
def test_each_kind_runs_whole_and_is_refused_when_cut(launching_context, nvcc, options):
    code, values = nvcc(options), np.arange(40, dtype="i4")
    with Module(launching_context, code) as module:
        module.apply("square", values, 1, 64, lib.tp_arg_i32(37))
    assert values.tolist() == [i * i + 100 + i % 2 * 100 for i in range(37)] + [37, 38, 39]
    for length in (len(code) - 9, len(code) * 3 // 4):
        with pytest.raises(Failure, match="PTX does not compile: .*line" if options == "-ptx" else "truncated"):
            Module(launching_context, code[:length])


@pytest.mark.parametrize("options", [*KINDS, f"{KINDS[2]} {SAMPLERS}", f"{KINDS[3]} {SAMPLERS}"])
def test_a_texture_has_its_sampler_or_is_refused(launching_context, nvcc, options):
    row, got = np.float32([5, 7, 11]).reshape(1, 1, 3, 1), np.zeros(5, "f4")
    with Module(launching_context, nvcc(options)) as module, Image(launching_context, 100, row) as image:
        if options == "-ptx" or SAMPLERS in options:
            module.apply("sample", got, 1, 5, lib.tp_arg_texture(image), images=[image])
            assert got.tolist() == [5, 7, 11, 11, 11]
        else:
            with pytest.raises(Failure, match="sampler"):
                module.apply("sample", got, 1, 5, lib.tp_arg_texture(image), images=[image])


def test_what_this_gpu_cannot_run_is_named(launching_context, nvcc):
    import torch

    major, minor = torch.cuda.get_device_capability()
    other = "sm_80" if major != 8 else "sm_90"
    for options in (f"-cubin -arch={other}", f"-fatbin -gencode=arch={other.replace('sm', 'compute')},code={other}"):
        with pytest.raises(Failure, match=f"another architecture; compile it for sm_{major}{minor}"):
            Module(launching_context, nvcc(options))
    with pytest.raises(Failure, match="another architecture|does not compile: .*(target|SM version)"):
        Module(launching_context, b".version 8.8\n.target sm_121a\n.address_size 64\n.entry idle() { ret; }\n")
    with pytest.raises(Failure, match="no __global__ function"):
        Module(launching_context, b".version 8.0\n.target sm_75\n.address_size 64\n")
    with Module(launching_context, nvcc(KINDS[0])) as module, pytest.raises(Failure, match="clusters|no kernel"):
        module.kernel("pairs")


def test_a_triton_kernel(launching_context):
    import torch
    import triton
    import triton.language as tl

    globals()["tl"] = tl  # Triton looks names up there

    @triton.jit
    def normalise(rows, width, BLOCK: tl.constexpr):
        inside = tl.arange(0, BLOCK) < width
        row = rows + tl.program_id(0) * width + tl.arange(0, BLOCK)
        values = tl.load(row, inside, other=0)
        tl.store(row, values / tl.sum(values), inside)

    values = np.random.default_rng(0).random((7, 301), "f4")
    expected = values / values.sum(1, keepdims=True)
    compiled = normalise.warmup(torch.empty(1, device="cuda"), 301, BLOCK=512, grid=(7,))
    about, null = compiled.metadata, lib.tp_arg_i64(0)
    with Module(launching_context, compiled.asm["cubin"]) as module:
        module.apply(about.name, values, 7, 32 * about.num_warps, lib.tp_arg_i32(301), null, null, shared=about.shared)
    assert np.allclose(values, expected, rtol=1e-5)


def test_doctor_says_which_devices_launch():
    report = json.loads(run("tensorpane", "doctor", "--json").stdout)
    for device in report["vulkan_devices"]:
        assert (device["cannot_launch"] is None) == (device["match"] is not None)
