"""The advice for LlamaIndex."""

import openai
from llama_index.llms.azure_openai import AzureOpenAI

client = openai.AzureOpenAI(max_retries=4)
AzureOpenAI(engine="chat", model="gpt-4o", max_retries=0, openai_client=client).complete("Hello")
