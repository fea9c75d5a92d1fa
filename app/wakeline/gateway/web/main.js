// Connects to the gateway, and opens the session that the address names.

import "./asking.js";
import "./chat.js";
import "./composer.js";
import { follow, get, post, saved } from "./api.js";
import { announce, attempting, byId, closeDialogs, complain, copy, dialog, draw, el, fill } from "./dom.js";
import { inspect } from "./inspector.js";
import { showPane } from "./panes.js";
import { goBack } from "./rewind.js";
import { current, on, once, submit, tell } from "./session.js";
import { showDrawer } from "./sessions.js";
import { openSettings, useTheme } from "./settings.js";
import { chooseModel } from "./status.js";

let connection = new AbortController();

const named = () => new URLSearchParams(location.hash.slice(1));

/** The token comes after the #, which a browser never sends, and leaves the address at once. */
function pair() {
  const given = named();
  if (!given.has("token")) return;
  saved.set("token", given.get("token"));
  saved.set("address", "");
  given.delete("token");
  history.replaceState(null, "", `#${given}`);
}

function watch(id, signal) {
  if (current.id) closeDialogs();
  Object.assign(current, { id, state: null });
  history.replaceState(null, "", `#session=${id}`);
  tell("opened");
  const events = Object.fromEntries(["chat", "delta", "notice"].map((name) => [name, (data) => tell(name, data)]));
  events.state = (state) => {
    current.state = state;
    tell("state", state);
  };
  return follow(`/sessions/${id}/stream`, { events, connected: () => complain(""), lost: () => tell("lost") }, signal);
}

async function connect() {
  connection.abort();
  connection = new AbortController();
  const { signal } = connection;
  closeDialogs(); // They are about the session that is being left.
  pair();
  if (!saved.get("token")) return openSettings("Give the token that wakeline showed when it started.");
  try {
    current.about = await get("/about");
    useTheme();
    byId("workspace").textContent = current.about.workspace;
    const wanted = named().get("session")?.match(/^\w+$/)?.[0];
    const wasShown = sessionStorage.getItem(`draft ${wanted}`) !== null;
    if (wanted && !signal.aborted) {
      await watch(wanted, signal).catch((error) => {
        if (error.status !== 404) throw error; // One with no message yet is not stored, so a restart loses it.
      });
    }
    const draft = sessionStorage.getItem(`draft ${wanted}`);
    const fresh = signal.aborted ? null : await post("/sessions");
    if (signal.aborted) return;
    if (draft) sessionStorage.setItem(`draft ${fresh.id}`, draft);
    const watching = watch(fresh.id, signal);
    if (wanted && !wasShown)
      once("chat", () => complain(`This workspace has no session ${wanted}. This is a new one.`));
    await watching;
  } catch (error) {
    current.state = null;
    if (!signal.aborted) openSettings(error.message);
  }
}

/** The subject is a scope, and then what to go back to. */
function showPreview({ view, subject }) {
  const [, scope, target] = subject.match(/^(\w+) (.*)$/s);
  return goBack(view, target, scope);
}

const views = {
  copy: ({ text }) => copy(text),
  diff: ({ tree }) => fill(dialog("Changes", "large").body, draw(tree)),
  help: () => {
    const row = ({ name, usage, help }) => [el("dt", { className: "mono" }, `/${name} ${usage}`), el("dd", {}, help)];
    fill(dialog("Commands").body, el("dl", { tabIndex: 0 }, current.about.commands.flatMap(row)));
  },
  inspector: () => inspect(0),
  ledger: () => showPane("ledger"),
  load: showPreview,
  mode: ({ text }) => announce(text),
  models: chooseModel,
  redo: showPreview,
  rewind: showPreview,
  rewound: () => announce("Rewound."),
  sessions: () => showDrawer(true),
  theme: ({ subject }) => useTheme(JSON.parse(subject)),
  themes: () => openSettings(),
};

on(
  "result",
  attempting(async (result) => {
    if (result.switch_to) location.hash = `session=${result.switch_to}`;
    else if (Object.hasOwn(views, result.view)) await views[result.view](result);
    else if (result.text) tell("notice", { text: result.text, level: "output" });
  }),
);
on("reconnect", connect);
window.addEventListener("hashchange", connect);
byId("new-session").onclick = attempting(async () => {
  showDrawer(false);
  if (current.state?.working || current.state?.watched_only) location.hash = "";
  else await submit("/new"); // which keeps the model
});
if (matchMedia("(pointer: fine)").matches) byId("prompt").focus();
connect();
