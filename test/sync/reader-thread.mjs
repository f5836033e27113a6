// The handlers' side of `runOnThread`.
import { runInThisContext } from "node:vm";
import { parentPort, workerData } from "node:worker_threads";
import { Remote } from "../../dist/common/bridge.js";
import { EvmBlock } from "../../dist/families/evm/sync/block.js";
import { model } from "../../dist/families/evm/sync/model.js";
import { createChainReader } from "../../dist/sync/reader.js";

const remote = new Remote(workerData.end);
const reader = createChainReader(model, workerData.manifest, {
  ask: (request) => remote.call("ask", [request]),
  askNow: (request) => remote.callNow("ask", [request]),
});
const handler = runInThisContext(`(${workerData.handler})`);
const results = [];
for (let event = await remote.call("next", []); event.kind !== "end"; event = await remote.call("next", [])) {
  if (event.kind !== "segment") continue;
  const segment = reader.read(event.segment, event.segment.from - 1);
  for (let block = segment.take(); block; block = segment.take()) results.push(await handler(new EvmBlock(block)));
}
parentPort.postMessage({
  results: results.filter((each) => each !== undefined),
  failure: reader.takeFailure()?.message,
});
