// A batch's results: reading them all, and saving them as a file.

import { batchPath, get } from "./api.js";
import { h } from "./dom.js";

const PAGE = 1000;
const CSV_COLUMNS = ["document_id", "status", "summary", "flags", "error", "characters"];
const ROW_FAULTS = ["duplicate_id", "bad_row"];
const URL_LIFE_MS = 60_000;

/** Reads on from where it stopped. A retried item's result replaces its failure. */
export class Results {
  rows = [];
  #failedAt = new Map();
  #after;

  constructor(batchId, keep = (result) => result) {
    Object.assign(this, { batchId, keep });
  }

  /** False once there are no more for now. */
  async readPage() {
    const page = await get(`${batchPath(this.batchId)}/results`, {
      after: this.#after,
      limit: PAGE,
    });
    for (const result of page.data) {
      const { name, error } = describe(result);
      // A faulty row may have another row's name. Its message says which line it is.
      const item = ROW_FAULTS.includes(result.error?.code) ? `${name}\n${error}` : name;
      const place = this.#failedAt.get(item) ?? this.rows.length;
      this.rows[place] = this.keep(result);
      if (error) this.#failedAt.set(item, place);
      else this.#failedAt.delete(item);
    }
    this.#after = page.last_id ?? this.#after;
    return page.has_more;
  }
}

/** The same few fields for a summary and for a line of an OpenAI batch. */
export function describe(result) {
  const body = result.response?.body;
  const choice = body?.choices?.[0];
  const parts = body?.output?.flatMap((item) => item.content ?? []).map((part) => part.text);
  return {
    id: result.id,
    name: result.document_id ?? result.custom_id,
    text: result.summary ?? choice?.message?.content ?? choice?.text ?? parts?.join("") ?? "",
    error: (result.error ?? body?.error)?.message,
    flags: result.flags ?? [],
    style: result.style,
    model: result.model,
    sentences: result.sentences ?? [],
  };
}

export async function download(batchId, format) {
  const results = new Results(batchId);
  while (await results.readPage());
  const lines =
    format === "csv"
      ? csvLines(results.rows)
      : results.rows.map((row) => `${JSON.stringify(row)}\n`);
  const href = URL.createObjectURL(new Blob(lines));
  h("a", { href, download: `${batchId}.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), URL_LIFE_MS);
}

function csvLines(rows) {
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  const line = (row) => {
    const values = { ...row, flags: row.flags.join(" "), error: row.error?.message };
    return `${CSV_COLUMNS.map((column) => csvCell(values[column] ?? "")).join(",")}\r\n`;
  };
  rows.sort((a, b) => compare(a.document_id, b.document_id));
  // Without the byte order mark, Excel reads the file in the local encoding.
  return [`\ufeff${CSV_COLUMNS.join(",")}\r\n`, ...rows.map(line)];
}

/** A leading apostrophe keeps a spreadsheet from running the cell. */
function csvCell(value) {
  if (typeof value !== "string") return value;
  // Where the list separator is `;`, Excel ignores our quotes and starts a cell at each of these.
  const split = value.replace(/([;\t\r\n])(?= *(?:[=+@]|-(?! \w+[ ,.:])))/g, "$1'");
  const inert = /^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/.test(split) ? `'${split}` : split;
  return `"${inert.replaceAll('"', '""')}"`;
}
