//! The statements that open a table's history to one role.

use std::rc::Rc;

use pgrx::pg_sys::{self, Oid};
use shiprel::access::Access;

use super::guard;
use super::request::has_no_history;
use crate::catalog::Catalog;
use crate::catalog::pattern::{Kind, Pattern};
use crate::catalog::table::Table;
use crate::compile::access;
use crate::compile::function::parameter::{Omitted, Parameter};
use crate::features::log_search::table::LoggedTable;
use crate::features::patterns::parts::table_beside;
use crate::pg::cache::{Cache, cache};
use crate::pg::oid::lock_definition;
use crate::pg::problem::or_raise;
use crate::pg::select::{holds, select};
use crate::pg::session::{current_role, is_bound_by_policies};
use crate::pg::statement::Statement;
use crate::read::access::postgres_check::Test;
use crate::read::access::sets::Sets;
use crate::request::arguments::Signature;

cache!(static PLANS: Cache<(Oid, Oid), Plan>);

pub struct Plan {
    pub logged: Rc<LoggedTable>,
    pub key: Signature,
    /// Selects whether the role may read the history of the row with a key. It runs as that role.
    pub allowed: Statement,
    /// Selects that row's cells.
    pub stored: Statement,
    pub selectable: Vec<String>,
    /// The role's row security and the columns that it reads, if that binds the role.
    pub access: Option<(Access, Vec<String>)>,
    pub sets: Sets,
    pub postgres_checks: Vec<Test>,
    /// The table with the values of its properties, if it has those.
    pub values: Option<Oid>,
}

impl Plan {
    /// For the current role. Raises an error if the table does not sync.
    pub fn of(relation: Oid) -> Rc<Self> {
        lock_definition(relation);
        PLANS.with(|all| all.get((relation, current_role()), || Self::compile(relation)))
    }

    fn compile(relation: Oid) -> (Self, Vec<Oid>) {
        let catalog = Catalog::default();
        let logged = LoggedTable::of(relation).unwrap_or_else(|| has_no_history(&name_of(relation)));
        let table = catalog.table(relation);
        let access =
            is_bound_by_policies(relation).then(|| or_raise(access::compile(&catalog, &table, current_role())));
        let allow = access.as_ref().and_then(|_| or_raise(guard::allow_sql(&catalog, &table)));

        // SAFETY: a catalog lookup.
        let type_of = |name: &String| unsafe { pg_sys::getBaseType(table.named(name).type_oid.0) };
        let parameter =
            |name: &String| Parameter { name: name.clone(), type_oid: type_of(name), omitted: Omitted::Refused };
        let key = Signature::new(&format!("the key of {}", table.name), table.key.iter().map(parameter).collect());
        let parts = logged.keys.primary.iter().zip(1..);
        let address: Vec<_> = parts
            .map(|(part, number)| format!("own.{} {} ${number}", table.named(&part.name).sql, part.equals))
            .collect();
        let select = |list: &str| {
            Statement::new(
                &format!("SELECT {list} FROM {} own WHERE {}", table.sql, address.join(" AND ")),
                key.types(),
            )
        };
        let selectable = select!(
            "SELECT to_json(name) FROM unnest($3) name WHERE has_column_privilege($1, $2, name, 'SELECT')",
            current_role(),
            relation,
            table.synced.clone()
        );
        let plan = Self {
            allowed: select(allow.as_deref().unwrap_or("true")),
            stored: select(&logged.list("", logged.layout.columns.iter().flatten())),
            selectable,
            sets: Sets::new(access.as_ref().map_or(&[], |access| &access.sets), &key),
            postgres_checks: access
                .iter()
                .flat_map(|access| &access.postgres_checks)
                .map(|check| Test::new(&check.test))
                .collect(),
            access: access.map(|access| {
                let topic = access.topic().into_iter().map(str::to_owned).collect();
                (access, topic)
            }),
            values: values_of(&catalog, &table),
            key,
            logged,
        };
        (plan, catalog.relations())
    }
}

/// The table with the values of a table's properties, if the current role may read that.
fn values_of(catalog: &Catalog, table: &Table) -> Option<Oid> {
    let pattern = Pattern::of_kind(table.oid.0, Kind::Properties).next()?;
    let values = table_beside(table, &pattern.bag(table).part("values"))?;
    catalog.depend_on(values);
    holds(select!("SELECT to_json(true) WHERE has_any_column_privilege($1, $2, 'SELECT')", current_role(), values))
        .then_some(values)
}

pub fn name_of(relation: Oid) -> String {
    let name: Vec<String> = select!("SELECT to_json(relname) FROM pg_class WHERE oid = $1", relation);
    name.concat()
}
