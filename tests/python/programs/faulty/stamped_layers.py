"""Two layers, with a new id in each outer attempt's prompt."""

import uuid

from openai import AzureOpenAI, RateLimitError

client = AzureOpenAI()
for _ in range(3):
    try:
        client.responses.create(model="chat", input=f"[{uuid.uuid4()}] Hello")
        break
    except RateLimitError as error:
        if int(error.response.headers.get("retry-after", 0)) > 120:
            raise
