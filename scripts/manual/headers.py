"""The input filter for Hawkmoth, which reads only `/** */` comments, each in front of one declaration.

Our headers have plain comments. One may follow its declaration, or stand above several that share it."""

import re
from collections.abc import Iterator

from text import to_rst

SHARED = "(shares the comment above)"  # conf.py joins such an entry to the one before it

_COMMENT = r"/\*(?s:.*?)\*/"
_UNIT = re.compile(
    rf"^ *(?:(?P<comment>{_COMMENT})|(?P<code>(?:TP_API|typedef \w+ \(| +\w+ \(\*)[^;]*;|[^\n]*?))"
    rf" *(?P<trailing>{_COMMENT})?\n",
    re.M,
)
_HEADING = re.compile(r"(.*?) -{4,}$", re.S)


def _text_of(comment: str) -> str:
    return re.sub(r"^ *\*( |$)", "", comment[2:-2], flags=re.M).strip()


def comments_of(header: str) -> list[str]:
    """The text of every comment, with no rule of dashes."""
    return [_HEADING.sub(r"\1", _text_of(comment)) for comment in re.findall(_COMMENT, header)]


def _doc(rst: str) -> str:
    return f"\n/**\n{rst}\n*/\n"


def _free_text(text: str) -> str:
    """The empty comment keeps Hawkmoth from giving the text to the next declaration."""
    if not (heading := _HEADING.match(text)):
        return _doc(to_rst(text)) + "/**/\n"
    title, stop, rest = " ".join(heading[1].split()).partition(". ")
    rst = to_rst(title + stop.strip())
    return _doc(f"{rst}\n{'-' * len(rst)}\n\n{to_rst(rest)}") + "/**/\n"


def _declarations(code: str, rst: str, follows_function: bool) -> Iterator[str]:
    """Gives each name that the code declares a doc comment. The first gets rst."""
    if block := re.fullmatch(r"(typedef )?((?:struct|enum)[^{]*\{)(?:(.*)(\}.*))?", code):
        yield f"{block[1] or ''}{_doc(rst)}{block[2]}"
        if block[3]:
            yield ",".join(_doc("") + enumerator for enumerator in block[3].split(",")) + block[4]
    elif macro := re.fullmatch(r"#define TP_\w+ (.+)", code):
        yield _doc(f"``{macro[1]}``\n\n{rst}") + code
    elif code.startswith("TP_API "):
        yield _doc(rst or SHARED * follows_function) + code.removeprefix("TP_API ")
    elif field := re.fullmatch(r"((?:const |struct |unsigned )*\w+ )([^(]*);", code):
        for place, name in enumerate(field[2].split(",")):
            yield f"{field[1]}{_doc(SHARED if place else rst)}{name};"  # in front, it would go to a `struct tag`
    elif code.startswith(("#", "}")) and not rst:
        yield code
    else:
        yield _doc(rst) + code


def filter_header(header: str) -> str:
    """The same declarations, each with a doc comment in reStructuredText."""
    header = re.sub(r"^#define TP_API .*\n| TP_SIZE_OF\(\w+\)(?=;)", "", header, flags=re.M)
    lines: list[str] = []
    leading, follows_function = "", False
    for unit in _UNIT.finditer(header):
        code = unit["code"]
        if leading and (not code or code.startswith("#if")):
            lines.append(_free_text(leading))
            leading = ""
        if unit["comment"]:
            leading = _text_of(unit["comment"])
        elif code:
            text = f"{leading}\n\n{_text_of(unit['trailing'] or '')}"
            lines += _declarations(code, to_rst(text), follows_function)
            leading = ""
        follows_function = bool(code and code.startswith("TP_API"))
    return "\n".join(lines) + "\n"
