"""Needs only pytest and the wheel."""

from urllib.request import ProxyHandler, Request, build_opener


def test_a_scripted_reply(throttlelab):
    server = throttlelab(tpm=30_000)
    server.reply("Hi there")
    call = Request(
        f"{server.url}/openai/v1/responses", b'{"model":"a","input":"Hello"}', {"api-key": "a"}
    )
    assert b"Hi there" in build_opener(ProxyHandler({})).open(call).read()
    assert [it.status for it in server.requests] == [200]
