import { all, drawCard, drawLine, grouped, one, poll } from "./cards.js";

/**
 * @typedef {{per_minute: number, used: number, refill: string | null, is_guess: boolean} | null} Limit
 * @typedef {Record<"queued" | "in_flight" | "served" | "shed" | "failed" | "rejected" | "cancelled" | "throttled", number>} Counts
 * @typedef {Counts & {learned: {tokens: Limit, requests: Limit, charges_cap: boolean | null}, utilization: number | null}} Deployment
 */

/** @type {Record<string, string>} */
const REFILLS = { fixed: "in fixed minutes", sliding: "over the last minute", bucket: "with a steady refill" };

/** @param {Deployment} deployment */
function describe({ learned: { tokens, requests, charges_cap }, utilization }) {
  if (utilization !== null) return "Provisioned (PTU). The gauge shows what its latest reply said.";
  if (!tokens && !requests) return "No reply has told of a limit yet.";
  /** @param {Limit} limit @param {string} unit */
  const amount = (limit, unit) => (limit ? [`${limit.is_guess ? "about " : ""}${grouped(limit.per_minute)} ${unit}`] : []);
  const limits = [...amount(tokens, "tokens"), ...amount(requests, "requests")].join(" and ");
  const refill = tokens?.refill && !tokens.is_guess ? `, counted ${REFILLS[tokens.refill]}` : "";
  const cap = charges_cap === null ? "" : ` max_tokens is ${charges_cap ? "" : "not "}charged.`;
  return `Learned: ${limits} a minute${refill}.${cap}`;
}

/** @param {string} name */
function addCard(name) {
  const template = /** @type {HTMLTemplateElement} */ (one(document, "template"));
  const card = /** @type {HTMLElement} */ (one(template.content, "section").cloneNode(true));
  card.dataset.name = one(card, "h2").textContent = name;
  return one(document, ".deployments").appendChild(card);
}

/** @param {HTMLElement} card @param {import("./cards.js").Sample[]} past */
function drawQueue(card, past) {
  const top = Math.max(10, ...past.map(({ own }) => own.counts.queued));
  drawLine(one(card, ".queue path"), past, (own) => own.counts.queued / top);
  one(card, ".longest").textContent = `top: ${grouped(top)} requests`;
}

/** @param {{elapsed_s: number, strategy: string, deployments: Record<string, Deployment>}} stats */
function draw(stats) {
  one(document, "#strategy").textContent = stats.strategy;
  const cards = new Map(all(document, "section").map((card) => [card.dataset.name ?? "", card]));
  for (const [name, card] of cards) if (!Object.hasOwn(stats.deployments, name)) card.remove();
  one(document, ".waiting").hidden = Object.keys(stats.deployments).length > 0;
  for (const [name, deployment] of Object.entries(stats.deployments)) {
    const card = cards.get(name) ?? addCard(name);
    const { learned, utilization, queued, in_flight, served, shed, failed, rejected, cancelled, throttled } = deployment;
    const level = { tokens: utilization ?? learned.tokens?.used ?? 0, requests: learned.requests?.used ?? 0 };
    /** @type {Record<string, number>} */
    const counts = { queued, in_flight, served, shed, failed, rejected, cancelled, throttled };
    one(card, ".about").textContent = describe(deployment);
    one(card, ".gauge[data-level=tokens]").hidden = utilization === null && !learned.tokens;
    for (const part of all(card, "[data-level=requests]")) part.toggleAttribute("hidden", !learned.requests);
    for (const figure of all(card, "[data-figure]")) figure.textContent = grouped(counts[figure.dataset.figure ?? ""]);
    drawQueue(card, drawCard(card, { level, counts }));
  }
}

poll(draw);
