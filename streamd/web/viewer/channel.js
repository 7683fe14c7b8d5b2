// Follows /api/channel, which answers once for each GOP.

const RETRY_MS = 1000;
const TIMEOUT_MS = 8000;
const STALE_MS = 3000;
// A cache may answer at once with a copy that we already have.
const SHORTEST_ROUND_MS = 300;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function followChannel(onChannel, onUnreachable) {
  let sequence;
  let heardAt = performance.now();
  for (;;) {
    const round = sleep(SHORTEST_ROUND_MS);
    const channel = await fetchChannel(sequence === undefined ? "" : `?after=${sequence}`).catch(() => null);
    // After a cut the next GOP may be due within a few frames, and its title must not be late.
    const movedOn = channel?.sequence > sequence;
    sequence = channel?.sequence;
    if (channel) {
      heardAt = performance.now();
      // On its own, so that an error in it is reported and does not end the loop.
      queueMicrotask(() => onChannel(channel));
    } else {
      if (performance.now() - heardAt > STALE_MS) queueMicrotask(onUnreachable);
      await sleep(RETRY_MS);
    }
    if (!movedOn) await round;
  }
}

async function fetchChannel(query) {
  const response = await fetch(`api/channel${query}`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  return response.ok ? response.json() : null;
}
