import { ask, deploy, launch } from "../service/support.js";

/** Like `deploy`, with commands that name their own schemas. */
export async function deployReleases(files: Record<string, string>) {
  const app = await deploy(files);
  const start = (line: string, env = {}) => launch(line.split(" "), app.folder, { ...app.env, ...env });
  return {
    ...app,
    start,
    run: (line: string) => start(line).ended(),
    schemas: async () =>
      (await app.rows("select nspname from pg_namespace where nspname !~ '^(pg_|public|information)' order by 1")).map(
        ({ nspname }) => nspname,
      ),
  };
}

export const statusOf = async (url: string) => (await fetch(url)).status;

/** Each account's `received`, by id. */
export async function receivedIn(url: string, point = "") {
  const { accounts } = await ask(url, `{ accounts(first: 100 ${point}) { nodes { id received } } }`);
  return accounts.nodes.map(({ id, received }) => `${id.toLowerCase()} ${received}`).sort();
}

export function receivedFrom(transfers: { to: string; value: bigint }[]) {
  const sums = new Map<string, bigint>();
  for (const { to, value } of transfers) sums.set(to, (sums.get(to) ?? 0n) + value);
  return [...sums].map(([id, sum]) => `${id} ${sum}`).sort();
}
