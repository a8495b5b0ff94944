// Calls the service. Paths are relative, so the page also works under a proxy's prefix.

export class Problem extends Error {
  constructor({ detail, status = 0, diagnostics = [] }) {
    super(detail);
    Object.assign(this, { status, diagnostics });
  }
}

/** The key lasts as long as the tab, and never enters a link. */
export const key = {
  get: () => sessionStorage.getItem("key") ?? "",
  set: (value) => sessionStorage.setItem("key", value.trim()),
};

async function send(path, request = {}) {
  // A header holds bytes, and the service reads them as UTF-8.
  const token = String.fromCharCode(...new TextEncoder().encode(key.get()));
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const reply = await fetch(path, { ...request, headers }).catch(() => {
    throw new Problem({ detail: "The service cannot be reached." });
  });
  if (reply.ok) return reply;
  if (reply.status === 401) throw new Problem({ status: 401, detail: "Enter a valid API key at the top of the page." });
  const problem = await reply.json().catch(() => ({}));
  throw new Problem({ detail: `The service answered ${reply.status}.`, ...problem });
}

export const catalog = async () => (await send("v1/backends")).json();

export const compile = async (body) => (await send("v1/compile", { method: "POST", body: JSON.stringify(body) })).json();

export const content = async (artifact) => (await send(`v1/artifacts/${artifact.sha256}`)).blob();
