"""The generator against the mock: every API, streamed and not, over HTTP and TLS."""

import json
from collections.abc import Iterator

from harness import Bench, Figure
from servers import free_port, listening

SECONDS = 2
CASES: dict[str, dict[str, object]] = {
    "embeddings": {"api": "embeddings", "deployment": "embedder"},
    **{
        f"{api}{', streamed' if stream else ''}": {"api": api, "stream": stream, "max_tokens": 100}
        for api in ["chat", "responses", "completions"]
        for stream in [False, True]
    },
    "chat, 100,000-token prompts": {"prompt_tokens": 100_000, "max_tokens": 100},
}


def scenario(workload: dict[str, object], live: dict[str, str]) -> str:
    deployment = {"standard": {"tpm": 1e12, "rpm": 1e9}, "latency": "none", "live": live}
    load = {"stages": [{"concurrent": {"users": 32, "for": f"{SECONDS}s"}}], "prompt_tokens": 500}
    return json.dumps(
        {
            "deployments": {
                "main": deployment,
                "embedder": deployment | {"model": "text-embedding-3-small"},
            },
            "workloads": {"load": load | workload},
            "strategies": {"only": "none"},
        }
    )


def every_api(bench: Bench) -> Iterator[Figure]:
    return rates(bench, ["http", "https"], list(CASES))


def rates(bench: Bench, schemes: list[str], cases: list[str]) -> Iterator[Figure]:
    certificate = str(bench.scratch / "mock.pem")
    mock = bench.write("mock.yaml", scenario({}, {}))
    for scheme in schemes:
        port = free_port()
        flags = ["--tls", "--cert-out", certificate] if scheme == "https" else []
        live = {"ca_file": certificate} if flags else {}
        with listening([bench.binary, "serve", mock, "--port", str(port), *flags], port):
            for name in cases:
                load = bench.write("load.yaml", scenario(CASES[name], live))
                url = f"{scheme}://127.0.0.1:{port}"
                run = bench.throttlelab("run", load, "--live", "--endpoint", url, core=1)
                summary = json.loads(run.stdout)["strategies"]["only"]
                if summary["succeeded"] != summary["requests"]:
                    raise RuntimeError(f"{name}: not every request succeeded")
                rate = summary["succeeded"] / summary["finished_ms"] * 1000
                yield Figure(f"{scheme}, {name}", rate, "/s")
