//! The trigger that turns row changes into facts.

use std::num::NonZeroUsize;

use pgrx::itemptr::item_pointer_get_both;
use pgrx::pg_sys::{self, Oid};
use pgrx::{PgSqlErrorCode, PgTupleDesc, name_data_to_str, pg_extern};
use shiprel::fact::{Fact, ShapeId, Version};

use crate::cache::{Cache, cache};
use crate::codec::RowReader;
use crate::orders::{self, Order};
use crate::pg::error::raise;
use crate::trail::Tracer;
use crate::{compile, log};

cache!(static CAPTURES: Cache<Oid, Option<Capture>>);

struct Capture {
    shape: ShapeId,
    reader: RowReader,
    /// The numbers of the captured attributes that are arrays.
    arrays: Vec<NonZeroUsize>,
    tracer: Tracer,
}

#[pg_extern(sql = false)]
fn capture(fcinfo: pg_sys::FunctionCallInfo) {
    // SAFETY: Postgres calls a trigger with its data, and the relation and tuples in there are valid.
    unsafe {
        let trigger = pgrx::called_as_trigger(fcinfo).then(|| &*(*fcinfo).context.cast::<pg_sys::TriggerData>());
        let Some(trigger) = trigger.filter(|trigger| pgrx::trigger_fired_after(trigger.tg_event)) else {
            let message = "ship.capture() runs only as the trigger that ship.sync creates".to_owned();
            raise(PgSqlErrorCode::ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED, message, None);
        };
        let relation = &*trigger.tg_relation;
        let capture = CAPTURES.with(|all| all.get(relation.rd_id, || (Capture::of(relation), vec![relation.rd_id])));
        if let Some(capture) = &*capture
            && !orders::has(&Order::Import(capture.shape))
        {
            if log::has_moved(relation.rd_id, file_of(relation)) {
                log::record(&Fact::Reset(capture.shape));
            }
            capture.tracer.record(&capture.fact(trigger), trigger);
        }
    }
}

impl Capture {
    /// Matches columns by name, since a partition may have them in another order.
    fn of(relation: &pg_sys::RelationData) -> Option<Self> {
        let shape = compile::shape(relation.rd_id)?;
        // SAFETY: the relation is open.
        let description = unsafe { PgTupleDesc::from_pg_unchecked(relation.rd_att) };
        let positions = shape.columns.iter().map(|name| {
            let position = description.iter().position(|attribute| name_data_to_str(&attribute.attname) == name);
            position.unwrap_or_else(|| {
                let message = format!("synced column \"{name}\" does not exist");
                raise(PgSqlErrorCode::ERRCODE_UNDEFINED_COLUMN, message, Some("Run ship.sync for this table again."))
            })
        });
        let positions: Vec<_> = positions.collect();
        // SAFETY: a catalog lookup.
        let is_array = |attribute: &pg_sys::FormData_pg_attribute| unsafe { pg_sys::get_base_element_type(attribute.atttypid) } != Oid::INVALID;
        let arrays = positions.iter().filter(|position| description.get(**position).is_some_and(is_array));
        let arrays = arrays.filter_map(|position| NonZeroUsize::new(position + 1)).collect();
        let tracer = Tracer::new(relation.rd_id, &shape, &description, &positions);
        Some(Self { shape: shape.id, reader: RowReader::new(&description, positions.into_iter()), arrays, tracer })
    }

    /// A fact does not keep where an array's subscripts start, and a policy that is asked about the
    /// row may depend on that. Hardly any start elsewhere than at one.
    unsafe fn has_shifted_array(&self, tuple: pg_sys::HeapTuple, description: pg_sys::TupleDesc) -> bool {
        // SAFETY: these attributes are arrays, whose header is followed by their dimensions and then their bounds.
        let is_shifted = |datum: pg_sys::Datum| unsafe {
            let array = pg_sys::pg_detoast_datum(datum.cast_mut_ptr()).cast::<pg_sys::ArrayType>();
            let dimensions = (*array).ndim as usize;
            std::slice::from_raw_parts(array.add(1).cast::<i32>().add(dimensions), dimensions)
                .iter()
                .any(|bound| *bound != 1)
        };
        let value = |number: &NonZeroUsize| unsafe { pgrx::heap_getattr_raw(tuple, *number, description) };
        !tuple.is_null() && self.arrays.iter().filter_map(value).any(is_shifted)
    }

    unsafe fn fact(&self, trigger: &pg_sys::TriggerData) -> Fact {
        let Self { shape, ref reader, .. } = *self;
        // SAFETY: each tuple is null, or one of the trigger's relation.
        let is_shifted = |tuple| unsafe { self.has_shifted_array(tuple, (*trigger.tg_relation).rd_att) };
        if !pgrx::trigger_fired_for_row(trigger.tg_event)
            || [trigger.tg_trigtuple, trigger.tg_newtuple].into_iter().any(is_shifted)
        {
            return Fact::Reset(shape);
        }
        // SAFETY: a row trigger has a tuple of its relation, and an update has two.
        let take = |tuple: pg_sys::HeapTuple| unsafe {
            let relation = &*trigger.tg_relation;
            let (block, offset) = item_pointer_get_both((*tuple).t_self);
            (Version { file: relation.rd_id.into(), block, offset }, reader.deform(tuple, relation.rd_att))
        };
        let (version, tuple) = take(trigger.tg_trigtuple);
        match trigger.tg_event & pg_sys::TRIGGER_EVENT_OPMASK {
            pg_sys::TRIGGER_EVENT_INSERT => Fact::Insert { shape, made: version, row: reader.read(&tuple) },
            pg_sys::TRIGGER_EVENT_DELETE => Fact::Delete { shape, replaced: version, row: reader.read(&tuple) },
            _ => {
                let (made, new) = take(trigger.tg_newtuple);
                Fact::Update {
                    shape,
                    replaced: version,
                    made,
                    row: reader.read(&new),
                    before: reader.differences(&tuple, &new),
                }
            }
        }
    }
}

fn file_of(relation: &pg_sys::RelationData) -> Oid {
    #[cfg(feature = "pg15")]
    return relation.rd_node.relNode;
    #[cfg(not(feature = "pg15"))]
    return relation.rd_locator.relNumber;
}
