// The words for times, for prompts and for what is coming.

import assert from "node:assert/strict";
import { test } from "node:test";

import { aboutWords, duration, makingWords, nextWords, pausedWords, rowWords, slateWords } from "../../../streamd/web/viewer/words.js";

function reads(what, words, cases) {
  for (const [input, text] of cases) test(`${what} reads "${text}"`, () => assert.equal(words(input).replaceAll("\u00a0", " "), text));
}

const lines = ({ text, detail }) => `${text} | ${detail}`;
const job = (fields) => ({ title: "A fox", elapsed_seconds: 40, expected_seconds: 130, overdue: false, ...fields });

reads("a time", duration, [
  [0.2, "0 s"],
  [59.6, "1 min"],
  [372.3, "6 min 12 s"],
  [3599.7, "1 h"],
  [7500, "2 h 5 min"],
]);

reads("a row", (fields) => rowWords({ state: "queued", position: 1, eta_seconds: null, ...fields }, fields.isMine), [
  [{}, "Next in the queue"],
  [{ position: 3, eta_seconds: 12.4, author: "Ann" }, "\u2068Ann\u2069 · Number 3 in the queue · on air in about 12 s"],
  [{ isMine: true, author: "Ann", delay: "paused" }, "Yours · Next in the queue · new clips are paused"],
  [{ reason: "an attempt failed", eta_seconds: 4000 }, "Next in the queue · an attempt failed · on air in about 1 h 7 min"],
  [{ state: "generating", eta_seconds: 200 }, "Being made · on air in about 3 min"],
  [{ state: "generating", delay: "overdue" }, "Taking longer than usual"],
  [{ state: "ready", eta_seconds: 0 }, "Ready · on air in a moment"],
  [{ state: "ready", delay: "held" }, "Ready · the channel is on standby"],
  [{ state: "held" }, "Held: it is being checked"],
  [{ state: "airing", to_air_seconds: 4.21 }, "On air · time to air: 4.2 s"],
  [{ state: "aired", to_air_seconds: 371, onScreen: 372.3 }, "On screen after 6 min 12 s"],
  [{ state: "rejected", reason: "moderation turned it down" }, "Not aired: moderation turned it down"],
  [{ state: "cancelled", reason: "the operator stopped it", to_air_seconds: 9, onScreen: 10 }, "Taken off air: the operator stopped it"],
  [{ state: "forgotten" }, "The channel no longer has a record of it"],
]);

reads("the next clip", (fields) => lines(nextWords({ title: null, eta_seconds: null, ...fields })), [
  [{ state: "ready", title: "A fox", eta_seconds: 100 }, "A fox | Ready · on air in about 2 min"],
  [{ state: "generating" }, "A new clip | Being made"],
  [{ state: "preparing", eta_seconds: 1 }, "A new clip | Almost ready · on air in a moment"],
  [{ state: "overdue", title: "A fox" }, "A fox | Taking longer than usual"],
  [{ state: "waiting" }, "None for now | It will air when there is one"],
  [{ state: "waiting", title: "A fox", eta_seconds: 30 }, "A fox | Not started yet · on air in about 30 s"],
  [{ state: "paused" }, "None for now | New clips are paused"],
  [{ state: "down" }, "None for now | No clips can be made just now"],
  [{ state: "held", title: "A fox" }, "A fox | The channel is on standby"],
  [{ state: "opening", title: "A fox" }, "A fox | The channel opens soon"],
]);

reads("what is being made", (making) => lines(makingWords({ making })), [
  [[], "Nothing just now | "],
  [[job(), job()], "A fox | 40 s of about 2 min · others too"],
  [[job({ expected_seconds: null })], "A fox | 40 s so far"],
  [[job({ elapsed_seconds: 135 })], "A fox | 2 min 15 s so far"],
  [[job({ overdue: true })], "A fox | Taking longer than usual"],
  [[job({ progress: { done: 0.5, step: 4, steps: 8 } })], "A fox | Step 4 of 8 · 40 s of about 2 min"],
  [[job({ progress: { done: 0.25 } })], "A fox | 25% done · 40 s of about 2 min"],
  [[job({ progress: { queued: true }, expected_seconds: null })], "A fox | Waiting for its turn · 40 s so far"],
]);

reads("a spent budget", (seconds) => pausedWords({ seconds }), [
  [1700, "The channel’s budget for new clips is used up. Prompts open again in about 28 min."],
  [null, "The channel has no budget for new clips. Prompts are closed for now."],
]);

reads("the slate", (coming) => slateWords(coming).slice(0, 2).join(" | "), [
  [{ state: "generating", first: true, making: [job()] }, "Making the first clip | 40 s of about 2 min"],
  [{ state: "overdue", making: [job()] }, "Making the next clip | Taking longer than usual."],
  [{ state: "paused" }, "Please stand by | New clips are paused."],
  [{ state: "held", making: [job()] }, "Please stand by | The programme will go on here by itself."],
  [{ state: "waiting", first: true, making: [] }, "Waiting for the first clip | It will start here by itself."],
  [{ state: "preparing", making: [job()] }, "Almost there | The clip is made and about to start."],
  [{ state: "opening", opening: { ready_seconds: 9, needed_seconds: 60 } }, "The channel opens soon | 9 s of 1 min is made. It will start here by itself."],
]);

reads("the channel", ([notice, closed]) => aboutWords({ notice, prompts: { closed } }), [
  [["AI-generated", "it takes no prompts"], "Live AI video"],
  [["", null], "Live video, made from viewers’ prompts"],
]);
