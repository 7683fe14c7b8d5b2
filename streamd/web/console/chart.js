// Lead against target over time. A gap in the lines is a time when the daemon was not running.

import { get } from "./api.js";
import { element, fill, svg, tabs } from "./dom.js";
import { Feed } from "./feed.js";
import { count, duration, timeOfDay } from "./format.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [52, 8, 10, 22];
const span = tabs("spans", () => historyFeed.refresh());

export const historyFeed = new Feed({
  read: async (seconds = +span()) => ({ ...(await get(`history?seconds=${seconds}`, 10)), seconds }),
  show: showChart,
  seconds: () => 5,
});

function describe(samples, seconds) {
  if (!samples.length) return "Lead against target: nothing is recorded yet";
  const leads = samples.map((sample) => sample.lead);
  const underruns = count(samples.reduce((sum, sample) => sum + sample.underruns, 0), "underrun");
  return `Over the last ${duration(seconds)}, a lead of ${duration(Math.min(...leads))} to ${duration(Math.max(...leads))}, and ${underruns}`;
}

function showChart({ now, step, samples, seconds }) {
  const chart = element("chart");
  chart.setAttribute("aria-label", describe(samples, seconds));
  const [width, height] = [chart.clientWidth - LEFT - RIGHT, chart.clientHeight - TOP - BOTTOM];
  const highest = Math.max(4, ...samples.map((sample) => 1.05 * Math.max(sample.lead, sample.target)));
  const tick = [1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600].find((size) => 4 * size >= highest) ?? 43200;
  const ticks = Math.ceil(highest / tick);
  const x = (time) => Math.round(10 * (LEFT + width * (1 - (now - time) / seconds))) / 10;
  const y = (value) => Math.round(10 * (TOP + height * (1 - value / tick / ticks))) / 10;

  const runs = [];
  samples.forEach((sample, index) => {
    if (!index || sample.time - samples[index - 1].time > 2.5 * step) runs.push([]);
    runs.at(-1).push(sample);
  });
  const line = (run, name) => run.map((sample) => `${x(sample.time)},${y(sample[name])}`).join(" ");
  const label = (time) =>
    seconds > 86400 ? new Date(1000 * time).toLocaleDateString([], { weekday: "short", day: "numeric" }) : timeOfDay(time).slice(0, 5);

  fill(chart,
    Array.from({ length: ticks + 1 }, (_, index) => [
      svg("path", { class: "grid", d: `M${LEFT} ${y(index * tick)}h${width}` }),
      svg("text", { x: LEFT - 8, y: y(index * tick) + 4, "text-anchor": "end" }, duration(index * tick))]),
    [1, 2 / 3, 1 / 3, 0].map((back) => svg("text",
      { x: x(now - back * seconds), y: TOP + height + 18, "text-anchor": back === 1 ? "start" : back ? "middle" : "end" },
      back ? label(now - back * seconds) : "now")),
    runs.map((run) => [
      svg("polygon", { class: "area", points: `${x(run[0].time)},${y(0)} ${line(run, "lead")} ${x(run.at(-1).time)},${y(0)}` }),
      svg("polyline", { class: "lead", points: line(run, "lead") }),
      svg("polyline", { class: "target", points: line(run, "target") })]),
    samples.filter((sample) => sample.underruns).map((sample) =>
      svg("path", { class: "underrun", d: `M${x(sample.time)} ${y(0)}v-22` }, svg("title", {}, `Underrun at ${timeOfDay(sample.time)}`))));
}
