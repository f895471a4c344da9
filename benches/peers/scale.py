"""Large inputs, each beside a tenth of itself."""

import json
import random
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import Bench, Figure, Timed

SIZES = {"prompt_tokens": {"lognormal": {"median": 800, "p95": 3000}}, "max_tokens": 300}


def steady(rate: float, length: str) -> dict[str, object]:
    return {"stages": [{"steady": {"rate": f"{rate}/s", "for": length}}], **SIZES}


def scenario(
    bench: Bench, workload: dict[str, object], strategy: object, tpm: int, deployments: int = 1
) -> Path:
    whole = {
        "drain": "1000d",
        "deployments": {f"d{n}": {"standard": {"tpm": tpm}} for n in range(deployments)},
        "workloads": {"load": workload},
        "strategies": {"it": strategy},
    }
    return bench.write("scale.yaml", json.dumps(whole))


def tenfold(
    name: str, large: int, run: Callable[[int], Timed], at_most: float | None = None
) -> Iterator[Figure]:
    small, big = run(large // 10), run(large)
    yield Figure(name, big.seconds, "s")
    yield Figure("  memory", big.peak_megabytes, "MB")
    yield Figure("  time over a tenth of it", big.seconds / small.seconds, "x", at_most=at_most)


def inputs(bench: Bench) -> Iterator[Figure]:
    def trace(rows: int) -> Timed:
        draw = random.Random(1).randrange
        with (bench.scratch / "rows.csv").open("w") as file:
            file.write("timestamp,prompt_tokens,output_tokens\n")
            file.writelines(f"{n / 20},{draw(4000)},{draw(400)}\n" for n in range(rows))
        workload: dict[str, object] = {"trace": {"file": "rows.csv"}}
        return bench.throttlelab("run", scenario(bench, workload, "openai-python", 2_500_000))

    def clients(count: int) -> Timed:
        workload = steady(count / 10, "10m") | {"clients": count}
        return bench.throttlelab("run", scenario(bench, workload, "adaptive", count * 8000))

    def pool(size: int) -> Timed:
        strategy = {"retry": "openai-python", "route": "headroom"}
        workload = steady(size * 3, "1h")
        return bench.throttlelab("run", scenario(bench, workload, strategy, 300_000, size))

    def days(count: int) -> Timed:
        workload = steady(20, f"{count}d")
        return bench.throttlelab("run", scenario(bench, workload, "openai-python", 2_000_000))

    yield from tenfold("a trace of 10 million rows", 10_000_000, trace)
    yield from tenfold("10,000 adaptive clients, 600,000 requests", 10_000, clients, at_most=12)
    yield from tenfold("a pool of 50 deployments, 540,000 requests", 50, pool)
    yield from tenfold("a month at 20 requests a second", 30, days)


def names(bench: Bench) -> Iterator[Figure]:
    """Memory where there are many figures to keep, and few requests."""
    for deployments, workloads, strategies in [(1, 500, 4), (100, 100, 100)]:
        whole = {
            "deployments": {f"d{n}": {"standard": {"tpm": 3e6}} for n in range(deployments)},
            "workloads": {
                f"w{n}": steady(0.1, "10m") | {"deployment": f"d{n % deployments}"}
                for n in range(workloads)
            },
            "strategies": {f"s{n}": {"retry": {"retries": n % 6}} for n in range(strategies)},
        }
        run = bench.throttlelab("run", bench.write("names.yaml", json.dumps(whole)))
        name = f"{deployments} deployments x {workloads} workloads x {strategies} strategies"
        yield Figure(name, run.seconds, "s")
        yield Figure("  memory", run.peak_megabytes, "MB", at_most=200 if strategies == 4 else None)


def queues(bench: Bench) -> Iterator[Figure]:
    strategies: dict[str, object] = {
        order: {"queue": {"concurrency": 50, "order": order, "shed_late": True}}
        for order in ["fifo", "lifo", "deadline", "size"]
    }
    for name, strategy in (strategies | {"adaptive": "adaptive"}).items():

        def burst(depth: int, strategy: object = strategy) -> Timed:
            workload = {"stages": [{"burst": {"requests": depth}}], "deadline": "30d", **SIZES}
            return bench.throttlelab("run", scenario(bench, workload, strategy, 2_000_000))

        yield from tenfold(f"a queue a million deep, {name}", 1_000_000, burst)


def records(bench: Bench) -> Iterator[Figure]:
    def run(hours: int) -> Timed:
        workload = steady(20, f"{hours}h")
        path = scenario(bench, workload, "openai-python", 2_000_000)
        return bench.throttlelab("run", path, "--records")

    yield from tenfold("--records, 2.9 million requests", 40, run)
    out = bench.scratch / "out"
    yield Figure("  written", (out / "attempts.jsonl").stat().st_size / 1e6, "MB")
    rebuilt = out.rename(bench.scratch / "saved")
    yield Figure("report on that folder", bench.throttlelab("report", rebuilt).seconds, "s")
