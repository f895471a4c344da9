"""The advice for LiteLLM."""

import litellm

litellm.completion("azure/chat", [{"role": "user", "content": "Hello"}], max_retries=4)
