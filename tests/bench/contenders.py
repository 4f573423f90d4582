"""The product and its peers. Each runs a case and gives its median time with its answer."""

import ctypes
import json
import time
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_void_p
from dataclasses import dataclass
from itertools import count

import numpy as np

NO_LIMIT = 2**32 - 1
# Only numpy cannot be told at run time, so the others follow it: see NPY_DISABLE_CPU_FEATURES.
ALLOWS_AVX512 = bool(
    {"X86_V4", "AVX512_SKX"} & set(np.show_config("dicts")["SIMD Extensions"]["found"])
)


@dataclass
class Run:
    seconds: float
    answer: np.ndarray
    stable: bool = True
    device_bytes: int = 0


def median_after_warm_up(seconds):
    return float(np.median(seconds[max(1, len(seconds) // 4) :]))


def time_calls(call, repeats):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = call()
        seconds.append(time.perf_counter() - start)
    return median_after_warm_up(seconds), answer


def empty_answer(case, keys, offsets):
    size = (len(offsets) - 1) * case.limit if case.limit else len(keys)
    return np.empty(size, keys.dtype if case.wants_keys else np.uint32)


class Product:
    ON_DEVICE, HOST_TO_HOST, STAGED, ON_CPU = range(4)

    class Trial(ctypes.Structure):
        _fields_ = (
            *[("dtype", c_char_p), ("keys", c_void_p), ("offsets", c_void_p)],
            *[(name, c_size_t) for name in ("rows", "limit", "threads", "repeats")],
            *[("mode", c_int), ("wants_keys", c_int), ("results", c_void_p)],
            *[("seconds", c_void_p), ("device_bytes", c_size_t)],
        )

    def __init__(self, path, device=None):
        self.library = library = ctypes.CDLL(str(path))
        library.harness_time.restype = c_bool
        for function in ("open", "error", "instructions", "kernel"):
            getattr(library, f"harness_{function}").restype = c_char_p
        name = library.harness_open(device and device.encode(), f"{path}.cache".encode())
        self.device = name and name.decode()
        self.cores = library.harness_cores()
        self.instructions = library.harness_instructions(ALLOWS_AVX512).decode()

    @property
    def error(self):
        return self.library.harness_error().decode()

    def kernels(self):
        """Each one's name, threads and items, with its driver's statistics."""
        for number in count():
            if not (text := self.library.harness_kernel(c_size_t(number))):
                return
            yield json.loads(text)

    def run(self, case, mode, repeats):
        keys, offsets = case.keys(), case.offsets()
        answer, seconds = empty_answer(case, keys, offsets), np.empty(repeats)
        trial = self.Trial(
            *(case.dtype.encode(), keys.ctypes.data, offsets.ctypes.data, len(offsets) - 1),
            *(case.limit or NO_LIMIT, case.threads, repeats, mode, case.wants_keys),
            *(answer.ctypes.data, seconds.ctypes.data),
        )
        if not self.library.harness_time(ctypes.byref(trial)):
            raise RuntimeError(self.error)
        return Run(median_after_warm_up(seconds), answer, device_bytes=trial.device_bytes)


class Cub:
    SEGMENTED, SEGMENTED_RADIX, RADIX, FITTED_MERGE, FITTED_RADIX = range(5)

    class Trial(ctypes.Structure):
        _fields_ = (
            *[("keys", c_void_p), ("offsets", c_void_p)],
            *[(name, c_int) for name in ("rows", "key_size", "is_float")],
            *[(name, c_int) for name in ("wants_keys", "method", "repeats")],
            *[("results", c_void_p), ("seconds", c_void_p)],
        )

    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))
        if not self.library.cub_available():
            raise OSError("there is no CUDA device")

    def run(self, case, method, repeats):
        keys, offsets = case.keys(), case.offsets()
        answer, seconds = empty_answer(case, keys, offsets), np.empty(repeats)
        trial = self.Trial(
            *(keys.ctypes.data, offsets.ctypes.data, len(offsets) - 1, keys.itemsize),
            keys.dtype.kind == "f",
            *(case.wants_keys, method, repeats, answer.ctypes.data, seconds.ctypes.data),
        )
        if code := self.library.cub_run(ctypes.byref(trial)):
            raise RuntimeError(f"CUDA error {code}")
        return Run(median_after_warm_up(seconds), answer)

    def general(self, case, repeats):
        one_row = case.length == case.total
        methods = [self.RADIX] if one_row else [self.SEGMENTED, self.SEGMENTED_RADIX]
        return [] if case.limit else [self.run(case, method, repeats) for method in methods]

    def fitted(self, case, repeats):
        merge, radix = self.FITTED_MERGE, self.FITTED_RADIX
        methods = {32: [merge], 256: [merge, radix], 1024: [radix], 4096: [radix]}
        if case.limit or case.wants_keys:
            return []
        return [self.run(case, method, repeats) for method in methods.get(case.length, [])]


class Vqsort:
    class Trial(ctypes.Structure):
        _fields_ = (
            ("keys", c_void_p),
            *[(name, c_int) for name in ("rows", "length", "key_size", "is_float")],
            *[(name, c_int) for name in ("wants_keys", "repeats")],
            *[("results", c_void_p), ("seconds", c_void_p)],
        )

    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))
        if not ALLOWS_AVX512:
            self.library.vqsort_stop_at_avx2()

    def run(self, case, repeats):
        keys, offsets = case.keys(), case.offsets()
        answer, seconds = empty_answer(case, keys, offsets), np.empty(repeats)
        trial = self.Trial(
            *(keys.ctypes.data, len(offsets) - 1, case.length, keys.itemsize),
            keys.dtype.kind == "f",
            *(case.wants_keys, repeats, answer.ctypes.data, seconds.ctypes.data),
        )
        self.library.vqsort_run(ctypes.byref(trial))
        return Run(median_after_warm_up(seconds), answer, stable=False)


