//! What a returning client sends back: a cursor, a stream's name, a participant, and the hashes of its rows.

use std::fmt::Display;

use ship_fanout::parsers::{Cursor, ParticipantId, StreamName, Visibility};
use shiprel::protocol::digest::{Digest, RowHash};

use crate::target::{Target, texts};

pub const TARGET: Target = Target { name: "cursors", check, seeds };

fn seeds() -> Vec<Vec<u8>> {
    texts(&[
        "16b3748-30a1c9e5f2b7d",
        "2a-9f2c41d07be35a6688f1c0de2b4a7731",
        &"0123456789abcdef".repeat(2),
        "10:13:10,12",
    ])
}

fn check(bytes: &[u8]) -> bool {
    let text = &*String::from_utf8_lossy(bytes);
    let time = Cursor::parse(text).map(Cursor::timestamp);
    let digest = text.parse::<Digest>().map(|held| {
        let row = RowHash::new(bytes, bytes);
        let mut changed = held.clone();
        changed.add(row);
        assert!(changed.differences(&held).iter().filter(|differs| **differs).count() <= 1);
        changed.remove(row);
        assert!(!changed.differences(&held).contains(&true));
    });
    let snapshot = text.parse::<Visibility>().map(|snapshot| assert!(!snapshot.sees(snapshot.xmax)));
    let names =
        [round_trip(text, Cursor::parse), round_trip(text, StreamName::parse), round_trip(text, ParticipantId::parse)];
    names.contains(&true) || time.is_some() || digest.is_ok() || snapshot.is_ok()
}

fn round_trip<T: Display>(text: &str, parse: fn(&str) -> Option<T>) -> bool {
    let respell = |text: &str| parse(text).map(|value| value.to_string());
    respell(text).inspect(|spelled| assert_eq!(respell(spelled).as_ref(), Some(spelled))).is_some()
}
