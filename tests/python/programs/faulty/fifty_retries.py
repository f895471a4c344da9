"""The SDK, told never to give up."""

from openai import AzureOpenAI

client = AzureOpenAI(max_retries=50)
client.responses.create(model="chat", input="Hello")
