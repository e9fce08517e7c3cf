"""The data of the two built-in examples, written out as ordinary files."""

from pathlib import Path

import numpy as np
import pandas as pd

_SHARES = {"A": 0.56, "B": 0.24, "C": 0.20}
_HAZARD_RATIO_OF_C = 3.5
# Each layer's prefix, its features for each subtype or gradient, and its other features.
_LAYERS = {"rna": ("GENE", 20, 300), "methylation": ("CPG", 10, 150), "protein": ("PROT", 6, 60)}


def simulated_cohort(
    seed: int = 0, n: int = 180, prefix: str = "SIM"
) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    """Return the layers and the clinical table of an invented cohort.

    A feature called `DRIVER_B_...` is raised in subtype B. Subtype A is one group, but its tumours
    vary in how fast they grow (`GROWTH_...`), which invites a split that does not hold. All vary in
    their stroma, and the plate shifts every feature a little. C dies sooner, and mostly has `MUT1`.
    """
    random, biology = np.random.default_rng([seed, 1]), np.random.default_rng(0)
    subtype = random.choice(list(_SHARES), n, p=list(_SHARES.values()))
    patients = pd.Index([f"{prefix}-{number:03d}" for number in range(1, n + 1)], name="sample_id")
    plate = random.integers(3, size=n)
    programmes = {
        f"DRIVER_{name}": (subtype == name) * random.normal(1, 0.2, n) for name in _SHARES
    }
    programmes["GROWTH"] = random.normal(0, 1, n) * np.where(subtype == "A", 2, 0.25)
    programmes["STROMA"] = random.normal(0, 0.45, n)

    def layer(kind: str, each: int, n_others: int) -> pd.DataFrame:
        names = [f"{name}_{kind}{at}" for name in programmes for at in range(1, each + 1)]
        signal = np.repeat(np.transpose(list(programmes.values())), each, 1) * biology.uniform(
            0.9, 1.9, len(names)
        )
        names += [f"{kind}{number:03d}" for number in range(1, n_others + 1)]
        values = (
            random.normal(size=(n, len(names))) + random.normal(0, 0.15, (3, len(names)))[plate]
        )
        values[:, : signal.shape[1]] += signal
        return pd.DataFrame(values, patients, names)

    rna, methylation, protein = (layer(*sizes) for sizes in _LAYERS.values())
    abundance = 2 ** (0.7 * rna + biology.uniform(5, 10, rna.shape[1])) * random.lognormal(
        1.5, 0.4, (n, 1)
    )
    rates = np.tile(biology.uniform(0.04, 0.2, 14), (n, 1))
    rates[subtype == "C", 0], rates[subtype == "B", 1] = 0.75, 0.55
    layers = {
        "rna": pd.DataFrame(random.poisson(abundance), patients, rna.columns),
        "methylation": (1 / (1 + np.exp(1 - 0.6 * methylation))).round(4).iloc[:-4],
        "protein": protein.mask(random.random(protein.shape) < 0.03).round(4).iloc[n // 8 :],
        "mutations": pd.DataFrame(
            (random.random(rates.shape) < rates) * 1, patients, [f"MUT{at}" for at in range(1, 15)]
        ),
    }
    death = random.exponential(2400 / np.where(subtype == "C", _HAZARD_RATIO_OF_C, 1))
    follow_up = random.uniform(400, 3000, n)
    stage = np.clip(random.normal(1.2 + 0.7 * (subtype == "C"), 0.9).round(), 0, 3).astype(int)
    clinical = {
        "subtype": subtype,
        "stage": np.array(["I", "II", "III", "IV"])[stage],
        "age": random.normal(61, 10, n).round(),
        "sex": random.choice(["female", "male"], n),
        "plate": [f"plate {number + 1}" for number in plate],
        "time": np.ceil(np.minimum(death, follow_up)),
        "event": (death <= follow_up).astype(int),
    }
    return layers, pd.DataFrame(clinical, index=patients)


def write_example(name: str, folder: Path) -> None:
    if name == "pbmc":
        import scanpy

        scanpy.datasets.pbmc68k_reduced().write_h5ad(folder / "pbmc68k_reduced.h5ad")
        return
    (layers, clinical), (second, second_clinical) = (
        simulated_cohort(),
        simulated_cohort(1, 120, "VAL"),
    )
    tables = layers | {
        "clinical": clinical,
        "second_rna": second["rna"],
        "second_clinical": second_clinical,
    }
    for stem, frame in tables.items():
        frame.to_csv(folder / f"{stem}.csv")
    genes, random = layers["rna"].columns, np.random.default_rng(0)
    others = genes[genes.str.startswith("GENE")]
    sets = {f"DECOY_{at}": list(random.choice(others, 20, replace=False)) for at in range(1, 16)}
    sets["PLANTED_IN_C"] = [*genes[genes.str.startswith("DRIVER_C")], *others[:5]]
    lines = ("\t".join([title, "simulated", *members]) + "\n" for title, members in sets.items())
    (folder / "pathways.gmt").write_text("".join(lines), encoding="utf-8")
