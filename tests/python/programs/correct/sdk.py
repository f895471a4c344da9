"""The Python SDK as it comes."""

from openai import AzureOpenAI

client = AzureOpenAI()
client.responses.create(model="chat", input="Hello")
