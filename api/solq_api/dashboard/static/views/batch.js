import { batchPath, get } from "../api.js";
import { h, paint } from "../dom.js";
import { evidenceTable } from "../evidence.js";
import { number } from "../format.js";
import {
  action,
  card,
  choices,
  empty,
  facts,
  heading,
  notice,
  pager,
  refreshNow,
} from "../parts.js";
import { Results, describe, download } from "../results.js";
import { batchRow, isSummary } from "./batches.js";

const SHOWN = 25;
const PAGES_PER_ROUND = 10;
export const FLAGS = {
  cut_off: "The summary ran into its length limit.",
  empty: "The model wrote nothing.",
  looping: "The summary repeats itself.",
  other_script: "The summary is in another script than its source.",
  new_number: "The summary holds a number that its source lacks.",
  weak_support: "A sentence of the summary is not close to anything in its source.",
  english_only_model: "The model knows English only, and the source is in another script.",
  scanned_pages: "Some pages are pictures, and were not read.",
  ocr: "Some pages are pictures. They were read by OCR, which can misread words and numbers.",
};
const FILTERS = {
  All: () => true,
  Failed: (row) => row.error,
  Flagged: (row) => row.flags.length,
};

export function batchView({ root, id, signal, service }) {
  const results = new Results(id, describe);
  const choice = { filter: "All", search: "", start: 0 };
  const toggled = new Set(); // the results whose evidence the reader has opened or closed
  let batch;
  let hasMore = false;
  let saving = null;

  async function saveAs(format) {
    saving = format;
    draw();
    await download(id, format).finally(() => (saving = null));
  }

  function choose(change) {
    Object.assign(choice, { start: 0 }, change);
    draw();
  }

  function toggle(resultId) {
    if (!toggled.delete(resultId)) toggled.add(resultId);
    draw();
  }

  function draw() {
    const {
      input_tokens: input,
      output_tokens: output,
      input_tokens_details: details,
    } = batch.usage;
    const save = (format) =>
      saving === format
        ? h("button", { "aria-disabled": "true" }, "Preparing…")
        : action(`Download ${format.toUpperCase()}`, () => saveAs(format));
    paint(
      root,
      heading(
        "Batch",
        h(
          "div.actions",
          results.rows.length > 0 && [isSummary(batch) && save("csv"), save("jsonl")],
        ),
      ),
      card(
        null,
        batchRow(batch, service.stats.time),
        facts({
          ID: h("code", batch.id),
          "Tokens in": number(input),
          "Of them cached": number(details.cached_tokens),
          "Tokens out": number(output),
        }),
        batch.errors?.data.map(({ message }) => notice("bad", message)),
      ),
      card(
        hasMore ? "Results (still loading)" : "Results",
        results.rows.length ? list() : empty("No results so far."),
      ),
    );
  }

  function list() {
    const { filter, search, start } = choice;
    const matches = (row) =>
      !search || `${row.name}\n${row.text}\n${row.error ?? ""}`.toLowerCase().includes(search);
    const found = results.rows.filter(matches);
    const labels = Object.entries(FILTERS).map(([name, keep]) => [
      name,
      `${name} ${number(found.filter(keep).length)}`,
    ]);
    const rows = found.filter(FILTERS[filter]);
    const turn = (step) => () => choose({ start: start + step });
    const oninput = ({ target }) => choose({ search: target.value.toLowerCase() });
    return [
      h(
        "div.heading",
        choices("Show", Object.fromEntries(labels), filter, (name) => choose({ filter: name })),
        h("input.search", {
          type: "search",
          placeholder: "Search",
          "aria-label": "Search the results",
          oninput,
        }),
      ),
      h(
        "div",
        rows.length
          ? rows.slice(start, start + SHOWN).map((row) => resultRow(row, toggled, toggle))
          : empty("Nothing matches."),
      ),
      pager(
        ["Previous", "Next"],
        start > 0 && turn(-SHOWN),
        start + SHOWN < rows.length && turn(SHOWN),
      ),
    ];
  }

  // A few pages a round, so that the buttons work while a large batch loads.
  return async () => {
    batch = await get(batchPath(id));
    for (let pages = 0; pages < PAGES_PER_ROUND && !signal.aborted; pages++) {
      hasMore = await results.readPage();
      draw();
      if (!hasMore) return;
    }
    refreshNow();
  };
}

function resultRow({ id, name, text, error, flags, style, model, sentences }, toggled, toggle) {
  return h(
    "article.result",
    { "data-key": id },
    h(
      "h3",
      h("bdi", name),
      error && h("span.badge.bad", "failed"),
      !error && style && h("span.badge.plain", { title: model }, style),
      flags.map((flag) => h("span.badge.warn", flag.replaceAll("_", " "))),
    ),
    error ? h("p.text-bad", error) : h("p.text", { dir: "auto" }, text),
    flags.length > 0 && h("p.text-warn.small", flags.map((flag) => FLAGS[flag]).join(" ")),
    evidenceTable(sentences, style, toggled.has(id), () => toggle(id)),
  );
}
