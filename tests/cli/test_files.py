"""render and view of .npz and .safetensors files, FILE:KEY, and the files that they refuse."""

import ctypes
import io
import json
import os
import re
import struct
import subprocess
import zipfile
import zlib
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from binding import DTYPES
from layered import assert_layers
from PIL import Image
from reading import read
from reference import assert_picture, pattern
from runs import assert_same, download, load
from serving import View
from support import BUILD, ROOT, call, eventually, finish, run, start

pytestmark = [pytest.mark.host, pytest.mark.usefixtures("runtime")]

RUN = Path(__file__).with_name("run-v1.npz")
PLANE = pattern(5, 7)[..., 0].astype("f4")
MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
QUICK = {"VK_INSTANCE_LAYERS": None}  # other tests validate the painting, and these are about the files


def save_safetensors(path, arrays, **options):
    pytest.importorskip("safetensors.numpy").save_file(arrays, path, **options)


def entry(dtype="U8", shape=(2,), offsets=(0, 2)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def handmade(header, data=b"\0" * 16, length=0):
    text = (header if isinstance(header, str) else json.dumps(header)).encode().ljust(length)
    return struct.pack("<Q", len(text)) + text + data


def write_sparse(path, start, zeros, end=b""):
    with open(path, "wb") as file:
        file.write(start)
        file.truncate(file.seek(zeros, os.SEEK_CUR))
        file.write(end)


def npy_header(shape, descr="|u1"):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": descr, "fortran_order": False, "shape": shape})
    return file.getvalue()


def render(*arguments):
    run("tensorpane", "render", *arguments, "-o", "out.png", env=QUICK)
    with Image.open("out.png") as image:
        return np.asarray(image)


def refusal(*arguments):
    """The lines of render's complaint, with single spaces."""
    said = run("tensorpane", "render", *arguments, "-o", "none.png", status=1).stderr
    return [re.sub(r"(?<=\S) +", " ", line) for line in said.splitlines()]


def view_refusal(*arguments):
    return run("tensorpane", "view", *arguments, "--serve", status=1, env=QUICK).stderr.splitlines()


def left_out(server):
    return [line.split(": ")[2] for line in server.stop().splitlines() if line.endswith("it is left out")]


def test_view_shows_every_type_of_safetensors_and_names_what_it_leaves_out(serve):
    shown = {dtype.name: (PLANE * (1 + 2j if dtype.kind == "c" else 1) / 2).astype(dtype) for dtype in DTYPES[:-1]}
    shown |= {"bool": PLANE > 99, "scalar": np.array(2.5), "layer.10": PLANE, "layer.9": -PLANE, "\x1b[2J": PLANE}
    others = {
        "axes": np.zeros((1,) * 9),
        "e8m0": np.ones(3, ml_dtypes.float8_e8m0fnu),
        "empty\x1b[2J\x9b": np.zeros((0, 3)),
        "long": np.zeros(1000001, "u1"),
    }
    save_safetensors("a.safetensors", shown | others, metadata={"format": "np"})
    arrays, panes = load(download(View(server := serve("view", "a.safetensors", env=QUICK), 64, 48)))
    widened = {"bfloat16": "bf16", "float8_e4m3fn": "f8_e4m3", "float8_e5m2": "f8_e5m2"}
    assert {pane["name"]: pane["shown_as"] for pane in panes if "shown_as" in pane} == widened
    assert_same(
        {pane["name"]: arrays[pane["entry"]] for pane in panes},
        shown | {key: shown[key].astype("f4") for key in widened},
    )
    assert [pane["name"] for pane in panes if "layer" in pane["name"]] == ["layer.9", "layer.10"]
    assert left_out(server) == ["axes", "e8m0", r"empty\x1b[2J\x9b", "long"] and "\x1b" not in server.said


def test_one_array_needs_no_key_and_may_be_unaligned():
    """The header's length also starts the file as a pickle starts."""
    header = {"x": entry("BF16", PLANE.shape, (1, 71))}
    Path("weights").write_bytes(handmade(header, b"\7" + PLANE.astype(ml_dtypes.bfloat16).tobytes(), 0x280))
    np.savez("tables.npz", other=PLANE, mine=(table := pattern(5, 4)[..., 0]))
    assert_picture(render("weights", "--cmap", "tables.npz:mine"), PLANE, colors=table)


def test_keys_of_a_deflated_zip64_file_as_the_picture_and_its_layers(monkeypatch):
    layers = {"overlay": np.eye(3, dtype="u1"), "boxes": np.int16([[1, 0, 4, 3]]), "points": np.zeros((0, 2), "f4")}
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 0)
    np.savez_compressed("a:b.npz", **{"x:y": np.asfortranarray(PLANE, ">f4"), "x": -PLANE, "[0]": layers["overlay"]})
    assert b"PK\6\6" in Path("a:b.npz").read_bytes()
    save_safetensors("layers.safetensors", layers)
    options = ["--overlay=a:b.npz:[0]", "--boxes=layers.safetensors:boxes", "--points=layers.safetensors:points"]
    assert_layers(render("a:b.npz:x:y", *options), PLANE, **layers)


