//! Two ops on one document, with a line break between. They converge, whichever is applied first.

use shiprel::text::{Order, Part, TextOp};

use crate::target::{Target, texts};

pub const TARGET: Target = Target { name: "text_ops", check, seeds };

const DOCUMENT: &str = "The quick 😀 fox jumps över the lazy dog, twice.";

fn seeds() -> Vec<Vec<u8>> {
    texts(&[concat!(r#"[2,"é😀",-3,[4,{"bold":null}],["x",{"link":"a"}]]"#, "\n", r#"[1,"😀",-1,[9,{"bold":true}]]"#)])
}

fn check(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let (earlier, later) = text.split_once('\n').unwrap_or((&text, "[]"));
    let (Ok(earlier), Ok(later)) = (earlier.parse::<TextOp>(), later.parse::<TextOp>()) else { return false };
    let one_way = earlier.then(&later.past(&earlier, Order::Later).unwrap()).unwrap();
    let other_way = later.then(&earlier.past(&later, Order::Earlier).unwrap()).unwrap();
    assert_eq!(one_way.length_after(1 << 50), other_way.length_after(1 << 50));

    let (document, length) = (TextOp::of([Part::insert(DOCUMENT)]).unwrap(), DOCUMENT.chars().count());
    if earlier.length_after(length).and(later.length_after(length)).is_some() {
        let merged = document.then(&one_way).unwrap();
        assert_eq!(merged, document.then(&other_way).unwrap());
        let (scrubbed, _) = document.scrubbed(&one_way.losses().unwrap()).unwrap();
        assert_eq!(merged, scrubbed.then(&one_way).unwrap());
        assert_eq!(Some(merged.text().chars().count()), one_way.length_after(length));
        for op in [earlier, later, merged] {
            assert_eq!(TextOp::stored(&op.to_string()), Ok(op));
        }
    }
    true
}
