"""The advice for LangChain."""

from langchain_openai import AzureChatOpenAI

AzureChatOpenAI(azure_deployment="chat", max_retries=4).invoke("Hello")
