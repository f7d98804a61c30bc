//! The trigger that turns row changes into facts, with their authors.

pub mod actions;
mod annotator;
pub mod author;
pub mod partitions;
#[cfg(feature = "pg18")]
mod virtual_columns;

use pgrx::itemptr::item_pointer_get_both;
use pgrx::pg_sys::{self, Oid};
use pgrx::{PgSqlErrorCode, PgTupleDesc, name_data_to_str, pg_extern};
use shiprel::log::fact::{Fact, Part, Seal, ShapeId, Version};

use self::actions::Action;
use self::annotator::Annotator;
use crate::catalog::shape::Shape;
use crate::catalog::subscriber;
use crate::log;
use crate::pg::cache::{Cache, cache};
use crate::pg::codec::row::{Deformed, RowReader};
use crate::pg::codec::size::Allowance;
use crate::pg::error::raise;

cache!(static CAPTURES: Cache<Oid, Option<Capture>>);

struct Capture {
    shape: ShapeId,
    reader: RowReader,
    /// The positions of the captured attributes that are arrays.
    arrays: Vec<usize>,
    #[cfg(feature = "pg18")]
    virtual_columns: Option<virtual_columns::VirtualColumns>,
    /// For a partition: the table that it belongs to.
    root: Option<Oid>,
    annotator: Annotator,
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
            && !Action::Import(capture.shape).is_deferred()
        {
            if log::has_moved(relation.rd_id, file_of(relation)) {
                log::record(&Fact::Reset(capture.shape));
            }
            if let Some(root) = capture.root {
                Action::CheckPartition { partition: relation.rd_id, root, shape: capture.shape }.defer();
            }
            capture.annotator.record(&capture.fact(trigger), trigger);
        }
    }
}

impl Capture {
    /// Matches columns by name, since a partition may have them in another order.
    fn of(relation: &pg_sys::RelationData) -> Option<Self> {
        let shape = Shape::of(relation.rd_id).filter(|_| !subscriber::is_applying_log())?;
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
        let arrays = arrays.copied().collect();
        let annotator = Annotator::new(relation.rd_id, &shape, &description, &positions);
        Some(Self {
            shape: shape.id,
            #[cfg(feature = "pg18")]
            virtual_columns: virtual_columns::VirtualColumns::among(relation, &positions),
            reader: RowReader::new(&description, positions.into_iter()),
            arrays,
            root: partitions::root_of(relation.rd_id),
            annotator,
        })
    }

    /// # Safety
    /// `tuple` must be one of `relation`, which this capture was made for.
    unsafe fn version(&self, tuple: pg_sys::HeapTuple, relation: &pg_sys::RelationData) -> (Version, Deformed) {
        let (block, offset) = item_pointer_get_both(unsafe { (*tuple).t_self });
        let values = unsafe { self.reader.deform(tuple, relation.rd_att) };
        #[cfg(feature = "pg18")]
        let values = self.virtual_columns.iter().fold(values, |values, columns| columns.computed(values));
        (Version { file: relation.rd_id.into(), block, offset }, values)
    }

    /// A fact does not keep where an array's subscripts start, and a policy that Postgres checks for the
    /// row may depend on that. Hardly any start elsewhere than at one.
    fn has_shifted_array(&self, tuple: &Deformed) -> bool {
        // SAFETY: these attributes are arrays, whose header is followed by their dimensions and then their bounds.
        let is_shifted = |position: &usize| unsafe {
            let header = size_of::<pg_sys::ArrayType>() + 2 * size_of::<i32>() * pg_sys::MAXDIM as usize;
            let array = pg_sys::pg_detoast_datum_slice(tuple.values[*position].cast_mut_ptr(), 0, header as i32);
            let array = array.cast::<pg_sys::ArrayType>();
            let dimensions = (*array).ndim as usize;
            std::slice::from_raw_parts(array.add(1).cast::<i32>().add(dimensions), dimensions)
                .iter()
                .any(|bound| *bound != 1)
        };
        self.arrays.iter().filter(|position| !tuple.nulls[**position]).any(is_shifted)
    }

    /// A cell that cannot be read, as one past the limit on a row, is logged as a value that was not kept.
    unsafe fn fact(&self, trigger: &pg_sys::TriggerData) -> Fact {
        let Self { shape, ref reader, .. } = *self;
        if !pgrx::trigger_fired_for_row(trigger.tg_event) {
            return Fact::Reset(shape);
        }
        // SAFETY: a row trigger has a tuple of its relation, and an update has two.
        let take = |tuple: pg_sys::HeapTuple| unsafe { self.version(tuple, &*trigger.tg_relation) };
        let (old, new) = match trigger.tg_event & pg_sys::TRIGGER_EVENT_OPMASK {
            pg_sys::TRIGGER_EVENT_INSERT => (None, Some(take(trigger.tg_trigtuple))),
            pg_sys::TRIGGER_EVENT_DELETE => (Some(take(trigger.tg_trigtuple)), None),
            _ => (Some(take(trigger.tg_trigtuple)), Some(take(trigger.tg_newtuple))),
        };
        let (_, latest) = new.as_ref().or(old.as_ref()).expect("it has one or both");
        let (mut omitted, mut omitted_before) = (Vec::new(), Vec::new());
        let row = reader.read_partly(latest, &mut omitted);
        if !omitted.is_empty()
            && let Some((_, new)) = &new
        {
            self.check_growth(old.as_ref().map(|(_, old)| old), new);
        }
        if old.iter().chain(&new).any(|(_, tuple)| self.has_shifted_array(tuple)) {
            return Fact::Reset(shape);
        }
        let fact = match (old, new) {
            (Some((replaced, old)), Some((made, new))) => {
                let before = reader.differences(&old, &new, &mut omitted_before);
                Fact::Update { shape, replaced, made, row, before }
            }
            (_, Some((made, _))) => Fact::Insert { shape, made, row },
            (Some((replaced, _)), _) => Fact::Delete { shape, replaced, row },
            (None, None) => unreachable!("it has one or both"),
        };
        let parts = [Part::Row(omitted), Part::Before(omitted_before)].into_iter();
        let unkept = |part| Seal { part, keys: Vec::new(), bytes: Vec::new() };
        Fact::from_parts(fact, parts.filter(|part| !part.cells().is_empty()).map(unkept).collect())
    }

    /// Refuses a mutation that takes a row past the limit. Plain SQL may store what it could before the table synced.
    fn check_growth(&self, old: Option<&Deformed>, new: &Deformed) {
        let check = |tuple| self.reader.read(tuple, &mut { Allowance::ROW }).err();
        if author::is_writing()
            && let Some(large) = check(new)
            && old.and_then(check).is_none()
        {
            large.raise();
        }
    }
}

fn file_of(relation: &pg_sys::RelationData) -> Oid {
    #[cfg(feature = "pg15")]
    return relation.rd_node.relNode;
    #[cfg(not(feature = "pg15"))]
    return relation.rd_locator.relNumber;
}
