"""Runs the side-by-side benchmarks on loopback and prints ratios: `python3 benches/peers`."""

import argparse
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import adaptive
import apis
import earlier_build
import generator
import mock_server
import planning
import proxy_overload
import proxy_soak
import proxy_speed
import scale
import soak
import virtual_time
from harness import Bench, Figure, Skipped

ROOT = Path(__file__).resolve().parents[2]
BENCHMARKS: dict[str, Callable[[Bench], Iterator[Figure]]] = {
    "simpy": virtual_time.against_simpy,
    "length": virtual_time.by_length,
    "compare": virtual_time.comparison,
    "adaptive": adaptive.beside_the_sdk,
    "inputs": scale.inputs,
    "names": scale.names,
    "queues": scale.queues,
    "records": scale.records,
    "plan": planning.one_hour_traces,
    "week": planning.long_and_heavy_loads,
    "trace": planning.large_trace,
    "mock": mock_server.against_peers,
    "streams": mock_server.many_streams,
    "generator": generator.against_peers,
    "apis": apis.every_api,
    "earlier": earlier_build.side_by_side,
    "soak": soak.with_faults,
    "proxy": proxy_speed.everything,
    "overload": proxy_overload.with_the_sdk,
    "proxy-soak": proxy_soak.with_faults,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(BENCHMARKS)}; default: all")
    parser.add_argument("--binary", type=Path, help="default: a fresh release build")
    parser.add_argument("--traces", type=Path, help="the folder of the Azure LLM inference traces")
    parser.add_argument("--simpy-model", type=Path, help="the SimPy model to run beside")
    parser.add_argument("--earlier", type=Path, help="an earlier build to run beside")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is named {', '.join(sorted(unknown))}")
    if arguments.binary is None:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    binary = (arguments.binary or ROOT / "target/release/throttlelab").resolve()
    traces = arguments.traces and arguments.traces.resolve()
    for name in arguments.names or BENCHMARKS:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(binary, Path(scratch), traces, arguments.simpy_model, arguments.earlier)
            try:
                for figure in BENCHMARKS[name](bench):
                    print(figure, flush=True)
            except Skipped as reason:
                print(f"  skipped: {reason}")


main()
