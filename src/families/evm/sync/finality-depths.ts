/** Blocks behind the head that count as final on an endpoint without the `finalized` tag, by chain id. */
const DEPTHS: Record<string, number> = {
  1: 96, // Ethereum: three epochs
  10: 900, // OP Mainnet: half an hour, for its batches to be final on Ethereum
  56: 100, // BNB Smart Chain
  100: 48, // Gnosis: three epochs
  137: 256, // Polygon PoS, which has reorganised 157 blocks
  314: 900, // Filecoin
  1337: 64, // Local chains
  8453: 900, // Base
  17000: 96, // Holesky
  31337: 64, // Anvil and Hardhat
  42161: 7200, // Arbitrum One: half an hour
  43114: 16, // Avalanche C-Chain
  80002: 256, // Polygon Amoy
  84532: 900, // Base Sepolia
  421614: 7200, // Arbitrum Sepolia
  11155111: 96, // Sepolia
  11155420: 900, // OP Sepolia
};
const DEFAULT_DEPTH = 256;

export function finalityDepth(chainId: string): number {
  return DEPTHS[chainId] ?? DEFAULT_DEPTH;
}
