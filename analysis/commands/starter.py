"""`cluster-audit init --chapter`: a notebook to start from."""

import nbformat

from analysis.report.chapters import find_built_in
from analysis.report.execute import as_notebook, source_cells

_CELLS = (
    "import analysis\n\nstudy, page = analysis.open_chapter(params)",
    """\
sizes = study.clusters.map(study.names).value_counts()
page.answer(f"The largest cluster, {sizes.index[0]}, has {sizes.iloc[0]} {study.unit}s.")""",
    """\
# Printed text, a DataFrame and a matplotlib figure reach the page as they are.
sizes.plot.bar(xlabel="Cluster", ylabel="Size", title="The clusters' sizes")""",
    """\
# A name and a caption make a table easier to cite.
page.table("cluster_sizes", sizes.reset_index(), "How large each cluster is.")""",
)


def starter(name: str) -> str:
    """Return a copy of a built-in chapter or, without a name, a small new one."""
    if name:
        return str(nbformat.writes(as_notebook(source_cells(find_built_in(name).path))))
    cells = [
        nbformat.v4.new_markdown_cell("# My chapter\n\nWhat does this chapter ask?"),
        nbformat.v4.new_code_cell('params = "study.yml"', metadata={"tags": ["parameters"]}),
        *map(nbformat.v4.new_code_cell, _CELLS),
    ]
    return str(nbformat.writes(as_notebook(cells)))
