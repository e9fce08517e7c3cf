"""Other people's tools, called as their guides advise."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

from analysis.methods.explain.metagenes import PUBLISHED_BOOSTING, ROUNDS


def snfpy_network(matrices: Sequence[np.ndarray]) -> np.ndarray:
    import snf
    from sklearn.utils import check_array

    def without_old_option(array: Any, force_all_finite: bool = True, **options: Any) -> Any:
        return check_array(array, **options)

    # snfpy passes an option that scikit-learn has dropped.
    with mock.patch.object(snf.compute, "check_array", without_old_option):
        affinities = snf.make_affinity(list(matrices), K=20, mu=0.5, normalize=False)
        return np.asarray(snf.snf(affinities, K=20))


def snfpy_labels(layers: Mapping[str, pd.DataFrame]) -> np.ndarray:
    import snf
    from sklearn.cluster import spectral_clustering

    network = snfpy_network([frame.to_numpy() for frame in layers.values()])
    k = int(snf.get_n_clusters(network)[0])
    return np.asarray(spectral_clustering(network, n_clusters=k, random_state=0))


def plain_recipe(layers: Mapping[str, pd.DataFrame], n_seeds: int, grid: Sequence[int]) -> None:
    """Call umap-learn, hdbscan, XGBoost and shap for each seed, and hdbscan for each `min_pts`."""
    import hdbscan
    import shap
    import umap
    import xgboost

    matrices = [frame.to_numpy() for frame in layers.values()]
    for seed in range(n_seeds):
        shared = {"min_dist": 0.01, "random_state": seed, "compatibility_layout": True}
        parts = [umap.UMAP(n_components=4, **shared).fit_transform(matrix) for matrix in matrices]
        embedding = umap.UMAP(**shared).fit_transform(np.hstack(parts))
        for min_pts in grid:
            hdbscan.HDBSCAN(min_cluster_size=min_pts, min_samples=min_pts - 1).fit(embedding)
        for matrix in matrices:
            for axis in embedding.T:
                data = xgboost.DMatrix(matrix, axis)
                model = xgboost.train(PUBLISHED_BOOSTING | {"seed": seed}, data, ROUNDS)
                shap.TreeExplainer(model).shap_values(matrix)


def claims_in_r(layers: Mapping[str, pd.DataFrame]) -> list[float]:
    """Return whether SigClust finds clusters and its seconds, then ConsensusClusterPlus's."""
    with NamedTemporaryFile(suffix=".csv") as file:
        pd.concat(list(layers.values()), axis=1).to_csv(file.name)
        script = Path(__file__).with_name("claims.R")
        said = subprocess.run(["Rscript", script, file.name], capture_output=True, check=True)
    return [float(word) for word in said.stdout.split()[-4:]]
