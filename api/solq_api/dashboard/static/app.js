// Chooses the view, keeps it fresh, and asks for a key when the server wants one.

import { dropRepeatedClick } from "./aim.js";
import { Refusal, get, key } from "./api.js";
import { h, paint } from "./dom.js";
import { History } from "./history.js";
import { notice } from "./parts.js";
import { markPlace, returnToPlace } from "./place.js";
import { batchView } from "./views/batch.js";
import { batchesView } from "./views/batches.js";
import { jobView } from "./views/job.js";
import { jobsView } from "./views/jobs.js";
import { mapView } from "./views/map.js";
import { overviewView } from "./views/overview.js";
import { promptView } from "./views/prompt.js";
import { summarizeView } from "./views/summarize.js";

const REFRESH_MS = 2000;
const BACKGROUND_REFRESH_MS = 30_000;

// A view is a function of `{root, id, signal, service}`. It returns its `refresh`.
const VIEWS = {
  batches: batchesView,
  jobs: jobsView,
  map: mapView,
  prompt: promptView,
  summarize: summarizeView,
};
const DETAIL_VIEWS = { batches: batchView, jobs: jobView };

const byId = (id) => document.getElementById(id);
const service = { stats: null, workers: [], history: new History() };
let shown;
let timer;
let isRefreshing = false;
let isStale = false;

function show() {
  const [name, id] = location.hash.slice(2).split("?")[0].split("/");
  const views = id ? DETAIL_VIEWS : VIEWS;
  const section = Object.hasOwn(views, name) ? name : "";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · solq`;
  }
  const main = document.querySelector("main");
  const [root, leaving] = [h("div.stack"), new AbortController()];
  main.replaceChildren(root);
  if (shown) main.focus({ preventScroll: true });
  scrollTo(0, 0);
  shown?.leaving.abort();
  const view = section ? views[section] : overviewView;
  shown = { root, leaving, section, refresh: view({ root, id, signal: leaving.signal, service }) };
  refresh();
}

/** One at a time, so that an old answer never overwrites a newer one. */
async function refresh() {
  isStale = isRefreshing;
  if (isRefreshing) return;
  isRefreshing = true;
  clearTimeout(timer);
  try {
    await load(shown);
    showConnection(null);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (error.status === 401 && service.stats) startAfresh();
    else showConnection(error);
  } finally {
    isRefreshing = false;
    const wait = document.hidden ? BACKGROUND_REFRESH_MS : REFRESH_MS;
    if (!byId("key-dialog").open) timer = setTimeout(refresh, isStale ? 0 : wait);
  }
}

async function load(view) {
  const [stats, workers] = await Promise.all([get("v1/stats"), get("v1/workers")]);
  Object.assign(service, { stats, workers: workers.data });
  service.history.add(stats, workers.data);
  try {
    await view.refresh();
    if (view === shown && !view.isDrawn) returnToPlace(view.root);
    view.isDrawn = true;
  } catch (error) {
    if (!(error instanceof Refusal) || error.mayPass) throw error;
    paint(view.root, notice("bad", error.message));
  }
}

/** Only a new page is sure to hold nothing of the last key's: no draft, stream, dialog or chart. */
function startAfresh() {
  document.body.hidden = true;
  service.history.clear();
  history.replaceState(null, "", `#/${shown.section}`);
  location.reload();
}

function showConnection(refusal) {
  const needsKey = refusal?.status === 401;
  const isDown = Boolean(refusal) && !needsKey;
  paint(byId("connection"), isDown ? "reconnecting" : needsKey ? "no key" : "live");
  byId("connection").className = `badge ${refusal ? "bad" : "good"}`;
  paint(byId("outage"), isDown && `${refusal.message} What you see may be old. Trying again.`);
  document.body.classList.toggle("stale", Boolean(refusal));
  byId("forget-key").hidden = !key.get();
  if (needsKey && !byId("key-dialog").open) {
    byId("key-problem").textContent = key.get() ? refusal.message : "";
    byId("key-dialog").showModal();
  }
}

byId("key-dialog").addEventListener("submit", ({ target: form }) => {
  key.set(form.elements.key.value.trim());
  service.history.clear();
  form.reset();
});
byId("key-dialog").addEventListener("close", refresh);
byId("forget-key").addEventListener("click", () => {
  sessionStorage.clear();
  startAfresh();
});
document.addEventListener("click", dropRepeatedClick, { capture: true });
document.addEventListener("click", markPlace);
document.addEventListener("visibilitychange", refresh);
addEventListener("solq-refresh", refresh);
addEventListener("hashchange", show);
history.scrollRestoration = "manual";
show();
