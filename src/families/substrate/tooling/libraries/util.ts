// For projects that have not installed it.
export * from "@polkadot/util";
