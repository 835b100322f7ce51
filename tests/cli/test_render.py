"""tensorpane render: reading NPY files, refusing others, and what it costs."""

import io
import os
import pickle
import resource
import struct
import subprocess
import time

import numpy as np
import pytest
from PIL import Image
from reference import assert_picture, pattern
from support import finish, run, start

pytestmark = pytest.mark.host


def npy(array, version=(1, 0)):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def handmade(header, data=b"\0" * 64):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data


def header(descr="'<f4'", shape="(2, 2)"):
    return handmade(f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n")


def saved_by(save):
    file = io.BytesIO()
    save(file)
    return file.getvalue()


@pytest.fixture
def render(tmp_path):
    def convert(contents, *options):
        (tmp_path / "in.npy").write_bytes(contents)
        quick = {"VK_INSTANCE_LAYERS": None}  # test_pictures.py validates the painting, and this is about the file
        run("tensorpane", "render", tmp_path / "in.npy", "-o", tmp_path / "out.png", *options, env=quick)
        with Image.open(tmp_path / "out.png") as image:
            assert image.mode == "RGBA"
            return np.asarray(image)

    return convert


CODES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "g", "c8", "c16", "G"]


@pytest.mark.parametrize("code", CODES)
def test_every_number_type_in_each_order_and_version(render, code):
    for index, (byte_order, order) in enumerate(["<C", ">F"] if CODES.index(code) % 2 else [">C", "<F"]):
        values = pattern(5, 7, 6, index).transpose(2, 0, 1).reshape(2, 3, 5, 7) // 2
        values = values * (1 + 0.5j) if np.dtype(code).kind == "c" else values > 60 if code == "?" else values
        array = np.asarray(values, np.dtype(code).newbyteorder(byte_order), order)
        assert_picture(render(npy(array, ((CODES.index(code) + index) % 3 + 1, 0))), array)


@pytest.mark.parametrize("code", [">f8", "<g", "<i8", ">u8"])
def test_a_file_keeps_every_digit(render, code):
    array = (2**52 + np.arange(8)).astype(code)
    assert render(npy(array), "--cmap", "gray")[0, :, 0].tolist() == pytest.approx(np.linspace(0, 255, 8), abs=1)


@pytest.mark.parametrize(
    "text",
    [
        "{'descr': '<i2', 'fortran_order': False, 'shape': (2L, 3L), }   \n",
        '{"shape":(2,3,),"fortran_order":False,"descr":"<i2"}',
        "{u'fortran_order': False, u'shape': (2, 3), u'descr': u'=i2'}" + " " * 5000 + "\n",
    ],
)
def test_old_and_unusual_headers(render, text):
    array = np.array([[5, -2, 9], [0, 1, 7]], "<i2")
    assert_picture(render(handmade(text, array.tobytes())), array)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--layout nhwc --columns 3 --origin lower", {"layout": "nhwc", "columns": 3, "origin": "lower"}),
        ("--layout nhw --cmap turbo --per-tile", {"layout": "nhw", "cmap": "turbo", "per_tile": True}),
        ("--vmin -0.5 --vmax=0.75", {"vmin": -0.5, "vmax": 0.75}),
        ("--mean .4,.5,.6 --std .1,.2,.3", {"mean": [0.4, 0.5, 0.6], "std": [0.1, 0.2, 0.3]}),
        ("--mean 0,0,0", {"mean": [0, 0, 0]}),
        ("--std 0.25", {"std": [0.25] * 3}),
        ("--scale symmetric --bgr", {"scale": "symmetric", "bgr": True}),
        ("--layout nhw --cmap none.npy --cmap jet_r --cmap hot", {"layout": "nhw", "cmap": "hot"}),
        ("--layout nhw --cmap RdBu_r", {"layout": "nhw", "cmap": "RdBu_r"}),
    ],
)
def test_picture_options(render, flags, options):
    array = np.random.default_rng(0).normal(size=(2, 3, 9, 3)).astype("f4")
    assert_picture(render(npy(array), *flags.split()), array, **options)


def test_a_table_of_colours_from_a_file(render, tmp_path):
    np.save(tmp_path / "table.npy", table := pattern(5, 4, 1)[..., 0])
    assert_picture(render(npy(array := pattern(5, 7, 1)), "--cmap", tmp_path / "table.npy"), array, colors=table)


@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_complex_numbers_beyond_32_bits_keep_their_magnitudes(render, unit):
    assert render(npy(np.array([0, 3 + 4j, 25j]) * unit), "--cmap", "gray")[0, :, 0].tolist() == [0, 51, 255]


