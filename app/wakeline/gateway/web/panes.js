// The plan, ledger and file panes: beside the chat on a wide screen, and in its place on a narrow one.

import { get } from "./api.js";
import { drawNotice } from "./chat.js";
import { button, byId, dialog, draw, el, fill, showingErrors } from "./dom.js";
import { current, emit, on } from "./session.js";

const STEP_WORDS = { done: "done", in_progress: "in progress", pending: "to do" };
const STEP_MARKS = { done: "✓", in_progress: "●", pending: "○" };
const NO_PLAN = "No plan yet. The agent's steps show here. Switch on plan to have it plan first.";
const MOST_ROWS = 2000;
const NEAR_THE_END_PX = 40;

const wide = matchMedia("(min-width: 1100px)");
const events = byId("events");
const shown = document.body.dataset;
const openFolders = new Set();
let ledger = { seq: 0, busy: false }; // It is replaced when another session opens, which ends any loading.
let filesKey = ""; // The files are listed again when this would change.

const visiblePane = () => (wide.matches ? shown.side : shown.pane);

function drawStep({ content, status }) {
  const mark = el("span", { className: "mark", role: "img", "aria-label": STEP_WORDS[status] }, STEP_MARKS[status]);
  return el("li", { className: status }, mark, content);
}

function showPlan({ steps, design, verdict, findings }) {
  const done = steps.filter(({ status }) => status === "done");
  byId("plan-count").textContent = steps.length ? `${done.length}/${steps.length}` : "";
  fill(
    byId("plan"),
    steps.length ? el("ol", {}, steps.map(drawStep)) : el("p", { className: "muted" }, NO_PLAN),
    verdict && el("h2", {}, `Review: ${verdict}`),
    findings.flatMap(drawNotice),
    design && draw(design),
  );
}

function filterRow(row) {
  row.hidden = !row.textContent.toLowerCase().includes(byId("ledger-filter").value.toLowerCase());
  return row;
}

function eventRow({ seq, group, kind, thread, gist }) {
  const parts = [
    el("span", { className: "muted" }, `${seq} `),
    el("span", { className: `group-${group}` }, `${kind} `),
    el("span", {}, thread ? `[${thread}] ${gist}` : gist),
  ];
  const link = button(parts, () => emit("inspect", seq));
  return filterRow(el("li", { value: seq }, link));
}

async function showLedger() {
  const loading = ledger;
  if (loading.busy) return;
  loading.busy = true;
  try {
    while (loading === ledger && loading.seq < current.state.seq) {
      const { items } = await get(`/sessions/${current.id}/events`, { after: loading.seq });
      if (loading !== ledger || !items.length) return;
      const pane = events.closest("aside");
      const atTheEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < NEAR_THE_END_PX || !loading.seq;
      if (items[0].seq > loading.seq + 1) fill(events);
      events.append(...items.map(eventRow));
      while (atTheEnd && events.children.length > MOST_ROWS) events.firstChild.remove();
      byId("earlier-events").hidden = events.firstChild.value <= 1;
      loading.seq = items.at(-1).seq;
      if (atTheEnd) pane.scrollTop = pane.scrollHeight;
    }
  } finally {
    loading.busy = false;
  }
}

async function previewFile(path) {
  const session_id = current.id;
  const { tree, remark } = await get("/files/text", { path, session_id });
  if (session_id !== current.id) return;
  const { body, close } = dialog(path, "large");
  const attach = () => {
    close();
    showPane("chat");
    emit("mention", path);
  };
  fill(
    body,
    el("div", { className: "choices" }, button("Attach", attach)),
    remark && el("p", { className: "warning" }, remark),
    draw(tree),
  );
}

async function listFolder(path) {
  const { items, more } = await get("/files/list", { path, session_id: current.id });
  const rows = items.map((entry) => {
    if (!entry.folder) return button(entry.name, () => previewFile(entry.path));
    const summary = el("summary", {}, entry.name);
    const folder = el("details", { open: openFolders.has(entry.path) }, summary);
    folder.ontoggle = showingErrors(async () => {
      if (folder.open) openFolders.add(entry.path);
      else openFolders.delete(entry.path);
      if (folder.open && folder.children.length === 1) folder.append(await listFolder(entry.path));
    });
    return folder;
  });
  if (more) rows.push(el("p", { className: "muted" }, `and ${more} more`));
  if (!rows.length) rows.push(el("p", { className: "muted" }, "Nothing is here."));
  return el("div", { className: "rows" }, rows);
}

const refresh = showingErrors(async () => {
  for (const tab of byId("tabs").children) tab.ariaPressed = String(tab.dataset.pane === visiblePane());
  if (!current.state) return;
  if (visiblePane() === "ledger") await showLedger();
  const key = `${current.id} ${current.state.working || current.state.seq}`;
  if (visiblePane() === "files" && key !== filesKey) {
    filesKey = key;
    fill(byId("files"), await listFolder(""));
  }
});

export function showPane(name) {
  shown.pane = name;
  if (name !== "chat") shown.side = name;
  filesKey = "";
  refresh();
}

for (const tab of byId("tabs").children) tab.onclick = () => showPane(tab.dataset.pane);
wide.onchange = refresh;
byId("ledger-filter").oninput = () => {
  for (const row of events.children) filterRow(row);
};
byId("earlier-events").onclick = showingErrors(async () => {
  const { items } = await get(`/sessions/${current.id}/events`, { before: events.firstChild.value });
  events.prepend(...items.map(eventRow));
  byId("earlier-events").hidden = !items.length || items[0].seq <= 1;
});

on("state", (state) => {
  showPlan(state);
  refresh();
});
on("opened", () => {
  ledger = { seq: 0, busy: false };
  fill(events);
});
on("sent", () => showPane("chat"));
