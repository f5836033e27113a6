import { fileURLToPath } from "node:url";
import { READ_STORAGE } from "../../src/families/substrate/protocol.js";
import { skipCompact } from "../../src/families/substrate/scale/skip.js";
import { hashOf, runtimes, serveSubstrate } from "../families/substrate/node.js";
import { ROOT_ADDRESS } from "./kit.js";
import { contractSuite } from "./suite.js";

const sealOf = (chain, height) => Number(chain.hash(height).slice(0, 8));
const issuance = (chain, height) => ({ module: "balances", method: "totalIssuance", value: sealOf(chain, height) });
const storedAt = (chain, height) => runtimes[0].encoder.storage(issuance(chain, height));

function callOf({ address, data }) {
  const memo = address + data.slice(2);
  if (address !== ROOT_ADDRESS) return { module: "system", method: "remark", args: [memo] };
  const events = [{ module: "crowdloan", method: "MemoUpdated", data: [undefined, 1, memo] }];
  return { module: "crowdloan", method: "addMemo", args: [1, "0x"], events };
}

function eventIn({ bytes, bounds }) {
  const memo = bytes.toString("hex", skipCompact(bytes, bounds.at(-2)), bounds.at(-1));
  return { address: `0x${memo.slice(0, 40)}`, data: `0x${memo.slice(40)}` };
}

const TOTAL_ISSUANCE = "0xc2261276cc9d1f8598ea4b6a74b15c2f57c875e4cff74148e4628f264b974c80";

contractSuite(
  {
    family: "substrate",
    forks: true,
    keyed: false,
    chainIdOf: (chain) => hashOf(chain, 0),
    hashOf,
    serve(chain, options) {
      const block = (height) => ({ calls: chain.logs(height).map(callOf) });
      return serveSubstrate(chain, { block, storage: (height) => [issuance(chain, height)] }, options);
    },
    root: { handlers: [{ key: 0, kind: "event", name: "handleEvent", module: "crowdloan", method: "MemoUpdated" }] },
    child: { handlers: [{ key: 1, kind: "call", name: "handleEvent", module: "system", method: "remark" }] },
    eventsIn: (block) => block.items.map(eventIn),
    mappingFile: fileURLToPath(new URL("substrate.cjs", import.meta.url)),
    facts: [
      () => 0,
      (chain, height) => chain.time(height) * 1000,
      sealOf,
      sealOf,
      // Each extrinsic, the inherent too, has its ExtrinsicSuccess.
      (chain, height) => {
        const logs = chain.logs(height);
        return 2 * (logs.length + 1) + logs.filter(({ address }) => address === ROOT_ADDRESS).length;
      },
    ],
    probe: {
      call: [READ_STORAGE, [TOTAL_ISSUANCE]],
      resultAt: (chain, height) => storedAt(chain, height)[1],
      part: "header",
    },
  },
  { stream: 2, simulation: 1 },
);
