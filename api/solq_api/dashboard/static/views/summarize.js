import { h, paint } from "../dom.js";
import { bytes, count } from "../format.js";
import { sum } from "../history.js";
import { heading } from "../parts.js";
import { blamingFiles, dropZone } from "./files.js";
import { edited, field, form, modelField, select } from "./form.js";

const LISTED = 8;
const MOST_FILES = 10_000;
const LONGEST_NAME = 100;
const STYLES = { auto: "auto", quoted: "quoted", written: "written" };

export function summarizeView({ root, signal }) {
  let chosen = []; // Two may have one path. The server then numbers the second.
  const list = h("div");
  const button = h("button.primary", "Summarize");
  const [model, fillModels] = modelField();

  function change(entries) {
    chosen = entries;
    edited(list);
    draw();
  }

  function remove(entries) {
    const gone = new Set(entries);
    change(chosen.filter((entry) => !gone.has(entry)));
  }

  function draw() {
    const row = (entry) =>
      h(
        "li",
        h("bdi", entry.path),
        h("span.muted", bytes(entry.file.size)),
        h(
          "button.quiet",
          { type: "button", "aria-label": `Remove ${entry.path}`, onclick: () => remove([entry]) },
          "Remove",
        ),
      );
    const files = chosen.map(({ file }) => file);
    const last = h(
      "li",
      { "data-key": "total" },
      h("strong", `${count(files.length, "file")}${files.length > LISTED ? " in all" : ""}`),
      h("span.muted", bytes(sum(files, "size"))),
      h("button.quiet", { type: "button", onclick: () => change([]) }, "Clear"),
    );
    paint(list, files.length > 0 && h("ul.files", chosen.slice(0, LISTED).map(row), last));
  }

  async function upload(fields, send) {
    if (!chosen.length) throw new Error("Choose at least one file.");
    if (chosen.length > MOST_FILES)
      throw new Error("That is over 10,000 files. Zip them, or use `solq summarize`.");
    const body = new FormData();
    for (const [name, value] of fields) body.append(name, value);
    const name =
      [...chosen[0].path].slice(0, LONGEST_NAME).join("") +
      (chosen.length > 1 ? ` and ${chosen.length - 1} more` : "");
    body.append("metadata", JSON.stringify({ name }));
    for (const { path, file } of chosen) body.append("files", file, path);
    button.textContent = "Uploading…";
    const batch = await blamingFiles(send("v1/summaries", body), chosen, remove).finally(
      () => (button.textContent = "Summarize"),
    );
    if (!signal.aborted) location.hash = `#/batches/${batch.id}`;
  }

  root.append(
    heading("Summarize documents"),
    form(
      upload,
      dropZone({
        title: "Drop files or folders here, or choose files",
        hint:
          "Text, HTML, PDF, DOCX, PPTX, ODT, RTF, EPUB, e-mail, CSV, XLSX, JSON, zip or tar. " +
          "A table gives a summary for each row.",
        multiple: true,
        add: (entries) => change(chosen.concat(entries)),
        signal,
      }),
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
        select("Style", { name: "style" }, STYLES),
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
