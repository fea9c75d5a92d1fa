"""The providers that wakeline knows by name. Any other name goes to litellm as it is."""

import sys
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Provider:
    name: str
    title: str
    route: str  # litellm's name for it
    default_model: str = ""
    key_variables: tuple[str, ...] = ()
    address_variables: tuple[str, ...] = ()
    default_address: str | None = None
    free: bool = False  # runs on the user's own hardware, and needs no key
    signs_in: bool = False  # in place of a key


PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider(
            "ollama",
            "Ollama",
            "ollama_chat",
            "qwen3:1.7b-q4_K_M",
            ("OLLAMA_API_KEY",),
            ("OLLAMA_HOST",),
            "http://localhost:11434",
            free=True,
        ),
        Provider(
            "anthropic", "Anthropic", "anthropic", "claude-sonnet-5-5", ("ANTHROPIC_API_KEY",), ("ANTHROPIC_BASE_URL",)
        ),
        Provider("openai", "OpenAI", "openai", "gpt-5.5", ("OPENAI_API_KEY",), ("OPENAI_BASE_URL", "OPENAI_API_BASE")),
        Provider(
            "gemini",
            "Gemini",
            "gemini",
            "gemini-flash-latest",
            ("GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"),
            ("GEMINI_API_BASE",),
        ),
        Provider(
            "openrouter",
            "OpenRouter",
            "openrouter",
            "openrouter/auto",
            ("OPENROUTER_API_KEY",),
            ("OPENROUTER_API_BASE",),
        ),
        Provider(
            "lmstudio",
            "LM Studio",
            "lm_studio",
            "",
            ("LM_STUDIO_API_KEY",),
            ("LM_STUDIO_API_BASE",),
            "http://localhost:1234/v1",
            free=True,
        ),
        Provider("chatgpt", "ChatGPT", "chatgpt", "gpt-6.2-sol", (), ("CHATGPT_API_BASE",), signs_in=True),
        Provider("local", "The embedded model", "wakeline_local", "HuggingFaceTB/SmolLM2-1.7B-Instruct", free=True),
    )
}

_ALIASES = {
    "google": "gemini",
    "lm_studio": "lmstudio",
    "lm-studio": "lmstudio",
    "ollama_chat": "ollama",
    "openai-compatible": "openai",
}


def canonical(name: str) -> str:
    return _ALIASES.get(name.lower(), name.lower())


def provider_named(name: str) -> Provider:
    return PROVIDERS.get(name) or Provider(name, name, name, key_variables=(f"{name.upper()}_API_KEY",))


def how_to_embed() -> str:
    """It must hold however wakeline was installed."""
    return (
        f"run `{sys.executable} -m pip install huggingface-hub mistralrs==0.9.5`, or reinstall with the `local` extra"
    )
