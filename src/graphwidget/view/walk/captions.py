"""Markdown, read into a tree of tags and text."""

import inspect
import re

from graphwidget.errors import needs_package
from graphwidget.view.walk.messages import Markup

_FOLLOWED_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)


def parse_caption(text: str) -> list[str | Markup]:
    """Raw HTML and images stay text, as does a link to anything but a web page or a mail address."""
    with needs_package("markdown-it-py", "a walk's captions"):
        from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False}).enable("strikethrough")
    top: list[str | Markup] = []
    open_lists = [top]
    # A caption in triple quotes is indented with its code, which Markdown would take for a code block.
    for block in parser.parse(inspect.cleandoc(text)):
        for token in (block.children or []) if block.type == "inline" else [block]:
            siblings = open_lists[-1]
            if token.nesting < 0:
                open_lists.pop()
            elif token.nesting > 0:
                href = str(token.attrs.get("href", ""))
                if token.hidden or (token.tag == "a" and not _FOLLOWED_LINK.match(href)):
                    open_lists.append(siblings)
                    continue
                element: Markup = {"tag": token.tag, "children": []}
                if href:
                    element["href"] = href
                if "start" in token.attrs:
                    element["start"] = int(token.attrs["start"])
                siblings.append(element)
                open_lists.append(element["children"])
            elif token.type in ("text", "image", "softbreak"):
                siblings += filter(None, ["\n" if token.type == "softbreak" else token.content])
            else:
                tag = "pre" if token.type in ("fence", "code_block") else token.tag
                siblings.append({"tag": tag, "children": [token.content] if token.content else []})
    return top
