import assert from "node:assert/strict";
import { test } from "node:test";
import { checkWidths, withPage, withServer } from "./support.js";

const withLivePage = (command, query, use) => withServer(command, (url) => withPage(`${url}/${query}`, `${url}/`, use));

const counted = (card, what) => card.locator(`[data-count=${what}]:visible b`).filter({ hasText: /[1-9]/ });

test("demo --watch has traffic, and its buttons cause each kind of refusal", () =>
  withLivePage("demo --watch", "", async (page) => {
    const [standard, reserved] = await page.locator("section").all();
    await counted(standard, "served").waitFor();
    await standard.getByText("Send a burst").click();
    await counted(standard, "tokens").waitFor();
    await standard.getByText("Send many small requests").click();
    await counted(standard, "requests").waitFor();

    await reserved.getByRole("button", { name: "Capacity shortage" }).click();
    await counted(reserved, "capacity").waitFor();
    await reserved.getByText("End now").click();
    await reserved.locator(".active").waitFor({ state: "hidden" });
    await reserved.getByText("Send a burst").click();
    await counted(reserved, "utilization").waitFor();
    await page.waitForFunction(() => {
      const fill = document.querySelector("section:last-child .fill");
      return fill.offsetWidth > fill.parentElement.offsetWidth / 2;
    });

    await page.getByRole("button", { name: "Reset" }).click();
    await standard.getByRole("button", { name: "Lowered limit" }).click();
    await standard.locator(".said").getByText(/refused with 429.*quarter/).waitFor();
    await counted(standard, "reduced_limit").waitFor();
    await standard.getByRole("button", { name: "Server errors" }).click();
    await standard.getByText("Under way: Lowered limit, Server errors.").waitFor();
    await page.setViewportSize({ width: 1280, height: 720 });
    for (const part of await page.locator("button:visible, .gauge, .rates").all()) {
      const { y, height } = await part.boundingBox();
      assert.ok(y + height <= 720, "below the fold");
    }
    await checkWidths(page, "watch");

    await page.getByRole("button", { name: "Reset" }).click();
    await standard.locator("[data-count=reduced_limit]").waitFor({ state: "hidden" });
  }));

test("serve's page works with a control key, and shows names as text", () =>
  withLivePage("serve ../reports/awkward-names.yaml --port 0 --control-key-env CONTROL_KEY", "?key=open+sesame/=", async (page) => {
    assert.equal(await page.textContent("h2"), "<img src=x onerror=console.error(1)>");
    await page.getByText("Send a burst").click();
    await counted(page, "tokens").waitFor();
    await checkWidths(page, "serve");
  }));

test("the proxy's page gains a card with the learned limit and the queue", () =>
  withServer("serve --tpm 3000 --rpm 600 --limiter observed-2025 --port 0", (upstream) =>
    withServer(`proxy --upstream ${upstream} --port 0 --drain 0s`, (url) =>
      withPage(`${url}/`, `${url}/`, async (page) => {
        await page.getByText("No deployment has answered").waitFor();
        const body = JSON.stringify({ model: "chat", input: "word".repeat(900) });
        const call = (deadline) =>
          fetch(`${url}/openai/v1/responses`, { method: "POST", body, headers: { "api-key": "any", "x-throttlelab-deadline": deadline } });
        for (const deadline of ["9s", "9s", "9s", "100ms"]) await call(deadline);
        for (const deadline of ["1m", "1m"]) call(deadline).catch(() => {});
        await page.getByText("Learned: 3,000 tokens and 600 requests a minute, counted over the last minute.").waitFor();
        await page.locator("[data-figure=queued]").getByText("2").waitFor();
        await counted(page, "shed").waitFor();
        await checkWidths(page, "proxy");
      }),
    ),
  ));

test("a wrong control key gets a page that asks for the right one", () =>
  withServer("serve --tpm 30000 --port 0 --control-key-env CONTROL_KEY", (url) =>
    withPage(`${url}/?key=wrong`, `${url}/`, async (page) => {
      await checkWidths(page, "key");
      await page.getByLabel("Key").fill("open+sesame/=");
      await page.getByRole("button").click();
      await page.getByText("Send a burst").click();
      await counted(page, "tokens").waitFor();
    }, { mayFailToLoad: true }),
  ));

test("the page is stale without its server, and follows one that has other settings", () =>
  withServer("serve --tpm 30000 --port 0", (url, first) =>
    withPage(`${url}/`, `${url}/`, async (page) => {
      const stale = page.getByText("The server does not answer.");
      await page.locator("#clock").getByText("since the start").waitFor();
      first.kill("SIGSTOP");
      await stale.waitFor();
      await checkWidths(page, "stale");
      first.kill("SIGCONT");
      await stale.waitFor({ state: "hidden" });
      assert.equal((await page.getAttribute(".levels [data-level=tokens]", "d")).match(/M/g).length > 1, true, "a gap");

      first.kill("SIGKILL");
      await stale.waitFor();
      await withServer(`serve --ptu 50 --speed 10 --port ${new URL(url).port}`, async () => {
        await page.getByText("50 PTU").waitFor();
        await page.getByText("at 10 times real speed").waitFor();
        await page.getByText("Send a burst").click();
        await counted(page, "utilization").waitFor();
      });
    }, { mayFailToLoad: true }),
  ));

test("gateway and spillover cards tell each request's fate, and invalid ones show", () =>
  withLivePage("serve ../reports/hidden-refusals.yaml --port 0", "", async (page) => {
    const card = (name) => page.locator(`section[data-name=${name}]`);
    await card("reserved").getByText("Send a burst").click();
    await card("reserved").getByText(/\d+ served, \d+ served by “spare”\./).waitFor();
    await card("reserved").getByText(/spillover passed on [1-9]/).waitFor();
    await card("front").getByText("Send a burst").click();
    await card("front").getByText(/served by “small”.*failed with a server error/).waitFor();

    await fetch(`${page.url()}openai/v1/responses`, { method: "POST", headers: { "api-key": "any" }, body: '{"model":"other","input":"a"}' });
    await page.getByText("Invalid requests, which reach no limiter: 1. The last named a deployment that is not here").waitFor();
    await checkWidths(page, "hidden");
  }));
