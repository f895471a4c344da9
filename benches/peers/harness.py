"""What every side-by-side benchmark shares."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

REPEATS = 3


@dataclass(frozen=True)
class Bench:
    """Where things are. Traces and the SimPy model are not part of the repository."""

    binary: Path
    scratch: Path
    traces: Path | None
    simpy_model: Path | None
    earlier: Path | None = None

    def write(self, name: str, text: str) -> Path:
        path = self.scratch / name
        path.write_text(text)
        return path

    def trace(self, name: str) -> Path:
        if self.traces is None:
            raise Skipped("it needs --traces")
        return self.traces / name

    def throttlelab(self, *arguments: str | Path, core: int | None = None) -> "Timed":
        """Runs a command that writes results, and keeps its JSON summary."""
        output: list[str | Path] = ["--json", "--out", self.scratch / "out", "--force"]
        return timed([self.binary, *arguments, *output], core)


class Skipped(Exception):
    """A peer or an input is missing. The message says which."""


@dataclass(frozen=True)
class Timed:
    seconds: float
    peak_megabytes: float
    stdout: str


@dataclass(frozen=True)
class Figure:
    """One measured figure, with its target if it has one."""

    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        verdict = ""
        if self.at_least is not None:
            verdict = f"at least {self.at_least:g}: {_met(self.value >= self.at_least)}"
        if self.at_most is not None:
            verdict = f"at most {self.at_most:g}: {_met(self.value <= self.at_most)}"
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return f"  {self.name:<58} {value:>10} {self.unit:<6} {verdict}".rstrip()


def _met(met: bool) -> str:
    return "met" if met else "MISSED"


def pinned(command: Sequence[str | Path], core: int | None) -> list[str]:
    """The command, held to one core."""
    prefix = [] if core is None else ["taskset", "--cpu-list", str(core)]
    return prefix + [str(word) for word in command]


def timed(command: Sequence[str | Path], core: int | None = None) -> Timed:
    """Times a whole process. Exit code 1, a missed expectation, is not an error here."""
    started = time.perf_counter()
    with subprocess.Popen(
        pinned(command, core), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        assert process.stdout is not None
        stdout = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Timed(time.perf_counter() - started, usage.ru_maxrss / 1024, stdout)


def median_run(run: Callable[[], Timed]) -> Timed:
    """The run with the median time."""
    runs = [run() for _ in range(REPEATS)]
    middle = statistics.median_low(each.seconds for each in runs)
    return next(each for each in runs if each.seconds == middle)
