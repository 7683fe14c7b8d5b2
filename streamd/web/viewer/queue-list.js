// The "Up next" list, with its vote buttons.

import { ask } from "./api.js";
import { announce, element, setText, showRows } from "./dom.js";
import { unlisted } from "./queue.js";

// The whole queue can be a hundred times the size of its head.
const WHOLE_QUEUE_MS = 3000;

export class QueueList {
  #queue;
  // The head of the queue, which comes with the channel.
  #head = { queue: [], waiting: 0 };
  // All of it, while the viewer wants that.
  #whole = null;
  #wantsWhole = false;
  #askAt = 0;

  constructor(queue) {
    this.#queue = queue;
    element("queue").addEventListener("click", ({ target }) => {
      const button = target.closest("button[aria-disabled=false]");
      if (button) this.#vote(button.closest("li").dataset.id);
    });
    element("more").addEventListener("click", () => {
      this.#wantsWhole = !this.#wantsWhole;
      this.#askAt = 0;
      this.show(this.#head);
    });
  }

  show(head) {
    this.#head = head;
    if (!unlisted(head)) this.#wantsWhole = false;
    if (!this.#wantsWhole) this.#whole = null;
    else if (performance.now() >= this.#askAt) this.#askForWhole();
    this.draw();
  }

  // For when the channel cannot be reached.
  forgetTimes() {
    for (const prompt of (this.#whole ?? this.#head).queue) delete prompt.eta_seconds;
    this.draw();
  }

  draw() {
    const prompts = this.#whole ?? this.#head;
    const rows = this.#queue.rows(prompts.queue);
    element("queue-section").hidden = Boolean(this.#head.closed) && !rows.length;
    showRows(element("queue"), element("queue-row"), rows, fill);
    setText(element("queue-note"), this.#queue.note(prompts));
    const more = element("more");
    if (!unlisted(this.#head) && document.activeElement === more) element("queue-heading").focus({ preventScroll: true });
    more.hidden = !unlisted(this.#head);
    setText(more, this.#wantsWhole ? "Show fewer" : "Show all");
  }

  async #askForWhole() {
    this.#askAt = Infinity;
    const answer = await ask("");
    this.#askAt = performance.now() + WHOLE_QUEUE_MS;
    this.#whole = this.#wantsWhole && !answer.error ? answer : null;
    this.draw();
  }

  async #vote(id) {
    this.#queue.voting(id);
    this.draw();
    const answer = await ask(`/${id}/votes`, {});
    announce(this.#queue.voteAnswered(id, answer));
    const prompt = (this.#whole ?? this.#head).queue.find((prompt) => prompt.id === id);
    if (prompt && answer.votes) prompt.votes = answer.votes;
    this.draw();
  }
}

function fill(row, { text, detail, failure, votes, canVote, hasVoted }) {
  setText(row.querySelector(".text"), text);
  setText(row.querySelector(".detail"), detail);
  setText(row.querySelector(".refusal"), failure);
  setText(row.querySelector(".votes"), String(votes));
  const button = row.querySelector("button");
  button.setAttribute("aria-label", `Vote for “${text}”, which has ${votes}`);
  button.setAttribute("aria-pressed", hasVoted);
  // Not `disabled`, which would take the focus away.
  button.setAttribute("aria-disabled", !canVote);
}
