"""LlamaIndex as it comes has two layers."""

from llama_index.llms.azure_openai import AzureOpenAI

AzureOpenAI(engine="chat", model="gpt-4o").complete("Hello")
