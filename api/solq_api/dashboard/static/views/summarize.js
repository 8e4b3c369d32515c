import { post } from "../api.js";
import { h, paint } from "../dom.js";
import { bytes, count } from "../format.js";
import { sum } from "../history.js";
import { heading, toast } from "../parts.js";
import { field, form, modelField } from "./form.js";

const LISTED = 8;
const MOST_FILES = 10_000;
const LONGEST_NAME = 100;
const STYLES = ["auto", "quoted", "written"];

export function summarizeView({ root, signal }) {
  const chosen = new Map(); // by path
  const list = h("div");
  const button = h("button.primary", "Summarize");
  const [model, fillModels] = modelField();

  function add(entries) {
    for (const [path, file] of entries) chosen.set(path, file);
    draw();
  }

  function draw() {
    const remove = (paths) => () => {
      for (const path of paths) chosen.delete(path);
      draw();
    };
    const row = ([path, file]) =>
      h(
        "li",
        h("bdi", path),
        h("span.muted", bytes(file.size)),
        h(
          "button.quiet",
          { type: "button", "aria-label": `Remove ${path}`, onclick: remove([path]) },
          "Remove",
        ),
      );
    const total = `${count(chosen.size, "file")}${chosen.size > LISTED ? " in all" : ""}`;
    const clear = h(
      "button.quiet",
      { type: "button", onclick: remove([...chosen.keys()]) },
      "Clear",
    );
    const last = h(
      "li",
      h("strong", total),
      h("span.muted", bytes(sum([...chosen.values()], "size"))),
      clear,
    );
    paint(list, chosen.size > 0 && h("ul.files", [...chosen].slice(0, LISTED).map(row), last));
  }

  async function upload(fields) {
    if (!chosen.size) throw new Error("Choose at least one file.");
    if (chosen.size > MOST_FILES)
      throw new Error("That is over 10,000 files. Zip them, or use `solq summarize`.");
    const body = new FormData();
    for (const [name, value] of fields) body.append(name, value);
    const [first] = chosen.keys();
    const name =
      [...first].slice(0, LONGEST_NAME).join("") +
      (chosen.size > 1 ? ` and ${chosen.size - 1} more` : "");
    body.append("metadata", JSON.stringify({ name }));
    for (const [path, file] of chosen) body.append("files", file, path);
    button.textContent = "Uploading…";
    const batch = await post("v1/summaries", body).finally(
      () => (button.textContent = "Summarize"),
    );
    if (!signal.aborted) location.hash = `#/batches/${batch.id}`;
  }

  const onchange = ({ target }) => {
    add([...target.files].map((file) => [file.name, file]));
    target.value = "";
  };
  const zone = h(
    "label.drop",
    h("strong", "Drop files or folders here, or choose files"),
    h(
      "span.muted",
      "Text, HTML, PDF, DOCX, PPTX, ODT, RTF, EPUB, e-mail, CSV, XLSX, JSON, zip or tar. " +
        "A table gives a summary for each row.",
    ),
    h("input", { type: "file", multiple: true, onchange }),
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

  root.append(
    heading("Summarize documents"),
    form(
      upload,
      zone,
      list,
      field("Instruction (optional)", "textarea", {
        name: "instruction",
        rows: 2,
        dir: "auto",
        placeholder: "Say who is affected, and what they must do.",
      }),
      h(
        "div.fields",
        model,
        h(
          "label",
          "Style",
          h(
            "select",
            { name: "style" },
            STYLES.map((style) => h("option", { value: style }, style)),
          ),
        ),
        field("Language", "input", { name: "language", placeholder: "the source's" }),
        field("Max tokens", "input", {
          name: "max_tokens",
          type: "number",
          min: 1,
          placeholder: "auto",
        }),
        field("Text column", "input", { name: "text_column", placeholder: "auto" }),
        field("Encoding", "input", { name: "encoding", placeholder: "auto" }),
        button,
      ),
    ),
  );
  return fillModels;
}

async function droppedFiles({ items }) {
  const found = [...items]
    .filter((item) => item.kind === "file")
    .map((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry?.isDirectory ? filesUnder(entry) : [[file.name, file]];
    });
  return (await Promise.all(found)).flat();
}

async function filesUnder(entry) {
  if (entry.isFile)
    return [[entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends))]];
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
