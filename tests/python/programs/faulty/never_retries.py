"""Swallows the first refusal."""

from openai import APIError, AzureOpenAI

client = AzureOpenAI(max_retries=0)
try:
    client.responses.create(model="chat", input="Hello")
except APIError:
    print("no answer")
