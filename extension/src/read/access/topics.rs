//! Tells an index where the caller's rows are. Postgres tests a policy row by row, so a query that names no indexed
//! value of its own would read the rows of every tenant.

use pgrx::pg_sys::Oid;
use shiprel::Value;
use shiprel::expr::Anchor;
use shiprel::protocol::rpc::Identity;

use super::binder::{Binder, Caller};
use super::binding::Inputs;
use super::selector::PreparedSelector;
use super::sets::Lister;
use crate::catalog::table::Table;
use crate::compile::access::lookup::{array_type, in_arrays};
use crate::pg::statement::Argument;
use crate::request::arguments::Signature;

/// The columns of one table by which an index finds its rows.
pub struct Topics(Vec<String>);

impl Topics {
    pub fn of(table: &Table) -> Self {
        let leading = table.leading_columns().into_iter();
        Self(leading.filter(|name| table.syncs(name) && array_type(table.named(name)).is_some()).collect())
    }

    /// A condition that every row of the selector meets if the caller may read it, with the arguments that it takes
    /// after the query's own. There is none if the query needs none, or if the caller's access gives none.
    pub fn condition(
        &self,
        (table, selector): (&Table, &PreparedSelector),
        identity: &Identity,
        (signature, datums): (&Signature, &[Argument]),
    ) -> Option<(String, Vec<(Oid, Value)>)> {
        let shape = &selector.plan.shape;
        let cells: Vec<_> = self.0.iter().map(|name| shape.cell(name)).collect();
        let wanted = Inputs::of(&signature.values(datums)).bind(&selector.plan.predicate, shape);
        wanted.anchors_in(&cells).is_none().then_some(())?;
        let caller = &mut Caller { identity, lister: Lister::default(), is_link_matched: true };
        let anchors = Binder::new(caller, signature, datums).selection(selector).filter.anchors_in(&cells)?;
        // A policy may compare an integer with a `numeric`, which an array of integers would refuse.
        anchors.iter().all(|(_, value): &Anchor| !matches!(value, Value::Numeric(_))).then_some(())?;
        let (mut columns, mut arrays) = (Vec::new(), Vec::new());
        for anchors in Vec::from_iter(anchors).chunk_by(|(left, _), (right, _)| left == right) {
            let column = table.named(&shape.columns[anchors[0].0]);
            arrays.push((array_type(column)?, Value::Array(anchors.iter().map(|(_, value)| value.clone()).collect())));
            columns.push(column);
        }
        Some((if columns.is_empty() { "false".to_owned() } else { in_arrays(&columns, datums.len() + 1) }, arrays))
    }
}
