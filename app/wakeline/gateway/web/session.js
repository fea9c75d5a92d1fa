// The session that is shown, and the events about it that the parts of the page listen to.

import { command } from "./api.js";
import { byId } from "./dom.js";

export const current = { id: "", state: null, about: null };

const bus = new EventTarget();

export const on = (name, listener) => bus.addEventListener(name, (event) => listener(event.detail));
export const once = (name, listener) => bus.addEventListener(name, listener, { once: true });
export const emit = (name, detail) => bus.dispatchEvent(new CustomEvent(name, { detail }));

/** Send a command. A control names the session that it was drawn for, as another may be current when it is clicked. */
export async function sendCommand(type, payload, session = current.id) {
  byId("problem").textContent = "";
  const result = await command(session, type, payload);
  if (result.applied === false) throw new Error(result.detail);
  if (session === current.id) emit("result", result);
  else if (result.draft && !result.switch_to) keepDraft(session, result.draft);
}

export const submit = (text, session = current.id) => sendCommand("submit", { text }, session);

/** Put text at the start of the draft of a session that is not shown now. */
export function keepDraft(session, text) {
  const key = `draft ${session}`;
  sessionStorage.setItem(key, [text, sessionStorage.getItem(key)].filter(Boolean).join("\n\n"));
}
