// The prompt box and the queue. Everything from the server is set as text, never as markup.

import { PromptList, queueNote } from "./prompt-list.js";

const element = (id) => document.getElementById(id);

async function ask(path, body) {
  try {
    const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    const response = await fetch(`api/prompts${path}`, body && post);
    return { status: response.status, ...(await response.json()) };
  } catch {
    return { error: "the channel cannot be reached; try again" };
  }
}

export class Prompts {
  #list = new PromptList(() => sessionStorage);
  #rows = new Map();

  constructor() {
    element("ask").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submit();
    });
    element("idea").addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      element("ask").requestSubmit();
    });
    this.#showMine();
  }

  isMine(id) {
    return this.#list.isMine(id);
  }

  onScreen(id, seconds) {
    this.#updateMine({ id, onScreen: seconds });
  }

  async show({ closed, max_characters: limit, queue, waiting }) {
    element("prompts").hidden = false;
    element("ask").hidden = Boolean(closed);
    element("closed").textContent = closed ? `${closed}.` : "";
    element("idea").maxLength = limit;
    element("queue-section").hidden = Boolean(closed) && !queue.length;
    element("queue-note").textContent = queueNote(queue, waiting);
    this.#showQueue(this.#list.rows(queue));

    const id = this.#list.openId;
    if (!id) return;
    const latest = queue.find((prompt) => prompt.id === id) ?? (await ask(`/${id}`));
    if (latest.state) this.#updateMine(latest);
    else if (latest.status === 404) this.#updateMine({ id, state: "expired", reason: latest.error });
  }

  async #submit() {
    const text = element("idea").value;
    if (element("send").disabled) return;
    element("send").disabled = true;
    const answer = await ask("", { text });
    element("send").disabled = false;
    element("refusal").textContent = answer.error ? `${answer.error}.` : "";
    if (answer.error) return;
    element("idea").value = "";
    this.#list.sent(text, answer);
    this.#showMine();
  }

  #updateMine(news) {
    this.#list.update(news);
    this.#showMine();
  }

  #showMine() {
    const { mine } = this.#list;
    element("mine").hidden = !mine;
    if (!mine) return;
    element("mine-text").textContent = mine.text;
    element("mine-state").textContent = mine.state;
  }

  // Rows are kept from one update to the next, so that a button does not vanish under a finger.
  #showQueue(queue) {
    const rows = new Map(queue.map((prompt) => [prompt.id, this.#rows.get(prompt.id) ?? this.#newRow(prompt)]));
    for (const [id, row] of this.#rows) if (!rows.has(id)) row.remove();
    this.#rows = rows;
    queue.forEach((prompt, index) => {
      const row = rows.get(prompt.id);
      row.dataset.state = prompt.state;
      row.querySelector(".detail").textContent = prompt.detail;
      row.querySelector(".votes").textContent = prompt.votes;
      row.querySelector("button").disabled = !prompt.canVote;
      if (element("queue").children[index] !== row) element("queue").insertBefore(row, element("queue").children[index] ?? null);
    });
  }

  #newRow({ id, text }) {
    const row = element("queue-row").content.firstElementChild.cloneNode(true);
    row.querySelector(".text").textContent = text;
    row.querySelector("button").addEventListener("click", async ({ currentTarget: button }) => {
      button.disabled = true;
      this.#list.voted(id);
      const answer = await ask(`/${id}/votes`, {});
      if (answer.votes) row.querySelector(".votes").textContent = answer.votes;
      this.#list.voteAnswered(id, answer);
    });
    return row;
  }
}
