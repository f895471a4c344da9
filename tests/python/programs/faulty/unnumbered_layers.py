"""Two layers over a client that sends no retry count."""

import os
import time

import urllib3

url = os.environ["AZURE_OPENAI_ENDPOINT"] + "/openai/v1/responses"
retries = urllib3.Retry(2, allowed_methods=None, status_forcelist=[429], backoff_factor=1)
for _ in range(3):
    try:
        body = {"model": "chat", "input": "Hello"}
        urllib3.request("POST", url, json=body, headers={"api-key": "any"}, retries=retries)
        break
    except urllib3.exceptions.MaxRetryError:
        time.sleep(0.2)
