"""num_retries adds a layer, and max_retries=0 does not remove the other."""

import litellm

litellm.completion(
    "azure/chat", [{"role": "user", "content": "Hello"}], num_retries=2, max_retries=0
)
