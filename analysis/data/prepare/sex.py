"""The features that tell the sexes apart in any tissue."""

import re

import numpy as np
import pandas as pd

# Genes of the Y chromosome outside its pseudoautosomal regions, and the two that silence an X.
_SYMBOLS = (
    r"XIST|TSIX|RPS4Y[12]?|DDX3Y|DBY|KDM5D|JARID1D|SMCY|EIF1AY|EIF2S3Y|USP9Y|UTY|ZFY[12]?|PRKY|NLGN4Y"
    r"|TMSB4Y|TBL1Y|PCDH11Y|TXLNGY|CYORF15[AB]|TTTY\d+[A-C]?|SRY|UBA1Y|LINC00278|BCORP1|GYG2P1|ANOS2P"
)
_HUMAN_IDS = "229807|129824|067048|012817|198692|114374|183878|067646|099725|165246|154620|131002"
_MOUSE_IDS = "086503|069045|069049|056673|068457"
_PROBES = (
    "201909|205000|205001|206700|204409|204410|206624|211149|214218|221728|224588|224590|227671"
)
_SEX_LINKED = re.compile(
    rf"({_SYMBOLS})([|;:].*)?|(.*\|)?(ENSG00000({_HUMAN_IDS})|ENSMUSG00000({_MOUSE_IDS}))(\.\d+)?"
    rf"|({_PROBES})(_[sx])?_at|(41214|38355|38446)_at|(chr[XY]|[XY][pq]?)([:_.]\d.*|[pq]\d*(\.\d+)?)",
    re.IGNORECASE,
)


def is_sex_linked(features: pd.Index) -> np.ndarray:
    """Match symbols, Ensembl ids, Affymetrix probes, and regions of the X and Y chromosomes."""
    return np.array([bool(_SEX_LINKED.fullmatch(name)) for name in features], dtype=bool)
