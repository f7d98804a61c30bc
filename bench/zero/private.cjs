// Zero listens on every interface, and has no setting for that. Each of its processes loads this first.
const { prototype } = require("node:net").Server;

prototype.listen = new Proxy(prototype.listen, {
  apply: (listen, server, [where, ...rest]) =>
    listen.call(server, where?.port === undefined ? where : { ...where, host: "127.0.0.1" }, ...rest),
});
