//! Runs the target that `FUZZ_TARGET` names under libFuzzer, after writing its seeds into `FUZZ_CORPUS`.
#![no_main]

use std::sync::LazyLock;

use ship_fuzz::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET is set");
    TARGETS.into_iter().find(|target| target.name == name).expect("FUZZ_TARGET names a file of fuzz/src")
});

fn write_seeds() {
    let corpus = std::env::var("FUZZ_CORPUS").expect("FUZZ_CORPUS is set");
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        std::fs::write(format!("{corpus}/seed-{number}"), seed).expect("FUZZ_CORPUS is a folder");
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |bytes: &[u8]| {
    (TARGET.check)(bytes);
});
