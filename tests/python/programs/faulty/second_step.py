"""The first call is sound, and the second, which needs its answer, has a loop around it."""

from openai import AzureOpenAI
from tenacity import Retrying, stop_after_attempt

client = AzureOpenAI()
outline = client.responses.create(model="chat", input="Outline it").output_text
Retrying(stop=stop_after_attempt(4))(
    client.responses.create, model="chat", input=f"Write {outline}"
)
