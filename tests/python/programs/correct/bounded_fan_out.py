"""Two hundred requests, eight at a time."""

import asyncio

from openai import AsyncAzureOpenAI

client = AsyncAzureOpenAI()
places = asyncio.Semaphore(8)


async def ask(number):
    async with places:
        await client.responses.create(model="chat", input=f"Question {number}")


async def main():
    await asyncio.gather(*map(ask, range(200)), return_exceptions=True)


asyncio.run(main())
