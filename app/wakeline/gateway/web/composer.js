// The prompt, with its suggestions of commands, files and symbols.

import { get } from "./api.js";
import * as attachments from "./attachments.js";
import { byId, el, fill, showingErrors } from "./dom.js";
import { current, emit, keepDraft, on, once, sendCommand } from "./session.js";

const MOST_SUGGESTIONS = 8;
const PAUSE_BEFORE_SYMBOLS_MS = 150; // While keys come faster than this, the server reads no files.

const prompt = byId("prompt");
const menu = byId("suggestions");
const sendButton = byId("send");
let suggestions = [];
let chosenIndex = 0;
let usedArrows = false; // Whether the user moved to the chosen suggestion with the arrows.
let seenKey = ""; // The key of the question or approval that was on the screen when the draft was begun.
let earlierWasSent = true; // While a message is on its way, this is a promise of whether it arrives.
const preparing = new Set(); // The messages that have been sent off, and are not yet in their session's ledger.

const waitingKey = () => current.state?.pending?.key ?? "";
const isAnswering = () => Boolean(current.state?.pending?.question) && seenKey === waitingKey();
const isPreparing = () => [...preparing].some(({ session }) => session === current.id);

function showStop() {
  const { working, pending, runs_your_command, watched_only } = current.state ?? {};
  byId("stop").hidden = !(working || pending || runs_your_command || isPreparing()) || watched_only;
}

/** Wait for the promise, but fail at once if Stop is pressed. */
function unlessStopped(promise) {
  const stopped = new Promise((_, reject) => once("stopped", () => reject(new Error("The message was not sent."))));
  return Promise.race([promise, stopped]);
}

/** Note what waited before the draft. A draft answers or cancels only that, and is otherwise queued. */
function setSeen(key) {
  seenKey = key;
  sessionStorage.setItem(`seen ${current.id}`, key);
  byId("asking").classList.toggle("unaware", key !== waitingKey());
}

const mention = (path) => (/\s/.test(path) ? `@"${path}"` : `@${path}`);

function setText(text) {
  if (!text) setSeen(waitingKey());
  prompt.value = text;
  prompt.style.height = "auto";
  prompt.style.height = `${prompt.scrollHeight}px`;
  sessionStorage.setItem(`draft ${current.id}`, text);
}

function offer(candidates) {
  suggestions = candidates.slice(0, MOST_SUGGESTIONS);
  usedArrows = false;
  choose(0);
}

function choose(wanted) {
  chosenIndex = (wanted + suggestions.length) % suggestions.length;
  menu.hidden = !suggestions.length;
  const option = (suggestion, index) => {
    const properties = { id: `suggestion-${index}`, role: "option", "aria-selected": index === chosenIndex };
    const row = el(
      "div",
      properties,
      el("span", {}, suggestion.label),
      el("span", { className: "muted" }, suggestion.help),
    );
    row.onpointerdown = (event) => event.preventDefault(); // The prompt keeps the focus.
    row.onclick = () => accept(suggestion);
    return row;
  };
  fill(menu, suggestions.map(option));
  if (suggestions.length) prompt.setAttribute("aria-activedescendant", `suggestion-${chosenIndex}`);
  else prompt.removeAttribute("aria-activedescendant");
}

function accept({ text, rest = "" }) {
  setText(text + rest);
  prompt.setSelectionRange(text.length, text.length);
  offer([]);
}

function suggestionsForChoices({ name, choices }) {
  return Object.entries(choices).map(([choice, help]) => ({
    label: `/${name} ${choice}`,
    help,
    text: `/${name} ${choice} `,
  }));
}

function suggestionForCommand({ name, usage, help }) {
  return { label: `/${name} ${usage}`, help, text: `/${name} ` };
}

function commandsFor(text) {
  const { commands } = current.about;
  const candidates = text.includes(" ") ? commands.flatMap(suggestionsForChoices) : commands.map(suggestionForCommand);
  return candidates
    .filter((candidate) => candidate.text.startsWith(text) && candidate.text !== text)
    .sort((a, b) => a.text.length - b.text.length);
}

async function suggest() {
  const text = prompt.value;
  const beforeCursor = text.slice(0, prompt.selectionStart);
  const rest = text.slice(prompt.selectionStart);
  const begunMention = beforeCursor.match(/(?<=^|\s)@(\S*)$/);
  if (!begunMention) return offer(text.startsWith("/") ? commandsFor(text) : []);
  const search = { query: begunMention[1], limit: MOST_SUGGESTIONS, session_id: current.id };
  const completed = (word) => `${beforeCursor.slice(0, begunMention.index)}${word} `;
  const files = await get("/files/search", search);
  if (prompt.value !== text) return;
  offer(files.items.map(({ path }) => ({ label: path, text: completed(mention(path)), rest })));

  // Symbols take longer to find. They join the files unless the user has typed on, chosen, or closed the menu.
  const offered = suggestions;
  const isUntouched = () => prompt.value === text && suggestions === offered && !usedArrows;
  await new Promise((resolve) => setTimeout(resolve, PAUSE_BEFORE_SYMBOLS_MS));
  if (!isUntouched()) return;
  const { items } = await get("/files/symbols", search).catch(() => ({ items: [] }));
  if (!items.length || !isUntouched()) return;
  offer(items.map((item) => ({ label: item.label, help: item.detail, text: completed(item.mention), rest })));
}

