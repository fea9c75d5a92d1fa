// Going back: where to, what that would do to the files, and then the command that does it.

import { get } from "./api.js";
import { attempting, button, byId, dialog, draw, el, fill } from "./dom.js";
import { current, on, submit } from "./session.js";

const SCOPES = { both: "The conversation and the files", chat: "Only the conversation", files: "Only the files" };
const CHOICES = {
  keep: "Keep my version",
  merge: "Take back only the agent's changes",
  restore: "Restore it, and keep a copy of mine",
};

const quoted = (text) => `'${text.replaceAll("'", `'"'"'`)}'`;
const flagFor = (scope) => (scope === "both" ? "" : ` --${scope}`);

function select(label, options, value) {
  const element = el(
    "select",
    { "aria-label": label },
    Object.entries(options).map(([key, text]) => el("option", { value: key }, text)),
  );
  element.value = value;
  return element;
}

export async function rewind(seq, scope = "both") {
  const { items } = await get(`/sessions/${current.id}/rewind`);
  if (!items.length) throw new Error("This conversation has no turn yet.");
  const { body, close } = dialog("Rewind", "large");
  const points = el(
    "select",
    { "aria-label": "Go back to before" },
    items.map((each) => el("option", { value: each.seq }, `${each.step ? " ↳ " : ""}${each.text}`)),
  );
  points.value = seq || (items.findLast((each) => !each.step) ?? items[0]).seq;
  const [what, effects, choices] = [select("What goes back", SCOPES, scope), el("div"), new Map()];
  const go = button(
    "Rewind",
    async () => {
      const given = [...choices].map(([path, choice]) => ` --${choice.value} ${quoted(path)}`).join("");
      await submit(`/rewind --to ${points.value} --yes${flagFor(what.value)}${given}`);
      close();
    },
    "primary",
  );

  function file({ path, heading, conflict, can_merge, diff }) {
    const offered = Object.entries(CHOICES).filter(([key]) => key !== "merge" || can_merge);
    if (conflict) choices.set(path, select(`What to do with ${path}`, Object.fromEntries(offered), "keep"));
    return el(
      "section",
      {},
      el("h3", {}, heading),
      conflict && el("p", { className: "warning" }, `But ${conflict}. `, choices.get(path)),
      diff && draw(diff),
    );
  }

  points.onchange = attempting(async () => {
    const wanted = points.value;
    go.disabled = true;
    const { files, remarks } = await get(`/sessions/${current.id}/rewind/${wanted}`);
    if (wanted !== points.value) return;
    choices.clear();
    const turns = items.filter((each) => !each.step && each.seq >= Number(wanted)).length;
    const extent = turns && `This takes back ${turns === 1 ? "the last turn" : `the last ${turns} turns`}.`;
    const words = [extent, !files.length && "No file would change.", ...remarks].filter(Boolean);
    fill(
      effects,
      words.map((text) => el("p", { className: "muted" }, text)),
      files.map(file),
    );
    go.disabled = false;
  });
  fill(body, el("label", {}, "Go back to before", points), el("div", { className: "choices" }, what, go), effects);
  await points.onchange();
}

/** For /redo and /snapshot load, which may replace the user's own edits. `subject` is a scope, then what it is of. */
export function confirmRestoring(view, subject) {
  const [, scope, which] = subject.match(/^(\w+) (.*)$/s);
  const line = `${view === "redo" ? `/redo --to ${which}` : `/snapshot load ${quoted(which)}`} --yes${flagFor(scope)}`;
  const { body, close } = dialog(view === "redo" ? "Reverse the rewind" : `Load ${which}`, "small");
  const go = (choice) => async () => {
    await submit(`${line} --${choice} *`);
    close();
  };
  const buttons = [button("Keep my edits", go("keep"), "primary"), button("Restore every file", go("restore"))];
  fill(
    body,
    el("p", {}, "Some files may hold edits of yours. A copy is kept of any that is replaced."),
    el("div", { className: "choices" }, buttons),
  );
}

byId("open-rewind").onclick = attempting(() => rewind());
on("rewind", attempting(rewind));
