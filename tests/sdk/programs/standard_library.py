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
for attempt in range(5):
    try:
        urllib.request.urlopen(request).read()
        break
    except urllib.error.HTTPError as error:
        wait = int(error.headers.get("retry-after-ms", 0)) / 1000 or 0.5 * 2**attempt
        if not (error.code == 429 or error.code >= 500) or wait > 120:
            raise
        time.sleep(wait)
else:
    raise SystemExit("every attempt was refused")