class Torch:
    def __init__(self):
        import torch

        if not torch.cuda.is_available():
            raise OSError("torch sees no GPU")
        self.torch = torch

    def order(self, case):
        """The stable order, for checking by."""
        torch, offsets = self.torch, self.torch.from_numpy(case.offsets().astype(int)).cuda()
        order = torch.from_numpy(case.keys()).cuda().argsort(stable=True)
        rows = torch.repeat_interleave(offsets.diff())
        order = order[rows[order].argsort(stable=True)]
        return (order - offsets[rows]).int().cpu().numpy().view(np.uint32)

    def on_device(self, case, repeats):
        torch, seconds = self.torch, []
        keys = torch.from_numpy(case.keys()).cuda().view(-1, case.length).squeeze(0)
        for _ in range(repeats):
            start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            start.record()
            pair = keys.topk(case.limit, largest=False) if case.limit else keys.sort(stable=True)
            stop.record()
            stop.synchronize()
            seconds.append(start.elapsed_time(stop) / 1e3)
        answer = (pair.values if case.wants_keys else pair.indices.int()).cpu().numpy().ravel()
        return Run(median_after_warm_up(seconds), answer, stable=not case.limit)

    def host_to_host(self, case, repeats):
        torch = self.torch
        keys = torch.from_numpy(case.keys()).view(-1, case.length).squeeze(0).pin_memory()
        answer = torch.empty(keys.shape, dtype=torch.int32).pin_memory()

        def call():
            order = keys.cuda(non_blocking=True).argsort(stable=True).int()
            answer.copy_(order, non_blocking=True)
            torch.cuda.synchronize()

        return Run(time_calls(call, repeats)[0], answer.numpy().ravel())


def numpy_order(case):
    keys, offsets = case.keys(), case.offsets()
    if case.length:
        return np.argsort(keys.reshape(-1, case.length), kind="stable").ravel()
    return np.concatenate([np.argsort(row, kind="stable") for row in np.split(keys, offsets[1:-1])])


def numpy_default(case, repeats):
    keys = case.keys().reshape(-1, case.length)
    rows = np.empty_like(keys)  # which is warm after the first call

    def head():
        chosen = np.argpartition(keys, case.limit - 1)[:, : case.limit]
        return np.take_along_axis(chosen, np.take_along_axis(keys, chosen, 1).argsort(), 1)

    def sort():
        rows[:] = keys
        rows.sort()
        return rows

    call = head if case.limit else sort if case.wants_keys else keys.argsort
    seconds, answer = time_calls(call, repeats)
    return Run(seconds, answer.ravel(), stable=False)
