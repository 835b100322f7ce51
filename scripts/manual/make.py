"""Builds the manual as a site in build/site. scripts/docs runs it, once the library has been built.

The pages stay plain Markdown. This copies them to build/manual, adds what Sphinx needs to the copies, and writes the
reference beside them. So a warning about build/manual/X.md is about docs/X.md."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from headers import filter_header

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
DOCS, HEADERS = ROOT / "docs", ROOT / "include" / "tensorpane"
STAGE, SITE = ROOT / "build" / "manual", ROOT / "build" / "site"
LANGUAGES = {".c": "c", ".h": "c", ".cpp": "cpp", ".cu": "cuda", ".cuh": "cuda", ".py": "python"}
LANGUAGES |= dict.fromkeys((".glsl", ".comp", ".frag", ".vert"), "glsl")
LINK = re.compile(r"(?<=\]\()[^)#:\s]+(?=[)#])")


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def staged(path: Path) -> Path:
    """The place in STAGE of what a link to that file or folder should lead to."""
    if path.is_relative_to(DOCS):
        return STAGE / path.relative_to(DOCS)
    if path.parent == HEADERS:
        return STAGE / "reference" / "c" / f"{path.stem}.rst"
    if path.suffix == ".md":
        return STAGE / path.relative_to(ROOT)
    return STAGE / "source" / f"{path.relative_to(ROOT)}.rst"


def title(text: str, rule: str = "=") -> str:
    return f"{text}\n{rule * len(text)}\n\n"


def write_listing(path: Path) -> None:
    """A page that shows a source file, or the files of a folder."""
    page = ":orphan:\n:nosearch:\n\n" + title(f"``{path.relative_to(ROOT)}``")
    for file in sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]:
        page += title(f"``{file.name}``", "-") if path.is_dir() else ""
        place = os.path.relpath(file, staged(path).parent)
        page += f".. literalinclude:: {place}\n   :language: {LANGUAGES.get(file.suffix, 'text')}\n   :force:\n\n"
    write(staged(path), page)


def with_staged_links(page: Path) -> str:
    def relink(link: re.Match[str]) -> str:
        target = (page.parent / link[0]).resolve()
        if not target.exists():
            return link[0]  # for Sphinx to report
        if staged(target).is_relative_to(STAGE / "source"):
            write_listing(target)
        return os.path.relpath(staged(target), staged(page).parent)

    return LINK.sub(relink, page.read_text())


def toctree(pages: list[str], caption: str = "") -> str:
    options = f":caption: {caption}\n" if caption else ""
    return f"\n```{{toctree}}\n:hidden:\n{options}\n" + "".join(f"{page}\n" for page in pages) + "```\n"


def listed_pages(text: str) -> list[str]:
    """Each row of a table that starts with a link, as an entry of a toctree."""
    return [f"{name.strip('`')} <{page}>" for name, page in re.findall(r"^\| \[(.*?)\]\((.*?)\)", text, re.M)]


def sidebar(index: str) -> str:
    """Each section of the home page is a part of the manual."""
    return "".join(toctree(listed_pages(part), part.partition("\n")[0]) for part in index.split("\n## ")[1:])


def write_c_reference() -> None:
    for header in HEADERS.glob("*.h"):
        write(STAGE / "_include" / header.name, filter_header(header.read_text()))
        write(staged(header), f"{title(f'<tensorpane/{header.name}>')}.. c:autodoc:: {header.name}\n")


def python_reference(page: str) -> str:
    """A section for each row of the page's table, with the names in that row, which become links."""
    sections = ""
    for topic, row in re.findall(r"^\| (.*?) \| (`tp\..*)", page, re.M):
        sections += f"\n## {topic}\n\n```{{eval-rst}}\n"
        for module, name in re.findall(r"`tp((?:\.\w+)*)\.(\w+)`", row):
            sections += f".. currentmodule:: tensorpane{module}\n"
            if name.endswith("Error"):
                sections += f".. autoexception:: {name}\n   :show-inheritance:\n\n"
            elif name[0].isupper():
                sections += f".. autoclass:: {name}\n   :members:\n   :inherited-members:\n\n"
            else:
                sections += f".. autofunction:: {name}\n\n"
        sections += "```\n"
    linked = re.sub(
        r"^\|.*", lambda row: re.sub(r"`tp(\.[\w.]+)`", r"{py:obj}`tp\1 <tensorpane\1>`", row[0]), page, flags=re.M
    )
    return linked + sections


def command_reference(program: Path) -> str:
    def section(*command: str) -> str:
        usage = subprocess.check_output([program, *command, "--help"], text=True)
        return f"\n## {' '.join(['tensorpane', *command])}\n\n```text\n{usage}```\n"

    overview = section()
    return overview + "".join(map(section, re.findall(r"^  (\w+) ", overview, re.M)))


def main() -> int:
    for folder in STAGE, SITE:
        shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(DOCS / "images", STAGE / "images")
    install = ["cmake", "--install", "build", "--component", "python", "--prefix", str(STAGE / "_python")]
    subprocess.run(install, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    write_c_reference()
    for page in [*ROOT.glob("*.md"), *DOCS.rglob("*.md")]:
        text = with_staged_links(page)
        match str(page.relative_to(ROOT)):
            case "docs/index.md":
                text += sidebar(text)
            case "docs/reference/c.md":
                text += toctree(listed_pages(text))
            case "docs/reference/python.md":
                text = python_reference(text)
            case "docs/reference/commands.md":
                text += command_reference(STAGE / "_python" / "tensorpane" / "tensorpane")
        write(staged(page), text)
    options = ["--quiet", "--fail-on-warning", "--conf-dir", str(HERE), "--doctree-dir", str(STAGE / "_doctrees")]
    return subprocess.run([sys.executable, "-m", "sphinx", *options, str(STAGE), str(SITE)]).returncode


if __name__ == "__main__":
    sys.exit(main())
