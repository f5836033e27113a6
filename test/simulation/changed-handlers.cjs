// The next version of the handlers: it passes over some events, which changes every result after them.
const { eventOf, handleEvent } = require("./handlers.cjs");

exports.isHandled = ({ operation, argument }) => operation === 6 || argument % 3 !== 0;

exports.handleEvent = (log) =>
  exports.isHandled(eventOf(chainId, log.blockNumber, log.logIndex, log.data)) ? handleEvent(log) : undefined;
