// The plan, ledger and file panes: beside the chat on a wide screen, and in its place on a narrow one.

import { get } from "./api.js";
import { attempting, button, byId, dialog, draw, el, fill } from "./dom.js";
import { current, on, tell } from "./session.js";

const STEP_WORDS = { done: "done", in_progress: "in progress", pending: "to do" };
const STEP_MARKS = { done: "✓", in_progress: "●", pending: "○" };
const MOST_ROWS = 2000;

const wide = matchMedia("(min-width: 1100px)");
const events = byId("events");
const shown = document.body.dataset;
const openFolders = new Set();
let ledger = { seq: 0, busy: false };
let filesAt = "";

const inView = () => (wide.matches ? shown.side : shown.pane);

function showPlan({ steps, verdict, findings }) {
  const step = ({ content, status }) =>
    el(
      "li",
      { className: status },
      el("span", { className: "mark", role: "img", "aria-label": STEP_WORDS[status] }, STEP_MARKS[status]),
      content,
    );
  byId("plan-count").textContent = steps.length
    ? `${steps.filter((each) => each.status === "done").length}/${steps.length}`
    : "";
  fill(
    byId("plan"),
    steps.length
      ? el("ol", {}, steps.map(step))
      : el(
          "p",
          { className: "muted" },
          "No plan yet. The agent's steps show here. Switch on plan to have it plan first.",
        ),
    verdict && el("h2", {}, `Review: ${verdict}`),
    findings.map((text) => el("p", { className: "plain warning" }, text)),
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
  return filterRow(
    el(
      "li",
      { value: seq },
      button(parts, () => tell("inspect", seq)),
    ),
  );
}

async function showLedger() {
  const own = ledger;
  if (own.busy) return;
  own.busy = true;
  try {
    while (own === ledger && own.seq < current.state.seq) {
      const { items } = await get(`/sessions/${current.id}/events`, { after: own.seq });
      if (own !== ledger || !items.length) return;
      const pane = events.closest("aside");
      const atTheEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 40 || !own.seq;
      if (items[0].seq > own.seq + 1) fill(events);
      events.append(...items.map(eventRow));
      while (atTheEnd && events.children.length > MOST_ROWS) events.firstChild.remove();
      byId("earlier-events").hidden = events.firstChild.value <= 1;
      own.seq = items.at(-1).seq;
      if (atTheEnd) pane.scrollTop = pane.scrollHeight;
    }
  } finally {
    own.busy = false;
  }
}

async function preview(path) {
  const session_id = current.id;
  const { tree, remark } = await get("/files/text", { path, session_id });
  if (session_id !== current.id) return;
  const { body, close } = dialog(path, "large");
  const attach = () => {
    close();
    showPane("chat");
    tell("mention", path);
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
    if (!entry.folder) return button(entry.name, () => preview(entry.path));
    const summary = el("summary", {}, entry.name);
    const folder = el("details", { open: openFolders.has(entry.path) }, summary);
    folder.ontoggle = attempting(async () => {
      openFolders[folder.open ? "add" : "delete"](entry.path);
      if (folder.open && folder.children.length === 1) folder.append(await listFolder(entry.path));
    });
    return folder;
  });
  const remark = more ? `and ${more} more` : !rows.length && "Nothing is here.";
  return el("div", { className: "rows" }, rows, remark && el("p", { className: "muted" }, remark));
}

const refresh = attempting(async () => {
  for (const tab of byId("tabs").children) tab.ariaPressed = String(tab.dataset.pane === inView());
  if (!current.state) return;
  if (inView() === "ledger") await showLedger();
  const moment = `${current.id} ${current.state.working || current.state.seq}`;
  if (inView() === "files" && moment !== filesAt) {
    filesAt = moment;
    fill(byId("files"), await listFolder(""));
  }
});

export function showPane(name) {
  shown.pane = name;
  if (name !== "chat") shown.side = name;
  filesAt = "";
  refresh();
}

for (const tab of byId("tabs").children) tab.onclick = () => showPane(tab.dataset.pane);
wide.onchange = refresh;
byId("ledger-filter").oninput = () => [...events.children].map(filterRow);
byId("earlier-events").onclick = attempting(async () => {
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
