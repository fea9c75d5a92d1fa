"""Turning sound into text, and text into sound."""

from starlette.requests import Request

from wakeline.core.values import Json
from wakeline.gateway.http import body_of, field
from wakeline.gateway.routes.endpoint import route
from wakeline.gateway.sessions import artifacts
from wakeline.gateway.sessions.hub import Hub


async def transcribe(hub: Hub, request: Request) -> Json:
    body = await body_of(request)
    run_id = request.path_params["run"]
    session_id = await hub.session_of(run_id)
    async with hub.holding(session_id) as handle:
        recording = artifacts.find(await hub.mirror(session_id), body.get("audio_artifact"))
        sound = await artifacts.read(hub.host.stored, recording)
        language = field(body, "language", str, default="")
        text = await handle.remote.transcribe(sound, recording.media_type, language)
        transcript = await handle.remote.store_artifact(text.encode(), "transcript.txt")
    return {
        "ok": True,
        "run_id": run_id,
        "request_id": body.get("request_id"),
        "text": text,
        "transcript_artifact": artifacts.reference_to(transcript, run_id),
    }


async def speak(hub: Hub, request: Request) -> Json:
    body = await body_of(request)
    run_id = request.path_params["run"]
    text = field(body, "text", str)
    voice = field(body, "voice", str, default="")
    sound_format = field(body, "format", str, default="wav")
    async with hub.holding(await hub.session_of(run_id), create=True) as handle:
        sound = await handle.remote.speak(text, voice, sound_format)
        recording = await handle.remote.store_artifact(sound, f"speech.{sound_format}")
    return {
        "ok": True,
        "run_id": run_id,
        "request_id": body.get("request_id"),
        "audio_artifact": artifacts.reference_to(recording, run_id),
    }


ROUTES = (
    route("POST", "/runs/{run}/audio/transcribe", transcribe),
    route("POST", "/runs/{run}/voice/tts", speak),
)
