"""with_retry runs the SDK's retries three times over."""

from langchain_openai import AzureChatOpenAI

AzureChatOpenAI(azure_deployment="chat").with_retry().invoke("Hello")
