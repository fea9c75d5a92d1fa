// The conversation.

import { download, get } from "./api.js";
import { announce, button, byId, copy, draw, el, fill, showingErrors, symbolButton } from "./dom.js";
import { current, emit, on, submit } from "./session.js";
import { speak } from "./voice.js";

const MARKS = { queued: "○", waiting: "?", running: "●", ok: "✓", failed: "✗", blocked: "✗" };
const NEAR_THE_END_PX = 60;
const LIVE_OUTPUT_LINES = 4;

const scroller = byId("scroller");
const list = byId("chat");
const earlierButton = byId("earlier");
const rows = new Map(); // By the item's index.
const pictures = new Map(); // The promise of the address of each that has been asked for.
let firstIndex = 0; // Of the earliest item that is in the page.
let following = true; // Whether the view stays at the end as the chat grows.
let lastAnswer = "";

function drawPicture({ id, name }) {
  const image = el("img", { alt: name, onload: keepFollowing });
  if (!pictures.has(id)) {
    const address = download(current.id, id).then(URL.createObjectURL, () => "");
    pictures.set(id, address);
  }
  pictures.get(id).then((address) => {
    image.src = address;
  });
  return image;
}

function eventLink(seq) {
  if (!seq) return null;
  return symbolButton(`#${seq}`, `Inspect event ${seq}`, () => emit("inspect", seq));
}

function drawMessage(item) {
  return [
    el("span", { className: "unseen" }, "You: "),
    el("p", { className: "plain" }, item.text),
    item.images.map(drawPicture),
  ];
}

function drawReply(item) {
  const reasoning = el(
    "details",
    { className: "reasoning", hidden: !item.reasoning },
    el("summary", {}, "Reasoning"),
    el("p", { className: "plain" }, item.reasoning),
  );
  return [reasoning, draw(item.tree), drawReplyEnding(item)];
}

function drawReplyEnding(item) {
  if (item.stage === "streaming") return el("p", { className: "plain tail" }, item.tail);
  if (item.stage === "cut") return el("p", { className: "muted" }, "(cut off)");
  if (item.stage !== "finished" || !item.text.trim()) return null;
  return el(
    "div",
    { className: "actions" },
    button("Copy", () => copy(item.text), "quiet"),
    button("Speak", () => speak(textToSpeak(item)), "quiet"),
    eventLink(item.seq),
  );
}

function drawCall(item) {
  const summary = el(
    "summary",
    {},
    el("span", { className: "mark", "aria-hidden": "true" }, MARKS[item.stage] ?? "!"),
    el("span", { className: "what" }, item.title),
    el("span", { className: ["ok", "queued"].includes(item.stage) ? "unseen" : "mark" }, item.word),
  );
  const details = el(
    "details",
    { open: item.open, className: item.stage },
    summary,
    drawCallBody(item),
    eventLink(item.seq),
  );
  const offered = item.button && button(item.button.label, () => submit(item.button.command), "quiet offered");
  if (item.stage !== "running" || !item.output) return [offered, details];
  const lastLines = item.output.trimEnd().split("\n").slice(-LIVE_OUTPUT_LINES);
  return [offered, details, el("pre", { className: "live" }, lastLines.join("\n"))];
}

function drawCallBody(item) {
  if (item.diff) return [draw(item.diff)];
  return [
    item.given && el("pre", { className: "muted" }, item.given),
    item.output && el("pre", { tabIndex: 0 }, item.output),
  ];
}

export function drawNotice({ text, level, buttons = [] }) {
  const tag = level === "output" ? "pre" : "p";
  const controls = buttons.map(({ label, command }) => button(label, () => submit(command)));
  return [
    el(tag, { className: `plain ${level}` }, text),
    controls.length > 0 && el("div", { className: "choices" }, controls),
  ];
}

function drawReceipt(item) {
  return [
    el("p", { className: "plain" }, item.text),
    item.changed && button("Diff", () => submit(`/diff #${item.turn}`)),
    button("Rewind", () => emit("rewind", item.turn)),
  ];
}

const DRAW_BY_KIND = {
  message: drawMessage,
  reply: drawReply,
  call: drawCall,
  notice: drawNotice,
  receipt: drawReceipt,
};

/** Return a reply's text without its code, which nobody wants read out. */
function textToSpeak(item) {
  const drawn = draw(item.tree);
  for (const block of drawn.querySelectorAll("pre")) block.remove();
  for (const part of drawn.querySelectorAll("p, li, br, td, h1, h2, h3, h4")) part.after("\n");
  return drawn.textContent.trim();
}

