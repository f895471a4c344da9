import { all, call, drawCard, grouped, one, poll } from "./cards.js";

/**
 * @typedef {{served: number, failed: number, spilled: number, throttled_by: Record<string, number>,
 *   level: Record<string, number>, faults: {kind: string}[]}} Deployment
 * @typedef {{requests: number, prompt_tokens: number, served_by: Record<string, number>, throttled: number, failed: number}} Burst
 */

/** What to watch after each button, and what would help. @type {Record<string, string>} */
const LESSONS = {
  tokens: "Watch the token gauge: while it is full, every request is refused. A queue that spreads the burst helps, or more TPM.",
  requests: "Watch the request gauge: tiny prompts fill it, though they use few tokens. Spreading or batching them helps.",
  ptu: "Watch utilization drain steadily; requests are admitted again under 100%. Spillover helps, or more PTU.",
  gateway: "Watch the deployments behind it: the gateway tries another when one refuses. More of them help.",
  capacity: "Azure is short of capacity, and refuses 70% of requests. Watch for 429s while the gauges are low. More quota does not help; another region does.",
  reduced_limit: "Azure has cut the token limit to a quarter, so a burst that usually fits does not. A client that paces itself by the reply headers copes.",
  server_error: "Half of the requests now get a 503. Watch the errors, which no gauge explains. Retries with backoff help, or failover.",
  end: "The fault has ended.",
  reset: "Every limiter and count is empty again.",
};

/** As their buttons and the legend name them. @type {Record<string, string>} */
const FAULT_NAMES = { capacity: "Capacity shortage", reduced_limit: "Lowered limit", server_error: "Server errors" };

/** By the error's code. @type {Record<string, string>} */
const MISTAKES = {
  401: "had no key, or a wrong one (401)",
  404: "went to a URL that Azure does not have (404)",
  DeploymentNotFound: "named a deployment that is not here (404)",
};

/** @param {HTMLElement} element @param {number | boolean} isShown @param {string} text */
function tell(element, isShown, text) {
  element.hidden = !isShown;
  // A screen reader would repeat text that is written again.
  if (element.textContent !== text) element.textContent = text;
}

/** @param {{elapsed_s: number, speed: number, invalid: number, last_invalid: string | null, deployments: Record<string, Deployment>}} stats */
function draw({ speed, invalid, last_invalid, deployments }) {
  tell(one(document, "#speed"), speed !== 1, ` at ${speed} times real speed`);
  const mistake = MISTAKES[last_invalid ?? ""] ?? `had a body that Azure would refuse (${last_invalid})`;
  tell(one(document, ".invalid"), invalid, `Invalid requests, which reach no limiter: ${grouped(invalid)}. The last ${mistake}.`);
  for (const card of all(document, "section")) {
    const { served, failed, spilled, throttled_by, level, faults } = deployments[card.dataset.name ?? ""];
    drawCard(card, { level, counts: { served, failed, ...throttled_by } });
    tell(one(card, ".spilled"), spilled, `Of those not admitted, spillover passed on ${grouped(spilled)}`);
    const names = new Set(faults.map(({ kind }) => FAULT_NAMES[kind] ?? kind.replaceAll("_", " ")));
    one(card, ".active").hidden = names.size === 0;
    one(card, ".active span").textContent = `Under way: ${[...names].join(", ")}.`;
  }
}

/** @param {Burst} burst @param {string} name */
function fates({ requests, prompt_tokens, served_by, throttled, failed }, name) {
  const served = Object.entries(served_by).map(([by, count]) => `${grouped(count)} served${by === name ? "" : ` by “${by}”`}`);
  const each = [...served, throttled && `${grouped(throttled)} refused with 429`, failed && `${grouped(failed)} failed with a server error`];
  return `Sent ${grouped(requests)} prompts of ${grouped(prompt_tokens)} tokens at once: ${each.filter(Boolean).join(", ")}. `;
}

/** @param {HTMLElement} button @param {string} name @returns {Promise<string>} what to tell the user */
async function press({ dataset: { fault, end, post, lesson } }, name) {
  const faults = `faults?deployment=${encodeURIComponent(name)}`;
  if (end !== undefined) return call("DELETE", faults).then(() => LESSONS.end);
  if (post === "reset") return call("POST", post).then(() => LESSONS.reset);
  if (fault) await call("POST", faults, fault);
  const sent = post ? fates(await call("POST", post), name) : "";
  return sent + LESSONS[fault ? JSON.parse(fault).kind : lesson];
}

for (const button of all(document, "button")) {
  button.addEventListener("click", async () => {
    const card = button.closest("section");
    const said = await press(button, card?.dataset.name ?? "").catch((error) => `That failed: ${error.message}`);
    for (const line of all(card ?? document, ".said")) line.textContent = said;
  });
}
poll(draw);
