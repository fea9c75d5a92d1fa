// Files and images that go with the next message: pasted, dropped, picked or photographed.

import { download, upload } from "./api.js";
import { attempting, button, byId, el } from "./dom.js";
import { current, on } from "./session.js";

const USABLE = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const LARGEST_BYTES = 3_750_000; // what every large provider takes
const LONGEST_SIDE = 2048;

const list = byId("attachments");
const held = new Map(); // for each chip, the promise of its reference
const ready = new WeakMap(); // and the reference itself, once it has come

/** A phone's photo is often too large, or in a format that no model reads. */
async function fitted(file) {
  if (!file.type.startsWith("image/") || (USABLE.includes(file.type) && file.size <= LARGEST_BYTES)) return file;
  const image = await createImageBitmap(file).catch(() => null);
  if (!image) return file;
  const scale = Math.min(LONGEST_SIDE / Math.max(image.width, image.height), 1);
  const canvas = el("canvas", { width: Math.round(image.width * scale), height: Math.round(image.height * scale) });
  const context = canvas.getContext("2d");
  context.fillStyle = "white";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.85));
}

async function uploaded(file) {
  const reference = await upload(current.id, await fitted(file), file.name);
  if (!["image", "text"].includes(reference.modality))
    throw new Error(`${file.name} is neither text nor an image that a model can read.`);
  return reference;
}

/** So that they outlast a reload, as the draft does. */
function remember() {
  const references = [...held.keys()].map((chip) => ready.get(chip)).filter(Boolean);
  sessionStorage.setItem(`attached ${current.id}`, JSON.stringify(references));
}

function drop(chip) {
  URL.revokeObjectURL(chip.querySelector("img")?.src);
  held.delete(chip);
  chip.remove();
}

const hold = attempting(async (name, promised) => {
  const leave = () => {
    drop(chip);
    remember();
  };
  const chip = el(
    "li",
    {},
    el("span", {}, name),
    Object.assign(button("×", leave, "quiet"), { ariaLabel: `Remove ${name}` }),
  );
  list.append(chip);
  held.set(chip, promised);
  const reference = await promised.catch((error) => {
    leave();
    throw error;
  });
  ready.set(chip, reference);
  remember();
  if (reference.modality !== "image") return;
  const image = await download(current.id, reference.$artifact);
  if (chip.isConnected) chip.prepend(el("img", { src: URL.createObjectURL(image), alt: "" }));
});

const add = (file) => hold(file.name, uploaded(file));

function restore(stored) {
  for (const reference of stored) hold(reference.filename, Promise.resolve(reference));
}

/** Once they have all been uploaded. */
export const references = () => Promise.all(held.values());

/** Any that were added while those were being sent stay, for the next message. */
export function clear(sent) {
  for (const chip of held.keys()) if (sent.includes(ready.get(chip))) drop(chip);
  remember();
}

function take(event, files) {
  if (!files?.length) return;
  event.preventDefault();
  for (const file of files) add(file);
}

for (const [opener, input] of [
  ["attach", "picker"],
  ["photograph", "camera"],
].map((ids) => ids.map(byId))) {
  opener.onclick = () => input.click();
  input.onchange = (event) => {
    take(event, [...input.files]);
    input.value = "";
  };
}
// An office program puts a picture of copied text beside the text.
document.addEventListener(
  "paste",
  (event) => event.clipboardData.getData("text/plain") || take(event, event.clipboardData.files),
);
document.addEventListener("drop", (event) => take(event, event.dataTransfer.files));
document.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
on("result", ({ attachments = [] }) => restore(attachments));
on("opened", () => {
  for (const chip of held.keys()) drop(chip);
  restore(JSON.parse(sessionStorage.getItem(`attached ${current.id}`) ?? "[]"));
});