def test_a_file_wins_over_a_key_and_no_input_is_overwritten():
    np.savez("a.npz", x=PLANE)
    np.save("a.npz:x.npy", np.zeros((0, 7)))
    Path("a.npz:x.npy").rename("a.npz:x")
    assert "[0, 7]" in refusal("a.npz:x")[0]
    assert "takes no key" in refusal("a.npz:x:y")[0]
    assert refusal("none.npz:x") == ["tensorpane: none.npz:x: No such file or directory"]
    for inputs in (["a.npz:y"], ["other.npy", "--overlay", "a.npz:y"]):
        assert "a.npz: the output would" in run("tensorpane", "render", *inputs, "-o", "a.npz", status=1).stderr


def test_several_arrays_or_a_wrong_key_list_the_keys():
    np.savez("a.npz", **{"b": PLANE, "a\r\n": np.array(1, "i2"), "names": ["x"]})
    listing = [
        "  b [5, 7] f32",
        r"  a\x0d\x0a [] i16",
        "  names this is a string array (<U1); only numbers can be shown",
    ]
    several = "tensorpane: a.npz: there are 3 arrays, listed above; choose one as FILE:KEY"
    assert refusal("a.npz") == refusal("a.npz:b", "--overlay", "a.npz") == [*listing, several]
    *lines, last = refusal("a.npz:c")
    assert lines == listing and "a.npz:c: the file has no such key" in last
    assert "names: this is a string array" in refusal("a.npz:names")[0]


def test_a_saved_run_is_listed_and_rendered_by_pane():
    layers = [
        "overlay [3, 3] u8",
        "boxes [1, 4] i16",
        "scores [1] f32",
        "lines [2, 1, 4] f32",
        "points [1, 2] f64",
        "mask [2, 5, 7, 3] bool",
    ]
    *lines, last = refusal(RUN)
    assert lines[:3] == ["  map [5, 7] f32", "  loss/train [600, 2] f64, a curve", "  photos [2, 5, 7, 3] u8"]
    assert set(lines[3:9]) == {f"    photos:{layer}" for layer in layers} and "8 panes" in last
    assert "no data" in refusal(f"{RUN}:silent")[-1]
    arrays = load(RUN)[0]
    assert_picture(render(f"{RUN}:map", "--vmax", 99), arrays["map"], cmap="turbo_r", vmin=0, vmax=99, origin="lower")
    assert_picture(render(f"{RUN}:photos:overlay"), arrays["photos:overlay"])
    assert "loss/train" in read(render(f"{RUN}:loss/train")[:24, :200, :3])


def test_a_pane_is_found_by_its_key_or_its_name_and_keeps_its_layers():
    def save(**options):
        panes = [
            {"name": "x", "kind": "picture", "entry": "x@rank0"},
            {"name": "x", "kind": "picture", "entry": "x@rank1"},
            {"name": "/y", "kind": "picture", "entry": "_y", "options": options},
        ]
        index = np.frombuffer(json.dumps({"version": 1, "panes": panes}).encode(), "u1")
        np.savez("run.npz", **{"tensorpane.json": index, "x@rank0": [0], "x@rank1": [1], "_y": PLANE, "o": overlay})

    overlay = np.eye(3, dtype="u1")
    save(overlay={"entry": "o"}, overlay_alpha=0.25)
    assert refusal("run.npz:x")[:-1] == ["  x@rank0 [1] i64", "  x@rank1 [1] i64"]
    assert_layers(render("run.npz:/y"), PLANE, overlay=overlay, overlay_alpha=0.25)
    save(axes="\x1bw")
    assert r"\x1b" in refusal("run.npz:_y")[0]


