// The public queue, and this viewer's votes in it. It touches no DOM.

import { StoredMap } from "./stored-map.js";
import { capital, rowWords } from "./words.js";

// As many as can be open at once.
const MOST_VOTES = 600;
const FAILURE_SHOWN_MS = 8000;

export class Queue {
  #own;
  #votes;
  #onTheirWay = new Set();
  #failure = null;

  constructor(storage, prefix, own) {
    this.#own = own;
    this.#votes = new StoredMap(storage, prefix, MOST_VOTES);
  }

  load() {
    this.#votes.load();
  }

  voting(id) {
    this.#onTheirWay.add(id);
    this.#failure = null;
  }

  // Returns what to tell the viewer. A 409 means that the vote was counted before, or no longer counts. After any
  // other failure it may be tried again.
  voteAnswered(id, { status, error }) {
    this.#onTheirWay.delete(id);
    if (!error || status === 409) this.#votes.set(id);
    if (!error) return "Your vote is counted.";
    const text = `${capital(status === 409 ? error : `your vote failed: ${error}`)}.`;
    this.#failure = { id, text, until: performance.now() + FAILURE_SHOWN_MS };
    return text;
  }

  // The prompts that are still to air.
  rows(queue) {
    const failure = this.#failure?.until > performance.now() ? this.#failure : null;
    return queue
      .filter((prompt) => prompt.state !== "airing")
      .map((prompt) => {
        const { id, state } = prompt;
        const hasVoted = this.#own.has(id) || Boolean(this.#votes.get(id));
        return {
          ...prompt,
          hasVoted,
          detail: rowWords(prompt, this.#own.has(id)),
          canVote: state === "queued" && !hasVoted && !this.#onTheirWay.has(id),
          failure: failure?.id === id ? failure.text : "",
        };
      });
  }

  note(prompts) {
    if (unlisted(prompts)) return `and ${unlisted(prompts)} more`;
    const isWaiting = this.rows(prompts.queue).length || this.#own.all.some((prompt) => prompt.state === "held");
    return isWaiting ? "" : "Nothing is waiting. Yours would be next.";
  }
}

export function unlisted({ queue, waiting }) {
  return waiting - queue.filter((prompt) => prompt.state === "queued").length;
}
