// Push-to-talk, and spoken replies.

import { artifactsRunPath, download, get, post, saved, upload } from "./api.js";
import { announce, byId, showingErrors, showProblem } from "./dom.js";
import { current, emit, on } from "./session.js";

const SAMPLE_RATE_HZ = 16_000;
const SAMPLE_BYTES = 2;
const SHORTEST_S = 0.3;
const LONGEST_MS = 600_000; // As WAV, this is within the limit on an attachment.
const MOST_SPOKEN = 4000;

const talkButton = byId("talk");
const player = new Audio();
let stopRecording = null; // It ends the recording that is under way.
let stopCount = 0; // Speech that was asked for before the latest stop is not played.

/** Convert a recording to mono WAV, which every speech server reads. Browsers record in different formats. */
async function asWav(recording) {
  const sound = await new OfflineAudioContext(1, 1, SAMPLE_RATE_HZ)
    .decodeAudioData(await recording.arrayBuffer())
    .catch(() => null);
  if (!sound || sound.duration < SHORTEST_S) throw new Error("Hold the button, or F2, for as long as you speak.");
  const samples = Int16Array.from(sound.getChannelData(0), (value) => Math.max(-1, Math.min(1, value)) * 0x7fff);
  return new Blob([...wavHeader(samples.byteLength), samples], { type: "audio/wav" });
}

function wavHeader(dataBytes) {
  const u16 = (value) => Uint16Array.of(value);
  const u32 = (value) => Uint32Array.of(value);
  const format = [
    u16(1), // PCM
    u16(1), // One channel
    u32(SAMPLE_RATE_HZ),
    u32(SAMPLE_RATE_HZ * SAMPLE_BYTES),
    u16(SAMPLE_BYTES),
    u16(SAMPLE_BYTES * 8),
  ];
  const formatBytes = 16;
  const restOfHeaderBytes = 36;
  return ["RIFF", u32(restOfHeaderBytes + dataBytes), "WAVEfmt ", u32(formatBytes), ...format, "data", u32(dataBytes)];
}

async function record(released) {
  if (!navigator.mediaDevices)
    throw new Error("A browser lends its microphone only over HTTPS. Start wakeline with --tls-cert and --tls-key.");
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
    throw new Error(`The microphone cannot be used: ${error.message}`);
  });
  const recorder = new MediaRecorder(stream);
  const recorded = new Promise((resolve) => {
    recorder.ondataavailable = ({ data }) => resolve(data);
  });
  recorder.start();
  talkButton.ariaPressed = "true";
  await released;
  talkButton.ariaPressed = "false";
  recorder.stop();
  for (const track of stream.getTracks()) track.stop();
  return recorded;
}

const listen = showingErrors(async () => {
  if (stopRecording || talkButton.ariaBusy === "true") return;
  const session = current.id;
  const released = new Promise((resolve) => {
    stopRecording = resolve;
  });
  const limit = setTimeout(stopRecording, LONGEST_MS);
  try {
    showProblem("");
    if (current.about.voice.transcription) current.about = await get("/about"); // It may have been set since.
    if (current.about.voice.transcription) throw new Error(current.about.voice.transcription);
    stopSpeaking();
    const wav = await asWav(await record(released));
    talkButton.ariaBusy = "true";
    const { text } = await post(`${artifactsRunPath(session)}/audio/transcribe`, {
      audio_artifact: await upload(session, wav, "dictation.wav"),
    });
    if (!text) throw new Error("Nothing was heard.");
    emit("dictated", text);
    announce(text);
  } finally {
    clearTimeout(limit);
    stopRecording = null;
    talkButton.ariaBusy = "false";
  }
});

function stopSpeaking() {
  stopCount++;
  player.pause();
  window.speechSynthesis?.cancel();
}

function speakInBrowser(text) {
  if (!window.speechSynthesis) throw new Error(current.about.voice.speech || "This browser has no voice of its own.");
  const utterance = new SpeechSynthesisUtterance(text);
  utterance.onerror = ({ error }) => {
    if (!["canceled", "interrupted"].includes(error))
      showProblem(`The browser could not speak. ${current.about.voice.speech}`);
  };
  speechSynthesis.speak(utterance);
}

/** Say the text. If something is being said already, only stop that. */
export async function speak(text) {
  const wasSpeaking = !player.paused || window.speechSynthesis?.speaking;
  stopSpeaking();
  if (wasSpeaking || !text) return;
  if (current.about.voice.speech) return speakInBrowser(text);
  const stopCountAtStart = stopCount;
  try {
    const { audio_artifact } = await post(`${artifactsRunPath(current.id)}/voice/tts`, {
      text: text.slice(0, MOST_SPOKEN),
    });
    const sound = await download(current.id, audio_artifact.$artifact);
    if (stopCount !== stopCountAtStart) return;
    URL.revokeObjectURL(player.src);
    player.src = URL.createObjectURL(sound);
    await player.play();
  } catch (error) {
    if (stopCount !== stopCountAtStart) return;
    showProblem(`${error.message} The browser's own voice is used instead.`);
    speakInBrowser(text);
  }
}

const isTalkKey = (event) => event.key === "F2" || (event.target === talkButton && [" ", "Enter"].includes(event.key));

talkButton.onpointerdown = (event) => {
  talkButton.setPointerCapture(event.pointerId);
  listen();
};
talkButton.oncontextmenu = (event) => event.preventDefault();
// A screen reader can only click, so there one click starts and the next stops.
talkButton.addEventListener("click", (event) => {
  const isFromPointer = event.detail > 0;
  if (isFromPointer) return;
  if (stopRecording) stopRecording();
  else listen();
});
talkButton.addEventListener("pointerup", () => stopRecording?.());
talkButton.addEventListener("pointercancel", () => stopRecording?.());
document.addEventListener("keydown", (event) => {
  if (!isTalkKey(event)) return;
  event.preventDefault();
  if (!event.repeat) listen();
});
document.addEventListener("keyup", (event) => {
  if (!isTalkKey(event)) return;
  event.preventDefault();
  stopRecording?.();
});
window.addEventListener("blur", () => stopRecording?.());

on(
  "answered",
  showingErrors((text) => {
    if (!saved.get("speak")) return announce(text);
    stopSpeaking();
    return speak(text);
  }),
);
