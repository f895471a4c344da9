"""Two hundred requests at once."""

import asyncio

from openai import AsyncAzureOpenAI

client = AsyncAzureOpenAI()


async def ask(number):
    await client.responses.create(model="chat", input=f"Question {number}")


async def main():
    await asyncio.gather(*map(ask, range(200)), return_exceptions=True)


asyncio.run(main())