function rowFor(item) {
  const className = item.nested ? `${item.kind} nested` : item.kind;
  const row = el("article", { className }, ...DRAW_BY_KIND[item.kind](item));
  const old = rows.get(item.index);
  if (old?.querySelector("details")?.open) row.querySelector("details")?.setAttribute("open", "");
  if (item.index !== undefined) rows.set(item.index, row);
  return row;
}

/** Make a reply's row like a fresh one. Blocks that have not changed stay, and with them what the reader has selected. */
function patchReply(row, freshRow) {
  const [reasoning, body] = row.children;
  const [freshReasoning, freshBody, ...freshEnding] = freshRow.children;
  const freshBlocks = [...freshBody.childNodes];
  const firstChanged = [...body.childNodes].findIndex((block, index) => !block.isEqualNode(freshBlocks[index] ?? null));
  while (firstChanged >= 0 && body.childNodes.length > firstChanged) body.lastChild.remove();
  body.append(...freshBlocks.slice(body.childNodes.length));
  while (body.nextSibling) body.nextSibling.remove();
  row.append(...freshEnding);
  reasoning.replaceWith(freshReasoning);
}

/** Make a running call's row like a fresh one. Its button stays, or a click that has begun on it would be lost. */
function patchCall(row, freshRow) {
  while (row.firstChild.nextSibling) row.lastChild.remove();
  row.append(...[...freshRow.children].slice(1));
}

function keepFollowing() {
  byId("empty").hidden = list.children.length > 0;
  if (following) scroller.scrollTop = scroller.scrollHeight;
}

function setFirst(index) {
  firstIndex = index;
  earlierButton.hidden = firstIndex === 0;
}

function replaceItems(items) {
  fill(list, items.map(rowFor));
  for (const [index, row] of rows) {
    if (!row.isConnected) rows.delete(index);
  }
  setFirst(items[0]?.index ?? 0);
}

function updateItem(item) {
  if (item.index < firstIndex) return;
  const old = rows.get(item.index);
  const hadFocus = old?.contains(document.activeElement);
  const fresh = rowFor(item);
  if (!old) {
    list.append(fresh);
  } else if (old.matches(".reply") && item.kind === "reply") {
    patchReply(old, fresh);
    rows.set(item.index, old);
  } else if (old.querySelector(".offered")?.isEqualNode(fresh.querySelector(".offered")) && item.stage === "running") {
    patchCall(old, fresh);
    rows.set(item.index, old);
  } else {
    old.replaceWith(fresh);
  }
  const row = rows.get(item.index);
  if (hadFocus && !row.contains(document.activeElement)) {
    (row.querySelector("summary") ?? row.querySelector("button"))?.focus();
  }
  if (item.kind === "reply" && item.stage === "finished") lastAnswer = textToSpeak(item);
  if (item.kind === "notice" && item.level === "error") announce(item.text);
}

on("chat", ({ afresh, items }) => {
  if (afresh) replaceItems(items);
  else items.forEach(updateItem);
  keepFollowing();
});

on("delta", ({ index, text, reasoning }) => {
  const row = rows.get(index);
  row?.querySelector(".tail").append(text);
  if (row && reasoning) {
    row.querySelector(".reasoning").hidden = false;
    row.querySelector(".reasoning p").append(reasoning);
  }
  keepFollowing();
});

on("notice", (notice) => {
  list.append(rowFor({ kind: "notice", ...notice }));
  if (notice.level === "output") following = true;
  announce(notice.text);
  keepFollowing();
});

on("state", (state) => {
  if (lastAnswer && !state.working) {
    if (state.status === "completed") emit("answered", lastAnswer);
    lastAnswer = "";
  }
});

on("opened", () => {
  for (const address of pictures.values()) address.then(URL.revokeObjectURL);
  pictures.clear();
  rows.clear();
  fill(list);
  following = true;
  lastAnswer = "";
});

on("sent", () => {
  following = true;
  keepFollowing();
});

let lastTop = 0;
scroller.onscroll = () => {
  const atTheEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_END_PX;
  if (atTheEnd || scroller.scrollTop < lastTop) following = atTheEnd; // Growth alone must not end it.
  lastTop = scroller.scrollTop;
};
new ResizeObserver(keepFollowing).observe(scroller);

earlierButton.onclick = showingErrors(async () => {
  const before = firstIndex;
  const { items } = await get(`/sessions/${current.id}/chat`, { before });
  if (before !== firstIndex) return;
  const fromTheEnd = scroller.scrollHeight - scroller.scrollTop;
  list.prepend(...items.map(rowFor));
  setFirst(items[0]?.index ?? 0);
  scroller.scrollTop = scroller.scrollHeight - fromTheEnd;
});
