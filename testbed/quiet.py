"""Settings that stop the agent frameworks from calling home."""

import os


def silence_telemetry():
    os.environ.update(
        OPENAI_AGENTS_DISABLE_TRACING="1",
        LANGSMITH_TRACING="false",
        PYDANTIC_AI_NO_VERSION_CHECK="1",
        DO_NOT_TRACK="1",
        HF_HUB_DISABLE_TELEMETRY="1",
    )
