"""Taking the blocks of a report out of its executed notebooks, which keep what Jupyter shows."""

import base64
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from analysis.report.execute import BLOCK

type Block = dict[str, Any]

_MOST_PRINTED = 20_000


def chapter_blocks(name: str, notebook: Any, folder: Path) -> list[Block]:
    """The first block is the chapter's heading, and the last its code."""
    blocks: list[Block] = []
    title, code = name.replace("_", " ").capitalize(), []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            source = cell.source
            if not blocks and (heading := re.match(r"\s*# +(.*)", source)):
                title, source = heading[1], source[heading.end() :]
            blocks.append({"kind": "prose", "source": source})
        elif cell.cell_type == "code":
            if not {"parameters", "injected-parameters"} & set(cell.metadata.tags):
                code.append(cell.source)
            for block in (
                b
                for output in cell.outputs
                for b in _from_output(output, name, len(blocks), folder)
            ):
                if block["kind"] == "printed" and blocks and blocks[-1]["kind"] == "printed":
                    blocks[-1]["text"] += block["text"]
                else:
                    blocks.append(block)
    for block in blocks:
        if block["kind"] == "printed" and len(block["text"]) > _MOST_PRINTED:
            block["text"] = block["text"][:_MOST_PRINTED] + "\n(The rest is in the notebook.)"
    head = {"kind": "chapter", "title": title, "anchor": name.replace("_", "-")}
    return [head, *blocks, {"kind": "code", "text": "\n\n".join(code)}]


def _from_output(output: Any, chapter: str, place: int, folder: Path) -> Iterator[Block]:
    data = output.get("data", {})
    if BLOCK in data:
        block = dict(data.pop(BLOCK))
        if block["kind"] == "figure" and "image/png" not in data:
            data["image/svg+xml"] = (folder / "figures" / f"{block['name']}.svg").read_text("utf-8")
        yield block
    elif "image/png" in data:
        name = f"{chapter}_image_{place}"
        (folder / "figures" / f"{name}.png").write_bytes(base64.b64decode(data["image/png"]))
        yield {"kind": "figure", "name": name, "caption": "", "inches": 6, "ending": ".png"}
    elif output.output_type == "stream":
        yield {"kind": "printed", "text": output.text}
    # What a plotting call returns, such as <Axes: >, says nothing.
    elif not re.fullmatch(
        r"(?s)[\[(]?<.*>,?[\])]?|Text\(.*\)|",
        text := data.get("text/markdown") or data.get("text/plain", ""),
    ):
        yield {"kind": "printed", "text": f"{text}\n"}


def numbered(chapters: Mapping[str, list[Block]]) -> dict[str, list[Block]]:
    counts: Counter[str] = Counter()
    for block in (block for blocks in chapters.values() for block in blocks if block.get("name")):
        counts[block["kind"]] += 1
        block["number"] = counts[block["kind"]]
    return dict(chapters)


def figure_stem(block: Block) -> str:
    return f"S{block['number']:02d}_{block['name']}"
