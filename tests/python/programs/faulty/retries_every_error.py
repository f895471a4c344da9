"""Waits well, but retries a 400 too."""

import time

from openai import APIStatusError, AzureOpenAI

client = AzureOpenAI(max_retries=0)
for attempt in range(4):
    try:
        client.responses.create(model="chat", input="Hello")
        break
    except APIStatusError as error:
        time.sleep(float(error.response.headers.get("retry-after", 2**attempt)))
