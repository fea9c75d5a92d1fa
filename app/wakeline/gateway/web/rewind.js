// Going back: where to, what that would do to the files, and then the command that does it.

import { get } from "./api.js";
import { attempting, button, byId, complain, dialog, draw, el, fill } from "./dom.js";
import { current, on, submit } from "./session.js";

const SCOPES = { both: "The conversation and the files", chat: "Only the conversation", files: "Only the files" };
const CHOICES = {
  keep: "Keep my version",
  merge: "Take back only the agent's changes",
  restore: "Restore it, and keep a copy of mine",
};

const quoted = (text) => `'${text.replaceAll("'", `'"'"'`)}'`;

const VIEWS = {
  rewind: {
    title: () => "Rewind",
    verb: "Rewind",
    preview: (session, seq) => get(`/sessions/${session}/rewind/${seq}`),
    command: (seq) => `/rewind --to ${seq}`,
  },
  redo: {
    title: () => "Reverse the rewind",
    verb: "Reverse it",
    preview: (session, seq) => get(`/sessions/${session}/redo/${seq}`),
    command: (seq) => `/redo --to ${seq}`,
  },
  load: {
    title: (name) => `Load ${name}`,
    verb: "Load",
    preview: (session, name) => get(`/sessions/${session}/load`, { name }),
    command: (name) => `/snapshot load "${name}"`,
  },
};

function select(label, options, value) {
  const element = el(
    "select",
    { "aria-label": label },
    Object.entries(options).map(([key, text]) => el("option", { value: key }, text)),
  );
  element.value = value;
  return element;
}

/** `choices` gets the menu for a conflict, under its path. */
function fileSection({ path, heading, conflict, can_merge, diff }, choices) {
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

async function pointsOf(session) {
  const points = await get(`/sessions/${session}/rewind`);
  if (!points.items.length) throw new Error("This conversation has no turn yet.");
  return points;
}

function extent(items, seq) {
  const turns = items.filter((each) => !each.step && each.seq >= Number(seq)).length;
  return turns && `This takes back ${turns === 1 ? "the last turn" : `the last ${turns} turns`}.`;
}

/** `view` is rewind, redo or load. The gateway refuses the command if it would no longer do what is shown. */
export async function goBack(view, target, scope = "both") {
  const session = current.id;
  const { title, verb, preview, command } = VIEWS[view];
  let points = view === "rewind" ? await pointsOf(session) : null;
  if (session !== current.id) return;
  const { body, close } = dialog(title(target), "large");
  const menu = el("select", { "aria-label": "Go back to before" });
  const what = select("What goes back", SCOPES, scope);
  const forAll = select("What to do with every conflict", CHOICES, "keep");
  for (const option of forAll.options) option.prepend("All conflicts: ");
  const effects = el("div");
  const choices = new Map();
  const go = button(verb, confirm, "primary");
  let shown = null;

  function listPoints() {
    const { items } = points;
    fill(
      menu,
      items.map((each) => el("option", { value: each.seq }, `${each.step ? " ↳ " : ""}${each.text}`)),
    );
    const picked = items.find((each) => each.seq === Number(target)) ?? items.findLast((each) => !each.step);
    menu.value = (picked ?? items[0]).seq;
    target = menu.value;
  }

  async function look() {
    const wanted = target;
    go.disabled = true;
    const plan = await preview(session, wanted);
    if (wanted !== target) return;
    shown = plan;
    choices.clear();
    const words = [points && extent(points.items, target), !plan.files.length && "No file would change."];
    fill(
      effects,
      [...words, ...plan.remarks].filter(Boolean).map((text) => el("p", { className: "muted" }, text)),
      plan.files.map((file) => fileSection(file, choices)),
    );
    forAll.value = "keep";
    forAll.hidden = choices.size < 2;
    go.disabled = false;
  }

  async function confirm(event) {
    if (event.detail > 1) return; // The second click of two must not confirm a preview that has only just come.
    const options = ["--yes", `--seen ${(points ?? shown).seen}`, `--preview ${shown.preview}`];
    if (what.value !== "both") options.push(`--${what.value}`);
    options.push(`--${forAll.value} '*'`);
    for (const [path, { value }] of choices) if (value !== forAll.value) options.push(`--${value} ${quoted(path)}`);
    go.disabled = true;
    try {
      await submit(`${command(target)} ${options.join(" ")}`, session);
      close();
    } catch (error) {
      if (error.status !== 409) {
        go.disabled = false;
        throw error;
      }
      if (points) {
        points = await pointsOf(session);
        listPoints();
      }
      await look();
      complain(`${error.message} This is what it would do now.`);
    }
  }

  menu.onchange = attempting(() => {
    target = menu.value;
    return look();
  });
  forAll.onchange = () => {
    for (const choice of choices.values()) {
      choice.value = forAll.value;
      choice.value ||= "keep"; // Not every file can be merged.
    }
  };
  forAll.hidden = true;
  if (points) listPoints();
  const controls = el("div", { className: "choices" }, what, forAll, go);
  fill(body, points && el("label", {}, "Go back to before", menu), controls, effects);
  await look();
}

const rewind = attempting((seq) => goBack("rewind", seq));
byId("open-rewind").onclick = () => rewind();
on("rewind", rewind);
