"""Executed notebooks merged into one source for Quarto, with numbered figures and tables."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from analysis.report.chapters import BLOCK
from analysis.report.markup import as_html, as_json_script, as_markdown, html_table, markdown_table
from analysis.text.phrases import count, only_if

type Block = dict[str, Any]

_SHORT_TABLE = 12


@dataclass(frozen=True)
class Document:
    title: str
    byline: str
    chapters: list[list[Block]]

    def numbered(self, kind: str) -> list[Block]:
        return [b for blocks in self.chapters for b in blocks if b["kind"] == kind and b["name"]]

    def source(self, *, web: bool) -> str:
        """Write the page, or the paper version. Users' text never goes into Quarto's metadata."""
        if web:
            head = _raw(
                '<header class="report-title"><div role="heading" aria-level="1">'
                f"{as_html(self.title)}"
                f"</div><p>{as_html(self.byline)}</p></header>"
            )
        else:
            # Quarto would lift a bare first heading into the metadata.
            head = (
                _box("report-title", f"# {as_markdown(self.title)}")
                + "\n\n"
                + as_markdown(self.byline)
            )
        parts = [head, *(self._render(b, web) for blocks in self.chapters for b in blocks)]
        return "\n\n".join(filter(None, parts)) + "\n"

    def _render(self, block: Block, web: bool) -> str:
        text = as_markdown(block.get("text", ""))
        grade = block.get("grade", "").replace(" ", "-")
        match block["kind"]:
            case "prose":
                return str(block["source"])
            case "chapter":
                return f"## {block['title']} {{#{block['anchor']}}}"
            case "heading":
                return f"### {text}"
            case "answer":
                return _box("answer", text) if web else f"**{text}**"
            case "alert" | "caveat":
                return _box(f"{block['kind']} .{grade or 'plain'}", text) if web else f"> {text}"
            case "verdict":
                lead = f"[{block['grade'].capitalize()}]{{.grade}}"
                return (
                    _box(f"verdict .{grade}", f"{lead} {text}")
                    if web
                    else f"> **Verdict: {lead}.** {text}"
                )
            case "answers":
                # In a docx, a tight list would get the small type of tables.
                return _box("answers", ("\n" if web else "\n\n").join(self._answers(web)))
            case "figure":
                return _figure(block, web)
            case "table":
                return _web_table(block) if web else _paper_table(block)
            case "explorer" if web:
                data = as_json_script(block["data"])
                return f"### {text}\n\n" + _raw(f'<div class="explorer">{data}</div>')
            case "code" if web:
                summary = "<summary>Code of this chapter</summary>"
                return _raw(
                    f"<details class=code>{summary}<pre><code>{_code(block)}</code></pre></details>"
                )
            case "explorer" | "code":
                return ""
        return text

    def _answers(self, web: bool) -> Iterator[str]:
        for chapter, *blocks in self.chapters:
            if said := [as_markdown(b["text"]) for b in blocks if b["kind"] == "answer"]:
                title = chapter["title"] if web else re.sub(r"\w$", r"\g<0>:", chapter["title"])
                yield f"- [**{title}**](#{chapter['anchor']}) {' '.join(said)}"


def assemble(title: str, byline: str, notebooks: dict[str, Any]) -> Document:
    """Take the blocks out of the notebooks, which keep what Jupyter shows."""
    counts: Counter[str] = Counter()
    chapters = []
    for name, notebook in notebooks.items():
        blocks: list[Block] = []
        code = []
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                source = cell.source
                if not blocks:
                    heading, _, source = source.partition("\n")
                    anchor = re.sub(r"^\d+_|\.ipynb$", "", name).replace("_", "-")
                    blocks.append(
                        {"kind": "chapter", "title": heading.removeprefix("# "), "anchor": anchor}
                    )
                blocks.append({"kind": "prose", "source": re.sub(r"(?m)^#", "##", source)})
            elif cell.cell_type == "code":
                if not {"parameters", "injected-parameters"} & set(cell.metadata.tags):
                    code.append(cell.source)
                blocks += [dict(out.data.pop(BLOCK)) for out in cell.outputs if BLOCK in out.data]
        for block in blocks:
            if block.get("name"):
                counts[block["kind"]] += 1
                block["number"] = counts[block["kind"]]
        chapters.append([*blocks, {"kind": "code", "source": "\n\n".join(code)}])
    return Document(title, byline, chapters)


def figure_stem(block: Block) -> str:
    return f"S{block['number']:02d}_{block['name']}"


def _raw(markup: str, language: str = "html") -> str:
    return f"```{{={language}}}\n{markup}\n```"


def _box(classes: str, text: str) -> str:
    return f"::: {{.{classes}}}\n{text}\n:::"


def _code(block: Block) -> str:
    return html.escape(block["source"]).replace("{", "&#123;").replace("`", "&#96;")


def _figure(block: Block, web: bool) -> str:
    label, stem, caption = f"Figure S{block['number']}.", figure_stem(block), block["caption"]
    if not web:
        return (
            f"![**{label}** "
            f"{as_markdown(caption)}](figures/{stem}.png){{width={block['inches'] * 0.88:.1f}in}}"
        )
    return _raw(
        f'<figure><img src="figures/{stem}.svg" '
        f'style="--inches:{block["inches"]}" '
        f'alt="{as_html(caption.split(". ")[0])}">'
        f"<figcaption><b>{label}</b> {as_html(caption)}</figcaption></figure>"
    )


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
    elif len(block["header"]) < len(block["saved_numeric"]):
        caption += f" More columns are in tables/{name}.csv."
    return f"Table S{block['number']}.", caption


def _paper_table(block: Block) -> str:
    rows = block["rows"][: block["preview"]] if block["on_paper"] else []
    label, caption = _table_caption(block, len(rows))
    lead = only_if(label, f"**{label}** ") + as_markdown(caption)
    if not rows:
        return lead if block["rows"] else f"{lead} None."
    tables = list(_narrow_tables(block["header"], rows, block["numeric"]))
    if len(rows) <= _SHORT_TABLE:
        tables = [_typst_block("breakable: false", table) for table in tables]
    return "\n\n".join([_typst_block("sticky: true", lead), *tables])


def _typst_block(option: str, content: str) -> str:
    return "\n\n".join([_raw(f"#block({option})[", "typst"), content, _raw("]", "typst")])


def _web_table(block: Block) -> str:
    header, rows, numeric = block["header"], block["rows"], block["numeric"]
    label, caption = _table_caption(block, len(rows))
    body = "<p>None.</p>"
    if rows:
        body = f'<div class="scrolls">{html_table(header, rows[: block["preview"]], numeric)}</div>'
    if len(rows) > _SHORT_TABLE:
        name = block["name"] or "table"
        body += as_json_script({"name": name, "header": header, "rows": rows, "numeric": numeric})
    lead = f'<p class="caption"><b>{label}</b> {as_html(caption)}</p>'
    return _raw(f'<div class="report-table">{lead}{body}</div>')
