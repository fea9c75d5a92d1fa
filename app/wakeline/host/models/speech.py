"""Speech to text and back, by the models that config gives those roles."""

from typing import Literal

from wakeline.config.config import Config
from wakeline.config.environment import user_config_path, with_tilde
from wakeline.config.models.names import choose_model
from wakeline.core.errors import UsageError
from wakeline.core.text import well_formed
from wakeline.core.values import Settings
from wakeline.host.session.session import Session
from wakeline.providers.endpoint import Endpoint, endpoint_for
from wakeline.providers.protocol import ModelError, Speak, Transcribe

Role = Literal["transcription", "speech"]

_EXAMPLES = {"transcription": "openai/whisper-1", "speech": "openai/tts-1"}
_FORMATS = ("wav", "mp3", "opus", "aac", "flac")
_LONGEST_TEXT = 4096  # characters


def problem(config: Config, role: Role) -> str:
    """Say what to set if the role has no model. Return "" if it has one."""
    if _model_for(config, role):
        return ""
    return f'Set roles.{role} in {with_tilde(user_config_path())}, for example to "{_EXAMPLES[role]}".'


def _model_for(config: Config, role: Role) -> str:
    roles = config.fields.roles
    return roles.speech if role == "speech" else roles.transcription


async def _endpoint(session: Session, role: Role) -> Endpoint:
    if not session.work.is_running:
        await session.preparation.reload(ask=False)
    config = session.checkout.config
    if advice := problem(config, role):
        raise UsageError(advice)
    settings = session.state.settings
    defaults = Settings(provider=settings.provider or "openai", base_url=settings.base_url)
    chosen = choose_model(defaults, provider=None, model=_model_for(config, role), config=config)
    endpoint = endpoint_for(chosen, config)
    if endpoint.lacks_key:
        raise ModelError.for_lack_of_key(endpoint)
    return endpoint


async def transcribe(session: Session, sound: bytes, media_type: str, language: str) -> str:
    """Return the words in a recording, or raise UsageError or ModelError."""
    if not media_type.startswith("audio/"):
        raise UsageError("That is not WAV, WebM, Ogg, FLAC, MP3 or MP4 sound.")
    request = Transcribe(await _endpoint(session, "transcription"), sound, media_type, language)
    text = await session.shared.worker.run(request, str, lambda _: None)
    return session.journal.secrets.mask(text).strip()


async def speak(session: Session, text: str, voice: str, sound_format: str) -> bytes:
    """Return the text as sound, or raise UsageError or ModelError."""
    if sound_format not in _FORMATS or len(text) > _LONGEST_TEXT:
        raise UsageError(
            f"format must be one of {', '.join(_FORMATS)}, and the text at most {_LONGEST_TEXT} characters."
        )
    endpoint = await _endpoint(session, "speech")
    request = Speak(endpoint, well_formed(session.journal.secrets.mask(text)), voice, sound_format)
    return await session.shared.worker.run(request, bytes, lambda _: None)
