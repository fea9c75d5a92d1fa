// Going back: where to, what that would do to the files, and then the command that does it.

import { get } from "./api.js";
import { button, byId, dialog, draw, el, fill, showingErrors, showProblem } from "./dom.js";
import { current, on, submit } from "./session.js";

const SCOPES = { both: "The conversation and the files", chat: "Only the conversation", files: "Only the files" };
const CHOICES = {
  keep: "Keep my version",
  merge: "Take back only the agent's changes",
  restore: "Restore it, and keep a copy of mine",
};

const shellQuote = (text) => `'${text.replaceAll("'", `'"'"'`)}'`;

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

/** Draw what would happen to a file. The menu for a conflict is also put in `choices`, under the file's path. */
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

function describeExtent(items, seq) {
  const turns = items.filter((point) => !point.step && point.seq >= Number(seq)).length;
  if (!turns) return "";
  return turns === 1 ? "This takes back the last turn." : `This takes back the last ${turns} turns.`;
}

/** Preview a rewind, redo or load. The gateway refuses the command if it would no longer do what is shown. */
export async function goBack(view, target, scope = "both") {
  const session = current.id;
  const { title, verb, preview, command } = VIEWS[view];
  let points = view === "rewind" ? await pointsOf(session) : null;
  if (session !== current.id) return;
  const { body, close } = dialog(title(target), "large");
  const pointMenu = el("select", { "aria-label": "Go back to before" });
  const scopeMenu = select("What goes back", SCOPES, scope);
  const allConflictsMenu = select("What to do with every conflict", CHOICES, "keep");
  for (const option of allConflictsMenu.options) option.prepend("All conflicts: ");
  const effects = el("div");
  const choices = new Map();
  const confirmButton = button(verb, confirm, "primary");
  let shownPlan = null;

  function listPoints() {
    const { items } = points;
    fill(
      pointMenu,
      items.map((point) => el("option", { value: point.seq }, `${point.step ? " ↳ " : ""}${point.text}`)),
    );
    const picked = items.find((point) => point.seq === Number(target)) ?? items.findLast((point) => !point.step);
    pointMenu.value = (picked ?? items[0]).seq;
    target = pointMenu.value;
  }

  async function showEffects() {
    const wanted = target;
    confirmButton.disabled = true;
    const plan = await preview(session, wanted);
    if (wanted !== target) return;
    shownPlan = plan;
    choices.clear();
    const remarks = [];
    if (points) remarks.push(describeExtent(points.items, target));
    if (!plan.files.length) remarks.push("No file would change.");
    remarks.push(...plan.remarks);
    fill(
      effects,
      remarks.filter(Boolean).map((text) => el("p", { className: "muted" }, text)),
      plan.files.map((file) => fileSection(file, choices)),
    );
    allConflictsMenu.value = "keep";
    allConflictsMenu.hidden = choices.size < 2;
    confirmButton.disabled = false;
  }

  async function confirm(event) {
    if (event.detail > 1) return; // The second click of two must not confirm a preview that has only just come.
    const options = ["--yes", `--seen ${(points ?? shownPlan).seen}`, `--preview ${shownPlan.preview}`];
    if (scopeMenu.value !== "both") options.push(`--${scopeMenu.value}`);
    options.push(`--${allConflictsMenu.value} '*'`);
    for (const [path, { value }] of choices)
      if (value !== allConflictsMenu.value) options.push(`--${value} ${shellQuote(path)}`);
    confirmButton.disabled = true;
    try {
      await submit(`${command(target)} ${options.join(" ")}`, session);
      close();
    } catch (error) {
      if (error.status !== 409) {
        confirmButton.disabled = false;
        throw error;
      }
      if (points) {
        points = await pointsOf(session);
        listPoints();
      }
      await showEffects();
      showProblem(`${error.message} This is what it would do now.`);
    }
  }

  pointMenu.onchange = showingErrors(() => {
    target = pointMenu.value;
    return showEffects();
  });
  allConflictsMenu.onchange = () => {
    for (const choice of choices.values()) {
      choice.value = allConflictsMenu.value;
      choice.value ||= "keep"; // Not every file can be merged.
    }
  };
  allConflictsMenu.hidden = true;
  if (points) listPoints();
  const controls = el("div", { className: "choices" }, scopeMenu, allConflictsMenu, confirmButton);
  fill(body, points && el("label", {}, "Go back to before", pointMenu), controls, effects);
  await showEffects();
}

const rewind = showingErrors((seq) => goBack("rewind", seq));
byId("open-rewind").onclick = () => rewind();
on("rewind", rewind);
