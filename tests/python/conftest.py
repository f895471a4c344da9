"""Keeps the frameworks' telemetry and remote look-ups off."""

import os

os.environ.update(
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_TELEMETRY="False",
    OTEL_SDK_DISABLED="true",
)
