// This viewer's prompts and what became of them, in every tab and after a reload. It touches no DOM.

import { StoredMap } from "./stored-map.js";

const MOST_KEPT = 100;
const ENDED_KEPT = 3;
const ENDED_KEPT_MS = 24 * 3600 * 1000;
const OPEN = ["held", "queued", "generating", "ready", "airing"];

export class OwnPrompts {
  // What stays true: the text as typed, and how the prompt ended.
  #stored;
  // The last news of each open prompt, the oldest first. It is not stored, since it would be out of date when read.
  #news = new Map();

  constructor(storage, prefix) {
    this.#stored = new StoredMap(storage, prefix, MOST_KEPT);
    this.load();
  }

  load() {
    this.#stored.load();
    this.#trim();
  }

  has(id) {
    return Boolean(this.#stored.get(id));
  }

  // The open ones and then those that have ended, each newest first.
  get all() {
    const prompts = this.#stored.entries.map(([id, { typed, onScreen, end }]) => {
      return { state: "unknown", ...(end ?? this.#news.get(id)), id, typed, onScreen, hasEnded: Boolean(end) };
    });
    return prompts.sort((a, b) => a.hasEnded - b.hasEnded);
  }

  // The ids of the open ones, the longest without news first.
  get openIds() {
    const open = this.all.filter((prompt) => !prompt.hasEnded).map((prompt) => prompt.id);
    return [...open.filter((id) => !this.#news.has(id)), ...[...this.#news.keys()].filter((id) => open.includes(id))];
  }

  sent(typed, answer) {
    this.#stored.set(answer.id, { typed });
    this.update(answer);
  }

  update(news) {
    const { id, state, reason, to_air_seconds } = news;
    // A cached queue can be older than the news of the end.
    if (!this.has(id) || this.#stored.get(id).end) return;
    this.#news.delete(id);
    if (OPEN.includes(state)) this.#news.set(id, news);
    else this.#stored.set(id, { end: { state, reason, to_air_seconds, time: Date.now() } });
    this.#trim();
  }

  onScreen(id, seconds) {
    if (this.has(id)) this.#stored.set(id, { onScreen: seconds });
  }

  // For when the channel cannot be reached.
  forgetNews() {
    this.#news.clear();
  }

  #trim() {
    const ended = this.#stored.entries.filter(([, { end }]) => end).sort(([, a], [, b]) => b.end.time - a.end.time);
    ended.forEach(([id, { end }], index) => {
      if (index >= ENDED_KEPT || Date.now() - end.time > ENDED_KEPT_MS) this.#stored.delete(id);
    });
    for (const id of this.#news.keys()) if (!this.has(id)) this.#news.delete(id);
  }
}
