import { batchPath, get, post } from "../api.js";
import { h, paint } from "../dom.js";
import { batchName, clock, count, duration, number, percent, shortModel } from "../format.js";
import {
  Pages,
  action,
  badge,
  card,
  confirmed,
  empty,
  heading,
  meter,
  withCode,
} from "../parts.js";
import { expiresFirst } from "../verdict.js";

export const isSummary = (batch) => batch.endpoint === "/v1/summaries";
const endOf = (batch) =>
  batch.completed_at ?? batch.failed_at ?? batch.expired_at ?? batch.cancelled_at;

export function batchesView({ root, service }) {
  const pages = new Pages();
  return async () => {
    const page = await get("v1/batches", { after: pages.after });
    const rows = page.data.map((batch) => batchRow(batch, service.stats.time));
    paint(
      root,
      heading("Batches", h("a.button", { href: "#/summarize" }, "Summarize files")),
      card(
        null,
        rows.length
          ? rows
          : empty(
              "No batches yet. Summarize some files, or send one to ",
              h("code", "/v1/batches"),
              ".",
            ),
      ),
      pages.buttons(page),
    );
  };
}

export function batchRow(batch, now) {
  const { total, completed, failed } = batch.request_counts;
  const noun = isSummary(batch) ? "document" : "request";
  const share = (items) => (total ? items / total : 0);
  const status = batch.paused ? "paused" : batch.waiting_for ? "waiting" : batch.status;
  return h(
    "article.batch",
    { "data-key": batch.id },
    h(
      "div.title",
      h("a", { href: `#/batches/${batch.id}` }, h("bdi", batchName(batch))),
      badge(status),
      h(
        "span.muted.small",
        `${isSummary(batch) ? "Summaries" : batch.endpoint} · ${shortModel(batch.model)} · from ${clock(batch.created_at)}`,
      ),
    ),
    h("div.actions", controls(batch)),
    meter("Progress", {
      [batch.status === "completed" ? "good" : "busy"]: share(completed),
      bad: share(failed),
    }),
    h(
      "p",
      `${number(completed)} of ${count(total, noun)} (${percent(share(completed))})`,
      failed > 0 && h("span.text-bad", ` · ${number(failed)}\u00a0failed`),
    ),
    outlook(batch, now),
  );
}

function outlook(batch, now) {
  const say = (tone, text) => h(`p.outlook.${tone}`, withCode(text));
  if (batch.errors) return say("text-bad", batch.errors.data[0].message);
  if (endOf(batch)) {
    return say(
      "muted",
      `Ended at ${clock(endOf(batch))}, after ${duration(Math.max(1, endOf(batch) - batch.created_at))}`,
    );
  }
  if (batch.waiting_for) return say("text-warn", `Waiting for ${batch.waiting_for}`);
  if (batch.status === "cancelling") return say("muted", "Stopping its jobs");
  if (batch.eta_seconds == null) return say("muted", "An estimate follows its first results");
  const left = `About ${duration(Math.max(1, Math.round(batch.eta_seconds)))} left`;
  if (expiresFirst(batch, now))
    return say("text-bad", `${left}, but it expires at ${clock(batch.expires_at)}`);
  return say("strong", `${left}, until ${clock(now + batch.eta_seconds)}`);
}

function controls(batch) {
  const steer = (verb) => () => post(`${batchPath(batch.id)}/${verb}`);
  const isOpen = ["validating", "in_progress"].includes(batch.status);
  const mayRetry =
    batch.request_counts.failed > 0 &&
    ["in_progress", "completed", "expired"].includes(batch.status);
  const cancel = async () => {
    const consequence =
      "Its finished results are kept. The rest never run, and this cannot be undone.";
    if (await confirmed(`Cancel ${batchName(batch)}?`, consequence, "Cancel the batch"))
      await steer("cancel")();
  };
  return [
    mayRetry && action("Retry failed", steer("retry")),
    isOpen &&
      (batch.paused
        ? action("Resume", steer("resume"), "primary")
        : action("Pause", steer("pause"))),
    isOpen && action("Cancel", cancel),
  ];
}
