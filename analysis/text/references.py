"""The papers that a Methods section can cite."""

from collections.abc import Mapping

_PAPERS = {
    "gaudi": (
        "Castellano-Escuder P, et al. GAUDI: interpretable multi-omics integration with UMAP "
        "embeddings and density-based clustering. Nat Commun 16, 5771 (2025)."
    ),
    "umap": (
        "McInnes L, Healy J, Melville J. UMAP: uniform manifold approximation and projection "
        "for dimension reduction. arXiv:1802.03426 (2018)."
    ),
    "hdbscan": (
        "McInnes L, Healy J, Astels S. hdbscan: hierarchical density based clustering. J Open "
        "Source Softw 2, 205 (2017)."
    ),
    "snf": (
        "Wang B, et al. Similarity network fusion for aggregating data types on a genomic "
        "scale. Nat Methods 11, 333-337 (2014)."
    ),
    "hennig": (
        "Hennig C. Cluster-wise assessment of cluster stability. Comput Stat Data Anal 52, "
        "258-271 (2007)."
    ),
    "rotation": "Langsrud Ø. Rotation tests. Stat Comput 15, 53-60 (2005).",
    "xgboost": (
        "Chen T, Guestrin C. XGBoost: a scalable tree boosting system. Proc 22nd ACM SIGKDD, "
        "785-794 (2016)."
    ),
    "random_forest": "Breiman L. Random forests. Mach Learn 45, 5-32 (2001).",
    "shap": (
        "Lundberg SM, et al. From local explanations to global understanding with explainable "
        "AI for trees. Nat Mach Intell 2, 56-67 (2020)."
    ),
    "leiden": (
        "Traag VA, Waltman L, van Eck NJ. From Louvain to Leiden: guaranteeing well-connected "
        "communities. Sci Rep 9, 5233 (2019)."
    ),
    "scanpy": (
        "Wolf FA, Angerer P, Theis FJ. SCANPY: large-scale single-cell gene expression data "
        "analysis. Genome Biol 19, 15 (2018)."
    ),
    "combat": (
        "Johnson WE, Li C, Rabinovic A. Adjusting batch effects in microarray expression data "
        "using empirical Bayes methods. Biostatistics 8, 118-127 (2007)."
    ),
    "heinze": (
        "Heinze G, Gnant M, Schemper M. Exact log-rank tests for unequal follow-up. Biometrics "
        "59(4) (2003)."
    ),
    "lifelines": (
        "Davidson-Pilon C. lifelines: survival analysis in Python. J Open Source Softw 4, 1317 "
        "(2019)."
    ),
    "fdr": (
        "Benjamini Y, Hochberg Y. Controlling the false discovery rate: a practical and "
        "powerful approach to multiple testing. J R Stat Soc B 57, 289-300 (1995)."
    ),
    "gseapy": (
        "Fang Z, Liu X, Peltz G. GSEApy: a comprehensive package for performing gene set "
        "enrichment analysis in Python. Bioinformatics 39, btac757 (2023)."
    ),
}


class Citations:
    """Number the papers in the order in which a text cites them."""

    def __init__(self, versions: Mapping[str, str]) -> None:
        self.versions, self.cited = versions, list[str]()

    def __call__(self, paper: str, library: str = "") -> str:
        if paper not in self.cited:
            self.cited.append(paper)
        version = f"({library} {self.versions[library]}) " if library else ""
        return f"{version}[{self.cited.index(paper) + 1}]"

    def references(self) -> list[str]:
        return [f"[{at}] {_PAPERS[paper]}" for at, paper in enumerate(self.cited, start=1)]
