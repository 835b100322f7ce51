"""What the built reference must contain. Each function yields a sentence for each thing that is missing."""

import html
import importlib
import inspect
import re
from collections.abc import Container, Iterator
from pathlib import Path

from headers import comments_of


def missing_c_names(abi: Path, documented: Container[str]) -> Iterator[str]:
    for kind, name in re.findall(r"^(function|constant|type|field) ([\w.]+)", abi.read_text(), re.M):
        if name not in documented:
            yield f"the C reference lacks the {kind} {name}"


def _squeezed(text: str) -> str:
    """With no white space, backquotes or dashes of a list."""
    return re.sub(r"^ ?- |[\s`]", "", text, flags=re.M)


def altered_comments(headers: Path, pages: Path) -> Iterator[str]:
    for header in sorted(headers.glob("*.h")):
        page = re.sub(r'<a class="headerlink".*?</a>|<[^>]*>|\s', "", (pages / f"{header.stem}.html").read_text())
        shown = html.unescape(page)
        for comment in comments_of(header.read_text()):
            if _squeezed(comment) not in shown:
                yield f"the page of {header.name} does not show this comment as it was written: {comment}"


def _public_python() -> Iterator[tuple[str, object]]:
    for module in map(importlib.import_module, ("tensorpane", "tensorpane.gl", "tensorpane.torch")):
        for name in module.__all__:
            if inspect.ismodule(value := getattr(module, name)):
                continue
            yield f"{module.__name__}.{name}", value
            if inspect.isclass(value) and not issubclass(value, Exception):
                for member, item in inspect.getmembers(value):
                    if not member.startswith("_") and (callable(item) or isinstance(item, property)):
                        yield f"{module.__name__}.{name}.{member}", item


def missing_python_names(documented: Container[str]) -> Iterator[str]:
    for name, value in _public_python():
        if not value.__doc__:
            yield f"{name} has no docstring"
        elif name not in documented:
            yield f"the Python reference lacks {name}; list it in docs/reference/python.md"
