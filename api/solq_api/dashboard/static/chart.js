// A line chart of the last minutes.

import { h } from "./dom.js";
import { clock } from "./format.js";
import { GAP_SECONDS } from "./history.js";

const SIZE = 100;
const SHORTEST_SPAN_SECONDS = 30;

/** `series` maps a name to a function of a sample. The first is the chart's main figure. */
export function chart(title, samples, series, format, note) {
  const last = samples.at(-1);
  const start = Math.min(samples[0].time, last.time - SHORTEST_SPAN_SECONDS);
  const lines = Object.entries(series);
  const top = roundUp(
    Math.max(...lines.flatMap(([, read]) => samples.map((sample) => read(sample) ?? 0))),
  );
  const place = (time, value) =>
    [((time - start) / (last.time - start)) * SIZE, SIZE - (value / top) * SIZE].map((at) =>
      at.toFixed(2),
    );
  const drawn = lines.map(([, read], index) => {
    const runs = unbrokenRuns(samples, read, place);
    const area = (run) => `M${run[0][0]},${SIZE}L${run.join(" ")}V${SIZE}Z`;
    return [
      index === 0 && h("path.area", { d: runs.map(area).join("") }),
      h(`path.line.series-${index}`, { d: runs.map((run) => `M${run.join(" ")}h0`).join("") }),
    ];
  });
  return h(
    "section.card.chart",
    h("h2", title),
    h(
      "dl.legend",
      lines.map(([name, read], index) =>
        h(`div.series-${index}`, h("dt", name), h("dd", format(read(last)))),
      ),
    ),
    h("div.axis", h("span", format(top))),
    h(
      "svg.plot",
      {
        viewBox: `0 0 ${SIZE} ${SIZE}`,
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": `${title}, over time`,
      },
      [0, SIZE / 2, SIZE].map((y) => h("line", { x1: 0, x2: SIZE, y1: y, y2: y })),
      drawn.reverse(),
    ),
    h("div.axis", h("span", clock(start)), h("span", "now")),
    h("p.muted.small", note),
  );
}

function unbrokenRuns(samples, read, place) {
  const runs = [];
  let previous = -Infinity;
  for (const sample of samples.filter((each) => read(each) != null)) {
    if (sample.time - previous > GAP_SECONDS) runs.push([]);
    runs.at(-1).push(place(sample.time, read(sample)));
    previous = sample.time;
  }
  return runs;
}

function roundUp(value) {
  if (value <= 0) return 1;
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 5, 6, 8, 10].find((step) => step * power >= value * 0.999);
}
