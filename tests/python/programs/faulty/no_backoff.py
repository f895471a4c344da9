"""Obeys a hint, and without one does not wait at all."""

import time

from openai import AzureOpenAI, RateLimitError

client = AzureOpenAI(max_retries=0)
for _ in range(8):
    try:
        client.responses.create(model="chat", input="Hello")
        break
    except RateLimitError as error:
        time.sleep(float(error.response.headers.get("retry-after-ms", 0)) / 1000)
