// The status page and the playground, while things around them fail.

import { type Browser, chromium, type Page } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { deploy, manifest, startChain } from "../../service/support.js";
import { until } from "../../support/cli.js";
import { hasPostgres } from "../../support/database.js";
import { proxyDatabase } from "../../support/database-proxy.js";
import { findProgram } from "../../support/programs.js";
import { openDatabase, serve } from "./support.js";

const executablePath = findProgram(["chromium", "chromium-browser", "google-chrome"], "the pages in outages");
const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true };

describe.skipIf(!executablePath || !hasPostgres)("in a browser", () => {
  let browser: Browser;
  beforeAll(async () => {
    const args = ["--disable-background-networking", "--disable-component-update", "--disable-quic"];
    browser = await chromium.launch({ executablePath, args });
  });
  afterAll(() => browser?.close());

  async function open(url: string, options = {}) {
    const page = await browser.newPage(options);
    onTestFinished(() => page.close());
    await page.goto(url);
    return page;
  }

  const shows = (page: Page, selector: string, pattern: RegExp) =>
    until(async () => {
      const text = (await page.locator(selector).first().textContent()).replaceAll("\u00a0", " ");
      expect(text).toMatch(pattern);
      return text;
    });

  test("the status page tells of an endpoint, PostgreSQL and the service going away", async () => {
    let isDown = false;
    const { chain, endpoint } = await startChain(
      {},
      { intercept: () => (isDown ? { status: 503, body: "" } : undefined) },
    );
    const deployment = await deploy({ "project.yaml": manifest({ endpoint }) });
    deployment.node();
    const proxy = await proxyDatabase(deployment.target.config.port);
    onTestFinished(proxy.close);
    const api = await serve({ kind: "postgres", config: { ...deployment.target.config, port: proxy.port } });
    onTestFinished(api.close);
    const page = await open(`${api.url}/status`, PHONE);
    await shows(page, ".chain", /Following the head40.*100% indexed/);

    isDown = true;
    const card = await shows(
      page,
      ".chain",
      /Endpoint failing.*head is unknown.*behindUnknown.*Waiting for an endpoint/s,
    );
    expect(card).not.toContain("100%");
    expect(await page.locator("#summary").textContent()).toBe("1 of 1 chain needs attention");
    await page.locator(".chain h2").selectText();
    isDown = false;
    chain.mine(2);
    await shows(page, ".chain", /Following the head42/);
    expect(await page.evaluate("String(getSelection())")).toMatch(/^Ethereum/);

    proxy.setDown(true);
    await shows(page, "#problem", /database cannot be reached.*figures below are old/);
    await shows(page, ".chain.stale", /As of \d+ s ago42/);
    await page.locator("footer").scrollIntoViewIfNeeded();
    expect((await page.locator("#problem").boundingBox()).y).toBeGreaterThanOrEqual(0);
    proxy.setDown(false);
    await shows(page, "#summary", /1 chain, healthy/);

    await page.route("**/status.json", () => {});
    await shows(page, "#problem", /service does not answer/);
    await shows(page, ".chain.stale", /As of \d+ s ago/);
    expect(
      await page.evaluate("[...document.querySelectorAll('code')].some((it) => it.scrollWidth > it.clientWidth)"),
    ).toBe(false);
  }, 180_000);

  test("the playground waits for a key and a schema, keeps its query, and explains failures", async () => {
    const key = "a-key-that-is-long-enough-0123456789";
    const database = await openDatabase();
    onTestFinished(database.close);
    const api = await serve(database.target, { apiKeys: key });
    onTestFinished(api.close);
    const page = await open(api.url, PHONE);
    async function giveKey(text: string, to = page) {
      await to.getByLabel("API key").fill(text);
      await to.keyboard.press("Enter");
    }
    async function run(query?: string) {
      if (query) {
        await page.locator(".graphiql-query-editor .view-lines").click();
        await page.keyboard.press("ControlOrMeta+a");
        await page.keyboard.insertText(query);
        // The editor has closed each bracket a second time.
        await page.keyboard.press("Shift+End");
        await page.keyboard.press("Delete");
        await page.waitForURL((url) => url.searchParams.get("query") === query);
      }
      await page.locator(".graphiql-execute-button").click();
    }
    await giveKey("wrong");
    await shows(page, "dialog", /refused/);
    await giveKey(key);
    await shows(page, "#waiting", /No node has created the schema/);
    await database.prepare();
    await database.fill();
    await shows(page, ".graphiql-query-editor", /MADE_AT_DESC/);
    await run();
    await shows(page, ".result-window", /o300/);
    expect((await page.locator(".result-window").boundingBox()).width).toBeGreaterThan(250);

    const statusPage = await open(`${api.url}/status`);
    await giveKey(key, statusPage);
    await shows(statusPage, "#tables", /Account5/);

    await page.reload();
    await shows(page, ".graphiql-query-editor", /MADE_AT_DESC/);
    expect(await page.getByRole("tab").count()).toBe(1);
    await run("{ nothing }");
    await page.setViewportSize({ width: 1200, height: 800 });
    expect(await shows(page, ".result-window", /Cannot query.*"line": 1,\s*"column": 3/s)).not.toContain("stack");

    await run("subscription { orders { id } }");
    await until(async () => {
      await database.commit({ Order: ["o001"] }, "update app.orders set block = block + 1 where id = 'o001'");
      return (await page.locator(".result-window").textContent()).includes("o001");
    });
    const status = await page.getByRole("link", { name: "Status" }).getAttribute("href");
    await api.close();
    await shows(page, ".result-window", /Connection lost/);
    expect([status, page.url().includes(key)]).toEqual(["/status", false]);
  }, 180_000);
});