def test_a_default_that_hides_the_data_gets_one_warning(tmp_path):
    np.save(tmp_path / "in.npy", pattern(9, 13) // 40)
    arguments = ["render", tmp_path / "in.npy", "-o", tmp_path / "out.png"]
    assert run("tensorpane", *arguments).stderr.count("set scale to minmax") == 1
    assert run("tensorpane", *arguments, "--scale", "minmax").stderr == ""


def test_an_ambiguous_shape_gets_one_warning(tmp_path):
    np.save(tmp_path / "in.npy", np.zeros((3, 8, 3)))
    arguments = ["render", tmp_path / "in.npy", "-o", tmp_path / "out.png"]
    assert run("tensorpane", *arguments).stderr.count("layout") == 1
    assert run("tensorpane", *arguments, "--layout", "hwc").stderr == ""


GOOD = npy(np.ones((4, 4), "f4"))
BAD_FILES = {
    "file is empty": b"",
    "ends inside its header": GOOD[:40],
    "truncated": GOOD[:4],
    "needs 64 bytes of data, and there are 63": GOOD[:-1],
    "needs 40000000000 bytes": header(shape="(100000, 100000)"),
    "shape overflows": header(shape="(4294967296, 4294967296)"),
    "overflows 64 bits": header(shape="(99999999999999999999,)"),
    "not negative": header(shape="(-1, 2)"),
    "tensor is empty": npy(np.zeros((0, 3))),
    "more than 8 axes": npy(np.zeros((1,) * 9)),
    "object array": saved_by(lambda file: np.save(file, np.array([{}, 1], object))),
    "string array (<U2)": npy(np.array(["ab"])),
    "string array (|S2)": npy(np.array([b"ab"])),
    "structured array": npy(np.zeros(2, [("a", "f4"), ("b", "i2")])),
    "dates": npy(np.zeros(2, "M8[ns]")),
    "bfloat16": header("'<V2'"),
    "dtype <f3 is unknown": header("'<f3'"),
    "all of descr": handmade("{'descr': '<f4', 'shape': (2, 2)}"),
    "expected a key": handmade("{'descr': '<f4', "),
    "version is 4.0": GOOD[:6] + b"\4" + GOOD[7:],
    "the limit is 65536": b"\x93NUMPY\2\0\xff\xff\xff\xff",
    "a pickle": pickle.dumps({}, 2),
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\n",
    "PNG": saved_by(lambda file: Image.new("RGB", (2, 2)).save(file, "png")),
    "not an NPY file": b"1,2,3\n4,5,6\n",
    "the limit is 1000000 a side": npy(np.zeros(1000001, "u1")),
}


@pytest.mark.parametrize("words", BAD_FILES)
def test_a_bad_file_is_named_and_the_output_is_kept(tmp_path, words):
    (tmp_path / "in.npy").write_bytes(BAD_FILES[words])
    (tmp_path / "out.png").write_text("precious")
    message = run("tensorpane", "render", tmp_path / "in.npy", "-o", tmp_path / "out.png", status=1).stderr
    assert words in message and "in.npy" in message
    assert (tmp_path / "out.png").read_text() == "precious"


def test_a_write_that_fails_halfway_keeps_the_output(tmp_path):
    np.save(tmp_path / "in.npy", pattern(200, 200))
    (tmp_path / "out.png").write_text("precious")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

    arguments = ["render", tmp_path / "in.npy", "-o", tmp_path / "out.png"]
    done = run("tensorpane", *arguments, status=1, preexec_fn=limit, env={"MESA_SHADER_CACHE_DISABLE": "true"})
    assert "File too large" in done.stderr
    assert (tmp_path / "out.png").read_text() == "precious"
    assert sorted(os.listdir(tmp_path)) == ["in.npy", "out.png"]


def test_paths(tmp_path):
    source = tmp_path / "in.npy"
    np.save(source, pattern(5, 7))
    assert "No such file" in run("tensorpane", "render", tmp_path / "none.npy", "-o", "x.png", status=1).stderr
    assert "Is a directory" in run("tensorpane", "render", tmp_path, "-o", "x.png", status=1).stderr
    assert "cannot write" in run("tensorpane", "render", source, "-o", tmp_path / "none" / "x.png", status=1).stderr
    assert "overwrite" in run("tensorpane", "render", source, "-o", source, status=1).stderr

    (tmp_path / "real.png").touch(0o600)
    (tmp_path / "link.png").symlink_to("real.png")
    run("tensorpane", "render", source, "-o", tmp_path / "link.png")
    assert (tmp_path / "link.png").is_symlink() and (tmp_path / "real.png").stat().st_mode & 0o777 == 0o600
    piped = start("tensorpane", "render", "/dev/stdin", "-o", "/dev/stdout", stdin=subprocess.PIPE, text=False)
    assert piped.communicate(source.read_bytes())[0] == (png := (tmp_path / "real.png").read_bytes())
    assert run("tensorpane", "render", source, "-o", "-", text=False, cwd=tmp_path).stdout == png
    assert not (tmp_path / "-").exists()
    with open(tmp_path / "log", "wb", buffering=0) as log:
        log.write(b"before")
        run("tensorpane", "render", source, "-o", "/dev/stdout", stdout=log)
        log.write(b"after")
    assert (tmp_path / "log").read_bytes() == b"before" + png + b"after"

    (tmp_path / "folder").mkdir()
    (tmp_path / "dangling").symlink_to("folder/next")
    (tmp_path / "folder" / "next").symlink_to("step.0012")
    run("tensorpane", "render", source, "-o", tmp_path / "dangling")
    assert (tmp_path / "dangling").is_symlink() and (tmp_path / "folder" / "step.0012").read_bytes() == png
    with open(os.openpty()[1]) as terminal:
        assert "terminal" in run("tensorpane", "render", source, "-o", "-", stdout=terminal, status=2).stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "give a command"),
        ("paint", "no command"),
        ("render", "needs a file"),
        ("render a.npy", "needs -o"),
        ("render a.npy b.npy -o x", "does not expect"),
        ("render a.npy -o", "needs a value"),
        ("render a.npy -o x --per-tile=false", "--per-tile=false has a value, and that option takes none"),
        ("render a.npy -o x --cmap Blues", "expected auto, viridis"),
        ("render a.npy -o x --scale linear", "expected auto, minmax"),
        ("render a.npy -o x.JPG", "not a .JPG file"),
        ("render a.npy -o x.npy", "not a .npy file"),
        ("demo -o x.mp4", "not a .mp4 file"),
        ("watch -o x.tiff", "a .png, a .npy, an .npz, or a video"),
        ("watch -o x.png --frames 2", "is for a video"),
        ("render a.npy -o x --vmin nan", "finite"),
        ("render a.npy -o x --vmin 2 --vmax 1", "above --vmax"),
        ("render a.npy -o x --mean 1,2", "three"),
        ("render a.npy -o x --std 0", "positive"),
        ("render a.npy -o x --columns 0", "whole number"),
        ("render a.npy -o x --columns 1.5", "whole number"),
        ("render a.npy -o x --overlay-alpha 2", "--overlay-alpha is 2; it must be from 0 to 1"),
        ("render a.npy -o x --vmax high", '--vmax is "high"; expected a number'),
        ("render a.npy -o x --index 1,.5", "expected I,J: a whole number for each s"),
        ("render a.npy -o x --boxes=", "expected a path"),
        ("render a.npy -o x --origin lower_r", "expected upper, lower"),
        ("render a.npy -o x --mask m.npy", "no option --mask"),
        ("watch --per-tile", "does not take --per-tile"),
        ("watch --rank -1", "a rank, from 0"),
        ("watch --route far", "expected auto, direct"),
        ("render a.npy -o x --json", "does not take --json"),
        ("demo --fast", "no option --fast"),
    ],
)
def test_wrong_usage(line, words):
    assert words in run("tensorpane", *line.split(), status=2).stderr


