"""This build beside an earlier one, on the same work."""

import json
from collections.abc import Iterator
from dataclasses import replace

import apis
from harness import Bench, Figure, Skipped, median_run
from virtual_time import CONVERSATION, SIX_PRESETS, on_trace


def seconds_a_limiter(bench: Bench) -> float:
    scenario = on_trace(bench, CONVERSATION, SIX_PRESETS)
    run = median_run(lambda: bench.throttlelab("compare", scenario))
    return run.seconds / len(json.loads(run.stdout)["variants"])


def side_by_side(bench: Bench) -> Iterator[Figure]:
    if bench.earlier is None:
        raise Skipped("it needs --earlier")
    (bench.scratch / "earlier").mkdir()
    earlier = replace(bench, binary=bench.earlier.resolve(), scratch=bench.scratch / "earlier")
    speed = seconds_a_limiter(earlier) / seconds_a_limiter(bench)
    yield Figure("compare, for each limiter, over the earlier build", speed, "x", at_least=2)
    for case in ["completions, streamed", "embeddings"]:
        (theirs,), (ours,) = (apis.rates(each, ["http"], [case]) for each in [earlier, bench])
        yield Figure(f"{case}, over the earlier build", ours.value / theirs.value, "x", at_least=2)
