"""A sound retry loop that needs no package."""

import os
import time
import urllib.error
import urllib.request

request = urllib.request.Request(
    os.environ["AZURE_OPENAI_ENDPOINT"] + "/openai/v1/responses",
    b'{"model": "gpt-4o", "input": "Hello"}',
    {"api-key": os.environ["AZURE_OPENAI_API_KEY"]},
)
for _ in range(5):
    try:
        urllib.request.urlopen(request).read()
        break
    except urllib.error.HTTPError as error:
        time.sleep(int(error.headers["retry-after-ms"]) / 1000)
else:
    raise SystemExit("every attempt was refused")
