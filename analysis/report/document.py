"""The blocks of all the chapters as one source for Quarto, for the page or for paper."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from analysis.phrases import count, only_if
from analysis.report import markup
from analysis.report.blocks import Block, figure_stem
from analysis.report.markup import as_html, as_json_script, as_markdown, html_table, markdown_table

_SHORT_TABLE = 12


@dataclass(frozen=True)
class Document:
    """`notes` has the authors' Markdown by chapter, and `logo` is a path within the version."""

    title: str
    byline: str
    chapters: Mapping[str, list[Block]]
    authors: Sequence[str] = ()
    notes: Mapping[str, str] = field(default_factory=dict)
    logo: str | None = None

    def numbered(self, kind: str) -> list[Block]:
        return [
            b
            for blocks in self.chapters.values()
            for b in blocks
            if b["kind"] == kind and b["name"]
        ]

    def source(self, *, web: bool) -> str:
        """Users' text never goes into Quarto's metadata."""
        parts = [self._head(web)]
        for name, blocks in self.chapters.items():
            # The authors have their say after the chapter's finding.
            found = [at for at, b in enumerate(blocks) if b["kind"] in ("lead", "answer", "points")]
            for at, block in enumerate(blocks):
                parts.append(self._render(block, web))
                if name in self.notes and at == next(iter(found), 0):
                    note = f"**Note from the authors**\n\n{markup.safe_markdown(self.notes[name])}"
                    parts.append(_box("authors-note", note) if web else re.sub("(?m)^", "> ", note))
        return "\n\n".join(filter(None, parts)) + "\n"

    def _head(self, web: bool) -> str:
        byline = " · ".join(filter(None, [", ".join(self.authors), self.byline]))
        if web:
            logo = only_if(self.logo, f'<img class="logo" src="{self.logo}" alt="Logo">')
            return _raw(
                f'<header class="report-title">{logo}<div role="heading" aria-level="1">'
                f"{as_html(self.title)}</div><p>{as_html(byline)} · "
                '<a href="../index.html">All versions</a></p></header>'
            )
        logo = only_if(self.logo, f"![]({self.logo}){{height=0.5in}}\n\n")
        # Quarto would lift a bare first heading into the metadata.
        return (
            f"{logo}{_box('report-title', f'# {as_markdown(self.title)}')}\n\n{as_markdown(byline)}"
        )

    def _render(self, block: Block, web: bool) -> str:
        text = as_markdown(block.get("text", ""))
        grade = block.get("grade", "").replace(" ", "-")
        match block["kind"]:
            case "prose":
                return markup.notebook_markdown(block["source"])
            case "chapter":
                return f"## {as_markdown(block['title'])} {{#{block['anchor']}}}"
            case "heading":
                return f"### {text}"
            case "answer" | "lead" | "news":
                return _box("answer", text) if web else f"**{text}**"
            case "alert" | "caveat":
                return _box(f"{block['kind']} .{grade or 'plain'}", text) if web else f"> {text}"
            case "verdict":
                title = as_markdown(block["title"])
                return (
                    _box(f"verdict .{grade}", f"[{title}]{{.grade}} {text}")
                    if web
                    else f"> **{title}.** {text}"
                )
            case "points":
                # In a docx, a tight list would get the small type of tables.
                return _box("answers", ("\n" if web else "\n\n").join(self._points(block, web)))
            case "cited":
                return markup.with_citations(block["text"])
            case "printed":
                return markup.preformatted(block["text"], web=web)
            case "figure":
                return _figure(block, web)
            case "table":
                return _web_table(block) if web else _paper_table(block)
            case "explorer" if web:
                return f"### {text}\n\n" + _raw(
                    f'<div class="explorer">{as_json_script(block["data"])}</div>'
                )
            case "code" if web:
                code = markup.as_html_lines(block["text"])
                return _raw(
                    "<details class=code><summary>Code of this "
                    f"chapter</summary><pre><code>{code}</code></pre></details>"
                )
            case "explorer" | "code":
                return ""
        return text

    def _points(self, block: Block, web: bool) -> Iterator[str]:
        def said(kind: str) -> list[tuple[str, str, str]]:
            texts = {
                name: [b["text"] for b in blocks if b["kind"] == kind]
                for name, blocks in self.chapters.items()
            }
            return [
                (self.chapters[name][0]["title"], name, " ".join(own))
                for name, own in texts.items()
                if own
            ]

        for title, chapter, text in [*said("news"), *block["points"], *said("answer")]:
            label = f"**{as_markdown(title)}{only_if(not web and title[-1:].isalnum(), ':')}**"
            if chapter in self.chapters:
                label = f"[{label}](#{self.chapters[chapter][0]['anchor']})"
            yield f"- {label} {as_markdown(text)}"


