// The dialog for choosing a model.

import { get } from "./api.js";
import { button, byId, dialog, el, fill, showingErrors } from "./dom.js";
import { current, submit } from "./session.js";

const ARROW_STEPS = { ArrowDown: 1, ArrowUp: -1 };

/** Return the model that Enter means: the one that was typed in full, or else the first that matches. */
function modelOnEnter(typed, firstMatch) {
  if (typed.includes("/")) return typed;
  if (!firstMatch) throw new Error("No model matches. Give it as provider/model.");
  return firstMatch.textContent;
}

export async function chooseModel() {
  const session = current.id;
  const { body, close } = dialog("Model", "small");
  const input = el("input", { placeholder: "Filter, or type provider/model and press Enter", "aria-label": "Model" });
  const list = el("div", { className: "rows" }, el("p", { className: "muted" }, "Asking the providers…"));

  async function use(name) {
    await submit(`/model ${name}`, session);
    close();
  }

  async function handleKey(event) {
    const matches = list.querySelectorAll("button");
    const rows = [input, ...matches];
    const step = ARROW_STEPS[event.key];
    if (step) rows[rows.indexOf(event.target) + step]?.focus();
    const typed = input.value.trim();
    if (event.key === "Enter" && event.target === input && typed) await use(modelOnEnter(typed, matches[0]));
  }

  body.addEventListener("keydown", showingErrors(handleKey));
  fill(body, input, list);
  input.focus();
  const { items: providers } = await get("/discovery/providers", { include_models: true });
  const names = providers.flatMap(({ name, models }) => models.map((model) => `${name}/${model}`));
  const problems = providers
    .filter(({ problem }) => problem)
    .map(({ name, problem }) => el("p", { className: "muted" }, `${name}: ${problem}`));

  function showMatches() {
    const matches = names.filter((name) => name.toLowerCase().includes(input.value.toLowerCase()));
    const buttons = matches.map((name) => button(name, () => use(name)));
    fill(list, buttons, input.value ? [] : problems);
  }

  input.oninput = showMatches;
  showMatches();
}

byId("model").onclick = showingErrors(chooseModel);
