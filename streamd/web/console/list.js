// A list whose rows hold still while the operator is at work in it. What the rows say stays up to date.

import { element, fill, html } from "./dom.js";
import { redraw } from "./guard.js";

const MOST_ROWS = 1000;
const lists = [];
const lastUse = { pointer: -Infinity, keyboard: -Infinity };

for (const type of ["pointermove", "pointerdown", "wheel"]) addEventListener(type, () => (lastUse.pointer = performance.now()), { passive: true });
addEventListener("keydown", () => (lastUse.keyboard = performance.now()));

export class List {
  #node;
  #options;
  #shown = [];
  #wanted = [];
  #note;
  #behind = false;

  /**
   * Items have an `id`. `row` gives an item's content. `departed` gives what to show for an item that has left while its
   * row must stay. With `appends`, a list that is held takes new items at its end; otherwise they wait. A pointer or a
   * focus that rests for `restSeconds` lets the list go, or one left there would pause it for good.
   */
  constructor(id, options) {
    this.#node = element(id);
    this.#options = { departed: (item) => ({ ...item, gone: true }), appends: false, restSeconds: 20, ...options };
    lists.push(this);
  }

  /** `note` is a last row of plain words, such as what an empty list says. */
  show(items, note) {
    [this.#wanted, this.#note] = [items.slice(0, MOST_ROWS), note];
    this.#draw();
  }

  /** For when the operator asks for other rows. */
  clear(note) {
    this.#shown = [];
    this.show([], note);
    this.#node.scrollTop = 0;
  }

  catchUp() {
    if (this.#behind && !this.#isHeld()) redraw(() => this.#draw());
  }

  #isHeld() {
    const recent = (time) => performance.now() - time < 1000 * this.#options.restSeconds;
    const pointed = this.#node.matches(":hover") && recent(lastUse.pointer);
    return this.#shown.length > 0 && (pointed || (this.#focusedKey() !== undefined && recent(lastUse.keyboard)));
  }

  #focusedKey() {
    return this.#node.querySelector(":scope > :focus-visible, :scope > :has(:focus-visible)")?.dataset.key;
  }

  #draw() {
    const held = this.#isHeld();
    // A row that shrank would pull up those below it.
    const heights = new Map(held ? [...this.#node.children].map((row) => [row.dataset.key, row.getBoundingClientRect().height]) : []);
    this.#shown = held ? this.#inOldOrder() : this.#withFocusedRow();
    this.#behind = this.#shown.length !== this.#wanted.length || this.#shown.some((item, index) => item !== this.#wanted[index]);
    this.#node.classList.toggle("paused", held && this.#behind);
    fill(this.#node,
      this.#shown.map((item) => {
        const height = heights.get(`${item.id}`);
        return html("li", { "data-key": item.id, class: item.gone && "gone", style: height && `min-height:${height}px` }, this.#options.row(item));
      }),
      this.#note && (this.#wanted.length > 0 || !this.#shown.length) && html("li.dim", {}, this.#note));
  }

  #inOldOrder() {
    const wanted = new Map(this.#wanted.map((item) => [item.id, item]));
    const rows = this.#shown.map((item) => wanted.get(item.id) ?? this.#options.departed(item));
    for (const { id } of rows) wanted.delete(id);
    return this.#options.appends ? [...rows, ...wanted.values()].slice(0, MOST_ROWS) : rows;
  }

  /** Someone who listens to a row may take any time over it. */
  #withFocusedRow() {
    const key = this.#focusedKey();
    const hasFocus = (item) => `${item.id}` === key;
    const index = this.#shown.findIndex(hasFocus);
    if (index < 0 || this.#wanted.some(hasFocus)) return this.#wanted;
    return [...this.#wanted.slice(0, index), this.#options.departed(this.#shown[index]), ...this.#wanted.slice(index)];
  }
}

export const catchUpLists = () => lists.forEach((list) => list.catchUp());
export const clearLists = () => lists.forEach((list) => list.clear());
