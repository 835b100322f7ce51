"""The manual's snippets compile in each language that they claim, and its links and names exist.

A `c` snippet is C11, C++20 and CUDA, and a `cuda` or `cpp` one is CUDA. snippets.h declares the names that they use."""

import re
import shutil
import textwrap
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from binding import Painter
from support import ROOT, call

pytestmark = [pytest.mark.host, pytest.mark.plain]

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
HEADERS = sorted((ROOT / "include" / "tensorpane").glob("*.h"))
INCLUDES = "".join(f"#include <tensorpane/{header.name}>\n" for header in HEADERS)
IMGUI = ROOT / "build" / "imgui" / "include"

# A snippet may leave a variable for the reader to use.
WARNINGS = ["-Wall", "-Werror", "-Wno-unused-variable", "-Wno-unused-but-set-variable", "-Wno-unused-function"]
NVCC = [shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc", "-x", "cu", "-c", "-Werror=all-warnings"]
NVCC += ["-diag-suppress=177,550", f"-Xcompiler={','.join(WARNINGS)}"]
COMPILERS = {
    "C11": ["cc", "-xc", "-std=c11", "-pedantic", "-fsyntax-only", *WARNINGS],
    "C++20": ["c++", "-xc++", "-std=c++20", "-pedantic", "-fsyntax-only", *WARNINGS],
    "CUDA": NVCC,
}


class Snippet(NamedTuple):
    page: Path
    line: int
    language: str
    text: str


SNIPPETS = [
    Snippet(page, text.count("\n", 0, found.start(2)) + 1, found[1], textwrap.dedent(found[2]))
    for page, text in zip(PAGES, map(Path.read_text, PAGES), strict=True)
    for found in re.finditer(r"^ *```(.*)\n((?s:.*?))^ *```", text, re.M)
]


def snippets(*languages):
    found = [snippet for snippet in SNIPPETS if snippet.language in languages]
    assert found
    return found


def as_source(snippet, number):
    """Statements go into a function. A snippet that has a kernel or defines a function stays at file scope."""
    include = re.compile(r"^#include.*", re.M)
    body = f'#line {snippet.line} "{snippet.page}"\n{include.sub("", snippet.text)}'
    if re.search(r"__global__|^\w.*\)\n\{", snippet.text, re.M):
        body = re.sub(r"\bmain\(", f"main_{number}(", body)
    else:
        body = f"void snippet_{number}(void)\n{{\n{body}}}\n"
    return "".join(f"{line}\n" for line in include.findall(snippet.text)) + body


def compile_together(compiler, chosen, folder, head=""):
    (folder / "filters_fatbin.h").write_text("extern const unsigned char filters_fatbin[64];\n")
    sources = [as_source(snippet, number) for number, snippet in enumerate(chosen)]
    (folder / "snippets").write_text(f'{INCLUDES}#include "snippets.h"\n{head}{"".join(sources)}')
    call(*compiler, "-I.", f"-I{ROOT}/include", f"-I{Path(__file__).parent}", "snippets", cwd=folder)


@pytest.mark.parametrize("language", COMPILERS)
def test_c_and_cuda_snippets_compile(language, tmp_path):
    compile_together(COMPILERS[language], snippets("c", "cuda") if language == "CUDA" else snippets("c"), tmp_path)


@pytest.mark.skipif(not IMGUI.exists(), reason="scripts/test could not install Dear ImGui")
def test_cpp_snippets_compile(tmp_path):
    head = '#include "gui.h"\nextern Gui gui;\nextern ImVec2 size;\n'
    folders = [f"-I{folder}" for folder in (IMGUI, ROOT / "examples/imgui", ROOT / "examples/common")]
    compile_together([*NVCC, *folders], snippets("cpp"), tmp_path, head)


def test_glsl_snippets_paint(context):
    with Painter(context) as painter:
        for snippet in snippets("glsl"):
            assert painter.render_array(np.eye(8, dtype="f4"), shader=snippet.text)[..., :3].std() > 0, snippet


def test_python_snippets_compile():
    for snippet in snippets("python"):
        compile("\n" * (snippet.line - 1) + snippet.text, snippet.page, "exec")


def test_shell_snippets_parse():
    for snippet in snippets("sh"):
        call("bash", "-n", "-c", snippet.text, snippet.page)


def test_no_snippet_claims_a_language_that_is_unknown_here():
    assert {snippet.language for snippet in SNIPPETS} <= {"c", "cuda", "cpp", "glsl", "python", "sh", "cmake", ""}


@pytest.mark.parametrize("language", ["C++20", "CUDA"])
def test_every_option_struct_sets_its_own_size_in_cpp(language, tmp_path):
    text = "".join(map(Path.read_text, HEADERS))
    names = re.findall(r"struct (\w+) \{\s*uint32_t struct_size\b", text)
    assert len(names) == text.count("uint32_t struct_size") > 0
    checks = [f'static_assert({name}{{}}.struct_size == sizeof({name}), "{name}");\n' for name in names]
    (tmp_path / "sizes").write_text(INCLUDES + "".join(checks))
    call(*COMPILERS[language], f"-I{ROOT}/include", "sizes", cwd=tmp_path)


def test_links_and_names_exist():
    public = {"tp_message", *re.findall(r"tp_\w+", (ROOT / "tests" / "abi.txt").read_text())}
    private = set(re.findall(r"tp_\w+", "".join(map(Path.read_text, ROOT.glob("src/**/*.h")))))
    for page in PAGES:
        text = page.read_text()
        assert [link for link in re.findall(r"\]\(([^)#]*)", text) if not (page.parent / link).exists()] == [], page
        names = public | private if page.name == "CONTRIBUTING.md" else public
        if page.name != "CHANGELOG.md":  # which also names what has been removed
            assert set(re.findall(r"\btp_\w+", text)) <= names, page


def test_one_table_has_every_environment_variable():
    text = "".join(path.read_text() for path in ROOT.glob("src/**/*") if path.suffix in (".c", ".py"))
    table = (ROOT / "docs/reference/environment.md").read_text()
    assert set(re.findall(r'"(TENSORPANE_[A-Z]+)"', text)) == set(re.findall(r"TENSORPANE_[A-Z]+", table))
