//! Grants and reruns of the stand-in for a `refresh` query.

use std::sync::Arc;

use sha2::{Digest, Sha256};
use shiprel::access::{self, Delivery, Dependency, Grant, Readable, Refresh, SetName};
use shiprel::expr::Filter;
use shiprel::log::fact::Refusal;
use shiprel::manifest::Refreshed;
use shiprel::model::cells;
use shiprel::protocol::rerun::{Reran, Rerun};
use shiprel::protocol::rpc::Call;
use shiprel::value::json::array_text;
use shiprel::view::Selection;
use shiprel::{Expr, Row, Value, format};

use super::condition::Condition;
use super::declared::Output;
use super::layout::{grant, layout};
use super::query::{Bound, Scope};
use super::shape::TOPICS_SHAPE;
use super::snapshot::Snapshot;

impl Snapshot<'_> {
    /// `ship.rerun`.
    pub fn rerun(&self, Rerun { identity, call, includes, .. }: &Rerun) -> Result<Reran, Refusal> {
        let (state, user) = (&self.state, &identity.user);
        let query = Bound::named(state.model, call, user)?;
        let Output::Refreshed(refreshed) = query.output else { unreachable!("it was granted as one") };
        let rows_of = |scope: &Scope, has_id: bool| {
            let relation = state.relation(scope.relation);
            let id = |row: &Row| has_id.then(|| Value::Text(array_text(cells(row, &relation.key)).into()));
            scope
                .rows(state, user)
                .iter()
                .map(|row| cells(row, &relation.synced).cloned().chain(id(row)).collect())
                .collect()
        };
        Ok(Reran {
            rows: query.scopes.first().map(|scope| rows_of(scope, true)).unwrap_or_default(),
            included: includes
                .iter()
                .map(|path| Ok(rows_of(query.at(Some(path))?, false)))
                .collect::<Result<_, Refusal>>()?,
            grant: self.grant_refresh(user, call, &query, refreshed, None)?,
            lasts_ms: None,
        })
    }

    pub(super) fn grant_refresh(
        &self,
        user: &str,
        call: &Call,
        query: &Bound,
        refreshed: &Refreshed,
        include: Option<&str>,
    ) -> Result<Grant, Refusal> {
        let conditions = query.scopes.iter().map(|scope| Condition::of_selection(&self.state, user, scope, SetName(0)));
        let conditions: Vec<_> = conditions.collect();
        let selections: Vec<_> = conditions.iter().map(Condition::selection).collect();
        let private = selections.iter().any(Selection::has_checks).then(|| (user, self.revoked(user)));
        let related = selections.iter().flat_map(Selection::relations).map(|relation| &relation.rows);
        let read = |rows: &Selection| Dependency {
            shape: rows.shape,
            cells: None,
            guard: rows.filter.loosened(),
            yields: None,
        };
        let refresh = Refresh {
            sharing: Sha256::digest(format::encode(&(call, &selections, private))).into(),
            reads: selections.iter().chain(related).map(read).map(Arc::new).collect(),
            access: Vec::from_iter(
                selections
                    .iter()
                    .map(|rows| Readable { wanted: Filter::bind(&Expr::TRUE, &mut Expr::clone), rows: rows.clone() }),
            ),
            every_ms: None,
        };
        let scope = match include {
            Some(_) => layout(self.state.model, query, query.at(include)?),
            None => result_layout(refreshed),
        };
        let dependencies = conditions.iter().flat_map(Condition::dependencies).collect();
        Ok(grant(scope, dependencies, Delivery::Refresh(Arc::new(refresh))))
    }

    /// What the user's Postgres checks turn on.
    fn revoked(&self, user: &str) -> Vec<(usize, &Row)> {
        self.state.revoked.iter().filter(|it| it.user == user).map(|it| (it.relation, &it.values)).collect()
    }
}

fn result_layout(Refreshed { fields, .. }: &Refreshed) -> access::Scope {
    let names = fields.iter().map(|field| field.name.as_str()).chain(["$id", "$rank"]);
    access::Scope {
        // No change is routed by it.
        shape: TOPICS_SHAPE,
        filter: Filter::NONE,
        columns: names.map(str::to_owned).collect(),
        cells: None,
        key: vec![fields.len()],
        postgres_checks: None,
        presentation: access::Presentation::default(),
    }
}
