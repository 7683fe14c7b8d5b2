// Requests to the viewer API. None throws: an answer has `error` if it failed, and `status` if the channel was reached.

const TIMEOUT_MS = 15000;
const CLIP_TIMEOUT_MS = 120000;
const NO_ANSWER = { error: "the channel did not answer; try again" };

export const ask = (path, body, options) => request(`prompts${path}`, body, options);

// `key` is the secret that makes a prompt this viewer's.
export async function request(path, body, { key, method = body ? "POST" : "GET" } = {}) {
  const headers = { ...(body && { "Content-Type": "application/json" }), ...(key && { "Prompt-Key": key }) };
  const options = { method, headers, body: body && JSON.stringify(body), signal: AbortSignal.timeout(TIMEOUT_MS) };
  const response = await fetch(`api/${path}`, options).catch(() => null);
  return response ? answerOf(response) : NO_ANSWER;
}

// The answer has the `file`. It is fetched whole, because a video element could not send the key.
export async function fetchOwnClip(id, key) {
  try {
    const options = { headers: key ? { "Prompt-Key": key } : {}, signal: AbortSignal.timeout(CLIP_TIMEOUT_MS) };
    const response = await fetch(`api/prompts/${id}/clip.mp4`, options);
    return response.ok ? { file: await response.blob() } : answerOf(response);
  } catch {
    return NO_ANSWER;
  }
}

async function answerOf(response) {
  // A proxy's refusal is not JSON.
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return { status: response.status, ...answer };
  const error = answer?.error ?? "the channel is busy; try again";
  const isOurs = Boolean(answer);
  return { status: response.status, error, isOurs, retrySeconds: Number(response.headers.get("Retry-After")) || 0 };
}
