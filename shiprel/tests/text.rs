//! The vectors that the client's operational transformation answers too.

use serde::Deserialize;
use serde_json::{Value, json};
use shiprel::text::{Order, Shares, TextOp, TooLarge, Typing};

#[derive(Deserialize)]
struct Vectors {
    composed: Vec<[Value; 3]>,
    concurrent: Vec<Value>,
    continued: Vec<Value>,
}

fn vectors() -> Vectors {
    serde_json::from_str(include_str!("text.json")).unwrap()
}

fn op(json: &Value) -> TextOp {
    json.to_string().parse().unwrap()
}

fn spelled(op: &TextOp) -> Value {
    serde_json::from_str(&op.to_string()).unwrap()
}

#[test]
fn ops_compose() {
    for [first, second, both] in vectors().composed {
        assert_eq!(spelled(&op(&first).then(&op(&second)).unwrap()), both, "{first} then {second}");
    }
}

#[test]
fn concurrent_ops_move_past_each_other() {
    for vector in vectors().concurrent {
        let (earlier, later) = (op(&vector["earlier"]), op(&vector["later"]));
        assert_eq!(spelled(&earlier.past(&later, Order::Earlier).unwrap()), vector["earlierPast"], "{vector}");
        assert_eq!(spelled(&later.past(&earlier, Order::Later).unwrap()), vector["laterPast"], "{vector}");
    }
}

#[test]
fn an_insert_that_continues_a_run_stays_with_it() {
    for vector in vectors().continued {
        let typing = Typing { op: op(&vector["later"]), typed: op(&vector["typed"]) };
        let moved = typing.past(&op(&vector["earlier"])).unwrap();
        assert_eq!(spelled(&moved.op), vector["laterPast"], "{vector}");
        assert_eq!(spelled(&moved.typed), vector["typedPast"], "{vector}");
    }
}

#[test]
fn each_author_has_a_share_of_edits_that_took_turns() {
    let edits =
        [(0, json!(["red😀 "])), (1, json!([5, -4, 4, "s"])), (2, json!([3, -1, 6, "!"])), (0, json!([4, "oak ", -1]))];
    let shares = Shares::of(8, edits.iter().map(|(author, json)| (*author, op(json))));
    let texts = [0, 1, 2].map(|last| shares.text_up_to(last, "old door", "red oak oors!"));
    assert_eq!(texts, ["red old oak oor", "red oak oors", "red oak oors!"]);
}

#[test]
fn a_scrubbed_op_has_nothing_that_the_next_takes_away_and_leads_to_the_same() {
    for [first, second, both] in vectors().composed {
        let (scrubbed, _) = op(&first).scrubbed(&op(&second).losses().unwrap()).unwrap();
        assert_eq!(spelled(&scrubbed.then(&op(&second)).unwrap()), both, "{first} then {second}");
    }
    let earlier = op(&json!([2, ["pass😀", {"link": "a"}], -3, [2, {"link": "b", "bold": true}]]));
    let later = op(&json!([1, "new", -3, 3, [3, {"link": null}]]));
    let (scrubbed, rest) = earlier.scrubbed(&later.losses().unwrap()).unwrap();
    assert_eq!(spelled(&scrubbed), json!([2, "  ", ["ss😀", {"link": "a"}], -3, [2, {"bold": true}]]));
    assert_eq!(spelled(&rest), json!([1, -1, 3, [3, {"link": null}]]));
}

#[test]
fn a_document_is_made_up_of_its_pieces() {
    let document = op(&json!(["ab😀", ["cdefg", {"bold": true}]]));
    let pieces = document.pieces(4).unwrap();
    assert_eq!(
        pieces.iter().map(spelled).collect::<Value>(),
        json!([["ab😀", ["c", {"bold": true}]], [4, ["defg", {"bold": true}]]])
    );
    assert_eq!(TextOp::in_turn(pieces), Ok(document));
}

#[test]
fn small_ops_cannot_make_one_of_any_size() {
    let runs = op(&(0..20_000).flat_map(|_| [json!("a"), json!(["b", {"bold": true}])]).collect());
    let long = op(&json!([[40_000, {"link": "x".repeat(4096)}]]));
    assert_eq!(runs.then(&long), Err(TooLarge));
    assert_eq!(
        long.past(&op(&(0..20_000).flat_map(|_| [json!(1), json!("c")]).collect()), Order::Later),
        Err(TooLarge)
    );
    assert!(format!("[{}1]", "1,-1,".repeat(300_000)).parse::<TextOp>().unwrap_err().contains("over 64 MB"));
}
