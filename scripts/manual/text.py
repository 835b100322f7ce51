"""Turns the plain text of a comment or a docstring into reStructuredText that shows it as it was written."""

import re
import textwrap

_INLINE = re.compile(r"`([^`]+)`|\b((?:tp|TP)_\w*[^\W_])(?![\w*])|\bdocs/([\w/-]+)\.md")


def _escape(text: str) -> str:
    return re.sub(r"([\\*`_|:@])", r"\\\1", text)


def _inline(text: str) -> str:
    """Sets `code` as code, and links C names and the manual's pages. An escaped space is no space at all."""
    text = " ".join(text.split())
    pieces, done = ["\\ "], 0  # so that a start such as "1." is not taken for a list
    for found in _INLINE.finditer(text):
        code, name, page = found.groups()
        markup = f"``{code}``" if code else f":c:data:`{name}`" if name else f":doc:`{found[0]} </{page}>`"
        pieces += [_escape(text[done : found.start()]), f"\\ {markup}\\ "]
        done = found.end()
    return "".join(pieces) + _escape(text[done:])


def to_rst(text: str) -> str:
    """Knows paragraphs, lists whose items start with a dash, and lines that are indented by four or more spaces."""
    blocks = []
    for found in re.finditer(r"((?:^ {4}.*\n)+)|^ ?- (.*\n(?: {2}.*\n)*)|((?:^(?! {4}| ?- ).+\n)+)", text + "\n", re.M):
        literal, item, paragraph = found.groups()
        if literal:
            blocks.append(".. code-block:: text\n\n" + textwrap.indent(textwrap.dedent(literal), "   ").rstrip())
        else:
            blocks.append(f"- {_inline(item)}" if item else _inline(paragraph))
    return "\n\n".join(blocks)
