// The session that is shown, and the news of it that the parts of the page listen to.

import { command } from "./api.js";
import { byId } from "./dom.js";

export const current = { id: "", state: null, about: null };

const bus = new EventTarget();

export const on = (name, listener) => bus.addEventListener(name, (event) => listener(event.detail));
export const once = (name, listener) => bus.addEventListener(name, listener, { once: true });
export const tell = (name, detail) => bus.dispatchEvent(new CustomEvent(name, { detail }));

/** Whatever was drawn for one session names it, since another may be the current one by the time it is clicked. */
export async function act(type, payload, session = current.id) {
  byId("problem").textContent = "";
  const result = await command(session, type, payload);
  if (result.applied === false) throw new Error(result.detail);
  if (session === current.id) tell("result", result);
  else if (result.draft && !result.switch_to) keepDraft(session, result.draft);
}

export const submit = (text, session = current.id) => act("submit", { text }, session);

/** For the prompt of a session that is not shown now, ahead of what is there. */
export function keepDraft(session, text) {
  const key = `draft ${session}`;
  sessionStorage.setItem(key, [text, sessionStorage.getItem(key)].filter(Boolean).join("\n\n"));
}
