// Numbers, times and names as the page words them.

const CHAIN_NAMES = new Map([
  ["1", "Ethereum"],
  ["10", "OP Mainnet"],
  ["56", "BNB Smart Chain"],
  ["100", "Gnosis"],
  ["137", "Polygon"],
  ["8453", "Base"],
  ["42161", "Arbitrum One"],
  ["43114", "Avalanche"],
  ["11155111", "Sepolia"],
]);
const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["min", 60],
];

export const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
export const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const hasName = (chainId) => CHAIN_NAMES.has(chainId);
export const nameOf = (chainId) => CHAIN_NAMES.get(chainId) ?? `Chain ${chainId}`;

export function duration(seconds) {
  const [unit, size] = UNITS.find(([, size]) => seconds >= size * 1.5) ?? ["s", 1];
  return `${whole(Math.max(0, seconds) / size)} ${unit}`;
}

export const ago = (at, now) => `${duration((now - at) / 1000)} ago`;
