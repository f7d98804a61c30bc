//! Which cells of each shape are personal, and how to tell whether a subject still has a row.

use std::rc::Rc;

use pgrx::pg_sys::{self, Oid};
use rustc_hash::FxHashMap;
use shiprel::Value;
use shiprel::log::fact::ShapeId;

use crate::pg::cache::{Cache, cache};
use crate::pg::oid::Id;
use crate::pg::select::select;
use crate::pg::session::{as_restricted_owner, is_serializable, with_latest_snapshot, with_settings};
use crate::pg::statement::{Statement, arguments};

cache!(static RULES: Cache<(), Rules>);

#[derive(Default)]
pub struct Rules {
    by_shape: FxHashMap<ShapeId, Vec<Rule>>,
    /// By the id in `ship.subjects`.
    pub columns: FxHashMap<i32, SubjectColumn>,
}

#[derive(serde::Deserialize)]
pub struct Rule {
    pub subjects: i32,
    /// Absent if the shape did not capture the subject.
    pub subject: Option<u16>,
    pub cells: Vec<u16>,
}

pub struct SubjectColumn {
    pub relation: Oid,
    owner: Oid,
    absent: Statement,
}

impl Rules {
    pub fn current() -> Rc<Self> {
        RULES.with(|all| all.get((), Self::read))
    }

    pub fn of(&self, shape: ShapeId) -> &[Rule] {
        self.by_shape.get(&shape).map_or(&[], Vec::as_slice)
    }

    fn read() -> (Self, Vec<Oid>) {
        let mut rules = Self::default();
        let columns: Vec<(i32, Id, Id, String)> = select!(
            "SELECT json_build_array(id, class.oid, relowner, format(
               'SELECT name FROM unnest($1) given (name) WHERE NOT EXISTS (SELECT FROM %s found WHERE found.%I%s)',
               relation, subject, CASE kind WHEN 'N' THEN ' = ship.subject_number(''N'', given.name)'
                 WHEN 'U' THEN ' = ship.subject_uuid(''U'', given.name)' ELSE '::text = given.name' END))
             FROM ship.subject_columns JOIN pg_class class ON class.oid = relation"
        );
        if columns.is_empty() {
            return (rules, Vec::new());
        }
        for (id, Id(relation), Id(owner), sql) in columns {
            let absent = Statement::new(&sql, vec![pg_sys::TEXTARRAYOID]);
            rules.columns.insert(id, SubjectColumn { relation, owner, absent });
        }
        // The shapes of a table that was once unsynced know it only by name.
        let found: Vec<(ShapeId, Rule)> = select!(
            "SELECT json_build_array(shapes.id, json_build_object('subjects', subjects.id,
               'subject', array_position(present, subject) - 1,
               'cells', ARRAY(SELECT cell - 1 FROM generate_subscripts(present, 1) cell WHERE present[cell] = ANY (subjects.columns))))
             FROM ship.subjects, LATERAL (
               SELECT id, present FROM ship.shapes WHERE shapes.relation = subjects.relation
               UNION ALL
               SELECT id, present FROM ship.shapes WHERE shapes.relation IS NULL AND table_name = subjects.relation::text
             ) shapes"
        );
        found.into_iter().for_each(|(shape, rule)| rules.by_shape.entry(shape).or_default().push(rule));
        let relations = rules.columns.values().map(|column| column.relation).collect();
        (rules, relations)
    }
}

impl SubjectColumn {
    /// Those of `names` that no row has now.
    pub fn absent(&self, names: Vec<String>) -> Vec<String> {
        // A plan for any list would look at the whole table for one name, or probe it for each of thousands.
        // Under `SERIALIZABLE`, reading even a small table whole would conflict with all its writers.
        let whole_reads = if is_serializable() { c"off" } else { c"on" };
        let settings = [
            (c"search_path", c"pg_catalog, pg_temp"),
            (c"plan_cache_mode", c"force_custom_plan"),
            (c"enable_seqscan", whole_reads),
            (c"enable_hashjoin", whole_reads),
            (c"enable_mergejoin", whole_reads),
            (c"enable_material", whole_reads),
            (c"jit", c"off"),
        ];
        let query = || with_settings(&settings, || with_latest_snapshot(|| self.absent.read(arguments![names])));
        let name = |value| if let Value::Text(name) = value { Some(name.into_string()) } else { None };
        as_restricted_owner(self.owner, query).concat().into_iter().filter_map(name).collect()
    }
}