def cost(tmp_path, array):
    """Peak resident bytes and CPU seconds."""
    np.save(tmp_path / "in.npy", array)
    arguments = ["render", tmp_path / "in.npy", "-o", tmp_path / "out.png"]
    process = start("tensorpane", *arguments, env={"VK_INSTANCE_LAYERS": None})
    peak, before = 0, resource.getrusage(resource.RUSAGE_CHILDREN)
    while process.poll() is None:  # ru_maxrss would count this process too, from before the exec
        with open(f"/proc/{process.pid}/status") as status:
            peak = max([peak] + [1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM")])
        time.sleep(0.002)
    finish(process)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return peak, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@pytest.mark.plain
@pytest.mark.parametrize(("side", "channels", "dtype"), [(8192, (), "f4"), (4096, (3,), "f4"), (4096, (3,), ">i2")])
def test_memory_is_bounded_and_time_is_linear(tmp_path, side, channels, dtype):
    def ramp(size):
        return np.broadcast_to(np.arange(size).astype(dtype), (*channels, size, size)).copy()

    cost(tmp_path, ramp(8))  # fills the driver's shader cache
    fixed, _ = cost(tmp_path, ramp(1024))
    _, quarter = cost(tmp_path, ramp(side // 2))
    peak, seconds = cost(tmp_path, array := ramp(side))
    assert peak - fixed <= 2 * array.nbytes + 2 * 4 * side**2
    assert seconds < 10 * quarter  # linear is 4 and quadratic 16
