"""Never gives up on a 503."""

import time

from openai import AzureOpenAI, InternalServerError

client = AzureOpenAI(max_retries=0)
while True:
    try:
        client.responses.create(model="chat", input="Hello")
        break
    except InternalServerError:
        time.sleep(0.6)
