// The approval or question that waits for the user.

import { announce, button, byId, complain, dialog, draw, el, fill } from "./dom.js";
import { act, on } from "./session.js";

const UNSEEN_MS = 400; // A tap meant for the panel before must not answer this one.

const panel = byId("asking");
let shown = "";
let closeEditor = () => {};

/** A box for each argument: text as it is, and anything else as JSON. */
function edit(pending, answer) {
  const { body, close } = dialog("Edit the arguments");
  const fields = Object.entries(pending.arguments).map(([name, given]) => {
    const isText = typeof given === "string";
    const text = isText ? given : JSON.stringify(given, null, 2);
    const rows = Math.min(text.split("\n").length + Math.floor(text.length / 200) + 1, 14);
    const box = el("textarea", { value: text, rows, spellcheck: false, autocapitalize: "off", className: "mono" });
    const before = box.value; // A box changes line endings, so what was not touched is sent as it came.
    const value = () => (box.value === before ? given : isText ? box.value : JSON.parse(box.value));
    return { name, value, label: el("label", {}, isText ? name : `${name}, as JSON`, box) };
  });
  const save = () => answer({ arguments: Object.fromEntries(fields.map((each) => [each.name, each.value()])) });
  fill(
    body,
    fields.map((each) => each.label),
    el("div", { className: "choices" }, button("Use these", save, "primary")),
  );
  closeEditor = close;
}

const withKey = (key, control) => Object.assign(control, { ariaKeyShortcuts: `Alt+${key}`, title: `Alt+${key}` });

/** What will run, and under it a sign whenever some of that is scrolled out of its box. */
function preview(tree) {
  const box = draw(tree);
  const sign = el("p", { className: "warning more", role: "status" });
  const update = () => {
    const lineHeight = Number.parseFloat(getComputedStyle(box).lineHeight);
    const padding = Number.parseFloat(getComputedStyle(box).paddingTop);
    const lines = (pixels) => Math.ceil((pixels - padding - 1) / lineHeight);
    const below = lines(box.scrollHeight - box.clientHeight - box.scrollTop);
    const [number, where] = below > 0 ? [below, "below"] : [lines(box.scrollTop), "above"];
    const words = `${number.toLocaleString("en")} more ${number === 1 ? "line" : "lines"} ${where}. Scroll to read.`;
    sign.textContent = number > 0 ? words : "";
  };
  box.addEventListener("scroll", update);
  new ResizeObserver(update).observe(box);
  return el("div", { className: "preview" }, box, sign);
}

/** Whether the panel and the window both show all of the element. */
function isInView(element) {
  const [its, frame] = [element.getBoundingClientRect(), panel.getBoundingClientRect()];
  return (
    its.height > 0 && its.top >= Math.max(frame.top, 0) - 1 && its.bottom <= Math.min(frame.bottom, innerHeight) + 1
  );
}

function approval(pending, answer) {
  const reason = el("input", { placeholder: "A reason to deny", "aria-label": "A reason for denying" });
  const deny = button("Deny", () => answer({ approved: false, reason: reason.value }));
  const approve = (label, extent, look) => button(label, () => answer({ approved: true, extent }), look);
  reason.addEventListener("keydown", (event) => event.key === "Enter" && !event.isComposing && deny.click());
  return [
    pending.reason && el("p", { className: "plain warning" }, pending.reason),
    pending.preview && preview(pending.preview),
    el(
      "div",
      { className: "choices" },
      withKey("Y", approve("Approve", "once", "primary")),
      withKey("N", deny),
      button("Edit", () => edit(pending, answer)),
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

function question(pending, answer) {
  const choices = pending.choices.map((response, at) => button(pending.labels[at], () => answer({ response })));
  return [
    Object.assign(draw(pending.question), { className: "question", tabIndex: 0 }),
    el("div", { className: "choices" }, choices),
    el("p", { className: "muted when-answering" }, "You can type your answer below."),
  ];
}

on("state", ({ id, pending, watched_only }) => {
  const key = pending ? `${id} ${pending.key} ${watched_only}` : "";
  if (key === shown) return;
  shown = key;
  closeEditor();
  const hadFocus = panel.contains(document.activeElement);
  panel.hidden = !pending;
  if (!pending) {
    if (hadFocus && matchMedia("(pointer: fine)").matches) byId("prompt").focus();
    return;
  }
  const answer = (payload) => act("answer", { wait_key: pending.key, payload }, id);
  const controls = el("fieldset", { disabled: true }, ...(pending.choices ? question : approval)(pending, answer));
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
  }, UNSEEN_MS);
  if (hadFocus) panel.focus();
  announce(`Waiting for you: ${pending.title}`);
});

on("opened", () => {
  shown = "";
  panel.hidden = true;
});

document.addEventListener("keydown", (event) => {
  const key = event.altKey && !event.ctrlKey && !event.repeat && event.code.match(/^Key([YN])$/)?.[1];
  const control = key && !panel.hidden && panel.querySelector(`[aria-keyshortcuts="Alt+${key}"]`);
  if (!control || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  if (key === "Y" && ![...panel.querySelectorAll("h2, .preview")].every(isInView)) {
    complain("What you would approve is out of view. Scroll to it, or enlarge the window.");
    return;
  }
  control.click();
});
