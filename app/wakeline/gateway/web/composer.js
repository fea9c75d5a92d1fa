// The prompt, with its suggestions of commands and files.

import { get } from "./api.js";
import * as attachments from "./attachments.js";
import { attempting, byId, el, fill } from "./dom.js";
import { act, current, keepDraft, on, tell } from "./session.js";

const MOST_SUGGESTIONS = 8;

const [prompt, menu, sender] = ["prompt", "suggestions", "send"].map(byId);
let suggestions = [];
let chosen = 0;
let wasSteered = false; // by the arrows, to the chosen suggestion
let seenKey = ""; // of the question or approval that was on the screen when the draft was begun

const waitingKey = () => current.state?.pending?.key ?? "";
const isAnswering = () => Boolean(current.state?.pending?.question) && seenKey === waitingKey();

/** A draft answers or cancels only what was there before it. Otherwise the gateway queues it. */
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

function offer(found) {
  suggestions = found.slice(0, MOST_SUGGESTIONS);
  wasSteered = false;
  choose(0);
}

function choose(at) {
  chosen = (at + suggestions.length) % suggestions.length;
  menu.hidden = !suggestions.length;
  const option = (each, index) => {
    const properties = { id: `suggestion-${index}`, role: "option", "aria-selected": index === chosen };
    const row = el("div", properties, el("span", {}, each.label), el("span", { className: "muted" }, each.help));
    row.onpointerdown = (event) => event.preventDefault(); // The prompt keeps the focus.
    row.onclick = () => accept(each);
    return row;
  };
  fill(menu, suggestions.map(option));
  if (suggestions.length) prompt.setAttribute("aria-activedescendant", `suggestion-${chosen}`);
  else prompt.removeAttribute("aria-activedescendant");
}

function accept({ text, rest = "" }) {
  setText(text + rest);
  prompt.setSelectionRange(text.length, text.length);
  offer([]);
}

function commandsFor(text) {
  const lines = current.about.commands.flatMap(({ name, usage, help, choices }) =>
    text.includes(" ")
      ? Object.entries(choices).map(([choice, meaning]) => ({
          label: `/${name} ${choice}`,
          help: meaning,
          text: `/${name} ${choice} `,
        }))
      : [{ label: `/${name} ${usage}`, help, text: `/${name} ` }],
  );
  return lines
    .filter((each) => each.text.startsWith(text) && each.text !== text)
    .sort((a, b) => a.text.length - b.text.length);
}

async function suggest() {
  const text = prompt.value;
  const rest = text.slice(prompt.selectionStart);
  const [typed, query] = text.slice(0, prompt.selectionStart).match(/(?<=^|\s)@(\S*)$/) ?? [];
  if (!typed) return offer(text.startsWith("/") ? commandsFor(text) : []);
  const { items } = await get("/files/search", { query, limit: MOST_SUGGESTIONS, session_id: current.id });
  const before = text.slice(0, -typed.length - rest.length);
  if (prompt.value === text)
    offer(items.map(({ path }) => ({ label: path, text: `${before}${mention(path)} `, rest })));
}

const send = attempting(async () => {
  if (sender.disabled) return;
  const [typed, session, wait_key] = [prompt.value, current.id, seenKey];
  sender.disabled = true;
  offer([]);
  try {
    const isOurs = current.about.commands.some(({ name }) => typed.split(/\s/, 1)[0] === `/${name}`);
    const isCommand = isAnswering() ? isOurs : /^(\/[\w-]+(\s|$)|!)/.test(typed);
    const attached = isCommand ? [] : await attachments.references();
    const text = typed.trim() ? typed : attached.map((each) => `Look at ${each.filename}.`).join(" ");
    if (!text || session !== current.id) return; // If it was left during an upload, the text is still its draft.
    setText(prompt.value.slice(typed.length));
    tell("sent");
    await act("submit", { text, attachments: attached, wait_key }, session).catch((error) => {
      if (session !== current.id) keepDraft(session, typed);
      else {
        setText(typed + prompt.value); // Nothing that was typed is lost.
        setSeen(wait_key);
      }
      throw error;
    });
    attachments.clear(attached);
  } finally {
    sender.disabled = false;
  }
});

prompt.addEventListener("beforeinput", () => {
  const replacesAll = prompt.selectionEnd - prompt.selectionStart === prompt.value.length;
  if (replacesAll) setSeen(waitingKey());
});

prompt.oninput = () => {
  setText(prompt.value);
  suggest().catch(() => offer([]));
};

prompt.onkeydown = (event) => {
  if (event.isComposing) return;
  const isEnter = event.key === "Enter" && !event.shiftKey && !event.altKey;
  const picked = suggestions[chosen];
  const isAnswer = isAnswering() && prompt.value.startsWith("/") && !wasSteered;
  const completes = isEnter && !isAnswer && picked?.text.trim() !== prompt.value;
  if (picked && (event.key === "Tab" || completes)) accept(picked);
  else if (picked && event.key === "Escape") offer([]);
  else if (picked && ["ArrowUp", "ArrowDown"].includes(event.key)) {
    wasSteered = true;
    choose(chosen + (event.key === "ArrowUp" ? -1 : 1));
  } else if (isEnter && (event.ctrlKey || !matchMedia("(pointer: coarse)").matches))
    send(); // A phone has no Shift.
  else return;
  event.preventDefault();
};

document.addEventListener("keydown", (event) => {
  const isTaken =
    event.defaultPrevented || document.querySelector("dialog[open], .drawer") || event.target.type === "search";
  if (event.key === "Escape" && !isTaken && current.state?.working) byId("stop").click();
});

// Text that is typed while a switch or a button has the focus is for the prompt. A space would press that control.
document.addEventListener("keydown", (event) => {
  const isText = /^\S$/u.test(event.key) && !event.ctrlKey && !event.metaKey && !event.altKey;
  if (isText && !event.target.closest("dialog, textarea, input:not([type=checkbox])")) prompt.focus();
});
prompt.onblur = () => offer([]);
byId("stop").onclick = attempting(() => act("interrupt"));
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
on("result", ({ draft }) => draft && insert(draft));
on("opened", () => {
  setSeen(sessionStorage.getItem(`seen ${current.id}`) ?? "");
  setText(sessionStorage.getItem(`draft ${current.id}`) ?? "");
});
on("state", ({ working, pending, watched_only }) => {
  setSeen(prompt.value ? seenKey : waitingKey());
  byId("stop").hidden = !(working || pending) || watched_only;
});
