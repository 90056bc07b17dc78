// Preloaded into the conformance suite, whose servers would listen on every interface.
import { Server } from "node:net";

const { listen } = Server.prototype;
Server.prototype.listen = function (port, ...rest) {
  if (port !== 0 || typeof rest[0] === "string") return listen.call(this, port, ...rest);
  // With a host, listen binds only later, and the suite reads the port at once.
  this._listen2("127.0.0.1", 0, 4, 511);
  if (rest[0]) this.once("listening", rest[0]);
  return this;
};
