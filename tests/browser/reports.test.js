import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { SHOTS, THROTTLELAB, checkWidths, cutTables, env, withPage, withServer } from "./support.js";

const REPORTS = {
  ...Object.fromEntries(readdirSync("../reports").map((file) => [file.replace(".yaml", ""), `run ../reports/${file}`])),
  starter: "run ../../scenarios/starter.yaml",
  spillover: "run ../../scenarios/ptu-spillover.yaml",
  compare: "compare ../../scenarios/retry-storm.yaml --seeds 3",
  "compare-twelve": "compare ../reports/twelve-strategies.yaml --seeds 2",
  "compare-nothing": "compare ../reports/no-requests.yaml --seeds 2",
  sweep: "compare ../../scenarios/starter.yaml --seeds 2 --sweep deployments.main.standard.tpm=200K,300K,400K",
  plan: "plan ../../scenarios/demo.yaml",
  "plan-ptu": "plan ../reports/reserved.yaml",
    demo: "demo",
  estate: "demo estate",
};

/** Runs in the page: text that is cut off or overlaps, and charts with nothing in them. */
function chartFaults() {
  const faults = [];
  for (const svg of document.querySelectorAll("svg")) {
    const frame = svg.getBoundingClientRect();
    const name = svg.closest("figure")?.id ?? "file";
    const texts = [...svg.querySelectorAll("text")].map((text) => [text.textContent.trim(), text.getBoundingClientRect()]);
    texts.forEach(([text, box], index) => {
      const outside = Math.max(frame.left - box.left, box.right - frame.right, frame.top - box.top, box.bottom - frame.bottom);
      if (outside > 1) faults.push(`${name}: "${text}" is cut off`);
      for (const [other, next] of texts.slice(index + 1)) {
        const across = Math.min(box.right, next.right) - Math.max(box.left, next.left);
        const down = Math.min(box.bottom, next.bottom) - Math.max(box.top, next.top);
        if (across > 1 && down > 3) faults.push(`${name}: "${text}" overlaps "${other}"`);
      }
    });
    if (!svg.querySelector(`polygon, circle, rect[opacity], polyline:not([stroke-width="2"])`)) faults.push(`${name} is empty`);
  }
  return faults;
}

async function checkReport(name, command) {
  const folder = `${SHOTS}/${name}`;
  const [verb, ...rest] = command;
  const run = spawnSync(THROTTLELAB, [verb, "--out", folder, "--force", "--format", "svg", ...rest], { env, encoding: "utf8" });
  // On a busy machine a live run may fall behind and exit 3, and its report must still open.
  assert.ok([0, 1, ...(rest.includes("--live") ? [3] : [])].includes(run.status), run.stderr);
  assert.ok(statSync(`${folder}/report.html`).size < 2_000_000);

  const url = pathToFileURL(`${folder}/report.html`).href;
  await withPage(url, url, async (page) => {
    assert.ok((await page.textContent("h1")).length > 20);
    assert.doesNotMatch(await page.innerText("main"), /\bNaN\b|\binf\b|\dK%/);
    if (!/names|files/.test(name)) assert.doesNotMatch(await page.innerText("main"), /`/);
    await checkWidths(page, name);
    assert.deepEqual(await page.evaluate(chartFaults), []);

    const zone = page.locator(".values rect").first();
    if (await zone.count()) {
      const values = await zone.textContent();
      await zone.scrollIntoViewIfNeeded();
      await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
      await zone.hover();
      assert.equal(await page.textContent(".tip:visible"), values);
      await page.keyboard.press("Escape");
      await page.locator("figure svg").first().press("ArrowRight");
      assert.equal(await page.textContent(".tip:visible"), values);
    }

    // A4 less its margins, in CSS pixels.
    await page.setViewportSize({ width: 688, height: 1000 });
    await page.emulateMedia({ media: "print" });
    assert.deepEqual(await page.evaluate(cutTables), [], "printed on A4");
    await page.pdf({ path: `${SHOTS}/${name}-whole.pdf`, format: "A4" });

    await page.evaluate(() => document.querySelectorAll("section:not(.first)").forEach((section) => section.remove()));
    const pdf = await page.pdf({ path: `${SHOTS}/${name}.pdf`, format: "Letter" });
    assert.equal(pdf.toString("latin1").match(/\/Type \/Page\b/g).length, 1, "the first screen prints as one page");
  });
  return folder;
}

for (const [name, command] of Object.entries(REPORTS)) {
  test(`report: ${name}`, () => checkReport(name, command.split(" ")));
}

test("report: live", () =>
  withServer("serve ../reports/unused-cap.yaml --port 0 --speed 10", (url) =>
    checkReport("live", ["run", "../reports/unused-cap.yaml", "--live", "--yes", "--endpoint", url]),
  ));

test("report: audit", () => {
  const program = `
    const url = process.env.AZURE_OPENAI_ENDPOINT.replace(/\\/$/, "") + "/openai/v1/responses";
    const request = { method: "POST", headers: { "api-key": process.env.AZURE_OPENAI_API_KEY }, body: '{"model":"main","input":"Hello"}' };
    for (let attempt = 0; attempt < 3; attempt++) await fetch(url, request);`;
  const flags = "audit ../reports/capacity.yaml --refuse 3 --hint 5s --".split(" ");
  return checkReport("audit", [...flags, process.execPath, "--input-type=module", "--eval", program]);
});

test("charts open as files of their own", async () => {
  const folder = `${await checkReport("files", ["run", "../reports/awkward-names.yaml"])}/charts`;
  for (const file of readdirSync(folder)) {
    const url = pathToFileURL(`${folder}/${file}`).href;
    await withPage(url, url, async (page) => {
      assert.equal(await page.locator("parsererror").count(), 0, file);
      assert.deepEqual(await page.evaluate(chartFaults), [], file);
    });
  }
});
