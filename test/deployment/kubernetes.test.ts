// The manifests' pods, as processes, on a primary and a streaming replica that take verified TLS and an ordinary role.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { repositoryRoot, until } from "../support/cli.js";
import { findProgram } from "../support/programs.js";
import { buildImage, canRunContainers, expectFreshTransfers, runContainer, startExampleChains } from "./containers.js";
import { canSecureServer, PASSWORD, startSecuredServer } from "./secured-server.js";

const kubectl = findProgram("kubectl", "the Kubernetes manifests");
const PORT = 3000;

function resourcesOf(kind: string, folder = "deploy") {
  const text = execFileSync(kubectl, ["kustomize", join(repositoryRoot, folder)], { encoding: "utf8" });
  return parseAllDocuments(text)
    .map((document) => document.toJS())
    .filter((resource) => resource.kind === kind);
}

describe.skipIf(!kubectl)("deploy/", () => {
  test("each selector picks the pods of one deployment", () => {
    const deployments = resourcesOf("Deployment");
    for (const { metadata, spec } of [
      ...deployments,
      ...resourcesOf("Service"),
      ...resourcesOf("PodDisruptionBudget"),
    ]) {
      const wanted = Object.entries(spec.selector.matchLabels ?? spec.selector);
      const picked = deployments.filter(({ spec }) =>
        wanted.every(([label, value]) => spec.template.metadata.labels[label] === value),
      );
      expect(picked.map((deployment) => deployment.metadata.name)).toEqual([metadata.name]);
    }
  });

  test.skipIf(!canSecureServer || !canRunContainers)(
    "standbys take over from killed nodes, and the API outlives the primary",
    { timeout: 180_000 },
    async () => {
      const server = await startSecuredServer();
      onTestFinished(server.remove);
      const replicaHost = server.startReplica();
      const [image, chains] = await Promise.all([buildImage(), startExampleChains()]);
      const [{ metadata, data }] = resourcesOf("ConfigMap");
      const hosts = { "postgres-primary": "localhost", "postgres-replicas": replicaHost };
      const sources = {
        [metadata.name]: { ...data, DB_HOST: hosts[data.DB_HOST], DB_HOST_READ: hosts[data.DB_HOST_READ] },
        "chainloom-database": { DB_USER: "indexer", DB_PASS: PASSWORD, DB_PORT: String(server.port) },
        "chainloom-endpoints": chains,
      };

      function run({ args, env: own = [], envFrom }) {
        const shared = envFrom.map(
          ({ configMapRef, secretRef }) => sources[configMapRef ? metadata.name : secretRef.name],
        );
        const env = Object.assign({}, ...shared, ...own.map(({ name, value }) => ({ [name]: value })));
        return runContainer({ args, env, mounts: { "/app": image, "/etc/postgres": server.file(".") } });
      }
      async function startPod(container) {
        const { name, readinessProbe, livenessProbe } = container;
        const pod = run(container);
        for (const { httpGet } of [readinessProbe, livenessProbe]) if (httpGet) await pod.passes(PORT, httpGet.path);
        return { ...pod, name };
      }
      const containers = resourcesOf("Deployment").flatMap(({ spec }) =>
        Array(spec.replicas).fill(spec.template.spec.containers[0]),
      );
      const promoting = run({
        ...containers.find(({ name }) => name === "node"),
        args: ["promote", "--as=live", "--wait"],
      });
      const pods = await Promise.all(containers.map(startPod));
      expect(await promoting.ended()).toMatchObject({ status: 0 });
      const [nodes, queries] = ["node", "query"].map((name) => pods.filter((pod) => pod.name === name));
      expect([nodes.length, queries.length]).toEqual([4, 2]);
      await expectFreshTransfers(queries[0], PORT);

      const standsBy = async (node) =>
        JSON.stringify((await (await node.get(PORT, "/meta")).json()).chains).includes('"standby"');
      const standing = await until(async () => {
        const answers = await Promise.all(nodes.map(standsBy));
        return answers.filter(Boolean).length === 2 && answers;
      });
      await Promise.all(nodes.filter((_, at) => !standing[at]).map((node) => node.stop("SIGKILL")));
      await expectFreshTransfers(queries[1], PORT);

      const forks = resourcesOf("Deployment", "deploy/v2").map(({ spec }) =>
        run(spec.template.spec.initContainers[0]).ended(),
      );
      const outcomes = (await Promise.all(forks)).map(
        ({ status, output }) => `${status} ${/Copied|exists already/.exec(output) ?? output}`,
      );
      expect(outcomes.sort()).toEqual(["0 Copied", "0 exists already"]);

      server.halt();
      for (const query of queries) {
        const { dailyVolumes } = await query.ask(PORT, "{ dailyVolumes { totalCount } }");
        expect(dailyVolumes.totalCount).toBeGreaterThan(0);
      }
    },
  );
});
