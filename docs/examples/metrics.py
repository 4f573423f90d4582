"""ROC-AUC and Spearman's correlation, from ranks."""

import numpy as np

import argsortd


def roc_auc(labels, scores):
    """The Mann-Whitney U statistic over the number of pairs. Ranks count from 0."""
    ranks = argsortd.rank(scores, ties="average", missing="keep")
    if np.isnan(ranks).any():
        raise ValueError("a score is NaN")
    hits = ranks[np.asarray(labels, bool)]
    return (hits.mean() - (len(hits) - 1) / 2) / (len(ranks) - len(hits))


def spearman(x, y):
    """Pearson's correlation of the ranks. It is NaN if any value is."""
    ranks = [argsortd.rank(each, ties="average", missing="keep") for each in (x, y)]
    return np.corrcoef(ranks)[0, 1]


if __name__ == "__main__":
    scores = np.array([0.1, 0.4, 0.4, 0.8, 0.7, 0.2])
    clicks = np.array([0, 0, 3, 5, 0, 1])
    print(f"ROC-AUC {roc_auc(clicks > 0, scores):.4f}")
    print(f"Spearman {spearman(scores, clicks):.4f}")
