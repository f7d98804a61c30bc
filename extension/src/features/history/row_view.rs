//! What one reader may see of one row's past.
//!
//! The reader must be able to read the row now, and then sees each version that their row security would admit now.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::{self, Oid};
use serde_json::json;
use serde_json::value::RawValue;
use shiprel::access::{Access, clock_in, uses};
use shiprel::expr::Filter;
use shiprel::history::{Image, Position};
use shiprel::log::mark::RowId;
use shiprel::value::json;
use shiprel::{Expr, Value};

use super::log_rows::{Times, resets};
use super::plan::{Plan, name_of};
use super::request::{has_no_history, invalid};
use crate::features::log_search::table::LoggedTable;
use crate::pg::catch::in_subtransaction;
use crate::pg::codec::datum::Codec;
use crate::pg::error::raise;
use crate::pg::oid::lock_definition;
use crate::pg::session::{as_table_owner, is_bound_by_policies};
use crate::pg::statement::own_statement;
use crate::read::access::clock;
use crate::read::access::sets::Lister;
use crate::request::arguments::Input;
use crate::write::prepared::refuse_unprotected;

pub struct RowView {
    plan: Rc<Plan>,
    pub logged: Rc<LoggedTable>,
    /// Row security binds the reader.
    pub is_bound: bool,
    /// Nothing, if the reader may not read its history.
    pub row: Option<RowId>,
    pub current: Option<Image>,
    /// The log has every change from this time on.
    pub since: i64,
    /// What the reader may see of the values of the row's properties.
    pub values: Option<Box<Self>>,
    /// Whether the reader's row security admits a row with these cells in its topic.
    verdicts: RefCell<BTreeMap<Vec<Value>, bool>>,
    lister: RefCell<Lister>,
    last_reset: OnceCell<Position>,
}

impl RowView {
    pub fn open(relation: Oid, key: &RawValue, is_client: bool) -> Self {
        lock_definition(relation);
        let view = Self::of_table(relation, relation);
        let Self { plan, logged, is_bound, .. } = &view;
        if is_client && !is_bound {
            refuse_unprotected(&logged.table.name);
        }
        let key = plan.key.parse(&key_object(key, &logged.table.key));
        let is_allowed = plan.allowed.read(&key) == [[Value::Bool(true)]];
        let stored = || as_table_owner(logged.table.owner.0, || plan.stored.read(&key)).pop();
        let current = is_allowed.then(stored).flatten().map(|cells| Image::new(&logged.layout, cells));
        let gone = || (!is_bound).then(|| RowId::new(logged.layout.table.id, &plan.key.values(&key)));
        let row = current.as_ref().map(Image::id).or_else(gone);
        let values = plan.values.filter(|values| !is_client || is_bound_by_policies(*values));
        let values = values.map(|values| Box::new(Self::of_table(values, relation)));
        Self { row, current, values, ..view }
    }

    /// It is of no row in particular, and judges each version by itself. `declared` is the table that has history.
    fn of_table(relation: Oid, declared: Oid) -> Self {
        let [Value::TimestampTz(since)] = select_since(declared, relation).concat()[..] else {
            has_no_history(&name_of(declared))
        };
        let plan = Plan::of(relation);
        let (logged, is_bound) = (plan.logged.clone(), plan.access.is_some());
        let (verdicts, lister, last_reset) = Default::default();
        Self { plan, logged, is_bound, row: None, current: None, since, values: None, verdicts, lister, last_reset }
    }

    pub fn times(&self) -> Times {
        self.since..=i64::MAX
    }

    /// Those that sync.
    pub fn columns(&self) -> &[String] {
        self.logged.table.synced.as_deref().unwrap_or_default()
    }

    /// The synced column that a person means by `name`.
    pub fn column(&self, name: &str) -> &str {
        let unquoted =
            name.strip_prefix('"').and_then(|name| name.strip_suffix('"')).map(|name| name.replace("\"\"", "\""));
        let spellings = [name.to_owned(), unquoted.unwrap_or_else(|| name.to_ascii_lowercase())];
        spellings.iter().find_map(|name| self.columns().iter().find(|column| *column == name)).unwrap_or_else(|| {
            let message = format!("table \"{}\" has no synced column {name:?}", self.logged.table.name);
            raise(PgSqlErrorCode::ERRCODE_UNDEFINED_COLUMN, message, None)
        })
    }

    /// Whether the reader may select the column, and it synced when this version was written.
    pub fn shows(&self, image: &Image, column: &str) -> bool {
        self.plan.selectable.iter().any(|name| name == column)
            && image.layout.cell(column).is_some_and(|cell| cell < image.layout.synced)
    }

