"""A second deployment takes what the first gives up."""

from langchain_openai import AzureChatOpenAI

backup = AzureChatOpenAI(azure_deployment="backup")
AzureChatOpenAI(azure_deployment="chat").with_fallbacks([backup]).invoke("Hello")
