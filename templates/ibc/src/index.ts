import { createHash } from "node:crypto";
import type { CosmosEvent } from "chainloom/cosmos";
import { Packet } from "./types";

/** One event may hold several packets: before Cosmos SDK 0.47, a message's events of one type are joined. */
async function packetsOf({ event }: CosmosEvent): Promise<Packet[]> {
  const values = (key: string) =>
    event.attributes.filter((each) => each.key === `packet_${key}`).map((each) => each.value);
  const packets: Packet[] = [];
  for (const [at, sequence] of values("sequence").entries()) {
    const [sourcePort, sourceChannel, destinationPort, destinationChannel, timeoutHeight, timeout] = [
      "src_port",
      "src_channel",
      "dst_port",
      "dst_channel",
      "timeout_height",
      "timeout_timestamp",
    ].map((key) => values(key)[at]);
    const hex = values("data_hex")[at];
    const data = hex === undefined ? values("data")[at] : Buffer.from(hex, "hex").toString();
    // Channels have the same names on many chains, and a packet names no chain, so its id also covers its contents.
    const contents = createHash("sha256").update(`${timeoutHeight} ${timeout} ${data}`).digest("hex").slice(0, 16);
    const id = [sourceChannel, destinationChannel, sequence, contents].join("/");
    const fields = { sourcePort, sourceChannel, destinationPort, destinationChannel, sequence: BigInt(sequence), data };
    packets.push((await Packet.get(id)) ?? Packet.create({ id, ...fields }));
  }
  return packets;
}

export async function handleSend(event: CosmosEvent): Promise<void> {
  for (const packet of await packetsOf(event)) {
    packet.sentOn = chainId;
    packet.sentAt = event.block.header.time;
    // A chain can send a packet outside any transaction.
    packet.sendHash = event.tx?.hash;
    await packet.save();
  }
}

export async function handleReceipt(event: CosmosEvent): Promise<void> {
  for (const packet of await packetsOf(event)) {
    // Relayers race, and the chain reports the packet again for each that comes too late.
    if (packet.receivedOn) continue;
    packet.receivedOn = chainId;
    packet.receivedAt = event.block.header.time;
    packet.receiptHash = event.tx?.hash;
    await packet.save();
  }
}
