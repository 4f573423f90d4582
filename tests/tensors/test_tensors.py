"""torch's tensors, against torch's own stable sort. `make test-tensors` runs these."""

import pytest
import torch
import torch._lazy.ts_backend

import argsortd
from support.daemon import Daemon

DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def client():
    with Daemon("--engine", "cpu") as daemon:
        yield argsortd.Client(daemon.url)


def make(dtype, *shape):
    keys = torch.randn(shape, generator=torch.Generator().manual_seed(0)).mul(4).round().div(2)
    return keys.to(getattr(torch, dtype))


def assert_same(result, right):
    torch.testing.assert_close(result, right, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("shape", [(5, 7, 33), (300, 1000), (0, 3)])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_along_every_axis(client, dtype, shape):
    keys = make(dtype, *shape).transpose(0, 1)
    for axis in range(keys.ndim):
        for order in ("asc", "desc"):
            values, indices = keys.sort(dim=axis, descending=order == "desc", stable=True)
            assert_same(client.argsort(keys, axis=axis, order=order), indices)
            assert_same(client.sort(keys, axis=axis, order=order), values)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_nans_are_last(client, dtype):
    keys = make(dtype, 100)
    keys[::7] = torch.nan
    assert_same(client.argsort(keys), keys.argsort(stable=True))


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float32"])
def test_topk_gives_indices_that_gather_takes(client, dtype):
    keys = make(dtype, 8, 500)
    values, indices = client.topk(keys, 5, return_indices=True)
    assert values.dtype == keys.dtype
    assert_same(values.float(), keys.float().topk(5).values)
    assert_same(keys.float().gather(-1, indices), values.float())
    assert client.argsort(keys, index_dtype=torch.int32).dtype == torch.int32


def test_ranks_distinct_keys_and_quantiles(client):
    keys = make("float64", 200)
    assert_same(client.rank(keys), keys.argsort(stable=True).argsort())
    assert_same(client.unique(keys, return_counts=True), keys.unique(return_counts=True))
    fractions = torch.tensor([0.25, 0.5], dtype=torch.float64)
    assert_same(client.quantile(keys, [0.25, 0.5]), keys.quantile(fractions))


def test_gradients_pass_through_sorted_values(client):
    keys = torch.tensor([1.0, 3, 2], requires_grad=True)
    client.topk(keys, 2).sum().backward()
    assert keys.grad.tolist() == [0, 1, 1]


def test_results_return_to_the_tensors_device(client):
    """With no GPU, torch's lazy device is the other device."""
    torch._lazy.ts_backend.init()
    keys = make("float32", 4, 9)
    far = keys.to("cuda" if torch.cuda.is_available() else "lazy")
    values, indices = client.topk(far, 9, order="asc", return_indices=True)
    assert values.device == indices.device == far.device
    assert_same((values.cpu(), indices.cpu()), tuple(keys.sort(stable=True)))


@pytest.mark.parametrize("keys", [torch.empty(3, device="meta"), torch.eye(3).to_sparse()])
def test_a_tensor_with_no_plain_values(client, keys):
    with pytest.raises(argsortd.DataError, match="cannot be read"):
        client.sort(keys)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "int16"])
def test_searches_windows_and_weights(client, dtype):
    keys, values = make(dtype, 3, 50), make("float64", 3, 7)
    for own in keys, keys[0]:
        right = torch.searchsorted(own.double().sort().values, values)
        assert_same(client.searchsorted(own, values), right)
    medians = keys.double().unfold(-1, 5, 1).median(-1).values
    assert_same(client.quantile(keys, 0.5, window=5)[:, 4:], medians)
    found = client.quantile(keys, 0.5, weights=torch.ones(3, 50))
    assert_same(found.double(), keys.double().median(-1).values)
    assert_same(client.asof(keys[0], keys[0]), keys[0])
    with pytest.raises(argsortd.DataError, match="no nulls"):
        client.asof(torch.tensor([-99]), keys[0])
