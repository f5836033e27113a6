import { lookup } from "node:dns/promises";
import { BlockList, isIPv6 } from "node:net";

/** Loopback, private, shared (as in Tailscale and some clusters) and link-local addresses. */
const SUBNETS =
  "127.0.0.0/8 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 169.254.0.0/16 ::1/128 fc00::/7 fe80::/10";

const familyOf = (address: string): "ipv4" | "ipv6" => (isIPv6(address) ? "ipv6" : "ipv4");

const privateAddresses = new BlockList();
for (const [address, prefix] of SUBNETS.split(" ").map((subnet) => subnet.split("/"))) {
  privateAddresses.addSubnet(address, Number(prefix), familyOf(address));
}

export function isPrivateAddress(address: string): boolean {
  return privateAddresses.check(address, familyOf(address));
}

/** Whether `host` is a socket's folder, or has private addresses only. */
export async function isPrivateHost(host: string): Promise<boolean> {
  if (host.startsWith("/")) return true;
  return (await lookup(host, { all: true })).every(({ address }) => isPrivateAddress(address));
}
