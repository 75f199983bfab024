"""Writes results.csv, a made-up study, and reference.json, what SciPy and scikit-learn say of it.

Run it in this folder, with numpy, pandas, scipy and scikit-learn installed.
"""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.cluster.hierarchy import linkage
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

FACTORS = ["algorithm", "population", "mutation"]


def make_table() -> pd.DataFrame:
    """Unequal groups, ties, an interaction, and one value with few rows."""
    random = np.random.default_rng(7)
    rows = []
    for _ in range(90):
        algorithm = random.choice(["greedy", "genetic", "random"], p=[0.5, 0.3, 0.2])
        population, mutation = random.choice([20, 50, 100]), random.choice(["swap", "move"])
        ce = {"greedy": 0.8, "genetic": 0.82, "random": 0.7}[algorithm] + random.normal(0, 0.015)
        ce += population / (1000 if algorithm == "genetic" else 4000)
        rows.append((algorithm, population, mutation, round(ce, 3), round(population * random.uniform(0.01, 0.02), 3)))
    return pd.DataFrame(rows, columns=[*FACTORS, "ce", "seconds"])


def significance(result: tuple[float, float]) -> dict[str, float]:
    return {"statistic": result[0], "p": result[1]}


def pairs(groups: list[pd.Series]) -> list[dict[str, float]]:
    found = []
    for x, y in itertools.combinations(groups, 2):
        u, p = stats.mannwhitneyu(x, y)
        found.append({"u": u, "p": p, "a12": np.mean([(a > b) + (a == b) / 2 for a in x for b in y])})
    ascending = sorted(pair["p"] for pair in found)
    for pair in found:
        pair["p_holm"] = min(1, max(p * (len(found) - rank) for rank, p in enumerate(ascending) if p <= pair["p"]))
    return found


def factorial(table: pd.DataFrame) -> list[dict[str, float]]:
    """Type II sums of squares, from the residuals of nested least-squares fits."""
    terms = [term for size in (1, 2) for term in itertools.combinations(FACTORS, size)]

    def fit(model: list[tuple[str, ...]]) -> tuple[float, int]:
        x = np.hstack([pd.get_dummies(table.groupby(list(term)).ngroup(), dtype=float) for term in model])
        coefficients, _, rank, _ = np.linalg.lstsq(x, table.ce, rcond=1e-10)
        return float(((table.ce - x @ coefficients) ** 2).sum()), int(rank)

    residual, rank = fit(terms)
    found = []
    for term in terms:
        others = [other for other in terms if not set(term) <= set(other)]
        (without, smaller), (within, larger) = fit(others), fit([*others, term])
        f = (without - within) / (larger - smaller) / (residual / (len(table) - rank))
        p = stats.f.sf(f, larger - smaller, len(table) - rank)
        found.append({"sum_of_squares": without - within, "freedom": larger - smaller, **significance((f, p))})
    return found


def main() -> None:
    table = make_table()
    table.to_csv("results.csv", index=False)
    groups = {name: [g for _, g in table.groupby(name, sort=name == "population").ce] for name in FACTORS}
    x = pd.get_dummies(table[FACTORS], dtype=float)
    tree = DecisionTreeRegressor(max_depth=3, random_state=0).fit(x, table.ce)
    forest = RandomForestRegressor(500, random_state=0).fit(x, table.ce)
    quantiles = [np.quantile(group, np.arange(0.05, 1, 0.1)) for name in FACTORS for group in groups[name]]
    exact = {
        "anova": {name: significance(stats.f_oneway(*groups[name])) for name in FACTORS},
        "kruskal_wallis": {name: significance(stats.kruskal(*groups[name])) for name in FACTORS},
        "spearman": {"population": significance(stats.spearmanr(table.population, table.ce))},
        "pairwise": {name: pairs(groups[name]) for name in FACTORS},
        "values": {
            name: [
                dict(zip(["correlation", "p"], stats.pointbiserialr(table.index.isin(group.index), table.ce)))
                | {"mean": group.mean(), "median": group.median()}
                for group in groups[name]
            ]
            for name in FACTORS
        },
        "factorial_anova": {"terms": factorial(table)},
        "clusters": {"merges": [{"distance": row[2] / 10**0.5} for row in linkage(quantiles, "average")]},
    }
    importance = {name: forest.feature_importances_[x.columns.str.startswith(name)].sum() for name in FACTORS}
    reference = {"exact": exact, "tree_means": sorted(tree.tree_.value.ravel()), "importance": importance}
    Path("reference.json").write_text(json.dumps(reference, indent=1) + "\n")


main()