/** Tell whether the text is a command. An answer to a question may begin with a slash and not be one. */
function isCommand(text) {
  if (!isAnswering()) return /^(\/[\w-]+(\s|$)|!)/.test(text);
  const [firstWord] = text.split(/\s/, 1);
  return current.about.commands.some(({ name }) => firstWord === `/${name}`);
}

/** Put back a message that could not be sent, so that nothing that was typed is lost. */
function restoreDraft(session, typed, waitKey) {
  if (session === current.id) {
    setText(typed + prompt.value);
    setSeen(waitKey);
  } else {
    keepDraft(session, typed);
  }
}

async function submit({ session, typed, text, attached, waitKey }) {
  try {
    await sendCommand("submit", { text, attachments: attached, wait_key: waitKey }, session);
  } catch (error) {
    restoreDraft(session, typed, waitKey);
    throw error;
  }
  attachments.clear(attached);
}

/** Take the message out of the prompt, once its uploads and the message before it are through. */
async function takeMessage() {
  const typed = prompt.value;
  const session = current.id;
  const waitKey = seenKey;
  if (!(await earlierWasSent)) return null; // The earlier one is back in the prompt, ahead of this.
  const attached = isCommand(typed) ? [] : await unlessStopped(attachments.references());
  const text = typed.trim() ? typed : attached.map(({ filename }) => `Look at ${filename}.`).join(" ");
  if (!text || session !== current.id) return null; // If it was left during an upload, the text is still its draft.
  setText(prompt.value.slice(typed.length));
  return { session, typed, text, attached, waitKey };
}

async function sendDraft() {
  sendButton.disabled = true;
  offer([]);
  const message = await takeMessage().finally(() => {
    sendButton.disabled = false;
  });
  if (!message) return;
  emit("sent");
  const submitted = submit(message);
  earlierWasSent = submitted.then(
    () => true,
    () => false,
  );
  await submitted.finally(() => {
    earlierWasSent = true;
  });
}

const send = showingErrors(async () => {
  if (sendButton.disabled) return;
  const message = { session: current.id };
  if (!isCommand(prompt.value)) preparing.add(message);
  showStop();
  await sendDraft().finally(() => {
    preparing.delete(message);
    showStop();
  });
});

prompt.addEventListener("beforeinput", () => {
  const replacesAll = prompt.selectionEnd - prompt.selectionStart === prompt.value.length;
  if (replacesAll) setSeen(waitingKey());
});

prompt.oninput = () => {
  setText(prompt.value);
  suggest().catch(() => offer([]));
};

const isEnter = (event) => event.key === "Enter" && !event.shiftKey && !event.altKey;

/** Let the menu of suggestions use a key, and tell whether it did. */
function handleMenuKey(event) {
  const suggestion = suggestions[chosenIndex];
  if (!suggestion) return false;
  const isAnswer = isAnswering() && prompt.value.startsWith("/") && !usedArrows;
  const enterCompletes = !isAnswer && suggestion.text.trim() !== prompt.value;
  if (event.key === "Tab" || (isEnter(event) && enterCompletes)) {
    accept(suggestion);
  } else if (event.key === "Escape") {
    offer([]);
  } else if (event.key === "ArrowUp" || event.key === "ArrowDown") {
    usedArrows = true;
    choose(chosenIndex + (event.key === "ArrowUp" ? -1 : 1));
  } else {
    return false;
  }
  return true;
}

prompt.onkeydown = (event) => {
  if (event.isComposing) return;
  const isPhone = matchMedia("(pointer: coarse)").matches; // A phone has no Shift, so there Enter makes a new line.
  if (handleMenuKey(event)) {
    event.preventDefault();
  } else if (isEnter(event) && (event.ctrlKey || !isPhone)) {
    send();
    event.preventDefault();
  }
};

document.addEventListener("keydown", (event) => {
  const isTaken =
    event.defaultPrevented || document.querySelector("dialog[open], .drawer") || event.target.type === "search";
  if (event.key === "Escape" && !isTaken && (current.state?.working || isPreparing())) byId("stop").click();
  if (event.key === "b" && event.ctrlKey && !isTaken && current.state?.working) {
    event.preventDefault();
    showingErrors(() => sendCommand("submit", { text: "/background" }))();
  }
});

// Text that is typed while a switch or a button has the focus is for the prompt. A space would press that control.
document.addEventListener("keydown", (event) => {
  const isText = /^\S$/u.test(event.key) && !event.ctrlKey && !event.metaKey && !event.altKey;
  if (isText && !event.target.closest("dialog, textarea, input:not([type=checkbox])")) prompt.focus();
});
prompt.onblur = () => offer([]);
byId("stop").onclick = showingErrors(() => {
  emit("stopped");
  return sendCommand("interrupt");
});
byId("composer").onsubmit = (event) => {
  event.preventDefault();
  send();
};

function insert(text) {
  setText(`${prompt.value.trimEnd()} ${text}`.trimStart());
  prompt.focus();
}

on("dictated", insert);
on("mention", (path) => insert(`${mention(path)} `));
on("result", ({ draft }) => {
  if (draft) insert(draft);
});
on("opened", () => {
  setSeen(sessionStorage.getItem(`seen ${current.id}`) ?? "");
  setText(sessionStorage.getItem(`draft ${current.id}`) ?? "");
});
on("state", () => {
  setSeen(prompt.value ? seenKey : waitingKey());
  showStop();
});
