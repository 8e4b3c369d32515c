import { batchPath, get, pause, post } from "../api.js";
import { h, paint } from "../dom.js";
import { count } from "../format.js";
import { heading, notice } from "../parts.js";
import { blamingFiles, dropZone } from "./files.js";
import { edited, field, form, modelField, select } from "./form.js";
import { sheet } from "./rows.js";

const PREVIEWED = 3;
const CHECK_MS = 250;
const TYPES = {
  text: "Text",
  choice: "One of a list",
  int: "Whole number",
  number: "Number",
  bool: "Yes or no",
};

export function mapView({ root, signal }) {
  let file; // as the server stored it
  let latest = 0; // Only the last table that was asked for is shown.
  const preview = h("div.stack", { role: "status" });
  const prompt = h("textarea", {
    name: "prompt",
    rows: 3,
    required: true,
    dir: "auto",
    placeholder: "Classify this ticket: {{body}}",
  });
  const [model, fillModels] = modelField();
  const [fieldList, fields] = fieldEditor();
  const reading = ["sheet", "encoding"].map((name) =>
    h("input", { name, placeholder: "auto", onchange: () => file && show(() => file) }),
  );

  async function show(stored) {
    const turn = ++latest;
    paint(preview, h("p.muted", "Reading the table…"));
    try {
      const found = await stored();
      if (turn !== latest) return;
      file = found;
      edited(preview);
      const options = Object.fromEntries(reading.map(({ name, value }) => [name, value]));
      const table = await get(`v1/files/${found.id}/rows`, { limit: PREVIEWED, ...options });
      if (turn === latest) paint(preview, described(found, table));
    } catch (error) {
      if (turn === latest) paint(preview, notice("bad", error.message));
    }
  }

  function add(entries) {
    file = null;
    show(() => {
      if (entries.length !== 1) throw new Error("Drop one table at a time.");
      const body = new FormData();
      body.append("file", entries[0].file);
      return blamingFiles(post("v1/files", body), entries);
    });
  }

  function insert(column) {
    prompt.setRangeText(`{{${column}}}`, prompt.selectionStart, prompt.selectionEnd, "end");
    prompt.focus();
    edited(prompt);
  }

  const described = ({ filename }, { columns, rows, total, notes }) => [
    h("p", h("strong", h("bdi", filename)), ` has ${count(total, "row")}.`),
    notes.map((note) => notice("warn", note)),
    sheet("The first rows", columns, rows),
    h(
      "div.choices",
      { role: "group", "aria-label": "Put a column into the prompt" },
      columns.map((column) =>
        h("button.clipped", { type: "button", onclick: () => insert(column) }, `{{${column}}}`),
      ),
    ),
  ];

  async function start(given, send) {
    if (!file) throw new Error(latest ? "The table has not been read." : "Choose a table.");
    const { max_tokens: most, ...options } = Object.fromEntries(given);
    let batch = await send("v1/maps", {
      ...options,
      ...(most && { max_tokens: Number(most) }),
      ...(fields().length && { fields: fields() }),
      file_id: file.id,
      metadata: { name: file.filename },
    });
    // A worker checks the prompt against the columns. Until it has, the form stays to be mended.
    while (isUnchecked(batch) && !signal.aborted) {
      await pause(CHECK_MS);
      batch = await get(batchPath(batch.id));
    }
    if (batch.status === "failed") throw new Error(batch.errors.data[0].message);
    if (!signal.aborted) location.hash = `#/batches/${batch.id}`;
  }

  root.append(
    heading("Run a prompt over a table"),
    form(
      start,
      dropZone({
        title: "Drop a table here, or choose one",
        hint: "CSV, XLSX, JSON, JSONL or Parquet. The prompt runs once for each row.",
        add,
        signal,
      }),
      preview,
      h("label", "Prompt", prompt),
      field("System prompt (optional)", "textarea", { name: "system", rows: 1, dir: "auto" }),
      fieldList,
      h(
        "div.fields",
        model,
        field("Max tokens", "input", {
          name: "max_tokens",
          type: "number",
          min: 1,
          placeholder: "auto",
        }),
        h("label", "Sheet", reading[0]),
        h("label", "Encoding", reading[1]),
        h("button.primary", "Start"),
      ),
    ),
  );
  return fillModels;
}

const isUnchecked = (batch) =>
  batch.status === "validating" && !batch.request_counts.total && !batch.waiting_for;

/** Returns the editor, and the function that gives its fields in the syntax of `--field`. */
function fieldEditor() {
  const list = h("div.stack");
  const adder = h("button", { type: "button", onclick: add }, "Add a field");

  function add() {
    const choices = field("Choices", "input", {
      placeholder: "billing, shipping, bug",
      pattern: ".*\\S.*,.*\\S.*",
      title: "Two or more, with commas between them.",
    });
    const onchange = ({ target }) => {
      choices.hidden = choices.control.disabled = target.value !== "choice";
      choices.control.required = !choices.hidden;
    };
    const remove = () => {
      row.remove();
      edited(list);
      adder.focus();
    };
    const row = h(
      "div.fields",
      { role: "group", "aria-label": "Field" },
      field("Name", "input", { required: true, pattern: "[^:?]+", title: "With no : or ?" }),
      select("Type", { onchange }, TYPES),
      choices,
      h("label.check", h("input", { type: "checkbox" }), "May be empty"),
      h("button.quiet", { type: "button", onclick: remove }, "Remove"),
    );
    choices.classList.add("grow");
    choices.hidden = true;
    list.append(row);
    edited(list);
    row.querySelector("input").focus();
  }

  function spelled(row) {
    const [name, type, choices, mayBeEmpty] = row.querySelectorAll("input, select");
    const kind = type.value === "choice" ? choices.value.trim() : type.value;
    return `${name.value.trim()}:${kind}${mayBeEmpty.checked ? "?" : ""}`;
  }

  const hint = "Each field becomes a column. With none, the answer is one column of free text.";
  return [
    h(
      "fieldset.stack",
      h("legend", "Fields"),
      list,
      h("div.title", adder, h("span.muted.small", hint)),
    ),
    () => [...list.children].map(spelled),
  ];
}
