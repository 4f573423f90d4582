"""Times both engines beside CUB, torch, numpy and vqsort, and checks every answer."""

import argparse
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import occupancy
from cases import RAGGED, TINY_ROW, all_cases
from contenders import Cub, Product, Torch, Vqsort, numpy_default, numpy_order
from report import Report, Result

GPU_SECTIONS = ["kernels", "device", "long", "ties", "patterns", "cliffs", "host"]
CPU_SECTIONS = ["cpu", "keys"]
GPU_REPEATS, CPU_TURNS = 12, 7


class Bench:
    def __init__(self, product, cub, torch, vqsort):
        self.product, self.cub, self.torch, self.vqsort = product, cub, torch, vqsort
        self.order = self.right_for = None
        self.own_speed = cache(self.own_speed)

    def is_right(self, case, run):
        if self.right_for != replace(case, threads=1):
            self.right_for = replace(case, threads=1)
            self.order = self.torch.order(case) if self.torch else numpy_order(case)
        if run.stable and not case.limit and not case.wants_keys:
            return np.array_equal(run.answer, self.order)
        keys = case.keys().reshape(-1, case.length)
        order = self.order.reshape(keys.shape)[:, : case.limit]
        answer = run.answer.reshape(order.shape)
        if run.stable and not case.wants_keys:
            return np.array_equal(answer, order)
        got = answer if case.wants_keys else np.take_along_axis(keys, answer, 1)
        return np.array_equal(got, np.take_along_axis(keys, order, 1))

    def speed(self, case, *runs):
        """Gkeys/s of the fastest run."""
        if not all(self.is_right(case, run) for run in runs):
            raise SystemExit(f"WRONG ANSWER: {case}")
        return len(case.keys()) / min(run.seconds for run in runs) / 1e9

    def own_speed(self, case):
        return self.speed(case, self.product.run(case, Product.ON_DEVICE, GPU_REPEATS))

    def cub_speeds(self, case):
        runs = self.cub and self.cub.general(case, GPU_REPEATS)
        return {"CUB": self.speed(case, *runs)} if runs else {}

    def device(self, case):
        peers, others = self.cub_speeds(case), {}
        if self.cub and (runs := self.cub.fitted(case, GPU_REPEATS)):
            others["hand-fitted CUB"] = self.speed(case, *runs)
        if self.torch and case.length != RAGGED:
            peers["torch"] = self.speed(case, self.torch.on_device(case, GPU_REPEATS))
        return self.own_speed(case), peers, others

    long = device

    def ties(self, case):
        ours, uniform, cub = self.patterns(case)
        return ours, cub, uniform

    def patterns(self, case):
        ours, cub = self.own_speed(case), self.cub_speeds(case)
        return ours, {"uniform": self.own_speed(replace(case, pattern="uniform"))}, cub

    def cliffs(self, case):
        full = self.own_speed(replace(case, length=case.length - 1))
        return self.own_speed(case), {"one key shorter": full}, {}

    def host(self, case):
        run, peers, others = self.product.run(case, Product.HOST_TO_HOST, GPU_REPEATS), {}, {}
        if self.torch:
            peers["torch, pinned"] = self.speed(case, self.torch.host_to_host(case, GPU_REPEATS))
        others["staged"] = self.speed(case, self.product.run(case, Product.STAGED, GPU_REPEATS))
        if run.device_bytes:
            others["device bytes a key"] = run.device_bytes / case.total
        return self.speed(case, run), peers, others

    def cpu(self, case):
        def ours(case, repeats):
            return self.product.run(case, Product.ON_CPU, repeats)

        trials = {"argsortd": (ours, case)}
        if case.length <= TINY_ROW:
            trials[f"rows of {2 * TINY_ROW}"] = ours, replace(case, length=2 * TINY_ROW)
        else:
            trials["numpy"] = numpy_default, case
            if self.vqsort and not case.limit and np.dtype(case.dtype).itemsize >= 4:
                trials["vqsort"] = self.vqsort.run, case
        # They take turns, as the speed of a shared core drifts.
        turns = [
            [self.speed(each, run(each, 2)) for run, each in trials.values()]
            for _ in range(CPU_TURNS if case.total <= 2**22 else 3)
        ]
        speeds = dict(zip(trials, np.median(turns, 0).tolist(), strict=True))
        return speeds.pop("argsortd"), speeds, {}

    keys = cpu


def find_peer(report, name, make):
    try:
        return make()
    except (ImportError, OSError) as error:
        report.say(f"Skipping {name}: {error}")


def main():
    sections = GPU_SECTIONS + CPU_SECTIONS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sections", nargs="+", choices=sections, default=sections)
    parser.add_argument("--device", help="as the daemon's; a software device runs only if named")
    parser.add_argument("--shrink", type=int, default=0, help="halve the keys this many times")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--out", type=Path, default=Path("build/bench"))
    options = parser.parse_args()

    product = Product(options.build / "libharness.so", options.device)
    cpu = f"{product.cores} cores, {product.instructions}"
    report = Report(options.out / "kernels", device=product.device, cpu=cpu, numpy=np.__version__)
    if not product.device:
        report.say(f"Skipping the GPU sections: {product.error}")
    for kernel in product.kernels() if "kernels" in options.sections else ():
        report.say(occupancy.describe(kernel))
    cub = find_peer(report, "CUB", lambda: Cub(options.build / "libcub.so"))
    vqsort = find_peer(report, "vqsort", lambda: Vqsort(options.build / "libvqsort.so"))
    bench = Bench(product, cub, find_peer(report, "torch", Torch), vqsort)
    for case in all_cases():
        if case.section in options.sections and (product.device or case.section in CPU_SECTIONS):
            case = case.shrunk(options.shrink)
            ours, peers, others = getattr(bench, case.section)(case)
            report.add(Result(case.section, case.name, "Gkeys/s", ours, peers, case.target, others))
    report.save()


if __name__ == "__main__":
    main()
