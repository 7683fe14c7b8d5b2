// The report's charts. They stretch to their cards, so their labels are ordinary text beside them.

import { html, svg } from "./dom.js";
import { moment } from "./format.js";

const HEIGHT = 100;
const GAP = 0.08;

function framed(label, top, { since, until }, width, marks) {
  return html("figure", {},
    html("span.dim", {}, top),
    svg("svg", { viewBox: `0 0 ${width} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": label }, marks),
    html("figcaption.dim", {}, html("span", {}, moment(since)), html("span", {}, moment(until))));
}

/** A bar for each of the series' points, stacked from its `keys`. `words` says a value. */
export function bars(label, report, keys, words, most) {
  const { step, points } = report.series;
  most ??= Math.max(...points.map((point) => keys.reduce((sum, key) => sum + point[key], 0))) || 1;
  const marks = points.map((point, place) => {
    let top = HEIGHT;
    return keys.filter((key) => point[key]).map((key) => {
      const height = (HEIGHT * point[key]) / most;
      return svg("rect", { class: key, x: place + GAP, width: 1 - 2 * GAP, y: (top -= height), height },
        svg("title", {}, `${moment(point.time)}, ${key}: ${words(point[key])}`));
    });
  });
  return framed(label, words(most), { since: report.since, until: report.since + step * points.length }, points.length, marks);
}

/** A dot for each of `values`, which are pairs of a time and a number. */
export function dots(label, report, values, words) {
  const most = Math.max(...values.map(([, value]) => value));
  const marks = values.map(([time, value]) =>
    svg("path", { class: "dot", d: `M${(1000 * (time - report.since)) / (report.until - report.since)} ${HEIGHT * (1 - value / most)}h0` },
      svg("title", {}, `${moment(time)}: ${words(value)}`)));
  return framed(label, words(most), report, 1000, marks);
}

/** A row with a bar for each pair of a name and a number. */
export function ranking(pairs, words) {
  const most = Math.max(...pairs.map(([, value]) => value));
  return html("ul.ranking", {}, pairs.map(([name, value]) =>
    html("li", { style: `--share:${(100 * value) / most}%` }, html("span", { dir: "auto" }, name), html("b", {}, words(value)))));
}
