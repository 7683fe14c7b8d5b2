// What can be read from across the room: the verdict, what is on air, the figures and the buffer.

import { action, count, duration, element, fill, html, percent } from "./dom.js";

const LEVELS = { ok: "All well", starting: "Starting", attention: "Attention", held: "Held", warning: "Warning", incident: "Incident" };
const MOST_BLOCKS = 150;

export function showGlance(status) {
  showVerdict(status.verdict);
  showOnAir(status.on_air);
  showTiles(status);
  showStrip(status);
}

export function showVerdict({ level, summary, cause, action: next }) {
  element("verdict").dataset.level = level;
  fill(element("verdict"), html("b", {}, LEVELS[level]),
    html("div", {}, html("p.summary", {}, summary, " ", html("span", {}, cause)), next && html("p.next", {}, next)));
}

export const pinning = (id, pinned) => action(pinned ? "Unpin" : "Pin", "POST", `clips/${id}/${pinned ? "unpin" : "pin"}`);

export const removal = (id, title) =>
  action("Remove", "DELETE", `clips/${id}`, { question: `Remove “${title}” for good, from the reruns too?` });

function showOnAir({ kind, clip, title, rehearsal, planned, stretch }) {
  fill(element("on-air"),
    html(`span.tag.${kind}`, {}, planned ? "planned rerun" : kind), rehearsal && html("span.tag", {}, "rehearsal"),
    stretch > 1 && html("span.tag", {}, `slowed ${stretch.toFixed(2)}×`),
    html("p", { dir: "auto", title }, title ?? "Please stand by"),
    clip && [action("Skip", "POST", `skip?clip=${clip}`), removal(clip, title)]);
}

function showTiles(status) {
  const tile = (label, value, note, tone) =>
    html("div.card", {}, html("h2", {}, label), html("p", { class: `figure ${tone || ""}` }, value), html("p.dim", {}, note));
  const { supply, empty_in_seconds: emptyIn, fresh_share: share, viewers } = status;
  const trouble = status.incident ? "bad" : status.warning && "warn";
  const short = supply !== null && supply * status.stretch.max < status.least_supply && status.verdict.level !== "ok";
  fill(element("tiles"),
    tile("Lead", duration(Math.round(status.lead_seconds)), `${status.paced ? "reserve" : "target"} ${duration(status.target_seconds)}${status.target_is_auto ? ", auto" : ""}`),
    status.keeping_up ? tile("Empty in", "never", "at this pace", "good")
      : tile("Empty in", emptyIn === null ? "–" : duration(Math.round(emptyIn)), emptyIn === null ? "not yet measured" : "at this pace", trouble),
    tile("Supply", supply === null ? "–" : `${supply.toFixed(supply < 0.1 && supply ? 3 : 2)}×`, supplyNote(status), short && "warn"),
    tile("Fresh, 1 h", share === null ? "–" : percent(share), expectedNote(status), share !== null && !status.idle?.active && share < status.least_fresh_share && "warn"),
    tile("Underruns", status.underruns, count(status.retries, "retry", "retries")),
    tile("Viewers", viewers.hls + viewers.webrtc, status.idle?.active ? `idle; ${duration(status.idle.gpu_seconds_saved)} of GPU saved` : `${viewers.webrtc} WebRTC, ${viewers.hls} HLS`));
}

function expectedNote({ expected_fresh_share: expected, share_is_auto: auto, share_is_learnt: learnt }) {
  if (expected === null) return "share not yet learnt";
  return `${percent(expected)} expected${learnt ? ", learnt" : auto ? ", learning" : ""}`;
}

function supplyNote({ supply, bottleneck, stretch, paced, more_servers: servers }) {
  if (supply === null) return "not yet measured";
  if (bottleneck === "preparing") return "limited by preparing";
  if (stretch.current > 1) return `before ${stretch.current.toFixed(2)}× slow motion`;
  if (paced) return "paced among reruns";
  return servers ? `needs ${count(servers, "more server")}` : "limited by generating";
}

function showStrip(status) {
  const clips = status.fresh.map((clip) => ({
    key: clip.clip, title: clip.title, seconds: clip.seconds_left, done: 1,
    kind: clip.clip === status.on_air.clip ? "playing" : clip.prompt ? "requested" : "ready", note: duration(clip.seconds_left),
  }));
  const jobs = status.generators.flatMap((generator) => generator.jobs.map((job) => {
    const done = job.stage === "generating" ? job.seconds / (generator.generation_seconds ?? Infinity) : 1;
    return { key: job.id, title: job.prompt || generator.name, seconds: generator.clip_seconds, done: Math.min(done, 1),
      kind: done > 2 ? "job late" : "job", note: `${job.stage} ${duration(Math.round(job.seconds))}` };
  })).filter((job) => !clips.some((clip) => clip.key === job.key)).sort((a, b) => b.done - a.done);
  const blocks = [...clips, ...jobs];
  const scale = Math.max(1.3 * status.target_seconds, blocks.reduce((sum, block) => sum + block.seconds, 0));
  fill(element("strip"),
    blocks.slice(0, MOST_BLOCKS).map(({ key, title, seconds, done, kind, note }) =>
      html("div", { class: `block ${kind}`, "data-key": key, title, style: `width:${(100 * seconds) / scale}%;--done:${100 * done}%` },
        html("p", { dir: "auto" }, title), html("small", {}, note))),
    html("span.mark", { style: `left:${(100 * status.target_seconds) / scale}%` }, status.paced ? "reserve" : "target"));
  element("buffer-note").textContent =
    `${count(clips.length, "clip")} ready, ${count(jobs.length, "job")} running, ${duration(status.reruns.seconds)} of reruns` +
    (status.reruns.round_seconds ? `, which come round in about ${duration(status.reruns.round_seconds)}` : "");
}
