// This viewer's prompts and what became of them, in every tab and after a reload. It touches no DOM.

import { StoredMap } from "./stored-map.js";

const MOST_KEPT = 100;
const ENDED_KEPT = 3;
// Those that can be watched again are counted apart, since their keys would be lost with them.
const CLIPS_KEPT = 5;
const ENDED_KEPT_MS = 24 * 3600 * 1000;
const OPEN = ["held", "queued", "generating", "ready", "airing"];

export class OwnPrompts {
  // What stays true: the text as typed, its key, whether it only joined another's prompt, and how the prompt ended.
  #stored;
  // The ids of those that have aired, for as long as their reruns may come round.
  #aired;
  // The last news of each open prompt, the oldest first. It is not stored, since it would be out of date when read.
  #news = new Map();

  constructor(storage, prefix) {
    this.#stored = new StoredMap(storage, prefix, MOST_KEPT);
    this.#aired = new StoredMap(storage, `${prefix.trimEnd()}-aired `, MOST_KEPT);
    this.load();
  }

  load() {
    this.#stored.load();
    this.#aired.load();
    this.#trim();
  }

  has(id) {
    return Boolean(this.#stored.get(id));
  }

  madeByMe(id) {
    return Boolean(this.#aired.get(id)) || (this.has(id) && !this.#stored.get(id).joined);
  }

  keyOf(id) {
    return this.#stored.get(id)?.key;
  }

  // The open ones and then those that have ended, each newest first.
  get all() {
    const prompts = this.#stored.entries.map(([id, { typed, joined, onScreen, end, hasClip }]) => {
      return { state: "unknown", ...(end ?? this.#news.get(id)), id, typed, joined, onScreen, hasClip, hasEnded: Boolean(end) };
    });
    return prompts.sort((a, b) => a.hasEnded - b.hasEnded);
  }

  // The ids of the open ones, the longest without news first.
  get openIds() {
    const open = this.all.filter((prompt) => !prompt.hasEnded).map((prompt) => prompt.id);
    return [...open.filter((id) => !this.#news.has(id)), ...[...this.#news.keys()].filter((id) => open.includes(id))];
  }

  sent(typed, answer, key) {
    // Sending one's own prompt again must not lose its key.
    if (!this.has(answer.id)) this.#stored.set(answer.id, answer.yours === false ? { typed, joined: true } : { typed, key });
    this.update(answer);
  }

  update(news) {
    const { id, state, reason, to_air_seconds } = news;
    if (this.has(id) && "clip_url" in news) this.#stored.set(id, { hasClip: Boolean(news.clip_url) });
    if (state === "aired" && this.madeByMe(id)) this.#aired.set(id);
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
    const withClips = ended.filter(([, { hasClip }]) => hasClip).slice(0, CLIPS_KEPT).map(([id]) => id);
    ended.forEach(([id, { end }], index) => {
      const isOld = index >= ENDED_KEPT || Date.now() - end.time > ENDED_KEPT_MS;
      if (isOld && !withClips.includes(id)) this.#stored.delete(id);
    });
    for (const id of this.#news.keys()) if (!this.has(id)) this.#news.delete(id);
  }
}
