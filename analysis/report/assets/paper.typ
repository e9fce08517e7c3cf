#show heading.where(level: 1): set text(size: 20pt)
#show heading.where(level: 2): set text(size: 14pt)
#show heading.where(level: 2): set block(above: 2em, below: 1em)
#show figure: set block(breakable: true)
#set figure(numbering: none)
#show figure.caption: it => align(left, text(size: 8.5pt, it.body))
#show table: set text(size: 7.5pt, hyphenate: false)
#show table: set par(justify: false)
// Long ids may break after an underscore or a dot.
#show table: it => { show regex("[_.][A-Za-z]"): m => m.text.first() + sym.zws + m.text.slice(1); it }
#set table(inset: 3.5pt, stroke: (_, y) => (bottom: if y == 0 { 0.7pt } else { 0.3pt + luma(210) }))
#show quote: it => block(fill: luma(244), inset: 9pt, width: 100%, it.body)
