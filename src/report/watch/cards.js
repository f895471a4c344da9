/**
 * What the mock's page and the proxy's share: polling, and each deployment's gauges and charts.
 * @typedef {{level: Record<string, number>, counts: Record<string, number>}} Figures
 * @typedef {{at: number, own: Figures}} Sample `at` is in seconds on the page's clock.
 */

const POLL_MS = 200;
const SHOWN_SECONDS = 60;
/** A server that is suspended neither answers nor refuses. */
const PATIENCE_MS = 2000;
/** What was counted between samples this far apart cannot be placed, so it is left as a gap. */
const GAP_SECONDS = 2;
/** Off loopback, the page is opened with `?key=`, and every route needs it. */
const key = new URLSearchParams(location.search).get("key");

/** @type {string | undefined} */
let instance;

/** @param {ParentNode} parent @param {string} selector */
export const all = (parent, selector) => /** @type {HTMLElement[]} */ ([...parent.querySelectorAll(selector)]);
/** @param {ParentNode} parent @param {string} selector */
export const one = (parent, selector) => all(parent, selector)[0];
/** @param {number} count */
export const grouped = (count) => count.toLocaleString("en");

/** @param {string} method @param {string} path @param {string} [body] */
export async function call(method, path, body) {
  const reply = await fetch(path, { method, body, headers: key ? { "api-key": key } : {}, signal: AbortSignal.timeout(PATIENCE_MS) });
  // Another server has its own deployments, limits and key, and so its own page.
  const answering = reply.headers.get("x-throttlelab-instance");
  if (answering && answering !== (instance ??= answering)) location.reload();
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.error?.message ?? `HTTP ${reply.status}`);
  return answer;
}

/** @param {Sample[]} past @param {number} index */
const followsGap = (past, index) => index === 0 || past[index].at - past[index - 1].at > GAP_SECONDS;

/** @param {HTMLElement} path @param {Sample[]} past @param {(own: Figures) => number} height */
export function drawLine(path, past, height) {
  const now = past[past.length - 1].at;
  path.setAttribute("d", past.map(({ at, own }, index) => `${followsGap(past, index) ? "M" : "L"}${at - now} ${-height(own)}`).join(""));
}

/** @param {HTMLElement} card @param {Sample[]} past */
function drawLevels(card, past) {
  const latest = past[past.length - 1].own;
  for (const gauge of all(card, ".gauge")) {
    const level = latest.level[gauge.dataset.level ?? ""];
    one(gauge, "b").textContent = `${Math.floor(level * 100)}%`;
    one(gauge, ".fill").style.width = `${Math.min(level, 1) * 100}%`;
    gauge.classList.toggle("is-full", level >= 1);
  }
  for (const line of all(card, ".levels [data-level]")) {
    drawLine(line, past, (own) => Math.min(own.level[line.dataset.level ?? ""], 1.2));
  }
}

/** @param {HTMLElement} card @param {Sample[]} past @param {number} now */
function drawCounts(card, past, now) {
  const kinds = all(card, "[data-count]").map((item) => ({ item, what: item.dataset.count ?? "" }));
  for (const { item, what } of kinds) {
    const total = past[past.length - 1].own.counts[what];
    one(item, "b").textContent = grouped(total);
    item.hidden = total === 0 && what !== "served";
  }
  /** What was counted in each whole second, by kind. @type {Map<number, number[]>} */
  const seconds = new Map();
  past.slice(1).forEach(({ at, own }, before) => {
    if (followsGap(past, before + 1)) return;
    const sums = seconds.get(Math.floor(at));
    const added = kinds.map(({ what }, kind) => (sums?.[kind] ?? 0) + own.counts[what] - past[before].own.counts[what]);
    seconds.set(Math.floor(at), added);
  });
  const total = (/** @type {number[]} */ sums) => sums.reduce((a, b) => a + b);
  const totals = [...seconds.values()].map(total).sort((a, b) => a - b);
  const busiest = totals.at(-1) ?? 0;
  // A burst is squeezed to fit, or it would flatten the ordinary traffic.
  const scale = Math.max(10, Math.min(busiest, 4 * (totals[totals.length >> 1] ?? 0)));
  const bars = [...seconds].flatMap(([second, sums]) => {
    const most = Math.max(scale, total(sums));
    let top = 0;
    return sums.flatMap((sum, kind) => {
      if (sum <= 0) return [];
      top += sum / most;
      const bar = document.createElementNS("http://www.w3.org/2000/svg", "rect");
      const fill = getComputedStyle(one(kinds[kind].item, ".key")).color;
      const shape = { x: second - now, y: -top, width: 0.85, height: sum / most, fill };
      for (const [name, value] of Object.entries(shape)) bar.setAttribute(name, String(value));
      return [bar];
    });
  });
  one(card, ".rates").replaceChildren(...bars);
  one(card, ".scale").textContent = `A full bar is ${grouped(scale)} a second${busiest > scale ? ` or more; the tallest is ${grouped(busiest)}` : ""}`;
}

/** @type {WeakMap<HTMLElement, Sample[]>} */
let pasts = new WeakMap();

/** @param {HTMLElement} card @param {Figures} own @returns {Sample[]} its last minute */
export function drawCard(card, own) {
  const now = performance.now() / 1000;
  const past = [...(pasts.get(card) ?? []).filter(({ at }) => at > now - SHOWN_SECONDS - 1), { at: now, own }];
  pasts.set(card, past);
  drawLevels(card, past);
  drawCounts(card, past, now);
  return past;
}

/** @param {boolean} isStale */
function showStale(isStale) {
  one(document, ".stale").hidden = !isStale;
  one(document, ".deployments").inert = isStale;
}

/** @template {{elapsed_s: number}} Stats @param {(stats: Stats) => void} draw */
export async function poll(draw, elapsed = 0) {
  try {
    const stats = await call("GET", "stats");
    // The server's clock starts again on a reset.
    if (stats.elapsed_s < elapsed) pasts = new WeakMap();
    elapsed = stats.elapsed_s;
    draw(stats);
    one(document, "#clock").textContent = `${grouped(Math.floor(elapsed))} s since the start`;
    showStale(false);
  } catch {
    showStale(true);
  }
  setTimeout(() => poll(draw, elapsed), POLL_MS);
}
