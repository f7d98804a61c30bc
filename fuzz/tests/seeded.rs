//! The quick form of the fuzzer: each target on damaged copies of its seeds.

use fastrand::Rng;
use ship_fuzz::{TARGETS, Target};

const ROUNDS: usize = 10_000;

fn damaged(good: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = good.to_vec();
    for _ in 0..random.usize(1..4) {
        let (at, other) = (random.usize(..bytes.len()), random.usize(..good.len()));
        match random.u8(..4) {
            0 => bytes[at] = random.u8(..),
            1 => bytes[at] = good[other],
            2 => drop(bytes.splice(at..=at, good[other..].iter().copied().take(random.usize(1..12)))),
            _ => drop(bytes.splice(at..at, [0xff; 9].into_iter().take(random.usize(1..10)))),
        }
    }
    bytes
}

#[test]
fn damaged_input_is_taken_or_refused_and_never_panics() {
    let mut random = Rng::with_seed(1);
    for Target { name, check, seeds } in TARGETS {
        for good in seeds() {
            assert!(check(&good), "{name} refuses {}", good.escape_ascii());
            let is_taken = |bytes: &Vec<u8>| {
                std::panic::catch_unwind(|| check(bytes))
                    .unwrap_or_else(|_| panic!("{name} fails on {}", bytes.escape_ascii()))
            };
            let taken = (0..ROUNDS).map(|_| damaged(&good, &mut random)).filter(is_taken).count();
            assert!((1..ROUNDS).contains(&taken), "{name} takes {taken} copies of {}", good.escape_ascii());
        }
    }
}
