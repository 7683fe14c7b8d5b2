// What the page knows of the prompts: this viewer's own, their votes, and the words for each state. It touches no DOM.

const FINAL = ["aired", "rejected", "cancelled", "failed", "expired"];

function about(seconds) {
  if (seconds < 2) return "a moment";
  return seconds < 90 ? `about ${Math.round(seconds)}\u00a0s` : `about ${Math.round(seconds / 60)}\u00a0min`;
}

function progress({ state, position, eta_seconds: eta, reason }) {
  const when = eta === null ? "" : ` · on air in ${about(eta)}`;
  const words = {
    held: `Held: ${reason ?? "it is being checked"}`,
    queued: `${position === 1 ? "Next" : `Number ${position}`} in the queue${when}`,
    generating: `Being made${when}`,
    ready: `Ready${when}`,
    airing: "On air",
    aired: "Aired",
  };
  return words[state] ?? `Not aired: ${reason}`;
}

export class PromptList {
  // This viewer's latest prompt.
  #mine = null;
  #voted = new Set();
  #storage;

  // `storage` gives the sessionStorage. It is a function because even naming that throws where storage is switched off.
  constructor(storage) {
    this.#storage = storage;
    try {
      this.#mine = JSON.parse(storage().getItem("prompt"));
    } catch {
      // A reload then forgets the prompt.
    }
  }

  // The text and the state to show for this viewer's prompt, if there is one.
  get mine() {
    const mine = this.#mine;
    return mine && { text: mine.typed, state: mine.onScreen ? `On screen after ${mine.onScreen.toFixed(1)} s` : progress(mine) };
  }

  // The id of this viewer's prompt, while its state can still change.
  get openId() {
    return this.#mine && !FINAL.includes(this.#mine.state) ? this.#mine.id : null;
  }

  isMine(id) {
    return id === this.#mine?.id;
  }

  sent(typed, answer) {
    this.voted(answer.id);
    this.#mine = { id: answer.id, typed };
    this.update(answer);
  }

  update(news) {
    if (!this.isMine(news.id)) return;
    Object.assign(this.#mine, news);
    try {
      this.#storage().setItem("prompt", JSON.stringify(this.#mine));
    } catch {
      // As above.
    }
  }

  voted(id) {
    this.#voted.add(id);
  }

  // A 409 means that the vote was counted before, or no longer counts. After any other failure it may be tried again.
  voteAnswered(id, answer) {
    if (!answer.votes && answer.status !== 409) this.#voted.delete(id);
  }

  // Also forgets the votes for prompts that have left the queue.
  rows(queue) {
    this.#voted = new Set([...this.#voted].filter((id) => this.isMine(id) || queue.some((prompt) => prompt.id === id)));
    return queue.map((prompt) => ({
      ...prompt,
      detail: [prompt.author, progress(prompt)].filter(Boolean).join(" · "),
      canVote: prompt.state === "queued" && !this.#voted.has(prompt.id),
    }));
  }
}

export function queueNote(queue, queuedInAll) {
  const unlisted = queuedInAll - queue.filter((prompt) => prompt.state === "queued").length;
  return unlisted ? `and ${unlisted} more` : queue.length ? "" : "Nothing is waiting. Yours would be next.";
}
