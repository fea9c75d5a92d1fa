// Talking to the gateway.

const ATTEMPTS = 4;
const SILENCE_MS = 25_000; // This is more than two of the gateway's heartbeats.
const RESEND_STEP_MS = 500;
const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 5000;

export const saved = {
  get: (name) => localStorage.getItem(`wakeline.${name}`) ?? "",
  set: (name, value) => localStorage.setItem(`wakeline.${name}`, value),
};

export class GatewayError extends Error {
  /** The status is 0 when no answer came. */
  constructor(status, message, retryAfterS = 0) {
    super(message);
    this.status = status;
    this.retryAfterS = retryAfterS;
  }

  get isAboutTheToken() {
    return this.status === 401 || (this.status === 429 && this.message.includes("token"));
  }
}

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function request(
  path,
  options = {},
  gateway = { address: saved.get("address"), token: saved.get("token") },
) {
  const base = gateway.address || new URL(".", location.href).href.replace(/\/$/, "");
  let response;
  try {
    const headers = { ...options.headers, Authorization: `Bearer ${gateway.token}` };
    response = await fetch(`${base}/api/gateway${path}`, { ...options, headers, redirect: "error" });
  } catch {
    const advice = gateway.address ? ", or does not allow this page's origin" : "";
    throw new GatewayError(0, `The gateway at ${base} cannot be reached${advice}.`);
  }
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  const retryAfterS = Number(response.headers.get("Retry-After"));
  throw new GatewayError(response.status, detail ?? `The gateway answered ${response.status}.`, retryAfterS);
}

export async function get(path, query = {}) {
  return (await request(`${path}?${new URLSearchParams(query)}`)).json();
}

export async function post(path, data = {}) {
  const content =
    data instanceof FormData
      ? { body: data }
      : { body: JSON.stringify(data), headers: { "Content-Type": "application/json" } };
  const response = await request(path, { method: "POST", ...content });
  return response.json();
}

/** Send a command. It has an id, so it is safe to send again when the network drops it. */
export async function command(session, type, payload = {}) {
  const body = { command_id: crypto.getRandomValues(new Uint32Array(4)).join("-"), type, payload };
  for (let attempt = 1; ; attempt++) {
    try {
      return await post(`/sessions/${session}/commands`, body);
    } catch (error) {
      if (error.status !== 0 || attempt === ATTEMPTS) throw error;
      await sleep(attempt * RESEND_STEP_MS);
    }
  }
}

/** Return the path of the run that holds a session's artifacts. */
export const artifactsRunPath = (session) => `/runs/session_memory_${session}`;

export async function upload(session, blob, name) {
  const form = new FormData();
  form.append("session_id", session);
  form.append("file", blob, name);
  return (await post("/attachments/upload", form)).attachment;
}

export async function download(session, id) {
  return (await request(`${artifactsRunPath(session)}/artifacts/${id}/content`)).blob();
}

async function readStream(path, handlers, signal) {
  const connection = new AbortController();
  const hangUp = () => connection.abort();
  let watchdog = setTimeout(hangUp, SILENCE_MS);
  signal.addEventListener("abort", hangUp);
  try {
    const response = await request(path, { signal: connection.signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    handlers.connected();
    let unread = "";
    while (true) {
      const { value, done } = await reader.read();
      if (done || signal.aborted) return;
      clearTimeout(watchdog);
      watchdog = setTimeout(hangUp, SILENCE_MS);
      const blocks = (unread + value).split("\n\n");
      unread = blocks.pop();
      for (const block of blocks) {
        const [, name, data] = block.match(/^event: (\w+)\ndata: (.*)/m) ?? [];
        if (name) handlers.events[name]?.(JSON.parse(data));
      }
    }
  } finally {
    clearTimeout(watchdog);
    signal.removeEventListener("abort", hangUp);
    hangUp();
  }
}

/** Read a stream, and connect again whenever it ends, until it is aborted or refused for good. */
export async function follow(path, handlers, signal) {
  for (let waitMs = FIRST_WAIT_MS; !signal.aborted; waitMs = Math.min(waitMs * 2, LONGEST_WAIT_MS)) {
    let retryAfterS = 0;
    const connected = () => {
      waitMs = FIRST_WAIT_MS;
      handlers.connected();
    };
    try {
      await readStream(path, { ...handlers, connected }, signal);
    } catch (error) {
      if (error.isAboutTheToken || [403, 404, 501].includes(error.status)) throw error;
      retryAfterS = error.retryAfterS ?? 0;
    }
    if (!signal.aborted) handlers.lost();
    await sleep(Math.max(waitMs, retryAfterS * 1000));
  }
}
