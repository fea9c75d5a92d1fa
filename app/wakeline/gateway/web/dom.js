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

export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
}

export function button(label, work, className = "") {
  return el("button", { type: "button", className, onclick: attempting(work) }, label);
}

/** A tree from the gateway, which may be any that the settings name, so only harmless parts of it are taken. */
export function draw(tree) {
  if (!Array.isArray(tree)) return document.createTextNode(tree ?? "");
  const [tag, given, ...children] = tree;
  const element = el(TAGS.has(tag) ? tag : "span");
  for (const child of children) element.append(draw(child));
  if (CLASSES.test(given.class)) element.className = given.class;
  if (tag === "ol" && given.start) element.start = given.start;
  if (tag === "pre" || tag === "table") element.tabIndex = 0; // so that keys can scroll it
  if (tag === "a" && /^(https?:\/\/|mailto:)/i.test(given.href)) {
    Object.assign(element, { href: given.href, title: given.href, target: "_blank", rel: "noopener noreferrer" });
  }
  return element;
}

export function announce(text) {
  byId("announcer").textContent = text;
}

/** In the dialog that is on top, or else above the prompt. */
export function complain(text) {
  ([...document.querySelectorAll("dialog[open] .problem")].at(-1) ?? byId("problem")).textContent = text;
}

export function attempting(work) {
  return async (...given) => {
    try {
      return await work(...given);
    } catch (error) {
      complain(error.message);
    }
  };
}

/** Gives its body, and a function that closes it. */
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
