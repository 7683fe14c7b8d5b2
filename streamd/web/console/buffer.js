// The fresh clips and the jobs: to scale in the strip, and as a list to read and act on.

import { cancelJob, withhold } from "./commands.js";
import { button, controls, element, facts, fill, html, tag } from "./dom.js";
import { count, duration } from "./format.js";
import { List } from "./list.js";
import { previewButton } from "./preview.js";
import { thumbnail } from "./thumbnails.js";

const MOST_BLOCKS = 150;
const MOST_CLIP_ROWS = 50;
const list = new List("up-next", { row });
const total = (blocks) => blocks.reduce((sum, block) => sum + block.seconds, 0);

export function showBuffer(status) {
  const clips = status.fresh.map(({ clip: id, title, seconds_left: seconds, prompt }) =>
    ({ id, title, seconds, done: 1, kind: id === status.on_air.clip ? "playing" : prompt ? "requested" : "ready", note: duration(seconds) }));
  const running = status.generators.flatMap((generator) => generator.jobs.map((job) => jobBlock(job, generator)));
  const jobs = running.filter((job) => !clips.some((clip) => clip.id === job.id)).sort((a, b) => b.age - a.age);
  showStrip(status, clips, jobs);

  const waiting = clips.filter(({ kind }) => kind !== "playing");
  const more = waiting.length - MOST_CLIP_ROWS;
  list.show([...waiting.slice(0, MOST_CLIP_ROWS), ...jobs],
    more > 0 ? `${count(more, "more clip")} can be found under Clips.` : !waiting.length && !jobs.length && "Nothing is ready or being made.");
  fill(element("up-next-count"), `${waiting.length} ready, ${jobs.length} being made`);
  const { seconds, round_seconds: round } = status.reruns;
  fill(element("buffer-note"), `${count(clips.length, "clip")} ready, ${count(jobs.length, "job")} running, ${duration(seconds)} of reruns`,
    round > 0 && `, which come round in about ${duration(round)}`);
}

function jobBlock({ id, prompt, stage, seconds: age, overdue, withdrawn, progress, paused, loading, usual_seconds: usual }, generator) {
  const done = overdue ? 0 : stage === "generating" ? progress?.done ?? Math.min(1, age / (usual ?? Infinity)) : 1;
  return { id, title: prompt || generator.name, seconds: generator.clip_seconds, done, age, generator: generator.name, withdrawn,
    kind: overdue ? "job late" : "job", note: [overdue && "overdue", loading || (paused && "paused") || progressWords(progress) || (!overdue && stage), duration(Math.round(age))].filter(Boolean).join(", ") };
}

function progressWords(progress) {
  if (!progress) return "";
  if (progress.queued) return "in the server's queue";
  return progress.steps ? `step ${progress.step} of ${progress.steps}` : `${Math.round(100 * progress.done)}% done`;
}

function showStrip({ target_seconds: target, paced }, clips, jobs) {
  const rest = clips.slice(MOST_BLOCKS);
  const lump = rest.length ? [{ title: count(rest.length, "more clip"), seconds: total(rest), done: 1, kind: "ready", note: duration(total(rest)) }] : [];
  const blocks = [...clips.slice(0, MOST_BLOCKS), ...lump, ...jobs];
  const scale = Math.max(1.3 * target, total(blocks));
  const mark = paced ? "reserve" : "target";
  element("strip").setAttribute("aria-label", `${duration(total(clips))} ready and ${duration(total(jobs))} being made, against a ${mark} of ${duration(target)}`);
  fill(element("strip"),
    blocks.map(({ id, title, seconds, done, kind, note, generator }) =>
      html("div", { class: `block ${kind}`, "data-key": id, title: `${title} (${note})`, style: `width:${(100 * seconds) / scale}%;--done:${100 * done}%` },
        id && !generator && thumbnail(id), html("p", { dir: "auto" }, title), html("small", {}, note))),
    html("span.mark", { style: `left:${(100 * target) / scale}%` }, mark));
}

function row(item) {
  const { id, title, kind, note, generator, withdrawn, gone } = item;
  const state = kind === "job late" ? html("b.bad", {}, note) : note;
  return [
    generator ? thumbnail(null) : previewButton(item),
    html("div", {}, html("p.title", { dir: "auto", title }, title),
      facts(gone ? tag("gone", "no longer next") : state, withdrawn && html("b", {}, "cancelled: it will not air"), generator, kind === "requested" && "asked for", html("code", {}, id))),
    controls(button(generator ? cancelJob(item) : withhold(item), { disabled: withdrawn })),
  ];
}
