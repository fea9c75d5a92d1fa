// An event, and for a model call exactly what was sent.

import { get } from "./api.js";
import { button, byId, copy, dialog, draw, el, fill, showingErrors } from "./dom.js";
import { current, on } from "./session.js";

const table = (rows) =>
  el(
    "table",
    {},
    rows.map(([name, count]) => el("tr", {}, el("th", { scope: "row" }, name), el("td", {}, count.toLocaleString()))),
  );

const PAGES = {
  Text: ({ parts }) =>
    parts.flatMap((part) => [el("h3", {}, part.title), el("pre", { className: "plain" }, part.text)]),
  Request: ({ request, raw }) => [button("Copy as sent", () => copy(raw)), draw(request)],
  Response: ({ response }) => [draw(response)],
  Tokens: ({ tokens }) => [
    el("h3", {}, "By kind"),
    table(tokens.kinds),
    el("h3", {}, "The largest parts"),
    table(tokens.parts),
  ],
  Changes: ({ changes }) => [el("p", {}, changes.verdict), draw(changes.diff)],
  Event: ({ event }) => [draw(event)],
};

/** Open the inspector at an event. The seq 0 means the latest model call. */
export async function inspect(seq) {
  const session = current.id;
  const load = (eventSeq) => get(`/sessions/${session}/events/${eventSeq}`);
  let data = await load(seq);
  if (session !== current.id) return;
  if (!data.event && !data.call)
    throw new Error("The model has not been called yet, so there is no request to inspect.");
  const { body } = dialog("Inspector", "large");
  const position = el("span", { className: "muted" });
  const page = el("div", { tabIndex: 0, className: "page" });
  const names = Object.keys(PAGES).filter((name) => (name === "Event" ? data.event : data.call));
  let openPage = names[0];
  const tabs = names.map((name) => button(name, () => show(name), "quiet"));
  const steps = [button("Earlier call", () => moveBy(-1)), button("Later call", () => moveBy(1))];

  async function moveBy(calls) {
    const index = data.call.number - 1;
    const wanted = data.call.requests[index + calls];
    if (wanted) data = await load(wanted);
    show(openPage);
  }

  function show(name) {
    openPage = name;
    for (const tab of tabs) tab.ariaPressed = String(tab.textContent === name);
    position.textContent = data.call ? `Call ${data.call.number} of ${data.call.requests.length}` : `Event ${seq}`;
    fill(page, PAGES[name](data));
  }

  fill(
    body,
    el("div", { className: "choices" }, data.call && steps, position),
    el("div", { className: "tabs" }, tabs),
    page,
  );
  show(openPage);
}

byId("open-inspector").onclick = showingErrors(() => inspect(0));
on("inspect", showingErrors(inspect));
