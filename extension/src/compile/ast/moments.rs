//! Literals such as `'now'`, which Postgres turns into constants as it analyses them.

use pgrx::pg_sys;

use super::nodes::Const;
use super::text::Node;
use crate::pg::problem::{Outcome, unsupported};

pub const MOMENTS: [&str; 4] = ["now", "today", "tomorrow", "yesterday"];

/// Refuses a date or a time that `source` spells with one of those words. Nothing in the tree tells that it moves.
pub fn check(tree: &Node, source: &str) -> Outcome<()> {
    for constant in tree.descendants().into_iter().filter_map(Node::get::<Const>) {
        let literal = usize::try_from(constant.location()).ok().and_then(|at| literal(source.get(at..)?));
        let words = literal.into_iter().flat_map(|text| text.split(|letter: char| !letter.is_ascii_alphabetic()));
        if let Some(word) = words.map(str::to_lowercase).find(|word| MOMENTS.contains(&&**word))
            && is_time(constant.type_oid())
        {
            unsupported!("it has the time '{word}', which is fixed whenever Postgres happens to read the function";
                "Write now() or current_date.");
        }
    }
    Ok(())
}

/// The text between the quotes of the string at the start.
fn literal(source: &str) -> Option<&str> {
    let quoted = source.trim_start_matches(['E', 'e', 'U', 'u', '&']);
    let length = match quoted.strip_prefix('$') {
        Some(tag) => tag.find('$')? + 2,
        None => quoted.starts_with('\'').then_some(1)?,
    };
    let (quote, rest) = quoted.split_at(length);
    rest.split(quote).next()
}

/// Or an array, a range or a domain of one.
fn is_time(type_oid: pg_sys::Oid) -> bool {
    // SAFETY: catalog lookups, which give no type where there is none.
    let inner = unsafe {
        let base = Some(pg_sys::getBaseType(type_oid)).filter(|base| *base != type_oid);
        let others = [
            pg_sys::get_element_type(type_oid),
            pg_sys::get_range_subtype(type_oid),
            pg_sys::get_multirange_range(type_oid),
        ];
        base.into_iter().chain(others).find(|inner| *inner != pg_sys::Oid::INVALID)
    };
    let times = [pg_sys::DATEOID, pg_sys::TIMEOID, pg_sys::TIMETZOID, pg_sys::TIMESTAMPOID, pg_sys::TIMESTAMPTZOID];
    times.contains(&type_oid) || inner.is_some_and(is_time)
}
