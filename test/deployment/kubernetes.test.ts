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

function resourcesOf(kind: string) {
  const text = execFileSync(kubectl, ["kustomize", join(repositoryRoot, "deploy")], { encoding: "utf8" });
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

      async function startPod({ name, args, envFrom, readinessProbe, livenessProbe }) {
        const env = Object.assign({}, ...envFrom.map((from) => sources[(from.configMapRef ?? from.secretRef).name]));
        const pod = runContainer({ args, env, mounts: { "/app": image, "/etc/postgres": server.file(".") } });
        for (const { httpGet } of [readinessProbe, livenessProbe]) if (httpGet) await pod.passes(PORT, httpGet.path);
        return { ...pod, name };
      }
      const containers = resourcesOf("Deployment").flatMap(({ spec }) =>
        Array(spec.replicas).fill(spec.template.spec.containers[0]),
      );
      const pods = await Promise.all(containers.map(startPod));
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

      server.halt();
      for (const query of queries) {
        const { dailyVolumes } = await query.ask(PORT, "{ dailyVolumes { totalCount } }");
        expect(dailyVolumes.totalCount).toBeGreaterThan(0);
      }
    },
  );
});
