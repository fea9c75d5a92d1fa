"""What a model can do, put together from config, its server and litellm's catalogue."""

from collections.abc import Callable

from wakeline.core.values import Profile
from wakeline.providers.client import ModelWorker
from wakeline.providers.endpoint import Endpoint
from wakeline.providers.protocol import Describe, Facts, ModelError
from wakeline.providers.servers import server_facts

# Assumed when nobody says. Also the most that Ollama is asked for unless the user says, as it reserves the memory.
DEFAULT_WINDOW = 32_768


async def find_profile(
    endpoint: Endpoint, max_tokens: int, worker: ModelWorker, on_news: Callable[[object], None]
) -> tuple[Profile, list[str]]:
    """Also gives warnings for the user. What nobody has ruled out is tried, and given up if the server refuses it."""
    if endpoint.lacks_key:
        raise ModelError.for_lack_of_key(endpoint)
    served = await server_facts(endpoint)
    if served.is_ollama:
        endpoint = endpoint.as_ollama()
    listed = await worker.run(Describe(endpoint), Facts, on_news)
    declared = Facts(
        window=endpoint.declared.get("window"),
        native_tools=endpoint.declared.get("nativeTools"),
        vision=endpoint.declared.get("vision"),
    )

    def says(name: str) -> bool | None:
        return next(
            (value for facts in (declared, served, listed) if (value := getattr(facts, name)) is not None), None
        )

    warnings = []
    most = served.window or listed.window
    window = max_tokens if max_tokens > 0 else declared.window
    if not window:
        window = most or DEFAULT_WINDOW
        window = min(window, DEFAULT_WINDOW) if endpoint.provider.name == "ollama" else window
    elif most and window > most and (served.window or max_tokens > 0):
        warnings.append(f"{endpoint.model} takes at most {most:,} tokens, so that is its window instead of {window:,}.")
        window = most
    profile = Profile(
        window,
        native_tools=says("native_tools") is not False,
        vision=says("vision") is not False,
        reasoning=says("reasoning"),
        is_ollama=served.is_ollama,
    )
    return profile, warnings
