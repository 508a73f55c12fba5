// A bundle for a browser or an edge runtime gets this module in place of index.ts, and so none of Node's.

function needsNode(): never {
  throw new Error('run() and the format "websocket" need Node; serve agent.fetch instead');
}

export { needsNode as listen, needsNode as onStopSignal, needsNode as stayConnected };
