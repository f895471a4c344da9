"""Tenacity around an agent whose SDK retries too."""

from pydantic_ai import Agent
from tenacity import Retrying, stop_after_attempt, wait_fixed

Retrying(stop=stop_after_attempt(3), wait=wait_fixed(1))(Agent("azure:chat").run_sync, "Hello")
