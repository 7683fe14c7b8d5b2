// What is in the prompt box, and the key that it is sent with. Both last through a reload of this tab.

import { StoredMap } from "./stored-map.js";

const newKey = () => [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(16).padStart(8, "0")).join("");

export class Draft {
  #stored;

  constructor(storage, prefix) {
    this.#stored = new StoredMap(storage, prefix, 1);
  }

  get text() {
    return this.#stored.get("box")?.text ?? "";
  }

  set text(text) {
    this.#stored.set("box", { text });
  }

  // The same for the same text until the channel has answered, so that sending again after a lost answer makes no second clip.
  keyFor(text) {
    if (this.#stored.get("box")?.sent !== text.trim()) this.#stored.set("box", { sent: text.trim(), key: newKey() });
    return this.#stored.get("box").key;
  }

  accepted() {
    this.#stored.set("box", { sent: null, key: null });
  }
}
