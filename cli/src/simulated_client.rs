//! What a generated client gains with `--sim`. Its `index.js` imports none of it.

use ship_client::File;
use shiprel::format;
use shiprel::model::Model;

const HEADER: &str = "// Written by `ship generate --sim`, for tests in Node.\n";

const ENTRY: &str = r#"import { simulator } from "./runtime/sim/simulator.js";
import * as schema from "./schema.js";
import { model } from "./sim-model.js";

export const SyncSim = simulator(schema, model);
"#;

const TYPES: &str = r#"import type { Database } from "./index.js";
import type { Simulator } from "./runtime/sim/api.js";

export type * from "./runtime/sim/api.js";

export const SyncSim: Simulator<Database>;
"#;

pub fn simulated_client(model: &Model, parts: &ship_client::Options) -> anyhow::Result<Vec<File>> {
    let encoded = format!("export const model = \"{}\";\n", const_hex::encode(format::encode(model)));
    let own = [("sim.js", ENTRY), ("sim.d.ts", TYPES), ("sim-model.js", &encoded)];
    let own = own.into_iter().map(|(path, code)| File { path: path.into(), contents: format!("{HEADER}{code}") });
    let mut files = ship_client::generate(&model.manifest, parts)?;
    files.extend(own.chain(ship_client::runtime("sim")));
    ship_client::add_imports(&mut files);
    Ok(files)
}

/// Reads the text in `sim-model.js`.
pub fn read_model(text: &str) -> anyhow::Result<Model> {
    Ok(format::decode(&const_hex::decode(text)?)?)
}
