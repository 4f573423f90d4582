"""The examples of docs/recipes.md"""

import os
import re
import subprocess
import sys
from runpy import run_path

import numpy as np
import pytest

import argsortd
from support.daemon import ROOT

pytestmark = pytest.mark.client

EXAMPLES = ROOT / "docs/examples"


def output_of(daemon, *command):
    env = {**os.environ, "PYTHONPATH": str(ROOT / "api/python"), "ARGSORTD_URL": daemon.url}
    return subprocess.check_output(command, cwd=EXAMPLES, env=env, text=True, timeout=300)


def auc_by_pairs(labels, scores):
    return (np.sign(scores[labels, None] - scores[~labels]).mean() + 1) / 2


def spearman_by_pairs(x, y):
    a, b = (np.sign(each[:, None] - each).sum(1) for each in (x, y))  # twice the centred ranks
    return a @ b / np.sqrt(float(a @ a) * float(b @ b))


@pytest.mark.parametrize("command", ["go run raw.go", "node sort.mjs"])
def test_a_raw_call(cpu, command):
    expected = np.argsort([[3, 1, 2], [0.5, np.nan, -1]], kind="stable")
    printed = re.findall(r"\d+", output_of(cpu, *command.split()))
    assert list(map(int, printed)) == expected.ravel().tolist()


def test_the_statistics_that_are_printed(cpu):
    scores, clicks = np.array([0.1, 0.4, 0.4, 0.8, 0.7, 0.2]), np.array([0, 0, 3, 5, 0, 1])
    assert output_of(cpu, sys.executable, "metrics.py") == (
        f"ROC-AUC {auc_by_pairs(clicks > 0, scores):.4f}\n"
        f"Spearman {spearman_by_pairs(scores, clicks):.4f}\n"
    )


def test_the_statistics_with_many_ties_and_with_a_nan(cpu, monkeypatch):
    monkeypatch.setattr(argsortd, "rank", argsortd.Client(cpu.url).rank)
    example, rng = run_path(EXAMPLES / "metrics.py"), np.random.default_rng(0)
    x = rng.standard_normal(1000).round(1)
    y = (x + rng.standard_normal(1000)).round()
    assert example["roc_auc"](y > 0, x) == pytest.approx(auc_by_pairs(y > 0, x))
    assert example["spearman"](x, y) == pytest.approx(spearman_by_pairs(x, y))

    x[7] = np.nan
    assert np.isnan(example["spearman"](x, y))
    with pytest.raises(ValueError, match="NaN"):
        example["roc_auc"](y > 0, x)
