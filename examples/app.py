"""An application with a common fault: it sends a burst, and retries each 429 at once.

Usage: python3 app.py ENDPOINT [CALLS]. The last refusal is saved to 429.txt.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

ATTEMPTS = 3


def ask(endpoint: str, number: int) -> str | None:
    """Returns the last refusal, or None if the call was served."""
    question = {"role": "user", "content": f"Summarise ticket {number}. " + "word " * 80}
    body = json.dumps({"model": "gpt-4o", "messages": [question], "max_tokens": 100})
    refusal = None
    for _ in range(ATTEMPTS):
        connection = HTTPConnection(urlsplit(endpoint).netloc, timeout=120)
        connection.request("POST", "/openai/v1/chat/completions", body, {"api-key": "any"})
        reply = connection.getresponse()
        text = reply.read().decode()
        connection.close()
        if reply.status == 200:
            return None
        refusal = f"HTTP/1.1 {reply.status}\n{reply.headers}{text}\n"
    return refusal


def main() -> None:
    endpoint, calls = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 150
    with ThreadPoolExecutor(calls) as pool:
        answers = pool.map(lambda number: ask(endpoint, number), range(calls))
        refusals = [refusal for refusal in answers if refusal]
    print(f"{calls - len(refusals)} of {calls} calls were served")
    if refusals:
        Path("429.txt").write_text(refusals[-1])


main()
