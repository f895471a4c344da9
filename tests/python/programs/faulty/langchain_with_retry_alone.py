"""With the SDK's retries off, nothing reads the hint."""

from langchain_openai import AzureChatOpenAI

AzureChatOpenAI(azure_deployment="chat", max_retries=0).with_retry().invoke("Hello")
