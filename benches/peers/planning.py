"""How long a plan takes, and how fast a large trace is read."""

import csv
import json
import math
import random
from collections.abc import Iterator
from functools import partial

from harness import Bench, Figure, median_run, timed

TRACE_PLAN = """
deployments:
  main: { model: gpt-4o, standard: { tpm: 400K } }
workloads:
  replay: { trace: { file: FILE }, max_tokens: 500, deadline: 30s }
strategies: { sdk: openai-python, tenacity: tenacity, adaptive: adaptive }
expect: [on_time >= 99%]
"""

LARGE_TRACE_ROWS = 10_000_000


def one_hour_traces(bench: Bench) -> Iterator[Figure]:
    for name in ("code", "conv"):
        trace = bench.trace(f"AzureLLMInferenceTrace_{name}.csv")
        scenario = bench.write("plan.yaml", TRACE_PLAN.replace("FILE", json.dumps(str(trace))))
        run = median_run(partial(bench.throttlelab, "plan", scenario))
        yield Figure(f"a whole plan, {name} trace, three strategies", run.seconds, "s", at_most=5)


def large_trace(bench: Bench) -> Iterator[Figure]:
    with (bench.scratch / "large.csv").open("w") as file:
        file.write("timestamp,prompt_tokens,output_tokens\n")
        for row in range(LARGE_TRACE_ROWS):
            second, hundredth = divmod(row, 100)
            day, hour, minute = 1 + second // 86400, second // 3600 % 24, second // 60 % 60
            at = f"2026-10-{day:02} {hour:02}:{minute:02}:{second % 60:02}.{hundredth:02}"
            file.write(f"{at},{row % 4001 + 1},{row % 397}\n")
    # `for` keeps the replay short, so that reading is what is timed.
    scenario = bench.write("large.yaml", TRACE_PLAN.replace("FILE", "large.csv, for: 1m"))
    run = median_run(lambda: timed([bench.binary, "check", scenario], core=0))
    yield Figure("ten million rows of CSV, read", run.seconds, "s")
    yield Figure("its memory", run.peak_megabytes, "MB")


def write_week(bench: Bench) -> None:
    """A week with a daily peak, in the conv trace's sizes, and 30 days of its hourly totals."""
    with bench.trace("AzureLLMInferenceTrace_conv.csv").open() as file:
        sizes = [(int(row[1]), int(row[2])) for row in list(csv.reader(file))[1:]]
    draw, now, hours = random.Random(1), 0.0, [[0, 0, 0] for _ in range(7 * 24)]
    with (bench.scratch / "week.csv").open("w") as file:
        file.write("time_s,prompt_tokens,output_tokens\n")
        while now < len(hours) * 3600:
            prompt, output = draw.choice(sizes)
            file.write(f"{now:.3f},{prompt},{output}\n")
            for column, amount in enumerate((1, prompt, output)):
                hours[int(now // 3600)][column] += amount
            now += draw.expovariate(1 + 10 * math.sin(math.pi * now / 86400) ** 10)
    with (bench.scratch / "month.csv").open("w") as file:
        file.write("time_s,requests,prompt_tokens,output_tokens\n")
        for hour in range(30 * 24):
            file.write(",".join(map(str, [hour * 3600, *hours[hour % len(hours)]])) + "\n")


def long_and_heavy_loads(bench: Bench) -> Iterator[Figure]:
    write_week(bench)
    text = TRACE_PLAN.replace("FILE", "week.csv").replace("400K", "2M")
    scenario = bench.write("week.yaml", text)
    unit = median_run(partial(bench.throttlelab, "run", scenario, "--strategy", "sdk")).seconds
    sizes = ["--prompt-tokens", "1500", "--output-tokens", "200"]
    capped = ["--max-tokens", "1000", "--trace"]
    for name, load, most in (
        ("a week's trace", [*capped, str(bench.scratch / "week.csv")], 15),
        ("a month of hourly totals", [*capped, str(bench.scratch / "month.csv")], 20),
        ("30,000 requests a minute", [*sizes, "--rate", "30000/min"], 15),
        ("the README's example", [*sizes, "--rate", "300/min"], 2),
    ):
        run = median_run(partial(bench.throttlelab, "plan", "--model", "gpt-4.1", *load))
        yield Figure(
            f"a plan of {name}, in runs of the week", run.seconds / unit, "x", at_most=most
        )
        yield Figure("its memory", run.peak_megabytes, "MB", at_most=500)
