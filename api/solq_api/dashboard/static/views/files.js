// Choosing files, and sending them.

import { h } from "../dom.js";
import { toast } from "../parts.js";

const NAMED = 3;

/** `add` gets a list of `{path, file}`. */
export function dropZone({ title, hint, multiple, add, signal }) {
  const onchange = ({ target }) => {
    add([...target.files].map((file) => ({ path: file.name, file })));
    target.value = "";
  };
  const zone = h(
    "label.drop",
    h("strong", title),
    h("span.muted", hint),
    h("input", { type: "file", multiple, onchange }),
  );
  // On the whole window: a file dropped beside the zone would replace the page.
  const listen = (type, listener) => addEventListener(type, listener, { signal });
  listen("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.add("over");
  });
  listen("dragleave", () => zone.classList.remove("over"));
  listen("drop", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.remove("over");
    droppedFiles(event.dataTransfer).then(add, (error) =>
      toast(`Could not read what was dropped: ${error.message}`),
    );
  });
  return zone;
}

/**
 * A browser won't send a file that changed after it was chosen, and reports that as a fault of the
 * network. So after such a fault, this looks for those files, and hands them to `drop`.
 */
export async function blamingFiles(upload, chosen, drop = () => {}) {
  try {
    return await upload;
  } catch (error) {
    if (error.status !== 0) throw error;
    const lost = [];
    for (const entry of chosen) if (!(await isReadable(entry.file))) lost.push(entry);
    if (!lost.length) throw error;
    drop(lost);
    const names = lost.slice(0, NAMED).map(({ path }) => path);
    const more = lost.length > NAMED ? ` and ${lost.length - NAMED} more` : "";
    const [has, it] = lost.length > 1 ? ["have", "them"] : ["has", "it"];
    throw new Error(
      `${names.join(", ")}${more} ${has} changed or moved since you chose ${it}. Choose ${it} again.`,
    );
  }
}

async function isReadable(file) {
  const reader = file.stream().getReader();
  try {
    await reader.read();
    await reader.cancel();
    return true;
  } catch {
    return false;
  }
}

async function droppedFiles({ items }) {
  const found = [...items]
    .filter((item) => item.kind === "file")
    .map((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry?.isDirectory ? filesUnder(entry) : [{ path: file.name, file }];
    });
  return (await Promise.all(found)).flat();
}

async function filesUnder(entry) {
  if (entry.isFile) {
    const file = await new Promise((...ends) => entry.file(...ends));
    return [{ path: entry.fullPath.slice(1), file }];
  }
  const [reader, children] = [entry.createReader(), []];
  for (;;) {
    const some = await new Promise((...ends) => reader.readEntries(...ends)); // A hundred at most.
    if (!some.length) break;
    children.push(...some);
  }
  return (
    await Promise.all(children.filter(({ name }) => !name.startsWith(".")).map(filesUnder))
  ).flat();
}
