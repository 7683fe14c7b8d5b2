// Clips' thumbnails. They need the token, so each is fetched as a blob, once it is in view.

import { request } from "./api.js";
import { html } from "./dom.js";

const MOST_KEPT = 300;
/** A browser opens six connections to a host, and the status and the picture need theirs. */
const MOST_LOADING = 2;
const [FIRST_RETRY_MS, LAST_RETRY_MS] = [1000, 60_000];
const cache = new Map();
let loading = 0;

export const thumbnail = (id) =>
  html("span.thumbnail", {}, id && Object.assign(html("img", { "data-key": id, src: cache.get(id)?.url }), { alt: "" }));

export function loadThumbnails() {
  for (const image of document.querySelectorAll(".thumbnail img:not([src])")) {
    const known = cache.get(image.dataset.key);
    if (known?.url) image.src = known.url;
    else if (loading < MOST_LOADING && performance.now() >= (known?.retryAt ?? 0) && isInView(image)) load(image.dataset.key);
  }
}

function isInView(image) {
  const { top, bottom, width } = image.getBoundingClientRect();
  const list = image.closest(".rows")?.getBoundingClientRect() ?? { top, bottom };
  return width > 0 && bottom > Math.max(0, list.top) && top < Math.min(innerHeight, list.bottom);
}

async function load(id) {
  const entry = { retryAt: Infinity, backoff: Math.min(2 * cache.get(id)?.backoff || FIRST_RETRY_MS, LAST_RETRY_MS) };
  cache.set(id, entry);
  if (cache.size > MOST_KEPT) forget(cache.keys().next().value);
  loading++;
  try {
    const blob = await (await request("GET", `clips/${id}/thumbnail`)).blob();
    if (cache.get(id) === entry) entry.url = URL.createObjectURL(blob);
  } catch {
    entry.retryAt = performance.now() + entry.backoff;
  }
  loading--;
  if (entry.url) loadThumbnails();
}

function forget(id) {
  URL.revokeObjectURL(cache.get(id).url);
  cache.delete(id);
}

export const forgetThumbnails = () => [...cache.keys()].forEach(forget);
