const { eventOf, handle } = require("../../simulation/handlers.cjs");

const READS = [
  undefined,
  ({ block }) => block.header.time.getTime(),
  ({ block }) => block.block.txs.length,
  ({ tx }) => tx.tx.events.length,
  ({ key }) => api.getBalance(String(key), "stake").then(({ amount }) => amount),
];

exports.handleEvent = (given) => {
  const { index, data } = Object.fromEntries(given.event.attributes.map(({ key, value }) => [key, value]));
  const event = eventOf(chainId.slice("zone-".length), given.block.header.height, index, data);
  const createSource = (name, { address }) => createDynamicDatasource(name, { attributes: { address } });
  return handle(event, READS, { ...given, key: event.key }, createSource);
};
