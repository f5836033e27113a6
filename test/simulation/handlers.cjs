// Handlers whose every result depends on the order of all the events before it. The oracle runs `apply` too.
const PRIME = 1_000_003;
const OPERATORS = ["!=", "=", "<", "=", ">=", "=", "<=", "=", ">"];
const mix = (...numbers) => numbers.reduce((sum, number) => (sum * 31 + number + 1) % PRIME, 7);

exports.childAddress = (child) => `0xc${String(child).padStart(39, "0")}`;

/** Changes enough rows for a commit to update them in place, and removes one. */
async function sweep(store, key, seed) {
  const ids = Array.from({ length: 520 }, (_, i) => BigInt(i + (key % 10)));
  let value = seed;
  for (const [i, tally] of (await Promise.all(ids.map((id) => store.get("Tally", id)))).entries()) {
    value = mix(value, tally?.value ?? -1);
    await store.set("Tally", ids[i], { id: ids[i], value });
  }
  await store.remove("Tally", ids[value % ids.length]);
  return value;
}

exports.apply = async (store, createSource, { id, operation, key, argument, fact }) => {
  const cellId = `cell-${key}`;
  const write = (target, value) => store.set("Cell", target, { id: target, value, group: `group-${value % 3}` });
  let seen = 0;
  if (operation <= 2) {
    seen = (await store.get("Cell", cellId))?.value ?? -1;
    if (operation > 0) await write(cellId, mix(seen, argument));
  } else if (operation === 3) await store.remove("Cell", cellId);
  else if (operation === 4) await write(cellId, argument);
  else if (operation === 5) {
    const page = { limit: 2, offset: argument % 2, orderBy: argument % 4 < 2 ? "id" : "value" };
    const found = await store.getByFields(
      "Cell",
      [["group", OPERATORS[key % OPERATORS.length], `group-${key % 3}`]],
      page,
    );
    seen = mix(...found.map(({ value }) => value));
    if (found.length > 0 && argument % 3 === 0) await write(found[0].id, seen);
  } else await createSource("Child", { address: exports.childAddress(argument % 6) });
  // Notes are mostly appended. Ids repeat now and then, a removal is rare, and only chain 1 ever reads one.
  const noteId = `note-${argument % 300}`;
  if (argument % 41 === 0 && id.startsWith("1-"))
    seen = mix(seen, (await store.get("Note", `note-${key}`))?.value ?? -1);
  if (argument % 97 === 0) await store.remove("Note", `note-${key}`);
  if (argument % 53 === 0) seen = await sweep(store, key, seen);
  await store.set("Note", noteId, { id: noteId, value: mix(seen, key) });
  await store.set("Step", id, { id, seen: mix(seen, fact) });
};

exports.eventOf = (chainId, height, logIndex, data) => {
  const [operation, key, argument] = [0, 1, 2].map((at) => Number(`0x${data.slice(2 + at * 64, 66 + at * 64)}`));
  return { id: `${chainId}-${height}-${logIndex}`, operation, key, argument };
};

const noReceipt = (error) => (error.code === "no-receipt" ? 1 : Promise.reject(error));
/** What an event's handler reads from the chain, by the thousands of its argument. The kit's `facts` must agree. */
const READS = [
  undefined,
  (log) => log.block.timestamp,
  (log) => log.block.parentHash.slice(0, 10),
  (log) => `0x${log.transaction.from?.slice(-4) ?? 0}`,
  (log) => log.transaction.receipt().then(({ blockHash }) => blockHash.slice(0, 10), noReceipt),
  (log) => log.block.transactions.length,
  // `api` gives a revert's data, here no bytes, as the result.
  (log) => api.call({ to: log.address, data: `0x${log.data.slice(128, 130)}` }).then((data) => data.padEnd(3, "0")),
];

exports.handleEvent = (log) =>
  exports.handle(
    exports.eventOf(chainId, log.blockNumber, log.logIndex, log.data),
    READS,
    log,
    createDynamicDatasource,
  );

const echo = ([, fact]) => new Promise((resolve) => setTimeout(resolve, 20, fact));

/** For any family. `reads` are given the handler's own argument, and `createSource` the template and an address. */
exports.handle = (event, reads, argument, createSource) => {
  const apply = (fact) => exports.apply(store, createSource, { ...event, fact: Number(fact) });
  let fact = reads[Math.floor(event.argument / 1000)]?.(argument) ?? 0;
  // Slow enough for some batches to become a run ahead.
  if (event.argument % 11 === 0 && !(fact instanceof Promise)) fact = effect("echo", [event.id, Number(fact)], echo);
  if (!(fact instanceof Promise)) return apply(fact);
  const work = fact.then(apply);
  // Half of the handlers that wait for the chain forget to say so.
  return event.argument % 2 ? work : undefined;
};
