const { eventOf, handle } = require("../simulation/handlers.cjs");

const READS = [
  undefined,
  ({ block }) => block.timestamp.getTime(),
  ({ block }) => block.block.header.stateRoot.toHex().slice(0, 8),
  () => api.query.balances.totalIssuance(),
  ({ block }) => block.block.extrinsics.length + block.events.length,
];

/** The root's are events, and the children's are calls. */
exports.handleEvent = (argument) => {
  const [call, memo] = argument.event
    ? [argument.extrinsic, argument.event.data[2]]
    : [argument, argument.extrinsic.args[0]];
  const event = eventOf(
    Number(chainId),
    call.block.block.header.number.toNumber(),
    call.idx - 1,
    `0x${memo.toHex().slice(42)}`,
  );
  return handle(event, READS, argument, (template) => createDynamicDatasource(template));
};
