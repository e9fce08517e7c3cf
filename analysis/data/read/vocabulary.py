"""The words by which pipelines say what a row or a column is. Each pattern is for `fullmatch`."""

import re


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# The name of a column of ids.
FEATURE_ID = _any(
    r".*(gene|symbol|probe|feature|ensembl|transcript|peak|metabolite|compound|accession).*",
    r"attrib_name|(composite.element|hybridization|id).ref|unique.name|target_id|assay|analyte",
    r"(.*\W)?(protein|mirna|cpg|peptide|precursor|lipid|otu|asv).?(id|name|group)?s?",
    r"(mass|m.?z)([\W_].*)?|olink.?id|variable|taxon|taxonomy|clade.?name",
)
SAMPLE_ID = _any(
    r"(.*[\W_])?(sample.?(id|name|barcode)s?)",
    r"(bcr.)?(patient|subject|case|cell|barcode).?(submitter.)?(id|name|barcode)?s?",
)
# Xena writes `sample` above its genes, so these say less than the others.
BARE_ID = _any("id|samples?")
SYMBOL = _any(
    r"(pg.)?(gene|feature).?(name|symbol)s?|(hugo|hgnc|mgi)?.?symbols?|(pg.)?genes?|assay"
)
ROW_NUMBER = _any(r"idx|index|no\.?|row|row.?(number|id)|order|protein.group")

# The ids themselves.
FEATURE_NAME = _any(
    r"ENS[A-Z]*[GTP]\d{6}.*|cg\d{8}|.+_at|(hsa|mmu)[-._](mir|let).*|ILMN_\d+|[\w.?-]+\|\d+",
    r"(gene|probe|protein|metabolite|feature)[ _.-]?\d+.*",
)
SAMPLE_NAME = _any(
    r"TCGA[-._].*|GSM\d+.*|[SED]RR\d{5}.*|.*[ACGT]{14}.*|(sample|patient|subject)[ _.-]?\d+"
)
COMMON_GENE = _any("A1BG|A2M|ACTB|AKT1|B2M|BRAF|CD4|CD8A|EGFR|ESR1|GAPDH|KRAS|MYC|PTEN|TP53|VIM")
# What Excel makes of MARCH1 and MARC1 alike.
DATE = _any(
    r"\d\d?[-. ](mar|mrz|sep|dec|dez|oct|okt|nov|feb|apr)t?|(mar|sep|dec)-\d\d|\d{4}-\d\d-\d\d.*"
)

# Among samples: a statistic of each feature, or a technical control.
NOT_A_SAMPLE = _any(
    r"entrez.*|(ncbi|gene|locus|tax|pubchem|row)?.?id|chr(om(osome)?)?|strand|index|idx",
    r"(chrom.?|gene.?)?(start|end|stop)(.?pos(ition)?)?|pos(ition)?|genomic.?coordinate|mapinfo",
    r"(row.|average.)?(m.?z|rt|ri|mass|charge|mw)(\W*min\W*)?|lod|loq|missing.data.freq\W*",
    r"(grand.)?(total|sum|mean|average|median|sd|variance|cv)s?|basemean|aveexpr|lfcse",
    r"\D*(peptides|peptide.counts?|psm|pepprob|probability|coverage|length|sequences|score)\D*",
    r"\D*((\b|_)[pq].?val|padj|fdr|log2?.?fc|fold.?change|mol\w*\W*weight|retention.time)\D*",
    r"reference.?intensity|number.of.*|(control.sample|(neg|plate).?(ctrl|control)).*",
)
# Among features: a counter's tally, a decoy or contaminant, a second view of a peak, or a label.
NOT_A_FEATURE = _any(
    r"_*(no_feature|ambiguous|too_low_aqual|not_aligned|alignment_not_unique)",
    r"N_(unmapped|multimapping|nofeature|ambiguous)|unassigned_\w+",
    r"(rev__|con__|rev_(sp|tr)\||contam_|cont_|decoy_).*|.* - CN values",
    r"(grand.)?totals?|qc.?(deviation|warning).*|idx|(injection|run).?order",
)
LABEL = _any(r"(label|class|group|factor|condition|subtype|phenotype|batch|sample.?type)(e?s)?")
# These can be measurements in a narrow layer, but not beside many others.
CLINICAL = _any("age|sex|gender|bmi|time|day|stage|grade|status|event|plate|patient|subject")
# A plus sign in such a column marks a row that is no identification.
FLAG = _any("reverse|decoy|(potential.)?contaminant|only.identified.by.site")
