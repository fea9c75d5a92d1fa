// The session that is shown, and the news of it that the parts of the page listen to.

import { command } from "./api.js";
import { byId } from "./dom.js";

export const current = { id: "", state: null, about: null };

const bus = new EventTarget();

export const on = (name, listener) => bus.addEventListener(name, (event) => listener(event.detail));
export const once = (name, listener) => bus.addEventListener(name, listener, { once: true });
export const tell = (name, detail) => bus.dispatchEvent(new CustomEvent(name, { detail }));

export async function act(type, payload) {
  byId("problem").textContent = "";
  const result = await command(current.id, type, payload);
  if (result.applied === false) throw new Error(result.detail);
  tell("result", result);
}

export const submit = (text, attachments = []) => act("submit", { text, attachments });