    /// Whether the reader's row security admits this version.
    pub fn admits(&self, image: &Image, position: Position) -> bool {
        let Some((access, topic)) = &self.plan.access else { return true };
        if topic.iter().any(|column| image.is_purged(column)) {
            return false;
        }
        if self.current.as_ref().is_some_and(|current| topic.iter().all(|column| image.agrees(current, column))) {
            return true;
        }
        let cells = topic.iter().map(|column| self.retyped(image.get(column)?, column, position));
        let Some(cells) = cells.collect::<Option<Vec<_>>>() else { return false };
        *self.verdicts.borrow_mut().entry(cells).or_insert_with_key(|cells| self.decide(access, topic, cells))
    }

    fn decide(&self, access: &Access, topic: &[String], cells: &[Value]) -> bool {
        let cell = |column: &str| topic.iter().position(|name| name == column).expect("the rule reads only its topic");
        // A set may be as large as a tenant, so it is listed only if these cells cannot be looked up in it.
        let members = |set| {
            let (mut lister, sets) = (self.lister.borrow_mut(), &self.plan.sets);
            let columns = uses(&access.rule).into_iter().filter(|(used, _)| *used == set).map(|(_, column)| column);
            let tested: Option<BTreeSet<_>> = columns.map(|column| Some(cells[cell(column?)].clone())).collect();
            match tested.filter(|tested| !tested.contains(&Value::Null)).and_then(|it| lister.among(sets, set, &it)) {
                Some(found) => found.members.iter().cloned().collect(),
                None => lister.whole(sets, set, &[]).iter().cloned().collect(),
            }
        };
        let filter = Filter::bind(&access.rule, &mut |input| match input {
            Expr::Column(column) => Expr::Cell(cell(column)),
            Expr::Set(set) => Expr::Const(Value::Array(members(*set))),
            _ if let Some(clock) = clock_in(input) => Expr::Const(clock::value(clock)),
            check => check.clone(),
        });
        let mut answer = |check: usize| {
            let read = access.postgres_checks[check].test.columns.iter().map(|(column, _)| &cells[cell(column)]);
            Some(self.plan.postgres_checks[check].holds(&json::array_text(read)))
        };
        filter.decide(cells, &mut answer) == Some(true)
    }

    /// As JSON: the `state` of one cell, and its `value` if it has one. No image stands for a hidden one.
    pub fn value(&self, image: Option<&Image>, column: &str, position: Position) -> serde_json::Value {
        match image.filter(|image| self.shows(image, column)) {
            None => json!({ "state": "redacted" }),
            Some(image) if image.is_purged(column) => json!({ "state": "purged" }),
            Some(image) => match image.get(column).and_then(|value| self.retyped(value, column, position)) {
                Some(value) => json!({ "state": "value", "value": json::json(&value) }),
                None => json!({ "state": "expired" }),
            },
        }
    }

    /// An old value in the type that its column has now, if it fits. A change of type is a reset.
    fn retyped(&self, value: &Value, column: &str, position: Position) -> Option<Value> {
        let latest = || resets(&self.logged, &(Position::MIN..Position::MAX), &self.times(), 1).pop();
        if position > *self.last_reset.get_or_init(|| latest().map_or(Position::MIN, |(position, _)| position)) {
            return Some(value.clone());
        }
        // SAFETY: a catalog lookup, and then a datum from that type's input function.
        let base = unsafe { pg_sys::getBaseType(self.logged.table.named(column).type_oid.0) };
        let read =
            |json: &str| in_subtransaction(|| unsafe { Codec::of(base).read(Input::of_cell(base).cell(json)) }).ok();
        let json = json::json(value).to_string();
        read(&json).or_else(|| read(&json!(json).to_string()))
    }
}

/// SQL passes a key as text: a JSON object by column name, or the bare value of a key of one column.
fn key_object(key: &RawValue, columns: &[String]) -> String {
    let Ok(text) = serde_json::from_str::<String>(key.get()) else { return key.get().to_owned() };
    match (serde_json::from_str::<BTreeMap<String, &RawValue>>(&text), columns) {
        (Ok(object), [column]) if !object.contains_key(column) => json!({ column: text }).to_string(),
        (Ok(_), _) => text,
        (Err(_), [column]) => json!({ column: text }).to_string(),
        (Err(_), _) => invalid(&format!("the key must be a JSON object with ({})", columns.join(", "))),
    }
}

own_statement!(fn select_since(declared: Oid, logged: Oid) -> read = "
    SELECT GREATEST(since, ship.kept_since($2)) FROM ship.historied
    WHERE relation::pg_catalog.oid OPERATOR(pg_catalog.=) $1");
