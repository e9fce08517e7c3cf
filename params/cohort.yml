# A simulated cohort: no real patients. It has three subtypes, one of which varies along a gradient
# that invites a false split. A plate effect, mutations, a survival difference and a pathway are
# planted too, and some patients lack a layer, so the right answers are known.
name: cohort
title: A simulated cohort with three planted subtypes
example: cohort

layers:
  rna: example:rna.csv
  methylation: example:methylation.csv
  protein: example:protein.csv
  mutations: {path: "example:mutations.csv", cluster: false}
samples: {path: "example:clinical.csv", annotations: [subtype, stage, age, sex], batch: plate}
survival: {time: time, event: event, unit: days, adjust_for: [age]}
gene_sets: ["example:pathways.gmt"]
validation:
  second_site:
    layers: {rna: "example:second_rna.csv"}
    samples: {path: "example:second_clinical.csv", annotations: [subtype, stage]}
    survival: {time: time, event: event, unit: days}
because:
  layers.mutations.cluster: Mutations are shown by cluster, as a check that shaped nothing.
