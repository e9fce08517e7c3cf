# How `cluster-audit run` renders the merged notebooks.
engine: markdown
pagetitle: cluster-audit
bibliography: analysis/report/assets/references.bib

format:
  html:
    embed-resources: true
    # The page brings its own small style sheet, and Bootstrap would take longer than all the rest.
    minimal: true
    toc: true
    toc-depth: 2
    toc-title: Contents
    css: analysis/report/assets/report.css
    include-in-header: analysis/report/assets/policy.html
    include-after-body:
      - analysis/report/assets/tables.html
      - analysis/report/assets/explorer.html
      - analysis/report/assets/figures.html
    # Anything else would fetch scripts from the network.
    html-math-method: mathml
    html-table-processing: none
  typst:
    papersize: a4
    citeproc: true
    fontsize: 10pt
    margin: {x: 2.2cm, y: 2.2cm}
    shift-heading-level-by: 0
    include-in-header: analysis/report/assets/paper.typ
  docx:
    # Pandoc's own, with tables in 7.5 pt and a style for printed text.
    reference-doc: analysis/report/assets/styles.docx
