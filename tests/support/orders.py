"""Right answers, worked out without the product."""

import numpy as np


def stable_order(keys, order="asc", nan="last"):
    """Along the last axis."""
    missing = keys != keys
    ranks = np.unique(np.where(missing, np.zeros_like(keys), keys), return_inverse=True)[1]
    ranks = np.where(missing, 0, ranks.reshape(keys.shape) * (1 if order == "asc" else -1))
    return np.lexsort([ranks, missing == (nan == "last")])


def is_stable_order(keys, indices):
    """In linear time, for ascending keys with no NaN."""
    indices = indices.reshape(keys.shape)
    ordered = np.take_along_axis(keys, indices, -1) if keys.ndim > 1 else keys[indices]
    before, after = ordered[..., :-1], ordered[..., 1:]
    return bool(
        ((before < after) | ((before == after) & (indices[..., :-1] < indices[..., 1:]))).all()
    )


def tricky_keys(dtype, shape, seed=0):
    """Any bit pattern, with many ties and the type's extremes."""
    rng, dtype, count = np.random.default_rng(seed), np.dtype(dtype), int(np.prod(shape))
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    keys = np.frombuffer(rng.bytes(count * dtype.itemsize), dtype).copy()
    if dtype.kind == "f":
        edges = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, np.finfo(dtype).smallest_subnormal]
    else:
        edges = [np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1]
    chosen = rng.random(count) < 0.3
    keys[chosen] = rng.choice(np.array(edges, dtype), chosen.sum())
    return keys.reshape(shape)
