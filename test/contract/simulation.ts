import { afterAll, beforeAll, describe, test } from "vitest";
import { handledBlocks, replay } from "../simulation/oracle.js";
import { drawScenario, runScenario } from "../simulation/world.js";
import { createDatabase, hasPostgres } from "../support/database.js";
import type { FamilyKit } from "./kit.js";

const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort();

export function simulationContract(kit: FamilyKit, seeds: number[]): void {
  describe.skipIf(!hasPostgres)("after reorgs, faults and kills, the database equals a plain replay", () => {
    let database: Awaited<ReturnType<typeof createDatabase>>;
    beforeAll(async () => {
      database = await createDatabase();
    });
    afterAll(() => database.drop());

    test.concurrent.for(seeds)("seed %i", { timeout: 180_000 }, async (seed, { expect, onTestFailed }) => {
      const scenario = drawScenario(kit, seed);
      const { chains, endBlock, history, ordered } = scenario;
      onTestFailed(() => console.error(`Seed ${seed} drew`, scenario.lies));
      const { schema } = (await runScenario(scenario, database)).layout;
      const steps = await database.rows(`select id, seen from ${schema}.steps order by _order`);

      const handled = chains.map((chain) => handledBlocks(kit, chain, endBlock));
      for (const [i, { blocks, sources }] of handled.entries()) {
        const own = steps.map(({ id }) => id).filter((id) => id.startsWith(`${i + 1}-`));
        expect(own).toEqual(blocks.flatMap(({ events }) => events.map(({ id }) => id)));
        expect(
          await database.rows(`select from ${schema}._sources where chain_id = $1`, [kit.chainIdOf(chains[i])]),
        ).toHaveLength(sources);
      }

      const place = new Map(steps.map(({ id }, at) => [id, at]));
      const byCommit = (a, b) => place.get(a.events[0].id) - place.get(b.events[0].id);
      const byTime = (a, b) => a.time - b.time || a.chainId - b.chainId || a.height - b.height;
      const blocks = handled.flatMap((chain) => chain.blocks).sort(ordered ? byTime : byCommit);
      const expected = await replay(blocks, (block) => (history === "time" ? block.time : block.height));
      expect(steps).toEqual(expected.steps);
      expect(sorted(await database.rows(`select id, value, "group" from ${schema}.cells`))).toEqual(
        sorted(expected.cells),
      );
      expect(sorted(await database.rows(`select id, value from ${schema}.notes`))).toEqual(sorted(expected.notes));
      expect(sorted(await database.rows(`select id::int, value from ${schema}.tallies`))).toEqual(
        sorted(expected.tallies.map(({ id, value }) => ({ id: Number(id), value }))),
      );
      expect(await database.rows(`select from ${schema}._changes`)).toEqual([]);

      if (history === "off") expect(await database.rows(`select from ${schema}._history_cells`)).toEqual([]);
      else {
        const [from, to] = history === "time" ? ["_since", "_until"] : ["_block", "_end_block"];
        const versions = await database.rows(
          `select id, value, ${from}::float8 as from, null::float8 as to from ${schema}.cells
         union all select id, value, ${from}, ${to} from ${schema}._history_cells`,
        );
        const [{ floor }] = await database.rows(`select history_from::float8 as floor from ${schema}._log`);
        const retained = (version) => (version.to ?? floor) >= floor;
        expect(sorted(versions.filter(retained))).toEqual(sorted(expected.versions.filter(retained)));

        // Wherever a query would be answered, its rows are those of the blocks up to that time, and of no others.
        const spans = await database.rows(
          `select lower(during)::float8 as from, upper(during)::float8 as to from ${schema}._out_of_order
         where entity in ('*', 'Cell')`,
        );
        const holdsAt = (time) => (span) => span.from <= time && time < (span.to ?? Number.POSITIVE_INFINITY);
        const times = history === "time" ? [...new Set(blocks.map(({ time }) => time))] : [];
        const answered = times.filter((time) => time >= floor && !spans.some(holdsAt(time)));
        if (ordered) expect(spans).toEqual([]);
        for (const time of answered.filter((_, i) => i % Math.ceil(answered.length / 8) === 0)) {
          const { cells } = await replay(
            blocks.filter((block) => block.time <= time),
            () => 0,
          );
          const shown = (rows) => sorted(rows.map(({ id, value }) => [id, value]));
          expect(shown(versions.filter(holdsAt(time))), `as of ${time}`).toEqual(shown(cells));
        }
      }
      await database.rows(`drop schema ${schema} cascade`);
    });
  });
}
