use shiprel::Manifest;
use shiprel::manifest::{Kind, PatchField};

use crate::error::{Error, Problem};

/// A thin client stores nothing, so it can take no accepted write.
pub fn check(manifest: &Manifest) -> Result<(), Error> {
    if let Some(mutation) = manifest.mutations.iter().find(|mutation| mutation.kind == Kind::Accepted) {
        return Err(Problem::NotThin("declare it with kind => 'request'").within(&mutation.name));
    }
    let mut patches = manifest.tables.iter().filter_map(|table| table.patch.as_ref());
    let is_accepted = |field: &PatchField| field.set == Kind::Accepted || field.inc == Some(Kind::Accepted);
    match patches.find(|patch| patch.fields.iter().any(is_accepted)) {
        Some(patch) => Err(Problem::NotThin("replace the writable columns with a mutation").within(&patch.name)),
        None => Ok(()),
    }
}
