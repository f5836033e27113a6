import { createConfig, factory } from "ponder";
import { erc20Abi, parseAbiItem } from "viem";

interface Chain {
  chainId: number;
  urls: string[];
  endBlock?: number;
}

const job = JSON.parse(String(process.env.BENCH_JOB));
const perChain = (settings: (chain: Chain) => object): object =>
  Object.fromEntries(job.chains.map((chain: Chain) => [`chain${chain.chainId}`, settings(chain)]));
const children = factory({
  address: job.factory,
  event: parseAbiItem("event TokenCreated(address indexed token)"),
  parameter: "token",
});

export default createConfig({
  ordering: "multichain",
  chains: perChain(({ chainId, urls }) => ({ id: chainId, rpc: urls })),
  contracts: {
    Token: {
      abi: erc20Abi,
      includeCallTraces: job.workload === "traces",
      address: job.workload === "factory" ? children : job.token,
      chain: perChain(({ endBlock }) => ({ startBlock: 1, endBlock })),
    },
  },
});
