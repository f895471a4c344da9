"""One try at each of two deployments."""

from openai import APIError, AzureOpenAI

client = AzureOpenAI(max_retries=0)
try:
    client.responses.create(model="chat", input="Hello")
except APIError:
    client.responses.create(model="backup", input="Hello")
