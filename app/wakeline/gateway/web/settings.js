// What this browser remembers: its gateway, the theme, and whether replies are spoken.

import { request, saved } from "./api.js";
import { byId, dialog, el, fill, showingErrors, showProblem } from "./dom.js";
import { current, emit } from "./session.js";

const COLOURS = ["background", "surface", "foreground", "muted", "primary", "secondary", "success", "warning", "error"];

function savedTheme() {
  return current.about.themes.find(({ name }) => name === saved.get("theme")) ?? current.about.theme;
}

export function useTheme(theme = savedTheme()) {
  const root = document.documentElement.style;
  for (const name of COLOURS) root.setProperty(`--${name}`, theme[name]);
  // Both are written as #rrggbb, so the lighter one sorts later.
  root.colorScheme = theme.background > theme.foreground ? "light" : "dark";
  document.querySelector("meta[name=theme-color]").content = theme.background;
  saved.set("colours", JSON.stringify(theme)); // These are used until the gateway answers.
}

function parseAddress(text) {
  if (!text.trim()) return "";
  const address = text.includes("://") ? text.trim() : `http://${text.trim()}`;
  if (!/^https?:/.test(address) || !URL.canParse(address))
    throw new Error("Give an address such as http://127.0.0.1:4477.");
  const { origin, pathname } = new URL(address);
  return origin + pathname.replace(/\/+$/, "");
}

export function openSettings(problem = "") {
  if (document.querySelector("dialog .settings")) return;
  const { body, close } = dialog("Settings", "small");
  const address = el("input", {
    value: saved.get("address"),
    placeholder: location.origin,
    inputMode: "url",
    autocapitalize: "off",
  });
  const token = el("input", { value: saved.get("token"), type: "password", autocomplete: "off", required: true });
  const names = ["", ...(current.about?.themes.map(({ name }) => name) ?? [])];
  const theme = el(
    "select",
    {},
    names.map((value) => el("option", { value }, value || "As in the terminal")),
  );
  const speak = el("input", { type: "checkbox", checked: Boolean(saved.get("speak")) });
  theme.value = saved.get("theme");
  theme.onchange = () => {
    saved.set("theme", theme.value);
    useTheme();
  };
  speak.onchange = () => saved.set("speak", speak.checked ? "on" : "");
  address.oninput = () => {
    if (token.value === saved.get("token")) token.value = ""; // One gateway's token is not for another.
  };
  const connect = showingErrors(async (event) => {
    event.preventDefault();
    const gateway = { address: parseAddress(address.value), token: token.value.trim() };
    await request("/about", {}, gateway).catch((error) => {
      throw [404, 501].includes(error.status) ? new Error("That is not a wakeline gateway.") : error;
    });
    if (gateway.address !== saved.get("address")) history.replaceState(null, "", location.pathname);
    saved.set("address", gateway.address);
    saved.set("token", gateway.token);
    close();
    emit("reconnect");
  });
  const fields = [
    el("label", {}, "Gateway address", address),
    el("label", {}, "Token", token),
    el("button", { className: "primary" }, "Connect"),
  ];
  fill(
    body,
    el("form", { className: "settings", onsubmit: connect }, fields),
    el("label", {}, "Theme", theme),
    el("label", { className: "check" }, speak, "Speak each answer"),
  );
  showProblem(problem);
}

if (saved.get("colours")) useTheme(JSON.parse(saved.get("colours")));
byId("open-settings").onclick = () => openSettings();
