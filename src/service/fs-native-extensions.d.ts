// Pinned to 1.5.1, which has no types: 1.6 crashes Node 20 as it loads.
declare module "fs-native-extensions" {
  /** Takes an exclusive lock on the whole file, if no other descriptor has one. */
  export function tryLock(descriptor: number): boolean;
}
