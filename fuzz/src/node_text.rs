//! Postgres's text for an analysed tree. What is read is written back to Postgres, and must mean the same.

#[path = "../../extension/src/compile/ast/text.rs"]
mod text;

use self::text::Field;
use crate::target::{Target, texts};

pub const TARGET: Target = Target { name: "node_text", check, seeds };

fn seeds() -> Vec<Vec<u8>> {
    texts(&[
        "{OPEXPR :opno 96 :opretset false :args ({VAR :varno 1 :varattno 2 :varnullingrels (b) :location 7} \
         {CONST :consttype 23 :constisnull false :constvalue 4 [ 1 0 0 0 0 0 0 0 ]}) :location -1}",
        r#"(({QUERY :cteList <> :rtable ({RANGETBLENTRY :eref {ALIAS :aliasname :odd\ \{name :colnames ("id" "a\ b" "")}})}))"#,
    ])
}

fn check(bytes: &[u8]) -> bool {
    let Ok(field) = Field::parse(&String::from_utf8_lossy(bytes)) else { return false };
    assert_eq!(Field::parse(&field.to_string()), Ok(field));
    true
}
