// A batch's results, as far as they have been read.

import { batchPath, get } from "./api.js";

const PAGE = 1000;

/** Reads on from where it stopped. */
export class Results {
  rows = [];
  hasMore = true;
  #failed = 0;
  #after;

  constructor(batchId) {
    this.path = batchPath(batchId);
  }

  /** Reads a page, and returns the batch as it was after that. */
  async readPage() {
    const parameters = { retried: "false", after: this.#after, limit: PAGE };
    const page = await get(`${this.path}/results`, parameters);
    const batch = await get(this.path);
    const rows = page.data.map(describe);
    const failed = this.#failed + rows.filter((row) => row.error).length;
    // Someone has retried failures that were read before, so those no longer count.
    if (failed > batch.request_counts.failed && this.#after) {
      [this.rows, this.#failed, this.#after] = [[], 0, null];
      return this.readPage();
    }
    this.rows.push(...rows);
    [this.#failed, this.#after, this.hasMore] = [
      failed,
      page.last_id ?? this.#after,
      page.has_more,
    ];
    return batch;
  }
}

/** The same few fields for a summary, a row of a table and a line of an OpenAI batch. */
function describe(result) {
  const body = result.response?.body;
  const choice = body?.choices?.[0];
  const parts = body?.output?.flatMap((item) => item.content ?? []).map((part) => part.text);
  return {
    id: result.id,
    index: result.index,
    name: result.document_id ?? result.custom_id,
    text: result.summary ?? choice?.message?.content ?? choice?.text ?? parts?.join("") ?? "",
    error: (result.error ?? body?.error)?.message,
    flags: result.flags ?? [],
    style: result.style,
    model: result.model,
    sentences: result.sentences ?? [],
  };
}
