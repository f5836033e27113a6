import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { until } from "../../support/cli.js";
import { findProgram } from "../../support/programs.js";
import { openShop, serve } from "./support.js";

const executablePath = findProgram(["chromium", "chromium-browser", "google-chrome"], "the status page and GraphiQL");

const MARKUP = `<img src=x onerror="document.title='broken'"></script>${"w".repeat(200)}`;

describe.skipIf(!executablePath)("in a browser", () => {
  let shop: Awaited<ReturnType<typeof openShop>>;
  let api: Awaited<ReturnType<typeof serve>>;
  let browser: Browser;

  function report(chainId: string, status: object) {
    return shop.sql.query(
      `insert into app._leases (chain_id, expires_at, session_name, status) values ($1, now() + interval '1 hour', 'node', $2::text::json)
       on conflict (chain_id) do update set status = excluded.status`,
      [chainId, JSON.stringify({ startHeight: 1, targetHeight: 4000, healthy: true, ...status })],
    );
  }

  async function open(path: string, options = {}) {
    const page = await browser.newPage(options);
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    await page.route(
      (url) => url.origin !== api.url,
      (route) => {
        faults.push(`asked for ${route.request().url()}`);
        return route.abort();
      },
    );
    await page.goto(api.url + path);
    return { page, faults };
  }

  beforeAll(async () => {
    shop = await openShop(undefined, { chains: ["1", "137", "77"] });
    await shop.sql.exec(`update app._chains set height = 1000;
      insert into app._rollbacks (chain_id, from_height, to_height, reason) values ('137', 903, 900, 'reorg')`);
    await report("1", { state: "backfilling", eventsPerSecond: 12_500, blocksPerSecond: 10 });
    await report("137", { state: "failed", healthy: false, error: MARKUP, errorAt: Date.now() - 3 * 3_600_000 });
    api = await serve(shop.target);
    const args = ["--disable-background-networking", "--disable-component-update", "--disable-quic"];
    browser = await chromium.launch({ executablePath, args });
  });
  afterAll(async () => {
    await browser?.close();
    await api.close();
    await shop.close();
  });

  test("the status page shows progress, errors as text, reorgs and rows, and keeps up", async () => {
    const { page, faults } = await open("/status");
    const [ethereum, polygon, other] = [0, 1, 2].map((index) => page.locator(".chain").nth(index));
    expect(await ethereum.textContent()).toMatch(
      /Ethereum.*Catching up1,000.*4,000.*25% indexed, about 5 min left.*12\.5K.*3K/,
    );
    expect(await polygon.locator(".notice").textContent()).toBe(MARKUP);
    expect(await other.textContent()).toMatch(/Chain 77No node/);
    expect(await page.locator("#summary").textContent()).toBe("2 of 3 chains need attention");
    expect(await page.locator("#rollbacks").textContent()).toContain("Polygon 3 blocks undone, back to 900");
    expect(await page.locator("#tables li").allTextContents()).toEqual(["Account5", "Order300"]);

    await report("137", { state: "following" });
    await polygon.getByText("Following the head").waitFor();
    expect(await polygon.locator(".notice").textContent()).toMatch(/^Last error, 3 h ago: <img/);
    expect([await page.title(), faults]).toEqual(["app · Chainloom", []]);
    await page.close();
  });

  test("it fits a phone, in the dark", async () => {
    const { page } = await open("/status/", { viewport: { width: 340, height: 700 }, colorScheme: "dark" });
    await page.locator(".example").first().waitFor();
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(340);
    expect(await page.evaluate("getComputedStyle(document.body).backgroundColor")).toBe("rgb(14, 14, 21)");
    await page.close();
  });

  test("every example is valid, and one runs in GraphiQL without the internet", async () => {
    const { examples } = await api.get("/status.json");
    expect(examples).toHaveLength(4);
    for (const { query } of examples) {
      const response = await api.post({ query });
      expect(response.status, query).toBe(200);
      await response.body.cancel();
    }
    const { page, faults } = await open("/status");
    await page.getByRole("link", { name: "Run: The latest orders" }).click();
    await page.getByText("MADE_AT_DESC").first().waitFor();
    await page.locator(".graphiql-execute-button").click();
    await until(async () => (await page.locator(".result-window").textContent()).includes("o300"));
    expect(faults).toEqual([]);
    await page.close();
  });
});
