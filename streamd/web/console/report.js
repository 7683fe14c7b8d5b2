// The report page. It is read when the operator asks, because the daemon replays the period to recommend a target.

import { explain, get } from "./api.js";
import { setting } from "./commands.js";
import { button, controls, element, facts, fill, html, tabs, tag } from "./dom.js";
import { count, duration, moment, money, percent } from "./format.js";
import { redraw } from "./guard.js";
import { bars, dots, ranking } from "./report-charts.js";

const READ_SECONDS = 310;
const AIRTIME = { fresh: "fresh", rerun: "reruns", slate: "slate", held: "slate held", off: "off air" };
const page = tabs("pages", turn);
const span = tabs("report-spans", read);
let reading = null;

const card = (title, ...content) => html("section.card", { "data-key": title }, html("h2", {}, title), content);
const note = (words) => fill(element("report-note"), words);
const row = (...content) => html("li", {}, html("div", {}, content));

function rows(label, { count: total, list }, toRow) {
  return total > 0 && html("ul.rows", { tabindex: 0, "aria-label": label }, list.toReversed().map(toRow),
    total > list.length && html("li.dim", {}, `${total - list.length} earlier ones are not listed.`));
}

function turn() {
  redraw(() => (element("report").hidden = page() !== "report"));
  if (page() === "report") read();
}

export function forgetReport() {
  reading = null;
  element("pages").firstElementChild.click();
}

async function read() {
  const mine = (reading = {});
  redraw(() => (fill(element("report-cards")), fill(element("report-target")), note("Reading…")));
  try {
    const report = await get(`report?seconds=${span()}&replay=false`, READ_SECONDS);
    if (mine !== reading) return;
    if (report.fresh_share === null) return note("Nothing aired in that time.");
    redraw(() => show(report));
    const { target } = await get(`report?seconds=${span()}`, READ_SECONDS);
    if (mine === reading) redraw(() => showTarget(target));
  } catch (error) {
    if (mine === reading) redraw(() => (note(`Not read: ${explain(error)}.`), fill(element("report-target"))));
  }
}

function show(report) {
  note([`${moment(report.since)} to ${moment(report.until)}`, ...report.notes].join(". "));
  fill(element("report-cards"), [airtime, underruns, alerts, prompts, jobs, audience, cost].map((part) => part(report)));
  fill(element("report-target"), card("Target", html("p.dim", {}, "Replaying the period…")));
}

function showTarget({ seconds, in_force: inForce, summary }) {
  const apply = { ...setting("buffer.target_seconds", seconds), label: `Set the target to ${seconds} s`, name: `Set the target to ${seconds} s` };
  fill(element("report-target"), card("Target", html("p", {}, summary),
    seconds && facts(`${inForce} s was in force`, "simulated, from the real jobs, outages and prompts"),
    seconds && seconds !== inForce && controls(button(apply, { kind: "primary" }))));
}

function airtime(report) {
  return card("Airtime", html("p.figure", {}, `${percent(report.fresh_share)} fresh`),
    facts(...Object.entries(AIRTIME).map(([kind, words]) => report.airtime[kind] > 0 && [html(`i.key.${kind}`), `${words} ${duration(Math.round(report.airtime[kind]))}`])),
    bars("Airtime by kind over time", report, Object.keys(AIRTIME), (seconds) => percent(seconds / report.series.step), report.series.step),
    ranking(report.sizes.map(({ size, share }) => [size, share]), percent));
}

function underruns(report) {
  const { count: total, seconds } = report.underruns;
  return card("Underruns", html("p.figure", {}, total ? `${total}, for ${duration(Math.round(seconds))}` : "None"),
    total > 0 && bars("Underruns over time", report, ["underruns"], String),
    rows("Underruns", report.underruns, (each) => row(html("p", {}, each.cause),
      facts(moment(each.time), each.ending ? `ended after ${duration(each.seconds)}, when ${each.ending}` : "it goes on"))));
}

function alerts(report) {
  return card("Incidents and alerts", !report.alerts.count && html("p.figure", {}, "None"),
    rows("Incidents and alerts", report.alerts, (each) => row(html("p", {}, tag(each.severity), " ", each.summary), each.cause && html("p.dim", {}, each.cause),
      facts(moment(each.time), each.open ? "still open" : each.ending && `ended after ${duration(Math.round(each.seconds))}`))));
}

function prompts(report) {
  const { by_state: states, to_air: toAir, to_screen: toScreen, list } = report.prompts;
  const waits = list.filter((each) => each.to_air !== null).map((each) => [each.time, each.to_screen ?? each.to_air]);
  const spread = (name, of) => of && `${name}: median ${duration(of.median)}, 95th percentile ${duration(of.p95)}`;
  return card("Prompts", html("p.figure", {}, report.prompts.count || "None"),
    facts(...Object.entries(states).map(([state, number]) => `${number} ${state}`), spread("to air", toAir), spread("to screen", toScreen)),
    waits.length > 0 && dots("Each prompt's wait", report, waits, duration),
    rows("Prompts", report.prompts, (each) => row(html("p", { dir: "auto" }, each.text ?? "Its text is not kept."),
      facts(moment(each.time), each.state, each.to_screen ? `${duration(each.to_screen)} to screen` : each.to_air && `${duration(each.to_air)} to air`))));
}

function jobs({ jobs: { clips, retries, duds, failures } }) {
  const reason = (each) => `${each.generator}: ${each.dud ? `a dud, with ${each.dud}` : each.reason.replace("_", " ")}`;
  return card("Retries and duds", html("p.figure", {}, `${count(retries, "retry", "retries")}, ${count(duds, "dud")}`), facts(`${count(clips, "clip")} made`),
    ranking(failures.map((each) => [reason(each), each.jobs]), String));
}

function audience(report) {
  const { most, most_at: at, mean } = report.audience;
  return card("Audience", html("p.figure", {}, most ? `${most} at most` : "None"), most > 0 && [facts(moment(at), `${mean} on average`),
    bars("Viewers over time", report, ["viewers"], String)], ranking(report.most_liked.map(({ title, likes }) => [title, likes]), (likes) => count(likes, "like")));
}

function cost(report) {
  const { spending } = report;
  return card("Cost", !spending ? html("p.dim", {}, "None is recorded. Only a generator with a price has one.") : [html("p.figure", {}, money(spending.total)),
    facts(spending.per_fresh_minute && `${money(spending.per_fresh_minute)} a fresh minute`),
    bars("Spending over time", report, ["spent"], money), ranking(Object.entries(spending.by_generator), money)]);
}
