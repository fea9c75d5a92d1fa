// The title, what is going on, and the switches for the model and the modes.

import { get } from "./api.js";
import { attempting, button, byId, dialog, el, fill } from "./dom.js";
import { act, current, on, submit } from "./session.js";

const compact = new Intl.NumberFormat("en", { notation: "compact" });
const short = (number) => compact.format(number).replace("K", "k"); // as in receipts
let shownActivity = "";

/** A menu jumps to the option that begins with what is typed. No key types this invisible word joiner. */
const option = (value, text = value) => el("option", { value, hidden: value === "all" }, `\u2060${text}`);

function activity(state) {
  if (state.watched_only)
    return ["Another process has this session open, so you can only watch. /web there gives a link that can steer it."];
  const words = (text) => text && el("span", { className: "words" }, text);
  const queued = state.queued.length && [
    words(`Queued: ${state.queued.join(" · ")}`),
    button("Take back", () => act("take_back", {}, state.id), "quiet"),
  ];
  if (state.working) return [el("span", { className: "pulse" }), words(state.doing || "Working"), queued];
  const resume = [words("This turn is unfinished."), button("Resume", () => submit("/resume", state.id), "quiet")];
  return [state.resumable ? resume : words(state.doing), queued];
}

function show(state) {
  byId("title").textContent = state.title || "New session";
  document.title = `${state.pending ? "● " : ""}${state.title ? `${state.title} · ` : ""}wakeline`;
  const key = JSON.stringify([state.id, state.watched_only, state.queued, state.working, state.resumable, state.doing]);
  if (key !== shownActivity) fill(byId("activity"), ...activity(state));
  shownActivity = key;
  const { input_tokens, output_tokens, cost_usd } = state.usage;
  const meters = [
    state.context && `context ${Math.round(state.context * 100)}%`,
    input_tokens && innerWidth > 500 && `${short(input_tokens)} in ${short(output_tokens)} out`,
    cost_usd && `$${cost_usd.toFixed(cost_usd < 0.1 ? 3 : 2)}`,
  ];
  byId("meters").textContent = meters.filter(Boolean).join(" · ");
  byId("model").textContent = state.model || "Choose a model";
  const agents = [...new Set([...current.about.agents, state.agent])];
  if (agents.join() !== [...byId("agent").options].map((each) => each.value).join()) {
    fill(
      byId("agent"),
      agents.map((value) => option(value, value.split("/").at(-1))),
    );
  }
  byId("agent").value = state.agent;
  byId("approvals").value = state.approvals;
  byId("approvals").classList.toggle("warning", ["auto", "all"].includes(state.approvals));
  byId("plan-mode").checked = state.plan;
  byId("review-mode").checked = state.review;
  byId("switches").disabled = state.watched_only;
}

export async function chooseModel() {
  const session = current.id;
  const { body, close } = dialog("Model", "small");
  const use = async (name) => {
    await submit(`/model ${name}`, session);
    close();
  };
  const input = el("input", { placeholder: "Filter, or type provider/model and press Enter", "aria-label": "Model" });
  const list = el("div", { className: "rows" }, el("p", { className: "muted" }, "Asking the providers…"));
  body.addEventListener(
    "keydown",
    attempting(async (event) => {
      const [rows, typed] = [[input, ...list.querySelectorAll("button")], input.value.trim()];
      const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (by) rows[rows.indexOf(event.target) + by]?.focus();
      if (event.key !== "Enter" || event.target !== input || !typed) return;
      if (!typed.includes("/") && !rows[1]) throw new Error("No model matches. Give it as provider/model.");
      await use(typed.includes("/") ? typed : rows[1].textContent);
    }),
  );
  fill(body, input, list);
  input.focus();
  const { items } = await get("/discovery/providers", { include_models: true });
  const names = items.flatMap(({ name, models }) => models.map((model) => `${name}/${model}`));
  const absent = items
    .filter((each) => each.problem)
    .map((each) => el("p", { className: "muted" }, `${each.name}: ${each.problem}`));
  input.oninput = () => {
    const fitting = names.filter((name) => name.toLowerCase().includes(input.value.toLowerCase()));
    fill(
      list,
      fitting.map((name) => button(name, () => use(name))),
      input.value ? [] : absent,
    );
  };
  input.oninput();
}

const commands = {
  agent: ({ value }) => `/agent ${value}`,
  approvals: ({ value }) => `/approvals ${value}`,
  "plan-mode": ({ checked }) => `/plan ${checked ? "on" : "off"}`,
  "review-mode": ({ checked }) => `/review ${checked ? "on" : "off"}`,
};
for (const [id, commandFor] of Object.entries(commands)) {
  byId(id).onchange = attempting(({ target }) =>
    submit(commandFor(target)).catch((error) => {
      show(current.state);
      throw error;
    }),
  );
}
fill(
  byId("approvals"),
  ["strict", "ask", "edits", "auto", "all"].map((mode) => option(mode)),
);
for (const menu of ["agent", "approvals"].map(byId)) {
  // These keys would change a closed menu at once, with nothing to confirm.
  menu.onkeydown = (event) => {
    if (!/^(Arrow|Page|Home|End)/.test(event.key) || event.altKey) return;
    event.preventDefault();
    if (["ArrowUp", "ArrowDown"].includes(event.key)) menu.showPicker?.();
  };
}
byId("model").onclick = attempting(chooseModel);

on("state", show);
on("opened", () => {
  // Until its state comes, these would show the last session and act on this one.
  shownActivity = "";
  fill(byId("activity"));
  byId("switches").disabled = true;
  byId("stop").hidden = true;
});
on("lost", () => {
  shownActivity = "";
  fill(byId("activity"), el("span", { className: "warning", role: "status" }, "The connection is lost. Trying again…"));
});
