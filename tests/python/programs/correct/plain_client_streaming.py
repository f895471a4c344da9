"""The client that knows nothing of Azure, with a stream and a new id in each request."""

import uuid

from openai import OpenAI

client = OpenAI(max_retries=4)
for _ in range(3):
    messages = [{"role": "user", "content": f"Summarize order {uuid.uuid4()}"}]
    list(client.chat.completions.create(model="chat", messages=messages, stream=True))
