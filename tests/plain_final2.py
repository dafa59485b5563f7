"""FINAL-2 from its model card, on whole tables, with none of the product's code. Tables are (pixel, feature)."""

import lightgbm
import numpy as np
import xgboost

CLASSES = 4
LIGHTGBM = {
    "objective": "multiclass",
    "num_class": CLASSES,
    "learning_rate": 0.06,
    "num_leaves": 31,
    "min_child_samples": 80,
    "subsample": 0.8,
    "subsample_freq": 1,
    "colsample_bytree": 0.6,
    "reg_alpha": 0.5,
    "reg_lambda": 5.0,
    "seed": 42,
    # These change which columns a seed draws, not the method.
    "feature_pre_filter": False,
    "enable_bundle": False,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}
XGBOOST = {
    "objective": "multi:softprob",
    "num_class": CLASSES,
    "max_depth": 6,
    "learning_rate": 0.05,
    "subsample": 0.8,
    "colsample_bytree": 0.8,
    "base_score": 0.0,
    "seed": 42,
    "nthread": 1,
}


def balanced(classes):
    return len(classes) / CLASSES / np.bincount(classes)[classes]


def normalised(values):
    return values / values.sum(axis=1, keepdims=True)


def zero_shot(source, source_classes, city, rounds):
    data = xgboost.DMatrix(source, source_classes, weight=balanced(source_classes), nthread=1)
    return xgboost.train(XGBOOST, data, rounds).predict(xgboost.DMatrix(city, nthread=1))


def refitted(source, source_classes, shots, shot_classes, city, rounds):
    alone = lightgbm.train(LIGHTGBM, lightgbm.Dataset(source, source_classes, weight=balanced(source_classes)), rounds)
    best = np.sort(np.argsort(-alone.feature_importance("gain"), kind="stable")[:120])

    def as_target(table):
        return np.hstack([table, 0 * table[:, best], table[:, best]])

    as_source = np.hstack([source, source[:, best], 0 * source[:, best]])
    classes = np.concatenate([source_classes, shot_classes])
    weights = np.repeat([1, 30], [len(source), len(shots)]) * balanced(classes)
    data = lightgbm.Dataset(np.vstack([as_source, as_target(shots)]), classes, weight=weights)
    return lightgbm.train(LIGHTGBM, data, rounds).predict(as_target(city), num_threads=1)


def combined(anchor, refit, shots_per_class):
    weight = 10 / (shots_per_class + 10)
    return normalised(np.exp(weight * np.log(anchor) + (1 - weight) * np.log(refit)))


def smoothed(probabilities, rows, cols):
    near = np.hypot(rows[:, None] - rows, cols[:, None] - cols) <= 6
    return 0.5 * probabilities + 0.5 * normalised(near) @ probabilities


def adjusted(probabilities, source_classes):
    prior = np.bincount(source_classes) / len(source_classes)
    return normalised(probabilities / prior**0.5)


def plug_in(probabilities):
    """The classes with the best expected macro F1."""
    mass = probabilities.sum(axis=0)

    def expected_f1_and_counts(classes):
        assigned = np.eye(CLASSES)[classes]
        counts = assigned.sum(axis=0)
        return np.array([2 * (probabilities * assigned).sum(axis=0) / (mass + counts), counts])

    tried = [probabilities.argmax(axis=1)]
    state = expected_f1_and_counts(tried[0])
    for _ in range(30):
        f1, counts = state
        tried.append(((2 * probabilities - f1) / (mass + counts)).argmax(axis=1))
        state += 0.3 * (expected_f1_and_counts(tried[-1]) - state)
    return max(tried, key=lambda classes: expected_f1_and_counts(classes)[0].mean())
