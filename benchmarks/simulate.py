"""Data with no clusters, and data with planted ones."""

from typing import Any

import numpy as np
import pandas as pd

GAUSSIAN = ("noise", "gradient", "factors")
OTHER = ("skewed", "heavy-tailed", "uniform")

NO_SUBTYPES = (
    "Gaussian",
    "skewed",
    "heavy-tailed",
    "outliers",
    "a 0/1 layer",
    "replicates",
    "sex",
    "depth",
    "loading",
)
CONTINUA = ("a curved trajectory", "mixtures of cell types")


def _frames(matrices: list[np.ndarray]) -> dict[str, pd.DataFrame]:
    return {f"layer{at}": pd.DataFrame(matrix) for at, matrix in enumerate(matrices)}


def unclustered(kind: str, seed: int, n: int = 120) -> dict[str, pd.DataFrame]:
    """Draw two layers from shared factors plus noise, both of the named kind."""
    random = np.random.default_rng(seed)

    def draw(*shape: int) -> np.ndarray:
        if kind == "skewed":
            return random.exponential(size=shape)
        if kind == "heavy-tailed":
            return random.standard_t(3, shape)
        return random.uniform(-1.7, 1.7, shape) if kind == "uniform" else random.normal(size=shape)

    n_factors = {"noise": 0, "gradient": 1, "factors": 5}.get(kind, seed % 6)
    factors = draw(n, n_factors)
    return _frames(
        [
            factors @ random.normal(0, 0.6, (n_factors, width)) + draw(n, width)
            for width in (200, 100)
        ]
    )


def _named(matrices: list[np.ndarray]) -> dict[str, pd.DataFrame]:
    return {
        name: frame.rename("s{:03d}".format).add_prefix("G")
        for name, frame in _frames(matrices).items()
    }


