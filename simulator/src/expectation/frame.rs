//! What one tab must show at one moment. It comes from the rows at a commit, and never from the fanout's engine.

use std::collections::HashMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use shiprel::Row;
use shiprel::log::fact::Refusal;
use shiprel::manifest::Projection;
use shiprel::model::cells;
use shiprel::protocol::messages::QueryRequest;
use shiprel::protocol::rpc;

use super::rows::{Expected, Held, Overlay, Verdict, expect};
use crate::database::call::{Call, Inputs};
use crate::database::change::{Action, Change};
use crate::database::declared::Output;
use crate::database::query::{Bound, Scope};
use crate::database::state::State;
use crate::database::totals;
use crate::values::parse::Json;
use crate::values::{clock, spelling};

/// What a tab knows at one moment.
#[derive(Deserialize)]
pub struct Frame<'a> {
    user: String,
    pub commit: usize,
    /// Its scopes that have rows, as its stream would ask for them.
    #[serde(borrow)]
    held: Vec<QueryRequest<'a>>,
    /// Each with the time of its call in milliseconds since 1970, whether it is a request, and whether it has failed.
    writes: Vec<(Call<'a>, i64, bool, bool)>,
    shown: Vec<Call<'a>>,
}

#[derive(Default)]
pub struct Expectations {
    /// The number of each row that an expectation has named, by its JSON.
    spelled: HashMap<String, usize>,
    /// Those that the client has yet to be told.
    new: Vec<String>,
}

/// What one query must show. Each row is given by its number.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum Due<'m> {
    /// Its own rows, and those of each step.
    Scopes { scopes: Vec<DueScope<'m>>, is_refreshed: bool },
    /// Rows that have no key, with no regard to writes. After the `limit` come those that may be spare.
    Values { rows: Vec<usize>, limit: Option<usize>, is_scalar: bool, is_written: bool },
    /// A total is out of range, so the query fails.
    Nothing,
}

#[derive(Serialize)]
struct DueScope<'m> {
    table: String,
    limit: Option<usize>,
    verdicts: Vec<(usize, Verdict, Decided<'m>)>,
}

type Decided<'m> = Option<(usize, Vec<&'m String>)>;

/// What a frame is judged by.
struct Situation<'a, 'm> {
    state: &'a State<'m>,
    user: &'a str,
    overlays: Vec<Overlay>,
    /// By relation, the rows of all the tab's scopes.
    held: HashMap<usize, Held>,
}

impl Expectations {
    /// The rows that have not been named before, what each query must show, and whether a write inserts a key that is taken.
    pub fn of(&mut self, state: &State, Frame { user, held, writes, shown, .. }: &Frame) -> Result<String, Refusal> {
        let mut situation = Situation { state, user, overlays: Vec::new(), held: HashMap::new() };
        for (call, ms, is_request, has_failed) in writes {
            let write = call.write(&state.model.manifest, Json::Quoted)?;
            let inputs = Inputs { args: &write.args, items: &[], user: Some(user), now: clock::micros(*ms) };
            let changes = Change::all(state.model, &write.ops, inputs)?;
            situation.overlays.push(Overlay { is_request: *is_request, has_failed: *has_failed, changes });
        }
        held.iter().for_each(|request| situation.hold(request));
        let queries = shown.iter().map(|call| Bound::new(state.model, *call, user)).collect::<Result<Vec<_>, _>>()?;
        let due: Vec<_> = queries.iter().map(|query| self.due(&situation, query)).collect();
        let (new, due) = (std::mem::take(&mut self.new), serde_json::to_string(&due).expect("it has only plain data"));
        let is_taken = |it: &Change| {
            matches!(it.action, Action::Insert { instead: None, .. }) && state.find(it.relation, &it.key).is_some()
        };
        let has_taken_key = situation.overlays.iter().any(|it| !it.has_failed && it.changes.iter().any(is_taken));
        Ok(format!("[[{}],{due},{has_taken_key}]", new.join(",")))
    }

