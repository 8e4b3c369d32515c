import { batchPath, download, get } from "../api.js";
import { h, paint } from "../dom.js";
import { number } from "../format.js";
import { action, card, facts, heading, notice, refreshNow } from "../parts.js";
import { link } from "../place.js";
import { Results } from "../results.js";
import { batchRow, kindOf } from "./batches.js";
import { resultList } from "./result_list.js";
import { rowTable } from "./rows.js";

const PAGES_PER_ROUND = 10;

export function batchView({ root, id, signal, service }) {
  const results = new Results(id);
  const list = resultList(id, results, draw);
  const table = rowTable(id, results);
  let batch;
  let saving = null;

  async function saveAs(format) {
    if (saving) return;
    saving = format;
    draw();
    await download(`${batchPath(id)}/table?format=${format}`, `${id}.${format}`).finally(
      () => (saving = null),
    );
  }

  function draw() {
    const { usage, request_counts: counts } = batch;
    const { formats, isTable } = kindOf(batch);
    const save = (format) => {
      const label = saving === format ? "Preparing…" : `Download ${format.toUpperCase()}`;
      return action(batch, label, () => saveAs(format), { key: format });
    };
    paint(
      root,
      heading("Batch", h("div.actions", counts.total > 0 && formats.map(save))),
      card(
        null,
        batchRow(batch, service),
        facts({
          ID: h("code", batch.id),
          "Tokens in": number(usage.input_tokens),
          "Of them cached": number(usage.input_tokens_details.cached_tokens),
          "Tokens out": number(usage.output_tokens),
          Jobs: h("a", { href: link("jobs", { batch: batch.id }) }, "Show its jobs"),
        }),
        batch.errors?.data.slice(1).map(({ message }) => notice("bad", message)),
      ),
      isTable ? table.cards(batch) : list(),
    );
  }

  // A few pages a round, so that the buttons work while a large batch loads.
  return async () => {
    for (let pages = 0; pages < PAGES_PER_ROUND && !signal.aborted; pages++) {
      batch = !batch || needsResults(batch) ? await results.readPage() : await get(batchPath(id));
      if (kindOf(batch).isTable && !pages) await table.read(batch);
      draw();
      if (!results.hasMore || !needsResults(batch)) return;
    }
    refreshNow();
  };
}

/** A table is read a page at a time. Its results are needed only to list the failures. */
const needsResults = (batch) => !kindOf(batch).isTable || batch.request_counts.failed > 0;
