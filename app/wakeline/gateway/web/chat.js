// The conversation.

import { download, get } from "./api.js";
import { announce, attempting, button, byId, copy, draw, el, fill } from "./dom.js";
import { current, on, submit, tell } from "./session.js";
import { speak } from "./voice.js";

const MARKS = { queued: "○", waiting: "?", running: "●", ok: "✓", failed: "✗", blocked: "✗" };
const NEAR_THE_END_PX = 60;

const [scroller, list, earlier] = ["scroller", "chat", "earlier"].map(byId);
const rows = new Map(); // by index
const pictures = new Map(); // the address of each that has been fetched
let following = true;
let lastAnswer = "";

function picture({ id, name }) {
  const image = el("img", { alt: name, onload: keepFollowing });
  if (!pictures.has(id))
    pictures.set(
      id,
      download(current.id, id).then(URL.createObjectURL, () => ""),
    );
  pictures.get(id).then((address) => {
    image.src = address;
  });
  return image;
}

function eventLink(seq) {
  return (
    seq &&
    Object.assign(
      button(`#${seq}`, () => tell("inspect", seq), "quiet"),
      { ariaLabel: `Inspect event ${seq}` },
    )
  );
}

const drawers = {
  message: (item) => [
    el("span", { className: "unseen" }, "You: "),
    el("p", { className: "plain" }, item.text),
    item.images.map(picture),
  ],
  reply: (item) => [
    el(
      "details",
      { className: "reasoning", hidden: !item.reasoning },
      el("summary", {}, "Reasoning"),
      el("p", { className: "plain" }, item.reasoning),
    ),
    draw(item.tree),
    item.stage === "streaming" && el("p", { className: "plain tail" }, item.tail),
    item.stage === "cut" && el("p", { className: "muted" }, "(cut off)"),
    item.stage === "finished" &&
      item.text.trim() &&
      el(
        "div",
        { className: "actions" },
        button("Copy", () => copy(item.text), "quiet"),
        button("Speak", () => speak(spoken(item)), "quiet"),
        eventLink(item.seq),
      ),
  ],
  call: (item) => [
    el(
      "details",
      { open: item.open, className: item.stage },
      el(
        "summary",
        {},
        el("span", { className: "mark", "aria-hidden": "true" }, MARKS[item.stage] ?? "!"),
        el("span", { className: "what" }, item.title),
        el("span", { className: ["ok", "queued"].includes(item.stage) ? "unseen" : "mark" }, item.word),
      ),
      item.diff ? draw(item.diff) : item.given && el("pre", { className: "muted" }, item.given),
      item.output && !item.diff && el("pre", { tabIndex: 0 }, item.output),
      eventLink(item.seq),
    ),
    item.stage === "running" &&
      item.output &&
      el("pre", { className: "live" }, item.output.trimEnd().split("\n").slice(-4).join("\n")),
  ],
  notice: (item) => [el(item.level === "output" ? "pre" : "p", { className: `plain ${item.level}` }, item.text)],
  receipt: (item) => [
    el("p", { className: "plain" }, item.text),
    item.changed && button("Diff", () => submit(`/diff #${item.turn}`)),
    button("Rewind", () => tell("rewind", item.turn)),
  ],
};

/** Without its code, which nobody wants read out. */
function spoken(item) {
  const drawn = draw(item.tree);
  for (const block of drawn.querySelectorAll("pre")) block.remove();
  for (const part of drawn.querySelectorAll("p, li, br, td, h1, h2, h3, h4")) part.after("\n");
  return drawn.textContent.trim();
}

function rowFor(item) {
  const row = el("article", { className: `${item.kind}${item.nested ? " nested" : ""}` }, ...drawers[item.kind](item));
  const old = rows.get(item.index);
  if (old?.querySelector("details")?.open) row.querySelector("details").open = true;
  if (item.index !== undefined) rows.set(item.index, row);
  return row;
}

/** The blocks that have not changed stay in the page, and with them whatever the reader has selected. */
function grown(old, fresh) {
  const [kept, blocks] = [old.children[1], [...fresh.children[1].childNodes]];
  const same = [...kept.childNodes].findIndex((block, at) => !block.isEqualNode(blocks[at] ?? null));
  while (same >= 0 && kept.childNodes.length > same) kept.lastChild.remove();
  kept.append(...blocks.slice(kept.childNodes.length));
  while (kept.nextSibling) kept.nextSibling.remove();
  old.append(...[...fresh.children].slice(2));
  old.firstChild.replaceWith(fresh.firstChild);
  return old;
}

function keepFollowing() {
  byId("empty").hidden = list.children.length > 0;
  if (following) scroller.scrollTop = scroller.scrollHeight;
}

let first = 0;

function setFirst(index) {
  first = index;
  earlier.hidden = first === 0;
}

on("chat", ({ afresh, items }) => {
  if (afresh) {
    fill(list, items.map(rowFor));
    for (const [index, row] of rows) if (!row.isConnected) rows.delete(index);
    setFirst(items[0]?.index ?? 0);
  }
  for (const item of afresh ? [] : items.filter((each) => each.index >= first)) {
    const old = rows.get(item.index);
    const hadFocus = old?.contains(document.activeElement);
    if (old?.matches(".reply") && item.kind === "reply") rows.set(item.index, grown(old, rowFor(item)));
    else if (old) old.replaceWith(rowFor(item));
    else list.append(rowFor(item));
    if (hadFocus) rows.get(item.index).querySelector("summary, button")?.focus();
    if (item.kind === "reply" && item.stage === "finished") lastAnswer = spoken(item);
    if (item.kind === "notice" && item.level === "error") announce(item.text);
  }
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
  following ||= notice.level === "output";
  announce(notice.text);
  keepFollowing();
});

on("state", (state) => {
  if (lastAnswer && !state.working) {
    if (state.status === "completed") tell("answered", lastAnswer);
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

earlier.onclick = attempting(async () => {
  const before = first;
  const { items } = await get(`/sessions/${current.id}/chat`, { before });
  if (before !== first) return;
  const fromTheEnd = scroller.scrollHeight - scroller.scrollTop;
  list.prepend(...items.map(rowFor));
  setFirst(items[0]?.index ?? 0);
  scroller.scrollTop = scroller.scrollHeight - fromTheEnd;
});
