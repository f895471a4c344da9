"""Tenacity is the only layer. It obeys hints, and each attempt has a random word in it."""

import secrets

from openai import AzureOpenAI, InternalServerError, RateLimitError
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential_jitter

client = AzureOpenAI(max_retries=0)
backoff = wait_exponential_jitter(0.5, max=30, jitter=0.5)


def hint(error):
    return float(error.response.headers.get("retry-after-ms", 0)) / 1000


def is_passing(error):
    return isinstance(error, RateLimitError | InternalServerError) and hint(error) <= 120


@retry(
    retry=retry_if_exception(is_passing),
    wait=lambda state: hint(state.outcome.exception()) or backoff(state),
    stop=stop_after_attempt(6),
)
def ask():
    client.responses.create(model="chat", input=f"Trace {secrets.token_urlsafe(6)} hello")


ask()