def test_view_follows_keys_and_leaves_out_what_a_layer_does_not_suit(serve):
    def save(path, **arrays):
        save_safetensors("new", arrays)
        os.replace("new", path)

    batch, masks = pattern(10, 7).reshape(2, 5, 7, 3), np.ones((2, 5, 7), "u1")
    save("a.safetensors", x0=batch, x1=PLANE, y=batch)
    save("b.safetensors", masks=masks, other=PLANE)
    view = View(server := serve("view", "a.safetensors:x*", "--overlay", "b.safetensors:masks", env=QUICK), 64, 48)
    assert_same(load(download(view))[0], {"x0": batch, "x0:overlay": masks})
    save("a.safetensors", x0=~batch, y=batch)
    eventually(lambda: assert_same(load(download(view))[0], {"x0": ~batch, "x0:overlay": masks}))
    save("b.safetensors", masks=2 * masks, other=PLANE)
    eventually(lambda: assert_same(load(download(view))[0], {"x0": ~batch, "x0:overlay": 2 * masks}))
    assert left_out(server) == ["x1"]


def test_an_archive_may_be_dropped_beside_one_of_its_keys(x_server, tmp_path):
    save_safetensors("a:1.safetensors", {"first": PLANE, "second": PLANE.T.copy()})
    process = start("tensorpane", "view", tmp_path / "a:1.safetensors:first", env=x_server.env | QUICK)
    window = x_server.find("safetensors:first$")
    x_server.drop(window, tmp_path / "a:1.safetensors")

    def saved_names():
        x_server.press(window, "ctrl+s")
        return [pane["name"] for pane in load(process.stderr.readline().split()[-1])[1]]

    eventually(lambda: saved_names() == ["first", "first", "second"])
    process.terminate()
    finish(process)


def test_a_damaged_safetensors_file_is_refused_with_the_cause():
    good = handmade({"x": entry()}, b"ab")
    for contents, words in [
        (good[:-1], "x ends 2 bytes into the data, which is more than it holds"),
        (good[:20], "its header claims"),
        (b"\xff" * 8 + good[8:], f"claims {2**64 - 1} bytes"),
        (b"\1\2", "ends inside its header"),
        (handmade({"x": entry(shape=[10**12])}), "needs 1000000000000 bytes, and it has 2"),
        (handmade({"x": entry(shape=[2**32, 2**32])}), "overflows"),
        (handmade({"x": entry(), "y": entry(offsets=(1, 3))}), "x and y claim the same bytes"),
        (handmade({"x": entry(shape=[-2])}), "expected a dtype"),
        (handmade({"x": entry(offsets=(2, 0))}), "expected a dtype"),
        (handmade('{"x": {}, "x": {}}'), "duplicate"),
        (handmade("{\x1b"), r"\x1b"),
        (handmade({"__metadata__": {}}), "no array"),
    ]:
        Path("bad.safetensors").write_bytes(contents)
        assert words in refusal("bad.safetensors")[0]
    write_sparse("long", struct.pack("<Q", 10**8 + 1) + b"{", 10**8)
    assert "the limit is" in refusal("long")[0]
    piped = start("tensorpane", "render", "/dev/stdin", "-o", "x.png", stdin=subprocess.PIPE, text=False)
    assert b"from a pipe" in piped.communicate(good)[1]


def write_checkpoint(path, count, side):
    """Squares of zeros, which take no room on the disk, and then PLANE as "last"."""
    size = 4 * side**2
    header = {f"h.{i}.w": entry("F32", (side, side), (i * size, (i + 1) * size)) for i in range(count)}
    header["last"] = entry("F32", PLANE.shape, (count * size, count * size + PLANE.nbytes))
    write_sparse(path, handmade(header, b""), count * size, PLANE.tobytes())


