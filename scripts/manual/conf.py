"""Sphinx's configuration, for the pages that make.py has staged."""

import itertools
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from sphinx import addnodes  # type: ignore[import-not-found]
from sphinx.ext.autodoc.mock import mock  # type: ignore[import-not-found]
from sphinx.util.logging import getLogger  # type: ignore[import-not-found]

sys.path.insert(0, str(Path(__file__).parent))

import checks
from headers import SHARED
from make import HEADERS, ROOT, SITE, STAGE
from text import to_rst

sys.path.insert(0, str(STAGE / "_python"))

project = "tensorpane"
release = re.findall(r"project\(tensorpane VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
extensions = ["myst_parser", "sphinx.ext.autodoc", "hawkmoth"]
exclude_patterns = ["_*"]
highlight_language = "text"
smartquotes = False  # which would make a dash of "--help"
myst_heading_anchors = 4
maximum_signature_line_length = 100
toc_object_entries_show_parents = "hide"

hawkmoth_root = str(STAGE / "_include")
# libclang's wheel has no stddef.h of its own.
hawkmoth_clang = ["-isystem", subprocess.check_output(["cc", "-print-file-name=include"], text=True).strip()]

autodoc_mock_imports = ["torch"]
python_use_unqualified_type_names = True

html_theme = "furo"
html_title = f"{project} {release}"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_copy_source = html_show_copyright = False

# Users get these from a call, and never construct them.
_RETURNED = "Camera", "Event", "Frame", "Graph", "Picture", "RefusedError", "Server", "Tensor", "VulkanFrame"


def _convert_docstring(_app: Any, _kind: str, _name: str, _value: Any, _options: Any, lines: list[str]) -> None:
    lines[:] = [*to_rst("\n".join(lines)).splitlines(), ""]


def _tidy_signature(
    _app: Any, _kind: str, name: str, _value: Any, _options: Any, arguments: str | None, result: str | None
) -> tuple[str | None, str | None]:
    if name.rpartition(".")[2] in _RETURNED:
        return "", ""
    return arguments and re.sub(r"<object object.*?>", "...", arguments), result


def _tidy_c_entries(_app: Any, tree: Any) -> None:
    """Joins the declarations that share a comment, and keeps fields and constants out of a page's contents."""
    for entry in list(tree.findall(addnodes.desc)):
        *signatures, content = entry.children
        if entry["domain"] == "c" and entry["objtype"] in ("member", "enumerator") or "@" in signatures[0].rawsource:
            entry["no-contents-entry"] = True
        if content.astext() == SHARED:
            before = [node for node in entry.parent[: entry.parent.index(entry)] if isinstance(node, addnodes.desc)]
            before[-1].insert(-1, signatures)
            entry.parent.remove(entry)


def _check_reference(app: Any, error: Exception | None) -> None:
    if error:
        return
    c_names = {name for name, *_ in app.env.domains["c"].get_objects()}
    c_names |= {name.rpartition(".")[2] for name in c_names}  # a constant's name starts with its enum's
    with mock(autodoc_mock_imports):
        for problem in itertools.chain(
            checks.missing_c_names(ROOT / "tests" / "abi.txt", c_names),
            checks.altered_comments(HEADERS, SITE / "reference" / "c"),
            checks.missing_python_names(app.env.domains["py"].objects),
        ):
            getLogger(__name__).warning("%s", problem)


def setup(app: Any) -> None:
    app.connect("autodoc-process-docstring", _convert_docstring)
    app.connect("autodoc-process-signature", _tidy_signature)
    app.connect("doctree-read", _tidy_c_entries, priority=100)  # before the contents are collected
    app.connect("build-finished", _check_reference)
