// The list of sessions, which on a narrow screen is a drawer.

import { get } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { current, on } from "./session.js";

const REFRESH_MS = 5000;
const MOST_SHOWN = 200;
const UNFINISHED = {
  running: "working",
  interrupted: "unfinished",
  waiting: "waiting",
  paused: "paused",
  failed: "failed",
  limit: "at a limit",
};

const when = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
const [list, filter, opener] = ["session-list", "session-filter", "open-sessions"].map(byId);
let known = [];
let shown = "";
let last = "";

function row({ id, title, updated, status }) {
  const link = el(
    "a",
    { href: `#session=${id}`, "aria-current": id === current.id ? "page" : "false", onclick: () => showDrawer(false) },
    el("span", {}, title),
    el(
      "small",
      { className: "muted" },
      when.format(new Date(updated)),
      UNFINISHED[status] && el("b", { className: status }, ` · ${UNFINISHED[status]}`),
    ),
  );
  return el("li", {}, link);
}

function draw() {
  const fitting = known
    .filter((each) => each.title.toLowerCase().includes(filter.value.toLowerCase()))
    .slice(0, MOST_SHOWN);
  const key = JSON.stringify([fitting, current.id]);
  if (key === shown) return;
  shown = key;
  const focused = list.contains(document.activeElement) && document.activeElement.hash;
  fill(
    list,
    fitting.length
      ? fitting.map(row)
      : el("li", { className: "muted" }, known.length ? "None matches." : "No sessions yet."),
  );
  [...list.querySelectorAll("a")].find((link) => link.hash === focused)?.focus();
}

async function refresh() {
  if (!current.state || document.hidden) return;
  known = (await get("/sessions").catch(() => ({ items: known }))).items;
  draw();
}

export function showDrawer(open) {
  const wasOpen = opener.ariaExpanded === "true";
  opener.ariaExpanded = String(open);
  document.body.classList.toggle("drawer", open);
  if (open) byId("new-session").focus();
  else if (wasOpen) opener.focus();
}

opener.onclick = () => showDrawer(true);
byId("shade").onclick = () => showDrawer(false);
byId("sessions").addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || opener.ariaExpanded !== "true") return;
  event.preventDefault(); // so that it does not stop the turn too
  showDrawer(false);
});
filter.oninput = draw;
setInterval(refresh, REFRESH_MS);
on("state", ({ id, title, status }) => {
  const key = `${id} ${title} ${status}`;
  if (key !== last) refresh();
  last = key;
});
