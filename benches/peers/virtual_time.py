"""The simulator's speed and memory."""

import importlib.util
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import Bench, Figure, Skipped, Timed, median_run, timed

# The SimPy model's load, limiter and two policies.
SIMPY_LOAD = """
deployments:
  main:
    standard: { tpm: 1M, limiter: observed-2024, counted_refusals: none }
    latency: { round_trip: 20ms, first_token: 280ms, tokens_per_second: 50 }
workloads:
  load:
    stages:
      - repeat:
          times: 24
          stages: [steady: { rate: 50/s, for: 1m }, steady: { rate: 10/s, for: 4m }]
    prompt_tokens: { lognormal: { median: 446, p95: 1015, max: 8000 } }
    output_tokens: { uniform: { min: 50, max: 500 } }
    max_tokens: 500
strategies:
  full_jitter: { retry: { retries: 5, max_wait: 30s, jitter: full, hint: ignore } }
  retry_after: { retry: { retries: 5, hint_spread: 1s } }
"""

STEADY_LOAD = """
deployments:
  main: { standard: { tpm: 1.7M } }
workloads:
  load:
    stages: [steady: { rate: 20/s, for: LENGTH }]
    prompt_tokens: { lognormal: { median: 800, p95: 3000 } }
    output_tokens: { uniform: { min: 50, max: 400 } }
    max_tokens: 400
"""


def attempts(run: Timed) -> int:
    return sum(each["attempts"] for each in json.loads(run.stdout)["strategies"].values())


def against_simpy(bench: Bench) -> Iterator[Figure]:
    model = bench.simpy_model
    if model is None or importlib.util.find_spec("simpy") is None:
        raise Skipped("it needs --simpy-model, and simpy from PyPI")
    scenario = bench.write("simpy.yaml", SIMPY_LOAD)
    theirs = median_run(lambda: timed([sys.executable, model], core=0))
    ours = median_run(lambda: bench.throttlelab("run", scenario, core=0))
    their_rate = sum(map(int, re.findall(r"attempts=(\d+)", theirs.stdout))) / theirs.seconds
    our_rate = attempts(ours) / ours.seconds
    yield Figure("SimPy, attempts", their_rate, "/s")
    yield Figure("throttlelab run, attempts", our_rate, "/s")
    yield Figure("throttlelab over SimPy", our_rate / their_rate, "x", at_least=20)


def by_length(bench: Bench) -> Iterator[Figure]:
    def run(length: str) -> Timed:
        scenario = bench.write("steady.yaml", STEADY_LOAD.replace("LENGTH", length))
        return median_run(lambda: bench.throttlelab("run", scenario, core=0))

    day, ten_days = run("1d"), run("10d")
    yield Figure("a day at 20 requests a second", day.seconds, "s")
    yield Figure("its memory", day.peak_megabytes, "MB", at_most=100)
    yield Figure("ten days over one, time", ten_days.seconds / day.seconds, "x", at_most=10)
    yield Figure("ten days over one, memory", ten_days.peak_megabytes / day.peak_megabytes, "x")


TRACE_LOAD = """
deployments:
  main: { standard: { tpm: TPM } }
workloads:
  replay: { trace: { file: FILE }, max_tokens: CAP, deadline: 30s }
"""
CODE = ("AzureLLMInferenceTrace_code.csv", "450K", "200")
CONVERSATION = ("AzureLLMInferenceTrace_conv.csv", "400K", "500")


def on_trace(bench: Bench, load: tuple[str, str, str], presets: list[str]) -> Path:
    name, tpm, cap = load
    text = TRACE_LOAD.replace("TPM", tpm).replace("CAP", cap)
    text = text.replace("FILE", json.dumps(str(bench.trace(name))))
    return bench.write("trace.yaml", f"{text}strategies: {json.dumps({p: p for p in presets})}")


SIX_PRESETS = ["none", "openai-python", "openai-node", "tenacity", "litellm", "adaptive"]


def comparison(bench: Bench) -> Iterator[Figure]:
    scenario = on_trace(bench, CONVERSATION, SIX_PRESETS)
    run = median_run(lambda: bench.throttlelab("compare", scenario))
    yield Figure("6 strategies x 20 seeds x 3 limiters, conv trace", run.seconds, "s")