def test_a_checkpoint_beyond_the_window_or_memory_is_listed_and_a_key_reads_one_array():
    write_checkpoint("many", 3000, 2)
    *lines, last = view_refusal("many")
    assert [line.split()[0] for line in lines] == [*(f"h.{i}.w" for i in range(3000)), "last"]
    assert "3001 arrays" in last and "FILE:KEY" in last
    assert "there are 1111 arrays" in view_refusal("many:h.1*")[-1]
    assert "there are 600 arrays" in view_refusal("many:*0.w", "many:*1.w")[0]
    write_checkpoint("large", MEMORY // 2**32 + 1, 16384)  # over a quarter of memory, and each is held twice
    assert "GB of memory" in view_refusal("large", "./large")[-1]
    write_checkpoint("huge", MEMORY // 2**31 + 1, 16384)
    assert "GB of memory" in view_refusal("huge")[-1]
    assert_picture(render("huge:last"), PLANE)


def write_bomb(path, size):
    """An .npz whose one array is as large as deflate could make it, by its headers. Its data is a hole."""
    header, packer = npy_header((size,)), zlib.compressobj(wbits=-15)
    packed, hole = packer.compress(header + bytes(10**6)) + packer.flush(zlib.Z_SYNC_FLUSH), size // 1000
    member = zipfile.ZipInfo("x.npy")
    member.compress_type, member.CRC, member.header_offset = zipfile.ZIP_DEFLATED, 0, 0
    member.file_size, member.compress_size = len(header) + size, len(packed) + hole
    write_sparse(path, member.FileHeader(zip64=True) + packed, hole)
    with open(path, "r+b") as file:
        file.seek(0, os.SEEK_END)
        with zipfile.ZipFile(file, "w") as made:
            made.filelist.append(member)


def test_an_array_beyond_memory_is_refused_before_it_is_read():
    write_sparse("huge.npy", npy_header((MEMORY,)), MEMORY)
    write_bomb("bomb.npz", MEMORY)
    for file in ("huge.npy", "bomb.npz:x"):  # a layer has no limit on its shape before it is read
        assert f"the array would take {2 * MEMORY / 1e9:.2f} GB of memory" in refusal(RUN, "--points", file)[0]


@pytest.mark.plain
def test_memory_is_the_least_that_the_machine_and_any_cgroup_have_left(tmp_path):
    call("cc", "-shared", "-fPIC", f"-I{ROOT}/include", ROOT / "src/cli/memory_check.c", "-o", "memory.so")
    available = ctypes.CDLL(tmp_path / "memory.so").memory_available
    available.restype = ctypes.c_uint64
    for name, text, expected in [
        ("proc/meminfo", "MemTotal: 99 kB\nMemAvailable:    50 kB\n", 51200),
        ("proc/self/cgroup", "4:memory:/docker/1\n1:cpu:/other\n0::/job/step\n", 51200),
        ("sys/fs/cgroup/other/memory.max", "1\n", 51200),
        ("sys/fs/cgroup/job/step/memory.max", "max\n", 51200),
        ("sys/fs/cgroup/job/memory.max", "9000\n", 9000),
        ("sys/fs/cgroup/job/memory.stat", "anon_thp 7\nanon 1000\nfile 5000\nshmem 200\n", 7800),
        ("sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n", 700),
        ("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 600\ntotal_shmem 200\n", 0),
    ]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
        assert available(bytes(tmp_path)) == expected, name


RUN_THE_LINES = """
import subprocess, sys, numpy as np, torch, tensorpane
from PIL import Image

x = torch.from_numpy(np.load("x.npy"))
torch.save(x, "tensor.pt")
torch.save({"model": {"w": x}, "epoch": 3}, "it's a checkpoint.pth")
torch.save(x, "old.pt", _use_new_zipfile_serialization=False)
(module := torch.nn.Identity()).register_buffer("w", x)
torch.jit.script(module).save("script.pt")
shown, imshow = {}, tensorpane.imshow

def record(value):
    imshow(value)
    while isinstance(value, dict):
        value = next(iter(value.values()))
    shown[name] = np.asarray(tensorpane.render(value))[..., :3]

tensorpane.imshow = record
for name in sys.argv[2:]:
    said = subprocess.run([sys.argv[1], "render", name, "-o", "out.png"], capture_output=True, text=True).stderr
    exec(said.split("Show it from Python: ")[1], {})
np.savez("shown.npz", **shown)
"""


@pytest.mark.plain
def test_the_line_of_python_shows_a_pytorch_file_or_an_image():
    python = ROOT / "build/torch/bin/python"
    if not python.exists() or not (BUILD / "python").exists():
        pytest.skip("needs PyTorch and the Python package, which scripts/test builds")
    np.save("x.npy", colours := pattern(5, 7))
    expected = dict.fromkeys(["tensor.pt", "it's a checkpoint.pth", "old.pt", "script.pt"], colours)
    for name in (f"x.{kind}" for kind in ("png", "jpg", "jp2", "gif", "tif", "webp", "avif", "bmp", "ppm")):
        Image.fromarray(colours).save(name)
        with Image.open(name) as image:
            expected[name] = np.asarray(image.convert("RGB"))
    call(python, "-c", RUN_THE_LINES, BUILD / "bin/tensorpane", *expected, PYTHONPATH=BUILD / "python", **QUICK)
    with np.load("shown.npz") as shown:
        assert_same(dict(shown), expected)
    assert 'Image.open("FILE")' in refusal(Path("x.png").rename('"quoted".png'))[0]
