// The backend that Zero asks about queries and hands mutations to. It checks no access, which favours Zero.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { mustGetMutator, mustGetQuery } from "@rocicorp/zero";
import { handleMutateRequest, handleQueryRequest } from "@rocicorp/zero/server";
import { zeroNodePg } from "@rocicorp/zero/server/adapters/pg";
import pg from "pg";
import { mutators, queries, schema } from "./app.mjs";

const dbProvider = zeroNodePg(schema, new pg.Pool({ connectionString: process.argv[2], max: 16 }));
const read = (name, args) => mustGetQuery(queries, name).fn({ args });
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
      ? handleQueryRequest({ ...given, schema, handler: read })
      : handleMutateRequest({ ...given, dbProvider, handler: write });
  response.setHeader("content-type", "application/json").end(JSON.stringify(await answer));
});
server.listen(0, "127.0.0.1", () => console.log(`listening on http://127.0.0.1:${server.address().port}`));
