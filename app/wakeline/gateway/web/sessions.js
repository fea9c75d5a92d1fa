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

const DATE_FORMAT = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
});
const list = byId("session-list");
const filter = byId("session-filter");
const opener = byId("open-sessions");
let sessions = [];
let drawnKey = ""; // The list is drawn again only when this would change.
let stateKey = ""; // The list is fetched again at once when this would change.

function row({ id, title, updated, status }) {
  const link = el(
    "a",
    { href: `#session=${id}`, "aria-current": id === current.id ? "page" : "false", onclick: () => showDrawer(false) },
    el("span", {}, title),
    el(
      "small",
      { className: "muted" },
      DATE_FORMAT.format(new Date(updated)),
      UNFINISHED[status] && el("b", { className: status }, ` · ${UNFINISHED[status]}`),
    ),
  );
  return el("li", {}, link);
}

function draw() {
  const query = filter.value.toLowerCase();
  const matches = sessions.filter((session) => session.title.toLowerCase().includes(query)).slice(0, MOST_SHOWN);
  const key = JSON.stringify([matches, current.id]);
  if (key === drawnKey) return;
  drawnKey = key;
  const focusedHash = list.contains(document.activeElement) ? document.activeElement.hash : null;
  if (matches.length) fill(list, matches.map(row));
  else fill(list, el("li", { className: "muted" }, sessions.length ? "None matches." : "No sessions yet."));
  [...list.querySelectorAll("a")].find((link) => link.hash === focusedHash)?.focus();
}

async function refresh() {
  if (!current.state || document.hidden) return;
  const listing = await get("/sessions").catch(() => null);
  if (listing) sessions = listing.items;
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
  event.preventDefault(); // Otherwise Escape would stop the turn too.
  showDrawer(false);
});
filter.oninput = draw;
setInterval(refresh, REFRESH_MS);
on("state", ({ id, title, status }) => {
  const key = `${id} ${title} ${status}`;
  if (key !== stateKey) refresh();
  stateKey = key;
});