    fn due<'m>(&mut self, situation: &Situation<'_, 'm>, query: &Bound) -> Due<'m> {
        let (state, user) = (situation.state, situation.user);
        let (names, rows, is_scalar): (Vec<_>, Vec<Row>, _) = match query.output {
            Output::Columns(Projection { fields, is_scalar, .. }) => {
                let (scope, relation) = (&query.scopes[0], state.relation(query.scopes[0].relation));
                let columns: Vec<_> = fields.iter().filter_map(|(_, column)| relation.position(column)).collect();
                let rows = scope.unlimited_rows(state, user);
                let rows = rows.iter().map(|row| cells(row, &columns).cloned().collect());
                (fields.iter().map(|(name, _)| name).collect(), rows.collect(), *is_scalar)
            }
            Output::Totals(aggregate) => {
                let Some(groups) = totals::groups(state, user, query, aggregate) else { return Due::Nothing };
                (
                    aggregate.totals[..aggregate.shown].iter().map(|(field, _)| &field.name).collect(),
                    groups,
                    aggregate.is_scalar,
                )
            }
            Output::Refreshed(_) if query.scopes.is_empty() => {
                return Due::Values { rows: Vec::new(), limit: None, is_scalar: false, is_written: false };
            }
            Output::Rows | Output::Refreshed(_) => {
                let scopes = query.scopes.iter().map(|scope| self.due_scope(situation, scope)).collect();
                return Due::Scopes { scopes, is_refreshed: matches!(query.output, Output::Refreshed(_)) };
            }
        };
        let rows = rows.iter().map(|row| self.number(spelling::object(names.iter().copied().zip(row)))).collect();
        let (scope, mut changes) = (&query.scopes[0], situation.overlays.iter().flat_map(|overlay| &overlay.changes));
        let is_written =
            changes.any(|change| change.relation == scope.relation || scope.is_related_to(change.relation));
        Due::Values { rows, limit: scope.limit, is_scalar, is_written }
    }

    fn due_scope<'m>(&mut self, situation: &Situation<'_, 'm>, scope: &Scope) -> DueScope<'m> {
        let Situation { state, overlays, held, .. } = situation;
        let (relation, none) = (state.relation(scope.relation), Held::default());
        let all =
            expect(state.model, scope, &situation.rows(scope), held.get(&scope.relation).unwrap_or(&none), overlays);
        let verdicts = all.into_iter().map(|Expected { row, verdict, decided }| {
            let names = |columns: Vec<usize>| columns.into_iter().map(|at| &relation.columns[at].name).collect();
            let number = self.number(spelling::row(relation, &row, &relation.synced));
            (number, verdict, decided.map(|(write, columns)| (write, names(columns))))
        });
        DueScope { table: relation.name.to_string(), limit: scope.limit, verdicts: verdicts.collect() }
    }

    fn number(&mut self, text: String) -> usize {
        let count = self.spelled.len();
        *self.spelled.entry(text).or_insert_with_key(|text| {
            self.new.push(text.clone());
            count
        })
    }
}

impl Situation<'_, '_> {
    fn hold(&mut self, QueryRequest { name, args, include, .. }: &QueryRequest) {
        let call = rpc::Call { name: name.clone(), args: args.map_or("{}", |args| args.get()).to_owned() };
        let Ok(query) = Bound::named(self.state.model, &call, self.user) else { return };
        let Ok(scope) = query.at(include.as_deref()) else { return };
        let Held { surely, perhaps } = self.rows(scope);
        let held = self.held.entry(scope.relation).or_default();
        match query.output {
            Output::Totals(_) => return,
            Output::Columns(_) | Output::Refreshed(_) => held.perhaps.extend(surely),
            Output::Rows => held.surely.extend(surely),
        }
        held.perhaps.extend(perhaps);
    }

    fn rows(&self, scope: &Scope) -> Held {
        let surely = scope.rows(self.state, self.user);
        let mut perhaps = scope.unlimited_rows(self.state, self.user);
        perhaps.retain(|row| !surely.iter().any(|other| Rc::ptr_eq(row, other)));
        Held { surely, perhaps }
    }
}