def _raw(source: str, language: str = "html") -> str:
    return f"```{{={language}}}\n{source}\n```"


def _box(classes: str, text: str) -> str:
    return f"::: {{.{classes}}}\n{text}\n:::"


def _figure(block: Block, web: bool) -> str:
    label, stem, caption = f"Figure S{block['number']}.", figure_stem(block), block["caption"]
    if not web:
        return _typst_block(
            "breakable: false",
            f"![**{label}** "
            f"{as_markdown(caption)}](figures/{stem}.png){{width={block['inches'] * 0.88:.1f}in}}",
        )
    file = stem + block.get("ending", ".svg")
    return _raw(
        f'<figure data-file="{file}"><img src="figures/{file}" style="--inches:{block["inches"]}" '
        f'alt="{as_html(caption.split(". ")[0] or label)}">'
        f"<figcaption><b>{label}</b> {as_html(caption)}</figcaption></figure>"
    )


def _numeric(block: Block) -> list[bool]:
    return [block["numeric"][at] for at in block["shown"]]


def _narrow_tables(header: list[str], rows: list[list[str]], numeric: list[bool]) -> Iterator[str]:
    """Paper cannot scroll, so a wide table is cut up, each part with the first two columns."""
    step = len(header) if len(header) <= 11 else 8
    for start in range(2, max(len(header), 3), step):
        names, *cells = ([*row[:2], *row[start : start + step]] for row in (header, *rows))
        yield markdown_table(names, cells, [*numeric[:2], *numeric[start : start + step]])


def _table_caption(block: Block, rows_shown: int) -> tuple[str, str]:
    """Return the label, and a caption that says where to find what is not shown."""
    name, caption = block["name"], block["caption"]
    if not name:
        return "", caption
    if rows_shown < block["total"]:
        caption += f" The whole table ({count(block['total'], 'row')}) is tables/{name}.csv."
    elif len(block["header"]) < len(block["numeric"]):
        caption += f" More columns are in tables/{name}.csv."
    return f"Table S{block['number']}.", caption


def _paper_table(block: Block) -> str:
    rows = block["rows"][: block["preview"]] if block["on_paper"] else []
    label, caption = _table_caption(block, len(rows))
    lead = only_if(label, f"**{label}** ") + as_markdown(caption)
    if not rows:
        return lead if block["rows"] else f"{lead} None."
    tables = list(_narrow_tables(block["header"], rows, _numeric(block)))
    if len(rows) <= _SHORT_TABLE:
        tables = [_typst_block("breakable: false", table) for table in tables]
    return "\n\n".join([_typst_block("sticky: true", lead), *tables])


def _typst_block(option: str, content: str) -> str:
    return "\n\n".join([_raw(f"#block({option})[", "typst"), content, _raw("]", "typst")])


def _web_table(block: Block) -> str:
    header, rows = block["header"], block["rows"]
    label, caption = _table_caption(block, len(rows))
    body = "<p>None.</p>"
    if rows:
        start = html_table(header, rows[: block["preview"]], _numeric(block))
        body = f'<div class="scrolls">{start}</div>'
    if rows and (block["name"] or len(rows) > _SHORT_TABLE):
        body += as_json_script(
            {
                key: block[key]
                for key in ("name", "header", "rows", "shown", "order", "csv", "numeric", "total")
            }
        )
    lead = f'<p class="caption"><b>{label}</b> {as_html(caption)}</p>'
    return _raw(f'<div class="report-table">{lead}{body}</div>')
