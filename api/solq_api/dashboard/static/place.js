// Keeps the reader's place in the address and the history, so that Back and Reload return to it.

import { pager, refreshNow } from "./parts.js";

const query = () => new URLSearchParams(location.hash.split("?")[1]);

export const setting = (name) => query().get(name) ?? "";

/** `link("jobs", {q})`. Empty settings are left out. */
export function link(path, settings) {
  const given = new URLSearchParams(Object.entries(settings).filter(([, value]) => value));
  return `#/${path}${given.size ? "?" : ""}${given}`;
}

/** Changes some of this view's settings. Unless they name a page, it goes to the first. */
export function choose(changes, cursors = []) {
  const settings = { ...Object.fromEntries(query()), after: "", start: "", ...changes };
  history.replaceState({ cursors }, "", link(location.hash.slice(2).split("?")[0], settings));
  refreshNow();
}

/** Pages through one of the API's lists. */
export function listPager(page) {
  const cursors = history.state?.cursors ?? [];
  const turnTo = (others) => () => choose({ after: others.at(-1) }, others);
  return pager(
    ["Newer", "Older"],
    setting("after") && turnTo(cursors.slice(0, -1)),
    page.has_more && turnTo([...cursors, page.last_id]),
  );
}

/** The first of `size` rows to show, which is always on a page that exists. */
export function firstShown(size, total) {
  const wanted = Math.min(Math.floor(Number(setting("start"))) || 0, total - 1);
  return Math.max(0, wanted - (wanted % size));
}

export function rowPager(start, size, total) {
  const turn = (step) => () => choose({ start: start + step, follow: "" });
  return pager(["Previous", "Next"], start > 0 && turn(-size), start + size < total && turn(size));
}

/** Notes the spot from which a link leaves. The browser can't return to it: the rows load later. */
export function markPlace({ target }) {
  const left = target.closest("a")?.getAttribute("href");
  if (left) history.replaceState({ ...history.state, scroll: scrollY, left }, "");
}

export function returnToPlace(root) {
  const { scroll, left } = history.state ?? {};
  if (scroll) scrollTo(0, scroll);
  const links = [...root.querySelectorAll("a")];
  links.find((each) => each.getAttribute("href") === left)?.focus({ preventScroll: true });
}
