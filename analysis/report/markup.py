"""The one place where users' text meets Markdown and HTML, and stays text."""

from __future__ import annotations

import html
import json
import re
import string
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from analysis.paths import ASSETS

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
# Where Quarto puts the papers that a chapter cites.
REFERENCES = "::: {#refs}\n:::"
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


def _one_line(text: object) -> str:
    return " ".join(_CONTROL.sub(" ", str(text)).split())


def as_markdown(text: object) -> str:
    return _PUNCTUATION.sub(r"\\\g<0>", _one_line(text))


def as_html(text: object) -> str:
    """Escape braces too, because Quarto runs shortcodes even inside raw HTML."""
    return html.escape(_one_line(text)).replace("{", "&#123;")


def as_html_lines(text: str) -> str:
    kept = _CONTROL.sub(lambda m: m[0] if m[0] in "\n\t" else "", _COLOUR.sub("", text))
    return html.escape(kept).replace("{", "&#123;").replace("`", "&#96;")


def preformatted(text: str, *, web: bool) -> str:
    """Keep printed text as it was laid out. In a code block, Quarto would run its shortcodes."""
    if web:
        return f'```{{=html}}\n<pre class="printed">{as_html_lines(text.rstrip())}</pre>\n```'
    lines = _COLOUR.sub("", text).rstrip().expandtabs().splitlines()
    fixed = (as_markdown(line.replace(" ", "\ue000")).replace("\ue000", "\\ ") for line in lines)
    block = "\n".join(f"| {line}" for line in fixed)
    font = '#[#set text(font: "DejaVu Sans Mono", size: 7.5pt); #set par(justify: false)'
    styled = f'::: {{custom-style="Printed"}}\n{block}\n:::'
    return f"```{{=typst}}\n{font}\n```\n\n{styled}\n\n```{{=typst}}\n]\n```"


def with_citations(text: str) -> str:
    known = set(re.findall(r"@\w+\{(\w+),", (ASSETS / "references.bib").read_text("utf-8")))
    return re.sub(
        r"\\\[\\@([a-z]+)\\\]", lambda m: f"[@{m[1]}]" if m[1] in known else m[0], as_markdown(text)
    )


def notebook_markdown(source: str) -> str:
    """A chapter's own prose is Markdown, under the chapter's heading, with no live shortcode."""
    return source if source.strip() == REFERENCES else safe_markdown(source)


def safe_markdown(source: str) -> str:
    """Keep emphasis, lists, tables, code and web links. HTML, images and all else become text."""
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    parser = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
    return _rewritten(SyntaxTreeNode(parser.parse(source)))


def _rewritten(node: Any) -> str:
    parts = [_rewritten(child) for child in node.children]
    inner = "".join(parts)
    match node.type:
        case "root" | "list_item":
            return "\n\n".join(parts)
        case "text":
            return _PUNCTUATION.sub(r"\\\g<0>", _CONTROL.sub(" ", node.content))
        case "softbreak" | "hardbreak":
            return " "
        case "code_inline":
            return (
                as_markdown(node.content)
                if re.search("[{`]", node.content)
                else f"`{node.content}`"
            )
        case "fence" | "code_block":
            return "\n".join(f"| {as_markdown(line)}" for line in node.content.splitlines())
        case "em" | "strong":
            return f"{'*' * len(node.markup)}{inner}{'*' * len(node.markup)}"
        case "link" if re.match(r"https?://|mailto:|#", address := str(node.attrs["href"])):
            return f"[{inner}]({quote(address, safe=':/?#&=%@+,;')})"
        case "heading":
            return f"{'#' * min(max(int(node.tag[1]) + 1, 3), 6)} {inner}"
        case "blockquote":
            return re.sub("(?m)^", "> ", "\n\n".join(parts))
        case "bullet_list" | "ordered_list":
            mark = "-   " if node.type == "bullet_list" else "1.  "
            return "\n".join(mark + part.replace("\n", "\n    ") for part in parts)
        case "tr":
            return f"| {' | '.join(parts)} |\n"
        case "thead":
            return inner + "|---" * len(node.children[0].children) + "|\n"
    return inner


def as_json_script(data: Any) -> str:
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    # Without angle brackets, no string can end the script or open a shortcode.
    return (
        '<script type="application/json">'
        + re.sub("[<>&]", lambda m: f"\\u{ord(m[0]):04x}", text)
        + "</script>"
    )


def html_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[bool]
) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        pairs = zip(cells, numeric, strict=True)
        return (
            "<tr>"
            + "".join(
                f"<{tag}{' class=number' if n else ''}>{as_html(c)}</{tag}>" for c, n in pairs
            )
            + "</tr>"
        )

    body = "".join(row(cells, "td") for cells in rows)
    return f"<table><thead>{row(header, 'th')}</thead><tbody>{body}</tbody></table>"


def markdown_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[bool]
) -> str:
    # Pandoc shares out the page's width by the number of dashes.
    widths = [
        min(max(map(len, [*name.split(), "", *(row[at] for row in rows)])), 30)
        for at, name in enumerate(header)
    ]
    rule = ["-" * (width + 2) + ":" * right for width, right in zip(widths, numeric, strict=True)]
    lines = [map(as_markdown, header), rule, *(map(as_markdown, row) for row in rows)]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in lines)
