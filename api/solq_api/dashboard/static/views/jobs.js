import { get, jobPath, post } from "../api.js";
import { h, paint } from "../dom.js";
import { clock, duration, number, shortId } from "../format.js";
import {
  Pages,
  action,
  badge,
  card,
  choices,
  empty,
  heading,
  refreshNow,
  table,
  withCode,
} from "../parts.js";

const STATUSES = {
  "": "All",
  running: "Running",
  queued: "Queued",
  succeeded: "Succeeded",
  failed: "Failed",
  cancelled: "Cancelled",
};
const PREVIEW_CHARACTERS = 200;
const HOLD_STILL_MS = 2000;

export const cancelButton = (job) =>
  !job.finished_at && action("Cancel", () => post(`${jobPath(job.id)}/cancel`));

export function whyQueued(job) {
  if (job.waiting_for) return h("span.text-warn", withCode(`Waiting for ${job.waiting_for}`));
  return h(
    "span.muted",
    job.queue_position ? `Number ${number(job.queue_position)} in the queue` : "Waiting its turn",
  );
}

export function jobsView({ root, query, service }) {
  let status = Object.hasOwn(STATUSES, query.get("status")) ? query.get("status") : "";
  let pages = new Pages();
  let aimedAt = -Infinity;
  // Rows must not move while the pointer is on its way to one's Cancel button.
  root.addEventListener(
    "pointermove",
    ({ target }) => target.closest("tbody") && (aimedAt = performance.now()),
  );
  root.addEventListener("click", () => (aimedAt = -Infinity));

  function choose(chosen) {
    [status, pages] = [chosen, new Pages()];
    history.replaceState(null, "", status ? `#/jobs?status=${status}` : "#/jobs");
    refreshNow();
  }

  const columns = [
    ["Job", (job) => h("a.id", { href: `#/jobs/${job.id}` }, shortId(job.id))],
    ["Status", (job) => badge(job.status)],
    ["Output", preview, "preview wide"],
    ["Tokens", tokens, "numeric"],
    ["Created", (job) => clock(job.created_at, { seconds: true }), "numeric"],
    [
      "Time",
      (job) => duration((job.finished_at ?? service.stats.time) - job.created_at),
      "numeric",
    ],
    ["", cancelButton, "numeric"],
  ];

  return async () => {
    const page = await get("v1/jobs", { status, after: pages.after, limit: 25 });
    if (performance.now() - aimedAt < HOLD_STILL_MS) return;
    const nothing = status
      ? empty(`No ${status} jobs.`)
      : empty("No jobs yet. ", h("a", { href: "#/prompt" }, "Try a prompt"), ".");
    paint(
      root,
      heading("Jobs", choices("Status", STATUSES, status, choose)),
      card(null, page.data.length ? table(columns, page.data) : nothing),
      pages.buttons(page),
    );
  };
}

const tokens = ({ usage }) =>
  usage.total_tokens ? `${number(usage.prompt_tokens)} → ${number(usage.completion_tokens)}` : "–";

function preview(job) {
  if (job.error) return h("span.text-bad", job.error.message);
  return job.status === "queued"
    ? whyQueued(job)
    : h("bdi", (job.output || calledTools(job)).slice(0, PREVIEW_CHARACTERS));
}

function calledTools(job) {
  return (job.tool_calls ?? []).map((call) => `${call.function.name}(…)`).join(", ");
}
