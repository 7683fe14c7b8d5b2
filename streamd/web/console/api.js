// The admin API. The token travels in a header, never in a cookie, so no other site can act with it.

const STORED = "streamd-admin-token";
const GATEWAY_STATUSES = [502, 504];

/** The daemon answered, and said no. After any other error, it may have acted all the same. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const token = {
  get: () => localStorage.getItem(STORED),
  set: (value) => localStorage.setItem(STORED, value),
  forget: () => localStorage.removeItem(STORED),
};

/** A header holds bytes, and the daemon reads them as UTF-8. */
export const authorization = () => `Bearer ${String.fromCharCode(...new TextEncoder().encode(token.get() ?? ""))}`;

let skewMs = 0;

/** Unix time on the daemon's clock, or a little before. */
export const daemonTime = () => (Date.now() + skewMs) / 1000;

export async function request(method, path, { body, seconds = 4, signal = AbortSignal.timeout(1000 * seconds) } = {}) {
  const sent = token.get();
  if (!sent || /[\0-\x1f\x7f]/.test(sent)) throw refusedToken(sent);
  const headers = { Authorization: authorization(), "X-Requested-With": "console" };
  const response = await fetch(`api/${path}`, { method, headers, body: JSON.stringify(body), signal });
  skewMs = Date.parse(response.headers.get("Date")) - Date.now() || 0;
  if (response.ok) return response;
  if (response.status === 401) throw refusedToken(sent);
  const { error } = await response.json().catch(() => ({}));
  // A proxy that gives up does not know what the daemon did.
  const unknown = GATEWAY_STATUSES.includes(response.status) || (response.status >= 500 && !error);
  throw unknown ? new Error(`HTTP ${response.status}`) : new Refusal(error ?? `HTTP ${response.status}`, response.status);
}

function refusedToken(sent) {
  // Another tab may have signed in since this request left.
  if (sent && sent === token.get()) dispatchEvent(new Event("token-refused"));
  return new Refusal("you are signed out", 401);
}

export const get = async (path, seconds) => (await request("GET", path, { seconds })).json();

export const explain = (error) => (error instanceof Refusal ? error.message : "streamd does not answer");
