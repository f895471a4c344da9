"""Starts `throttlelab serve`, and drives its control routes."""

import http.client
import json
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, fields
from importlib import metadata
from pathlib import Path
from typing import Any, Literal, TypeVar

KEY = "throttlelab-dummy-key"
API_VERSION = "2025-03-01-preview"
# For a test that is not about a limit.
AMPLE_TPM = 100_000_000
LISTENING = "listening on http://"

T = TypeVar("T", "Request", "Finding")


class ServerError(RuntimeError):
    """The server could not start, or did not accept an instruction."""


@dataclass(frozen=True)
class Request:
    """One attempt, as the server got and answered it."""

    at_s: float
    path: str
    api: str | None
    deployment: str | None
    retry_count: int | None
    status: int
    cause: str | None
    hint_s: float | None
    body: Any


@dataclass(frozen=True)
class Finding:
    """A fault in a client's retries, as `throttlelab audit` reports it."""

    figure: str
    count: int
    title: str
    evidence: str
    fix: str


def _read(kind: type[T], entry: Mapping[str, Any]) -> T:
    return kind(**{field.name: entry[field.name] for field in fields(kind)})


def _program() -> str:
    """The wheel's own, which is not on the PATH unless its environment is activated."""
    for file in metadata.files("throttlelab") or []:
        if file.name in ("throttlelab", "throttlelab.exe"):
            return str(file.locate())
    raise ServerError("the throttlelab program is missing; install the package again")


class Server:
    """A mock on a free loopback port. It stops on `close`, or when this process ends.

    Without a `scenario` file it has one deployment, which any name reaches and which answers at
    once. `settings` are those of `--set`, and `tool_calls` is how many of the tools on offer the
    model calls before each answer.
    """

    def __init__(
        self,
        scenario: str | Path | None = None,
        *,
        tpm: int | str | None = None,
        rpm: int | None = None,
        ptu: int | None = None,
        limiter: str | None = None,
        model: str | None = None,
        speed: float | None = None,
        tool_calls: int | None = None,
        settings: Mapping[str, Any] | None = None,
        log_requests: int = 10_000,
    ) -> None:
        if not isinstance(scenario, str | os.PathLike | None):
            raise TypeError("the first argument is a scenario's path; give a size as tpm=30_000")
        if scenario is None:
            tpm = AMPLE_TPM if tpm is None and ptu is None else tpm
            settings = {"deployments.main.latency": "none", **(settings or {})}
        flags = {
            "tpm": tpm,
            "rpm": rpm,
            "ptu": ptu,
            "limiter": limiter,
            "model": model,
            "speed": speed,
            "tool-calls": tool_calls,
            "log-requests": log_requests,
        }
        command = [_program(), "serve", "--port=0", "--threads=1", "--until-stdin-closes"]
        command += [f"--{name}={value}" for name, value in flags.items() if value is not None]
        command += [f"--set={path}={json.dumps(it)}" for path, it in (settings or {}).items()]
        command += [] if scenario is None else ["--", os.fspath(scenario)]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, encoding="utf-8"
        )
        assert self._process.stdout
        first_line = self._process.stdout.readline()
        if not first_line.startswith(LISTENING):
            with self._process:
                raise ServerError((first_line + self._process.stdout.read()).strip())
        self._address = first_line.removeprefix(LISTENING).strip()
        self.url = f"http://{self._address}"

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._process:
            self._process.kill()

    @property
    def environment(self) -> dict[str, str]:
        """The variables by which OpenAI's Python clients and LiteLLM find this server."""
        return {
            "AZURE_OPENAI_ENDPOINT": self.url,
            "AZURE_OPENAI_API_KEY": KEY,
            "OPENAI_API_VERSION": os.environ.get("OPENAI_API_VERSION", API_VERSION),
            "OPENAI_BASE_URL": f"{self.url}/openai/v1/",
            "OPENAI_API_KEY": KEY,
            "AZURE_API_BASE": self.url,
            "AZURE_API_KEY": KEY,
        }

    def refuse(
        self,
        count: int = 1,
        *,
        hint: str | None = "300ms",
        cause: str = "tokens",
        in_stream: bool = False,
    ) -> None:
        """Answers the very next calls with 429, ahead of other replies. `hint` may be None."""
        hint = None if hint == "none" else hint
        self._script(refuse=count, hint=hint, cause=cause, in_stream=in_stream)

    def reply(self, text: str, *, times: int = 1) -> None:
        """Queues a reply with this text."""
        self._script(text=text, times=times)

    def call_tool(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> None:
        """Queues a call to a tool. Without `arguments`, it gets some that fit its schema."""
        self._script(tool=name, arguments=arguments)

    def fail(
        self,
        status: int = 500,
        *,
        message: str | None = None,
        hint: str | None = None,
        times: int = 1,
    ) -> None:
        """Queues an error."""
        self._script(error=status, message=message, hint=hint, times=times)

    def filter_content(self, part: Literal["prompt", "reply"] = "prompt") -> None:
        """Queues the content filter's 400 for a prompt, or a reply that the filter ended."""
        self._script(content_filter=part)

    def start_fault(self, kind: str, settings: Mapping[str, Any] | None = None) -> None:
        """Starts one of the simulator's faults, as in `start_fault("capacity", {"for": "5s"})`."""
        self._ask("POST", "/faults", {"kind": kind, **(settings or {})})

    def reset(self) -> None:
        """Empties the limiters, the script and the log."""
        self._ask("POST", "/reset")

    @property
    def requests(self) -> list[Request]:
        """Every attempt so far, oldest first; past `log_requests` or 64 MiB, only the latest."""
        return [_read(Request, entry) for entry in self._ask("GET", "/requests")["requests"]]

    @property
    def findings(self) -> list[Finding]:
        """The faults so far that would fail an audit."""
        audit = self.audit
        if not audit["attempts"]:
            raise ServerError(f"nothing has been sent to {self.url}, so there is nothing to judge")
        return [_read(Finding, entry) for entry in audit["findings"] if entry["fails"]]

    @property
    def audit(self) -> dict[str, Any]:
        """An audit's whole summary of the attempts so far, with what was `not_tested`."""
        return self._ask("GET", "/audit")

    @property
    def stats(self) -> dict[str, Any]:
        """Counters and limiter levels."""
        return self._ask("GET", "/stats")

    def _script(self, **step: Any) -> None:
        self._ask("POST", "/script", step)

    def _ask(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        # Not urllib, which would follow proxy settings, and which tests often patch.
        connection = http.client.HTTPConnection(self._address, timeout=30)
        try:
            connection.request(method, path, None if body is None else json.dumps(body))
            response = connection.getresponse()
            answer: dict[str, Any] = json.loads(response.read() or "{}")
        finally:
            connection.close()
        if response.status != 200:
            raise ServerError(answer["error"]["message"].partition(" at line ")[0])
        return answer
