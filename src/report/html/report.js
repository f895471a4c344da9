// Shows a chart's values at once, on touch and by the arrow keys. Without this script they are ordinary SVG titles.
const tip = document.createElement("div");
tip.className = "tip";
tip.role = "status";
tip.hidden = true;
document.body.append(tip);

/** @param {SVGRectElement} zone @param {number} x @param {number} y */
function showValues(zone, x, y) {
  tip.hidden = false;
  // Emptying the zone keeps the browser's own tooltip from joining ours.
  zone.dataset.values ??= zone.textContent ?? "";
  zone.replaceChildren();
  tip.textContent = zone.dataset.values;
  tip.style.left = "0";
  const room = document.documentElement.clientWidth - tip.offsetWidth - 4;
  const above = y - tip.offsetHeight - 14;
  tip.style.left = `${Math.max(4, Math.min(x + 14, room))}px`;
  tip.style.top = `${above > 0 ? above : y + 18}px`;
}

function hideValues() {
  tip.hidden = true;
  document.querySelector(".is-read")?.classList.remove("is-read");
}

function showZoneBeingRead() {
  const zone = document.querySelector(".is-read");
  tip.hidden = true;
  if (!(zone instanceof SVGRectElement)) return;
  const { left, top, width } = zone.getBoundingClientRect();
  showValues(zone, left + width / 2, top);
}

/** @param {PointerEvent} event */
function point({ target, clientX, clientY }) {
  hideValues();
  if (target instanceof SVGRectElement && target.closest(".values")) showValues(target, clientX, clientY);
}

/** @type {Record<string, number>} */
const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };

addEventListener("keydown", (event) => {
  if (event.key === "Escape") return hideValues();
  if (!(event.target instanceof SVGSVGElement && event.key in STEPS)) return;
  event.preventDefault();
  const zones = /** @type {SVGRectElement[]} */ ([...event.target.querySelectorAll(".values rect")]);
  const place = zones.findIndex((zone) => zone.classList.contains("is-read")) + STEPS[event.key];
  const zone = zones[Math.max(0, Math.min(place, zones.length - 1))];
  hideValues();
  zone.classList.add("is-read");
  showZoneBeingRead();
});
addEventListener("pointermove", point);
addEventListener("pointerdown", point);
addEventListener("focusout", hideValues);
addEventListener("scroll", showZoneBeingRead);
addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
