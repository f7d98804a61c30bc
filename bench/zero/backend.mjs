// The backend that Zero asks about queries and hands mutations to. It takes a token for its user's name, which favours Zero.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { mustGetMutator, mustGetQuery } from "@rocicorp/zero";
import { handleMutateRequest, handleQueryRequest } from "@rocicorp/zero/server";
import { zeroNodePg } from "@rocicorp/zero/server/adapters/pg";
import pg from "pg";

const [app, connectionString] = process.argv.slice(2);
const { mutators, queries, schema } = await import(`./${app}`);
const dbProvider = zeroNodePg(schema, new pg.Pool({ connectionString, max: 16 }));
const read = (user) => (name, args) => mustGetQuery(queries, name).fn({ args, ctx: { user } });
const write = (transact) => transact((tx, name, args) => mustGetMutator(mutators, name).fn({ tx, args }));

const server = createServer(async (request, response) => {
  const { pathname, searchParams: query } = new URL(request.url, "http://localhost");
  const given = {
    query,
    body: await json(request),
    userID: request.headers.authorization.split(" ")[1],
    logLevel: "warn",
  };
  const answer =
    pathname === "/query"
      ? handleQueryRequest({ ...given, schema, handler: read(given.userID) })
      : handleMutateRequest({ ...given, dbProvider, handler: write });
  response.setHeader("content-type", "application/json").end(JSON.stringify(await answer));
});
server.listen(0, "127.0.0.1", () => console.log(`listening on http://127.0.0.1:${server.address().port}`));
