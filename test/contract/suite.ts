// The contract that every chain family has to keep.
import { type FamilyKit, seedsOf } from "./kit.js";
import { simulationContract } from "./simulation.js";
import { streamContract } from "./stream.js";

export function contractSuite(kit: FamilyKit, seeds = { stream: 3, simulation: 2 }): void {
  streamContract(kit, seedsOf(seeds.stream));
  simulationContract(kit, seedsOf(seeds.simulation));
}
