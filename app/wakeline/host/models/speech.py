"""Speech to text and back, by the models that config gives those roles."""

from wakeline.config.config import Config
from wakeline.config.environment import user_config_path, with_tilde
from wakeline.config.models.names import choose_model
from wakeline.core.errors import UsageError
from wakeline.core.text import well_formed
from wakeline.core.values import Settings
from wakeline.host.session.session import Session
from wakeline.providers.endpoint import Endpoint, endpoint_for
from wakeline.providers.protocol import ModelError, Speak, Transcribe

_EXAMPLES = {"transcription": "openai/whisper-1", "speech": "openai/tts-1"}
_FORMATS = ("wav", "mp3", "opus", "aac", "flac")
_LONGEST_TEXT = 4096


def problem(config: Config, role: str) -> str:
    """What to set, or empty if that role has a model."""
    if getattr(config.fields.roles, role):
        return ""
    return f'Set roles.{role} in {with_tilde(user_config_path())}, for example to "{_EXAMPLES[role]}".'


async def _endpoint(session: Session, role: str) -> Endpoint:
    if not session.work.is_running:
        await session.preparation.reload(ask=False)
    config, own = session.checkout.config, session.state.settings
    if unset := problem(config, role):
        raise UsageError(unset)
    name = getattr(config.fields.roles, role)
    endpoint = endpoint_for(
        choose_model(Settings(own.provider or "openai", "", own.base_url), None, name, config), config
    )
    if endpoint.lacks_key:
        raise ModelError.for_lack_of_key(endpoint)
    return endpoint


async def transcribe(session: Session, sound: bytes, media_type: str, language: str) -> str:
    """Raises UsageError or ModelError."""
    if not media_type.startswith("audio/"):
        raise UsageError("That is not WAV, WebM, Ogg, FLAC, MP3 or MP4 sound.")
    request = Transcribe(await _endpoint(session, "transcription"), sound, media_type, language)
    return session.journal.secrets.mask(await session.shared.worker.run(request, str, lambda _: None)).strip()


async def speak(session: Session, text: str, voice: str, form: str) -> bytes:
    """Raises UsageError or ModelError."""
    if form not in _FORMATS or len(text) > _LONGEST_TEXT:
        raise UsageError(
            f"format must be one of {', '.join(_FORMATS)}, and the text at most {_LONGEST_TEXT} characters."
        )
    request = Speak(await _endpoint(session, "speech"), well_formed(session.journal.secrets.mask(text)), voice, form)
    return await session.shared.worker.run(request, bytes, lambda _: None)
