// Numbers and times, for people.

const NOTHING = "–";
const whole = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat(undefined, {
  notation: "compact",
  maximumSignificantDigits: 3,
});
const money = new Intl.NumberFormat(undefined, {
  minimumFractionDigits: 2,
  maximumFractionDigits: 4,
});

export const number = (value) => (value == null ? NOTHING : whole.format(value));
export const compact = (value) => short.format(value);
export const cost = (value) => money.format(value);
export const count = (value, noun, plural = `${noun}s`) =>
  `${number(value)} ${value === 1 ? noun : plural}`;
/** The part that tells the time, to the microsecond. The search finds an id by it. */
export const shortId = (id) => `${id.slice(0, id.indexOf("_") + 15)}…`;
export const batchName = ({ id, metadata }) =>
  (typeof metadata?.name === "string" && metadata.name) || shortId(id);
export const shortModel = (name) => name?.split("/").findLast(Boolean) ?? NOTHING;

/** Rounded down, so that 100% means all. */
export const percent = (share) =>
  share == null ? NOTHING : `${Math.floor(share * 1000 + 1e-9) / 10}%`;

export function bytes(size) {
  if (size < 1000) return `${size} B`;
  return size < 1e6 ? `${Math.round(size / 1000)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

export function duration(seconds) {
  if (seconds == null) return NOTHING;
  if (seconds < 0.9995) return `${Math.max(0, Math.round(seconds * 1000))} ms`;
  if (seconds < 9.95) return `${Number(seconds.toFixed(1))} s`;
  if (seconds < 99.5) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes} min`;
  if (minutes >= 48 * 60) return `${Math.round(minutes / 1440)} days`;
  return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
}

/** With the day, unless it is today. */
export function clock(unixSeconds, { seconds = false } = {}) {
  if (unixSeconds == null) return NOTHING;
  const moment = new Date(unixSeconds * 1000);
  const isToday = moment.toDateString() === new Date().toDateString();
  return moment
    .toLocaleString(undefined, {
      ...(isToday ? {} : { month: "short", day: "numeric" }),
      hour: "numeric",
      minute: "2-digit",
      second: seconds ? "2-digit" : undefined,
    })
    .replace(/\s/g, "\u00a0");
}
