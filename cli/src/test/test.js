// Runs beside a generated client. Its argument is a `Plan`.

import { suite } from "./runtime/sim/suite.js";
import * as schema from "./schema.js";
import { model } from "./sim-model.js";

const { text, violation } = await suite(schema, model, JSON.parse(process.argv[2]));
console.log(text);
process.exitCode = violation ? 3 : 0;
