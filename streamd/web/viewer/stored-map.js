// A bounded map in localStorage. Each entry has a key of its own there, so two tabs never write over each other's.

export class StoredMap {
  #entries = new Map();
  #storage;
  #prefix;
  #most;

  // `storage` gives the localStorage. It is a function because even naming that throws where storage is switched off.
  constructor(storage, prefix, most) {
    this.#storage = storage;
    this.#prefix = prefix;
    this.#most = most;
    this.load();
  }

  // Takes in what other tabs have written.
  load() {
    this.#try((storage) => {
      const keys = Array.from({ length: storage.length }, (_, index) => storage.key(index));
      for (const key of keys.filter((key) => key?.startsWith(this.#prefix))) {
        this.#try(() => {
          const entry = JSON.parse(storage.getItem(key));
          if (entry.time) this.#entries.set(key.slice(this.#prefix.length), entry);
        });
      }
    });
    this.#trim();
  }

  get(id) {
    return this.#entries.get(id);
  }

  // Newest first.
  get entries() {
    return [...this.#entries].reverse().sort(([, a], [, b]) => b.time - a.time);
  }

  // Adds the fields to the entry, which keeps the time at which it was first set.
  set(id, fields = {}) {
    const entry = { time: Date.now(), ...this.get(id), ...fields };
    if (JSON.stringify(entry) === JSON.stringify(this.get(id))) return;
    this.#entries.set(id, entry);
    this.#try((storage) => storage.setItem(this.#prefix + id, JSON.stringify(entry)));
    this.#trim();
  }

  delete(id) {
    this.#entries.delete(id);
    this.#try((storage) => storage.removeItem(this.#prefix + id));
  }

  #trim() {
    for (const [id] of this.entries.slice(this.#most)) this.delete(id);
  }

  #try(use) {
    try {
      use(this.#storage());
    } catch {
      // Storage is off, full or damaged. The entries then last only as long as the page.
    }
  }
}