def without_subtypes(kind: str, seed: int, n: int = 120) -> dict[str, pd.DataFrame]:
    """Draw raw layers of one of the `NO_SUBTYPES` or `CONTINUA`."""
    random = np.random.default_rng([seed, 1])
    plain = kind if kind in OTHER else GAUSSIAN[seed % 3]
    first, second = (frame.to_numpy() for frame in unclustered(plain, seed, n).values())
    halves = random.permutation(n) % 2
    if kind == "outliers":
        for layer in (first, second):
            layer[:4] += random.normal(0, 3, (1 if seed % 2 else 4, layer.shape[1]))
    elif kind == "a 0/1 layer":
        second = 1.0 * (random.random((n, 40)) < random.beta(1, 6, 40))
    elif kind == "replicates":
        first, second = (
            np.repeat(layer[: n // 3], 3, 0) + random.normal(0, 0.4, layer.shape)
            for layer in (first, second)
        )
    elif kind == "depth":
        means = random.lognormal(3, 1.5, 200) * 2 ** (0.4 * first) * (1 + 7 * halves[:, None])
        return _named([random.poisson(means) * random.uniform(0.9, 1, means.shape)])
    elif kind == "loading":
        levels = random.normal(22, 2, 200) + 0.4 * first + 2 * halves[:, None]
        return _named([np.where(levels < random.normal(20, 0.5, levels.shape), 0, 2**levels)])
    elif kind == "a curved trajectory":
        time, turns = random.random((n, 1)), 0.5 + seed % 4 / 4
        bases = np.hstack(
            [np.sin(2 * np.pi * turns * time), np.cos(2 * np.pi * turns * time), 3 * time]
        )
        first, second = (
            bases @ random.normal(0, 0.9, (3, w)) + random.normal(size=(n, w)) for w in (200, 100)
        )
    elif kind == "mixtures of cell types":
        shares = random.dirichlet(np.full(5, 1 + seed % 2), n)
        return _named(
            [
                shares @ random.lognormal(5, 1, (5, w)) * random.lognormal(0, 0.3, (n, w))
                for w in (200, 100)
            ]
        )
    layers = _named([first, second])
    if kind == "sex":
        genes = ["XIST", "RPS4Y1", "DDX3Y", "KDM5D", "EIF1AY", "UTY", "USP9Y", "ZFY"]
        layers["layer0"][genes] = 7 * (halves[:, None] != (np.arange(8) == 0)) + random.normal(
            size=(n, 8)
        )
    return layers


def clustered(
    seed: int,
    n: int = 120,
    k: int = 3,
    shift: float = 0.4,
    widths: tuple[int, ...] = (200, 100),
    n_factors: int = 0,
) -> tuple[dict[str, pd.DataFrame], pd.Series]:
    """Draw `k` equal groups whose means differ by about `shift` in every feature.

    `n_factors` continuous factors, shared by the layers, run across the groups.
    """
    random = np.random.default_rng(seed)
    groups = random.permutation(np.arange(n) % k)
    matrices = [
        random.normal(0, shift, (k, w))[groups] + random.normal(size=(n, w)) for w in widths
    ]
    factors = random.normal(size=(n, n_factors))
    for matrix in matrices:
        matrix += factors @ random.normal(0, 0.6, (n_factors, matrix.shape[1]))
    return _frames(matrices), pd.Series(groups)


def cell_blobs(n: int, seed: int, k: int = 12, width: int = 50) -> np.ndarray:
    """Draw components that fall off in variance, as a single-cell study's do."""
    random = np.random.default_rng(seed)
    groups = random.choice(k, n, p=random.dirichlet(np.full(k, 3)))
    points = random.normal(0, 1.2, (k, width))[groups] + random.normal(size=(n, width))
    return (points / np.sqrt(np.arange(1, width + 1))).astype(np.float32)


def elongated_cloud(seed: int, n: int = 1000) -> np.ndarray:
    return np.random.default_rng(seed).normal(size=(n, 10)) * [8, *[1] * 9]


def small_cluster_survival(seed: int, unequal_follow_up: bool) -> tuple[np.ndarray, ...]:
    """Draw 100 patients in 8 clusters, five of them of 5, with no difference in survival."""
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(1, 9), [25, 25, 25, 5, 5, 5, 5, 5])
    death, follow_up = random.exponential(1, 100), random.uniform(0, 3, 100)
    if unequal_follow_up:
        follow_up[groups <= 3] /= 3
    return np.minimum(death, follow_up), (death <= follow_up).astype(float), groups


def cell_counts(kind: str, seed: int, n: int = 1500, width: int = 800) -> Any:
    """Draw one type from four donors, one trajectory, or three types and a rare one."""
    from anndata import AnnData
    from scipy import sparse

    random = np.random.default_rng([seed, 2])

    def programmes(count: int, size: float) -> np.ndarray:
        return random.normal(0, size, (count, width)) * (random.random((count, width)) < 0.15)

    donor, truth = random.integers(4, size=n), np.zeros(n, dtype=int)
    levels = random.normal(-0.5, 1.2, width) + random.normal(size=(n, 2)) @ programmes(2, 0.15)
    if kind == "donors":
        levels += programmes(4, 0.8)[donor]
    elif kind == "trajectory":
        time, peaks = random.random((n, 1)), np.linspace(0, 1, 2 + seed % 4)
        levels += np.exp(-(((time - peaks) * len(peaks) / 1.3) ** 2)) @ programmes(len(peaks), 1.2)
    else:
        truth = np.where(np.arange(n) < n // 100, 3, np.arange(n) % 3)
        levels += programmes(4, 1.2)[truth]
    counts = random.poisson(np.exp(levels) * random.lognormal(0, 0.3, (n, 1)))
    obs = pd.DataFrame({"donor": donor, "truth": truth}).astype(str).rename("c{:05d}".format)
    return AnnData(sparse.csr_matrix(counts, dtype=np.float32), obs)
