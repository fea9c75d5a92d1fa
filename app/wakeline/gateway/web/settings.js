// What this browser remembers: its gateway, the theme, and whether replies are spoken.

import { request, saved } from "./api.js";
import { attempting, byId, complain, dialog, el, fill } from "./dom.js";
import { current, tell } from "./session.js";

const COLOURS = ["background", "surface", "foreground", "muted", "primary", "secondary", "success", "warning", "error"];

export function useTheme(given) {
  const theme = given ?? current.about.themes.find((each) => each.name === saved.get("theme")) ?? current.about.theme;
  const root = document.documentElement.style;
  for (const name of COLOURS) root.setProperty(`--${name}`, theme[name]);
  root.colorScheme = theme.background > theme.foreground ? "light" : "dark";
  document.querySelector("meta[name=theme-color]").content = theme.background;
  saved.set("colours", JSON.stringify(theme)); // for the moment before the gateway answers
}

function addressOf(text) {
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
  const names = ["", ...(current.about?.themes.map((each) => each.name) ?? [])];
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
  const connect = attempting(async (event) => {
    event.preventDefault();
    const gateway = { address: addressOf(address.value), token: token.value.trim() };
    await request("/about", {}, gateway).catch((error) => {
      throw [404, 501].includes(error.status) ? new Error("That is not a wakeline gateway.") : error;
    });
    if (gateway.address !== saved.get("address")) history.replaceState(null, "", location.pathname);
    for (const [name, value] of Object.entries(gateway)) saved.set(name, value);
    close();
    tell("reconnect");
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
  complain(problem);
}

if (saved.get("colours")) useTheme(JSON.parse(saved.get("colours")));
byId("open-settings").onclick = () => openSettings();
