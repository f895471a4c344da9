"""A mock Azure OpenAI that throttles, for tests. The pytest fixture `throttlelab` starts one."""

from throttlelab.server import Finding, Request, Server, ServerError

__all__ = ["Finding", "Request", "Server", "ServerError"]
