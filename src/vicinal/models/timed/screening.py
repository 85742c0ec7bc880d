"""Choosing, among hundreds of derived attributes, the few that are worth a model's time."""

import numpy as np

from vicinal import runtime

_ROUNDS, _MOST_OUTPUTS = 60, 6


def most_telling(table: np.ndarray, targets: np.ndarray, count: int) -> np.ndarray:
    """Return the sorted positions of up to `count` columns, by their gain in a quick boosted model.

    Each tree may choose from few columns, so near copies of a good one gain too. NaN is a gap.
    """
    import lightgbm

    parameters = {
        "objective": "regression", "learning_rate": 0.15, "num_leaves": 8, "feature_fraction": 0.15,
        "min_data_in_leaf": int(np.clip(len(table) // 20, 1, 20)), "min_data_in_bin": 1, "max_bin": 15,
        "bin_construct_sample_cnt": 3000, "feature_pre_filter": False, "deterministic": True,
        "force_col_wise": True, "num_threads": runtime.threads(), "verbosity": -1,
    }  # fmt: skip
    outputs = np.argsort(-targets.var(axis=0), kind="stable")[:_MOST_OUTPUTS]
    data, gains = lightgbm.Dataset(table, params=parameters, free_raw_data=False), np.zeros(table.shape[1])
    for output in outputs:
        runtime.checkpoint()
        booster = lightgbm.Booster(parameters, data.set_label(targets[:, output].copy()))
        for _ in range(max(_ROUNDS // len(outputs), _ROUNDS // 3)):
            booster.update()
        gains += booster.feature_importance("gain")
    best = np.argsort(-gains, kind="stable")[:count]
    return np.sort(best[gains[best] > 0])
