const { eventOf, handle } = require("../../simulation/handlers.cjs");

const READS = [
  undefined,
  ({ block, handlerKey }) => block.timeMs(handlerKey),
  ({ block, handlerKey }) => block.partNow({ kind: "Block seal", id: "" }, handlerKey).json(),
  ({ data }) => state(Number(`0x${data.slice(66, 130)}`)),
];

exports.handleEvent = (event) => {
  const read = eventOf(chainId.slice("toy-".length), event.block.height, event.index, event.data);
  return handle(read, READS, event, createDynamicDatasource);
};
