"""The pytest fixture, as the wheel installs it."""

import socket
import subprocess
import sys
import time

import openai
import pytest
from throttlelab import Server, ServerError


def chat(client=None, **more):
    messages = [{"role": "user", "content": "Hello"}]
    return (client or openai.AzureOpenAI()).chat.completions.create(
        model="chat", messages=messages, **more
    )


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(url.rsplit(":", 1)[1]))) == 0


def test_the_sdk_rides_out_two_refusals(throttlelab):
    server = throttlelab(tpm=30_000)
    server.refuse(2, hint="300ms")
    server.reply("Hi there")
    assert chat().choices[0].message.content == "Hi there"
    first, second, _ = requests = server.requests
    assert [(it.status, it.retry_count) for it in requests] == [(429, 0), (429, 1), (200, 2)]
    assert (first.hint_s, first.body["messages"][0]["content"]) == (0.3, "Hello")
    assert second.at_s - first.at_s >= 0.3
    assert server.findings == []


def test_a_retry_that_ignores_the_hint_is_a_finding_until_a_reset(throttlelab):
    server = throttlelab()
    server.refuse(1, hint="50s")
    with pytest.raises(openai.RateLimitError):
        chat(openai.AzureOpenAI(max_retries=0))
    chat()
    assert [(it.figure, it.count) for it in server.findings] == [("early_retries", 1)]
    server.reset()
    assert server.requests == []
    with pytest.raises(ServerError, match="nothing has been sent"):
        _ = server.findings


def test_errors_and_the_content_filter(throttlelab):
    server = throttlelab()
    server.fail(403, message="Not for you")
    server.filter_content()
    server.filter_content("reply")
    with pytest.raises(openai.PermissionDeniedError, match="Not for you"):
        chat(openai.OpenAI())
    with pytest.raises(openai.BadRequestError) as filtered:
        chat()
    assert filtered.value.code == "content_filter"
    assert [it for it in chat(stream=True)][-1].choices[0].finish_reason == "content_filter"


def test_the_limit_is_real_and_each_server_has_its_own(throttlelab, tmp_path):
    (tmp_path / "s.yaml").write_text("deployments: {chat: {standard: {tpm: 1000}, latency: none}}")
    small, large = throttlelab(tmp_path / "s.yaml"), throttlelab(tpm="30K")
    with pytest.raises(openai.RateLimitError):
        chat(openai.AzureOpenAI(azure_endpoint=small.url, max_retries=0), max_tokens=2000)
    chat(max_tokens=2000)
    assert (small.stats["throttled"], large.stats["served"]) == (1, 1)


def test_a_mistake_is_named(throttlelab):
    with pytest.raises(ServerError, match="observed-2026"):
        throttlelab(limiter="newest")
    with pytest.raises(ServerError, match="unit"):
        throttlelab().refuse(hint="300")


def test_a_server_stops_with_its_block_and_with_a_killed_process():
    with Server() as server:
        assert is_listening(server.url)
    assert not is_listening(server.url)
    code = "from throttlelab import Server; s = Server(); print(s.url, flush=True); input()"
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", code], stdin=pipe, stdout=pipe, text=True) as test:
        url = test.stdout.readline().strip()
        test.kill()
    gives_up = time.monotonic() + 30
    while is_listening(url):
        assert time.monotonic() < gives_up
        time.sleep(0.05)
