// Building the page. Outside text only ever becomes text nodes.

const TAGS = new Set(
  "div p span a em strong s code pre blockquote ul ol li hr br h1 h2 h3 h4 h5 h6 table thead tbody tr th td".split(" "),
);
const CLASSES = /^(comment|keyword|string|number|name|diff|hunk|added|removed|same|plain|right|center)$/;

export const byId = (id) => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("aria-") || name === "role") element.setAttribute(name, value);
    else element[name] = value;
  }
  fill(element, ...children);
  return element;
}

/** Replace the children. Arrays are flattened and false values are left out, so `condition && child` works. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
}

export const hasMouse = () => matchMedia("(pointer: fine)").matches;

export function button(label, work, className = "") {
  return el("button", { type: "button", className, onclick: showingErrors(work) }, label);
}

/** Make a quiet button whose label would mean nothing to a screen reader, which says the description instead. */
export function symbolButton(label, description, work) {
  const element = button(label, work, "quiet");
  element.ariaLabel = description;
  return element;
}

/** Build elements from a tree. It comes from whichever gateway the settings name, so only harmless parts are taken. */
export function draw(tree) {
  if (!Array.isArray(tree)) return document.createTextNode(tree ?? "");
  const [tag, attributes, ...children] = tree;
  const element = el(TAGS.has(tag) ? tag : "span");
  for (const child of children) element.append(draw(child));
  if (CLASSES.test(attributes.class)) element.className = attributes.class;
  if (tag === "ol" && attributes.start) element.start = attributes.start;
  if (tag === "pre" || tag === "table") element.tabIndex = 0; // This lets keys scroll it.
  if (tag === "a" && /^(https?:\/\/|mailto:)/i.test(attributes.href)) {
    Object.assign(element, {
      href: attributes.href,
      title: attributes.href,
      target: "_blank",
      rel: "noopener noreferrer",
    });
  }
  return element;
}

/** Have a screen reader say the text. */
export function announce(text) {
  byId("announcer").textContent = text;
}

/** Show a problem in the dialog that is on top, or else above the prompt. */
export function showProblem(text) {
  const inTopDialog = [...document.querySelectorAll("dialog[open] .problem")].at(-1);
  const line = inTopDialog ?? byId("problem");
  line.textContent = text;
}

/** Wrap a function so that whatever it throws is shown to the user. */
export function showingErrors(work) {
  return async (...args) => {
    try {
      return await work(...args);
    } catch (error) {
      showProblem(error.message);
    }
  };
}

/** Open a dialog. Return its body, and a function that closes it. */
export function dialog(title, className = "") {
  const body = el("div", { className: "body" });
  const close = () => frame.close();
  const frame = el(
    "dialog",
    { className, "aria-label": title, onclose: () => frame.remove() },
    el("div", { className: "bar" }, el("h2", {}, title), button("Close", close, "quiet")),
    el("p", { className: "problem", role: "alert" }),
    body,
  );
  document.body.append(frame);
  frame.showModal();
  return { body, close };
}

export function closeDialogs() {
  for (const frame of document.querySelectorAll("dialog[open]")) frame.close();
}

export async function copy(text) {
  if (!navigator.clipboard)
    throw new Error("The browser lends its clipboard only over HTTPS. Select the text instead.");
  await navigator.clipboard.writeText(text);
  announce("Copied.");
}
