import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { chromium } from "playwright-core";

export const { THROTTLELAB, SHOTS } = process.env;
export const WIDTHS = { desktop: 1280, phone: 390 };
mkdirSync(SHOTS, { recursive: true });

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
after(() => browser.close());

/** For every command that the tests run, so that none sees a real key. */
export const env = { ...process.env, AZURE_OPENAI_API_KEY: "for-the-mock", CONTROL_KEY: "open+sesame/=" };

/** Runs `use` with the loopback address that `command` listens on. */
export async function withServer(command, use) {
  const server = spawn(THROTTLELAB, command.split(" "), { env, stdio: ["ignore", "pipe", "ignore"] });
  try {
    const [line] = await once(createInterface(server.stdout), "line", { signal: AbortSignal.timeout(30_000) });
    await use(line.replace("listening on ", ""), server);
  } finally {
    server.kill("SIGKILL");
    if (server.exitCode === null && server.signalCode === null) await once(server, "exit");
  }
}

/** Runs `use` on the page at `url`. Fails on a console error, or a request for anything outside `home`. */
export async function withPage(url, home, use, { mayFailToLoad = false } = {}) {
  const page = await browser.newPage({ viewport: { width: WIDTHS.desktop, height: 900 } });
  const problems = [];
  const isExpected = (text) => mayFailToLoad && text.startsWith("Failed to load resource");
  page.on("console", (message) => ["error", "warning"].includes(message.type()) && !isExpected(message.text()) && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  await page.route("**", (route) => {
    if (route.request().url().startsWith(home)) return route.continue();
    problems.push(`outside request: ${route.request().url()}`);
    return route.abort();
  });
  try {
    await page.goto(url);
    await use(page);
  } finally {
    await page.close();
  }
  assert.deepEqual(problems, []);
}

/** Runs in the page: the tables that have columns out of sight. */
export function cutTables() {
  const cut = [...document.querySelectorAll(".table")].filter((frame) => frame.firstElementChild.scrollWidth > frame.clientWidth + 1);
  return cut.map((frame) => frame.querySelector("th").textContent);
}

/** Takes a screenshot at each width in both themes, and checks that the page does not scroll sideways. */
export async function checkWidths(page, name) {
  for (const [device, width] of Object.entries(WIDTHS)) {
    await page.setViewportSize({ width, height: 900 });
    for (const colorScheme of ["dark", "light"]) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: `${SHOTS}/${name}-${device}-${colorScheme}.png`, fullPage: true });
    }
    assert.deepEqual(await page.evaluate(cutTables), [], `on a ${device}`);
    assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= width, `wider than a ${device}`);
  }
}
