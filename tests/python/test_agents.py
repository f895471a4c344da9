"""Real agents, each with tools and a structured output, run to their end on the mock."""

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_openai import AzureChatOpenAI
from pydantic import BaseModel, Field
from pydantic_ai import Agent


class Forecast(BaseModel):
    airport: str = Field(pattern=r"^[A-Z]{3}$")
    days: int = Field(gt=2, le=14)
    chance: float = Field(gt=0, lt=1)
    note: str | None = Field(min_length=12)


@pytest.fixture
def called():
    return []


@pytest.fixture
def tools(called):
    def locate(city: str) -> str:
        """Finds a city."""
        called.append("locate")
        return "north"

    def measure(degrees: int) -> str:
        """Measures the weather."""
        called.append("measure")
        return "warm"

    return [locate, measure]


@pytest.mark.parametrize("responses", [False, True], ids=["chat", "responses"])
@pytest.mark.parametrize("strategy, tool_calls", [(ToolStrategy, None), (ProviderStrategy, 2)])
def test_a_langgraph_agent(throttlelab, tools, called, strategy, tool_calls, responses):
    server = throttlelab(tool_calls=tool_calls)
    model = AzureChatOpenAI(azure_deployment="chat", model="chat", use_responses_api=responses)
    agent = create_agent(model, tools, response_format=strategy(Forecast))
    state = agent.invoke({"messages": [("user", "What is the weather?")]})
    assert isinstance(state["structured_response"], Forecast)
    assert (called, len(server.requests)) == (["locate", "measure"], 3)


@pytest.mark.parametrize("model", ["azure:chat", "openai-responses:chat"])
def test_a_pydantic_ai_agent(throttlelab, tools, called, model):
    server = throttlelab()
    result = Agent(model, tools=tools, output_type=Forecast).run_sync("What is the weather?")
    assert isinstance(result.output, Forecast)
    assert (called, len(server.requests)) == (["locate", "measure"], 3)


def test_an_agent_follows_a_script_through_a_refusal(throttlelab, tools, called):
    server = throttlelab()
    server.call_tool("measure", {"degrees": 3})
    server.reply("It is warm.")
    server.refuse(1, hint="10ms")
    assert Agent("azure:chat", tools=tools).run_sync("Weather?").output == "It is warm."
    assert (called, [it.status for it in server.requests]) == (["measure"], [429, 200, 200])
