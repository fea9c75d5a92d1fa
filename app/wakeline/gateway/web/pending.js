// The approval or question that waits for the user.

import { announce, button, byId, dialog, draw, el, fill, hasMouse, showProblem } from "./dom.js";
import { on, sendCommand } from "./session.js";

const DISABLED_AT_FIRST_MS = 400; // A tap meant for the panel before must not answer this one.
const CHARACTERS_PER_ROW = 200;
const MOST_ROWS = 14;
const SHORTCUT_LETTERS = { KeyY: "Y", KeyN: "N" };

const panel = byId("asking");
let shownKey = "";
let closeEditor = () => {};

/** Make a box for an argument: text as it is, and anything else as JSON. */
function argumentField(name, original) {
  const isText = typeof original === "string";
  const text = isText ? original : JSON.stringify(original, null, 2);
  const wrappedRows = Math.floor(text.length / CHARACTERS_PER_ROW);
  const rows = Math.min(text.split("\n").length + wrappedRows + 1, MOST_ROWS);
  const box = el("textarea", { value: text, rows, spellcheck: false, autocapitalize: "off", className: "mono" });
  const untouched = box.value;
  const read = () => {
    if (box.value === untouched) return original; // A box changes line endings, so this is sent as it came.
    return isText ? box.value : JSON.parse(box.value);
  };
  return { name, read, label: el("label", {}, isText ? name : `${name}, as JSON`, box) };
}

function editArguments(pending, answer) {
  const { body, close } = dialog("Edit the arguments");
  const fields = Object.entries(pending.arguments).map(([name, value]) => argumentField(name, value));
  const save = () => answer({ arguments: Object.fromEntries(fields.map((field) => [field.name, field.read()])) });
  const labels = fields.map((field) => field.label);
  fill(body, labels, el("div", { className: "choices" }, button("Use these", save, "primary")));
  closeEditor = close;
}

function editPlan({ plan }, answer) {
  const { body, close } = dialog("Edit the plan");
  const { label, read } = argumentField("Markdown, with a step on each line of its checklist", plan.markdown);
  const accept = button("Accept as edited", () => answer({ approved: true, edited: read() }), "primary");
  fill(body, label, el("div", { className: "choices" }, accept));
  closeEditor = close;
}

const withKey = (key, control) => Object.assign(control, { ariaKeyShortcuts: `Alt+${key}`, title: `Alt+${key}` });

function moreLinesText(count, where) {
  return `${count.toLocaleString("en")} more ${count === 1 ? "line" : "lines"} ${where}. Scroll to read.`;
}

/** Draw what will run, and under it a sign whenever some of that is scrolled out of its box. */
function drawPreview(tree) {
  const box = draw(tree);
  const sign = el("p", { className: "warning more", role: "status" });
  const update = () => {
    const lineHeight = Number.parseFloat(getComputedStyle(box).lineHeight);
    const padding = Number.parseFloat(getComputedStyle(box).paddingTop);
    const lines = (pixels) => Math.ceil((pixels - padding - 1) / lineHeight);
    const below = lines(box.scrollHeight - box.clientHeight - box.scrollTop);
    const above = lines(box.scrollTop);
    if (below > 0) sign.textContent = moreLinesText(below, "below");
    else if (above > 0) sign.textContent = moreLinesText(above, "above");
    else sign.textContent = "";
  };
  box.addEventListener("scroll", update);
  new ResizeObserver(update).observe(box);
  return el("div", { className: "preview" }, box, sign);
}

/** Tell whether the panel and the window both show all of the element. */
function isInView(element) {
  const bounds = element.getBoundingClientRect();
  const frame = panel.getBoundingClientRect();
  const top = Math.max(frame.top, 0);
  const bottom = Math.min(frame.bottom, innerHeight);
  return bounds.height > 0 && bounds.top >= top - 1 && bounds.bottom <= bottom + 1;
}

function drawApproval(pending, answer) {
  const reason = el("input", { placeholder: "A reason to deny", "aria-label": "A reason for denying" });
  const deny = button("Deny", () => answer({ approved: false, reason: reason.value }));
  const approve = (label, extent, className) => button(label, () => answer({ approved: true, extent }), className);
  const acceptAnd = (label, option) => button(`Approve and ${label}`, () => answer({ approved: true, [option]: true }));
  reason.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.isComposing) deny.click();
  });
  return [
    pending.reason && el("p", { className: "plain warning" }, pending.reason),
    pending.preview && drawPreview(pending.preview),
    el(
      "div",
      { className: "choices" },
      withKey("Y", approve("Approve", "once", "primary")),
      pending.plan?.may_allow_edits && acceptAnd("allow edits", "allow_edits"),
      pending.plan && acceptAnd("leave plan mode", "leave_plan_mode"),
      withKey("N", deny),
      button("Edit", () => (pending.plan ? editPlan : editArguments)(pending, answer)),
      reason,
    ),
    el(
      "details",
      {},
      el("summary", {}, "Ask less often"),
      el(
        "div",
        { className: "choices" },
        pending.always && [
          approve(`Always allow ${pending.always} in this session`, "session"),
          approve(`Always allow ${pending.always} in this workspace`, "workspace"),
        ],
        approve("Approve all from now on", "all"),
      ),
    ),
  ];
}

function drawQuestion(pending, answer) {
  const choices = pending.choices.map((response, index) => button(pending.labels[index], () => answer({ response })));
  return [
    Object.assign(draw(pending.question), { className: "question", tabIndex: 0 }),
    el("div", { className: "choices" }, choices),
    el("p", { className: "muted when-answering" }, "You can type your answer below."),
  ];
}

on("state", ({ id, pending, watched_only }) => {
  const key = pending ? `${id} ${pending.key} ${watched_only}` : "";
  if (key === shownKey) return;
  shownKey = key;
  closeEditor();
  const hadFocus = panel.contains(document.activeElement);
  panel.hidden = !pending;
  if (!pending) {
    if (hadFocus && hasMouse()) byId("prompt").focus();
    return;
  }
  const answer = (payload) => sendCommand("answer", { wait_key: pending.key, payload }, id);
  const contents = pending.choices ? drawQuestion(pending, answer) : drawApproval(pending, answer);
  const controls = el("fieldset", { disabled: true }, ...contents);
  fill(
    panel,
    el(
      "h2",
      { className: "plain" },
      pending.question ? "A question" : pending.title,
      pending.asker && el("span", { className: "muted" }, ` (${pending.asker})`),
    ),
    controls,
    el(
      "p",
      { className: "muted when-unaware" },
      "You began your message before this came, so sending it only queues it.",
    ),
  );
  setTimeout(() => {
    controls.disabled = watched_only;
  }, DISABLED_AT_FIRST_MS);
  if (hadFocus) panel.focus();
  announce(`Waiting for you: ${pending.title}`);
});

on("opened", () => {
  shownKey = "";
  panel.hidden = true;
});

document.addEventListener("keydown", (event) => {
  const key = SHORTCUT_LETTERS[event.code];
  if (!key || !event.altKey || event.ctrlKey || event.repeat || panel.hidden) return;
  const control = panel.querySelector(`[aria-keyshortcuts="Alt+${key}"]`);
  if (!control || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  if (key === "Y" && ![...panel.querySelectorAll("h2, .preview")].every(isInView)) {
    showProblem("What you would approve is out of view. Scroll to it, or enlarge the window.");
    return;
  }
  control.click();
});
