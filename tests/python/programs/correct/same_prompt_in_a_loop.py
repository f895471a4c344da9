"""Five requests with one text, each given up in turn, look much like an outer layer."""

from openai import APIError, AzureOpenAI

client = AzureOpenAI()
for _ in range(5):
    try:
        client.responses.create(model="chat", input="Hello")
    except APIError:
        print("skipped")
