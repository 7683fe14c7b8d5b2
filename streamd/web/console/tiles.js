// The figures that can be read from across the room.

import { element, fill, html } from "./dom.js";
import { count, duration, percent } from "./format.js";

const LABELS = ["Lead", "Empty in", "Supply", "Fresh, 1 h", "Underruns", "Viewers"];

function show(tiles) {
  fill(element("tiles"), tiles.map(([value, note, tone], index) =>
    html("div.card", {}, html("h2", {}, LABELS[index]), html("p", { class: `figure ${tone || ""}` }, value), html("p.dim", {}, note))));
}

export const showTilesUnknown = () => show(LABELS.map(() => ["–", "not known"]));

export function showTiles(status) {
  const { fresh_share: share, viewers, idle } = status;
  const overdue = status.generators.filter((generator) => generator.overdue && !generator.drained);
  show([
    [duration(Math.round(status.lead_seconds)), `${status.paced ? "reserve" : "target"} ${duration(status.target_seconds)}${status.target_is_auto ? ", auto" : ""}`],
    emptyIn(status, overdue),
    supply(status, overdue),
    [share === null ? "–" : percent(share), expectedNote(status), share !== null && !idle?.active && share < status.least_fresh_share && "warn"],
    [status.underruns, count(status.retries, "retry", "retries")],
    [viewers.hls + viewers.webrtc, idle?.active ? `idle; ${duration(idle.gpu_seconds_saved)} of GPU saved` : `${viewers.webrtc} WebRTC, ${viewers.hls} HLS`],
  ]);
}

function emptyIn({ keeping_up: keepingUp, empty_in_seconds: seconds, incident, warning }, overdue) {
  const note = overdue.length ? "while a job is overdue" : "at this pace";
  if (keepingUp) return ["never", note, !overdue.length && "good"];
  const tone = incident ? "bad" : (warning || overdue.length) && "warn";
  return seconds === null ? ["–", "not yet measured", tone] : [duration(Math.round(seconds)), note, tone];
}

function supply(status, overdue) {
  const { supply: value, stretch } = status;
  const late = overdue.length && `${overdue.length === 1 ? overdue[0].name : count(overdue.length, "generator")}`;
  if (late && !value) return ["overdue", `waiting for ${late}`, "bad word"];
  if (value === null) return ["–", "not yet measured"];
  const short = value * stretch.max < status.least_supply && status.verdict.level !== "ok";
  return [`${value.toFixed(value < 0.1 && value ? 3 : 2)}×`, late ? `${late} overdue` : supplyNote(status), (late || short) && "warn"];
}

function expectedNote({ expected_fresh_share: expected, share_is_auto: auto, share_is_learnt: learnt }) {
  if (expected === null) return "share not yet learnt";
  return `${percent(expected)} expected${learnt ? ", learnt" : auto && expected !== 0 ? ", learning" : ""}`;
}

function supplyNote({ generators, bottleneck, stretch, paced, more_servers: servers, spending }) {
  if (generators.every(({ drained }) => drained)) return "all drained";
  if (generators.every(({ drained, up }) => drained || up === false)) return "no generator is up";
  if (bottleneck === "preparing") return "limited by preparing";
  if (spending?.limits_supply) return "limited by the budget";
  if (stretch.current > 1) return `before ${stretch.current.toFixed(2)}× slow motion`;
  if (paced) return "paced among reruns";
  return servers ? `needs ${count(servers, "more server")}` : "limited by generating";
}
