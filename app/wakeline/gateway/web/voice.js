// Push-to-talk, and spoken replies.

import { download, get, holder, post, saved, upload } from "./api.js";
import { announce, attempting, byId, complain } from "./dom.js";
import { current, on, tell } from "./session.js";

const RATE = 16_000;
const SHORTEST_S = 0.3;
const LONGEST_MS = 600_000; // which, as WAV, is within the limit on an attachment
const MOST_SPOKEN = 4000;

const talk = byId("talk");
const player = new Audio();
let release = null; // ends the recording that is under way
let speeches = 0;

/** Browsers record in different formats, and mono WAV is the one that every speech server reads. */
async function asWav(recording) {
  const sound = await new OfflineAudioContext(1, 1, RATE)
    .decodeAudioData(await recording.arrayBuffer())
    .catch(() => null);
  if (!sound || sound.duration < SHORTEST_S) throw new Error("Hold the button, or F2, for as long as you speak.");
  const samples = Int16Array.from(sound.getChannelData(0), (value) => Math.max(-1, Math.min(1, value)) * 0x7fff);
  const [u16, u32] = [Uint16Array, Uint32Array].map(
    (kind) =>
      (...values) =>
        kind.of(...values),
  );
  const format = [u32(16), u16(1, 1), u32(RATE, RATE * 2), u16(2, 16)];
  const parts = ["RIFF", u32(36 + samples.byteLength), "WAVEfmt ", ...format, "data", u32(samples.byteLength), samples];
  return new Blob(parts, { type: "audio/wav" });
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
  talk.ariaPressed = "true";
  await released;
  talk.ariaPressed = "false";
  recorder.stop();
  for (const track of stream.getTracks()) track.stop();
  return recorded;
}

const listen = attempting(async () => {
  if (release || talk.ariaBusy === "true") return;
  const session = current.id;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  const limit = setTimeout(release, LONGEST_MS);
  try {
    complain("");
    if (current.about.voice.transcription) current.about = await get("/about"); // It may have been set since.
    if (current.about.voice.transcription) throw new Error(current.about.voice.transcription);
    hush();
    const wav = await asWav(await record(released));
    talk.ariaBusy = "true";
    const { text } = await post(`${holder(session)}/audio/transcribe`, {
      audio_artifact: await upload(session, wav, "dictation.wav"),
    });
    if (!text) throw new Error("Nothing was heard.");
    tell("dictated", text);
    announce(text);
  } finally {
    clearTimeout(limit);
    release = null;
    talk.ariaBusy = "false";
  }
});

function hush() {
  speeches++;
  player.pause();
  window.speechSynthesis?.cancel();
}

function inOwnVoice(text) {
  if (!window.speechSynthesis) throw new Error(current.about.voice.speech || "This browser has no voice of its own.");
  const utterance = new SpeechSynthesisUtterance(text);
  utterance.onerror = ({ error }) => {
    if (!["canceled", "interrupted"].includes(error))
      complain(`The browser could not speak. ${current.about.voice.speech}`);
  };
  speechSynthesis.speak(utterance);
}

/** If something is being said, this only stops that. */
export async function speak(text) {
  const wasSpeaking = !player.paused || window.speechSynthesis?.speaking;
  hush();
  if (wasSpeaking || !text) return;
  if (current.about.voice.speech) return inOwnVoice(text);
  const own = speeches;
  try {
    const { audio_artifact } = await post(`${holder(current.id)}/voice/tts`, { text: text.slice(0, MOST_SPOKEN) });
    const sound = await download(current.id, audio_artifact.$artifact);
    if (own !== speeches) return;
    URL.revokeObjectURL(player.src);
    player.src = URL.createObjectURL(sound);
    await player.play();
  } catch (error) {
    if (own !== speeches) return;
    complain(`${error.message} The browser's own voice is used instead.`);
    inOwnVoice(text);
  }
}

const isTalkKey = (event) => event.key === "F2" || (event.target === talk && [" ", "Enter"].includes(event.key));

talk.onpointerdown = (event) => {
  talk.setPointerCapture(event.pointerId);
  listen();
};
talk.oncontextmenu = (event) => event.preventDefault();
// A screen reader can only click, so there one click starts and the next stops.
talk.addEventListener("click", (event) => event.detail === 0 && (release ?? listen)());
for (const name of ["pointerup", "pointercancel"]) talk.addEventListener(name, () => release?.());
for (const name of ["keydown", "keyup"]) {
  document.addEventListener(name, (event) => {
    if (!isTalkKey(event)) return;
    event.preventDefault();
    if (name === "keyup") release?.();
    else if (!event.repeat) listen();
  });
}
window.addEventListener("blur", () => release?.());

on(
  "answered",
  attempting((text) => {
    if (!saved.get("speak")) return announce(text);
    hush();
    return speak(text);
  }),
);
