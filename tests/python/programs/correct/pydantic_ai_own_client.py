"""The advice for pydantic-ai, in an agent with a tool and a structured output."""

from openai import AsyncAzureOpenAI
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.azure import AzureProvider


def temperature(city: str) -> int:
    return 20


provider = AzureProvider(openai_client=AsyncAzureOpenAI(max_retries=4))
agent = Agent(OpenAIChatModel("chat", provider=provider), tools=[temperature], output_type=int)
agent.run_sync("How warm is it?")
