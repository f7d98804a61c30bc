//! The vectors that the client's operational transformation answers too.

use serde::Deserialize;
use serde_json::Value;
use shiprel::text::{Order, TextOp};

#[derive(Deserialize)]
struct Vectors {
    composed: Vec<[Value; 3]>,
    concurrent: Vec<Value>,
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
        assert_eq!(spelled(&op(&first).then(&op(&second))), both, "{first} then {second}");
    }
}

#[test]
fn concurrent_ops_move_past_each_other() {
    for vector in vectors().concurrent {
        let (earlier, later) = (op(&vector["earlier"]), op(&vector["later"]));
        assert_eq!(spelled(&earlier.past(&later, Order::Earlier)), vector["earlierPast"], "{vector}");
        assert_eq!(spelled(&later.past(&earlier, Order::Later)), vector["laterPast"], "{vector}");
    }
}
