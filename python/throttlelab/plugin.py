"""The pytest fixture."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, cast

import pytest

from throttlelab.server import Server


@pytest.fixture
def throttlelab(monkeypatch: pytest.MonkeyPatch) -> Iterator[type[Server]]:
    """Call it as you would `throttlelab.Server`, as in `throttlelab(tpm=30_000)`.

    The environment then points at that server, and the server stops when the test ends.
    """
    with ExitStack() as servers:

        def start(*arguments: Any, **settings: Any) -> Server:
            server = servers.enter_context(Server(*arguments, **settings))
            for name, value in server.environment.items():
                monkeypatch.setenv(name, value)
            # Python prefers the lower-case name.
            bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or "localhost"
            monkeypatch.setenv("no_proxy", "*" if bypassed == "*" else f"{bypassed},127.0.0.1")
            return server

        yield cast(type[Server], start)
