// The page's own addresses. All that a view depends on is in the fragment, so it can be shared and reloaded.

/**
 * @param {string} path
 * @param {Record<string, string | undefined>} query What is empty is left out.
 */
export function href(path, query = {}) {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return `#/${path}${given.length > 0 ? `?${new URLSearchParams(given)}` : ""}`;
}

/**
 * @param {"tasks" | "flows" | "cron"} section
 * @param {string} id
 */
export const hrefOf = (section, id) => href(`${section}/${encodeURIComponent(id)}`);

/**
 * @param {AbortSignal} signal
 * @returns {Visit}
 */
export function currentVisit(signal) {
  const [, path = "", id = "", query] = location.hash.match(/^#\/([^/?]*)\/?([^?]*)\??(.*)$/) ?? [];
  const kept = new Map();
  return {
    path,
    // Unlike `decodeURIComponent`, this accepts a stray percent sign.
    id: new URLSearchParams(`id=${id}`).get("id") ?? "",
    query: Object.fromEntries(new URLSearchParams(query)),
    signal,
    keep: (name, make) => kept.get(name) ?? kept.set(name, make()).get(name),
  };
}

/** Asks for the current view to be read again. */
export const refreshNow = () => dispatchEvent(new Event("refresh"));
