// All that needs Node is behind this module, which only `run` and the format "websocket" load.

export { listen } from "./server.js";
export { stayConnected } from "./socket.js";

const STOP_SIGNALS = ["SIGTERM", "SIGINT"] as const;

/** Calls `stop` at the first signal, and lets a second one end the process. It gives the function that undoes this. */
export function onStopSignal(stop: () => void): () => void {
  const restore = (): void => STOP_SIGNALS.forEach((name) => process.off(name, onSignal));
  const onSignal = (): void => {
    restore();
    stop();
  };
  STOP_SIGNALS.forEach((name) => process.on(name, onSignal));
  return restore;
}
