//! Virtual generated columns, which a tuple holds as null and Postgres computes as they are read.

use pgrx::pg_sys::{self, Datum};
use pgrx::{PgMemoryContexts, PgTupleDesc};

use crate::pg::catch::in_subtransaction;
use crate::pg::codec::row::Deformed;

/// The expressions of some of one relation's columns.
pub struct VirtualColumns {
    /// Its memory holds the rest.
    executor: *mut pg_sys::EState,
    context: *mut pg_sys::ExprContext,
    columns: Vec<(usize, *mut pg_sys::ExprState)>,
}

impl VirtualColumns {
    /// Nothing, if none of the attributes at `positions` is virtual.
    pub fn among(relation: &pg_sys::RelationData, positions: &[usize]) -> Option<Self> {
        // SAFETY: the relation is open. All that is made here lives in the executor's memory, and points at nothing
        // else.
        unsafe {
            let description = PgTupleDesc::from_pg_unchecked(relation.rd_att);
            let is_virtual = |position: &usize| {
                description
                    .get(*position)
                    .is_some_and(|it| it.attgenerated as u8 == pg_sys::ATTRIBUTE_GENERATED_VIRTUAL)
            };
            let positions: Vec<_> = positions.iter().copied().filter(is_virtual).collect();
            positions.first()?;
            let executor = PgMemoryContexts::CacheMemoryContext.switch_to(|_| pg_sys::CreateExecutorState());
            let mut all = Self { executor, context: pg_sys::CreateExprContext(executor), columns: Vec::new() };
            PgMemoryContexts::For((*executor).es_query_cxt).switch_to(|_| {
                // A copy without constraints has no virtual columns, so expressions read its attributes as they are.
                let plain = pg_sys::CreateTupleDescCopy(relation.rd_att);
                (*all.context).ecxt_scantuple = pg_sys::MakeSingleTupleTableSlot(plain, &pg_sys::TTSOpsVirtual);
                for position in positions {
                    let relation = std::ptr::from_ref(relation).cast_mut();
                    let expression = pg_sys::build_generation_expression(relation, position as i32 + 1);
                    all.columns.push((position, pg_sys::ExecPrepareExpr(expression.cast(), executor)));
                }
            });
            Some(all)
        }
    }

    /// Fills them in, in the current memory context. Postgres stores a row that an expression fails on, so the write
    /// goes on.
    pub fn computed(&self, mut tuple: Deformed) -> Deformed {
        // SAFETY: the slot has the tuple's attributes, and is emptied before those go.
        unsafe {
            let slot = (*self.context).ecxt_scantuple;
            pg_sys::ExecClearTuple(slot);
            (*slot).tts_values.copy_from(tuple.values.as_ptr(), tuple.values.len());
            (*slot).tts_isnull.copy_from(tuple.nulls.as_ptr(), tuple.nulls.len());
            pg_sys::ExecStoreVirtualTuple(slot);
            for &(position, expression) in &self.columns {
                let evaluate = || -> (Datum, bool) {
                    let mut is_null = false;
                    (pg_sys::ExecEvalExpr(expression, self.context, &mut is_null), is_null)
                };
                match in_subtransaction(evaluate) {
                    Ok(value) => (tuple.values[position], tuple.nulls[position]) = value,
                    Err(failure) if shiprel::log::fact::is_transient(&failure.sqlstate) => failure.caught.rethrow(),
                    Err(_) => tuple.failed.push(position),
                }
            }
            pg_sys::ExecClearTuple(slot);
        }
        tuple
    }
}

impl Drop for VirtualColumns {
    fn drop(&mut self) {
        // SAFETY: it is ours, and an evaluation would be borrowing `self`.
        unsafe { pg_sys::FreeExecutorState(self.executor) };
    }
}
