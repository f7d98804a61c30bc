//! The trigger that turns row changes into facts.

use pgrx::itemptr::item_pointer_get_both;
use pgrx::pg_sys::{self, Oid};
use pgrx::{PgSqlErrorCode, PgTupleDesc, name_data_to_str, pg_extern};
use shiprel::fact::{Fact, ShapeId, Version};

use crate::cache::{Cache, cache};
use crate::codec::RowReader;
use crate::pg::error::raise;
use crate::{compile, log};

cache!(static CAPTURES: Cache<Oid, Option<Capture>>);

struct Capture {
    shape: ShapeId,
    reader: RowReader,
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
        if let Some(capture) = &*capture {
            if log::has_moved(relation.rd_id, file_of(relation)) {
                log::record(&Fact::Reset(capture.shape));
            }
            log::record(&capture.fact(trigger));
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
        Some(Self { shape: shape.id, reader: RowReader::new(&description, positions) })
    }

    unsafe fn fact(&self, trigger: &pg_sys::TriggerData) -> Fact {
        let Self { shape, ref reader } = *self;
        if !pgrx::trigger_fired_for_row(trigger.tg_event) {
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
