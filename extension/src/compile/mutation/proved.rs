//! A declared mutation: the kind that it has, and whether that is what was declared.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use shiprel::manifest::contract::Contract;
use shiprel::manifest::{self, Kind, Undo};

use super::plan::{Body, PATCH_PREFIX, Terms};
use super::prediction::Prediction;
use super::undo::policy;
use crate::catalog::Catalog;
use crate::catalog::declaration::Declaration;
use crate::compile::function::call::Callable;
use crate::compile::function::parameter::Parameter;
use crate::hooks;
use crate::pg::problem::{Outcome, Problem};

pub struct Proved {
    name: String,
    declared: Option<Kind>,
    /// For a mutation with no declared kind: the one that it had when it was last checked.
    pub previous: Option<Kind>,
    queues_offline: Option<bool>,
    purges: bool,
    supports: Vec<String>,
    undo: Undo,
    /// Its ops, or why the client cannot know them.
    prediction: Outcome<Prediction>,
    /// Present if it is a `server` mutation.
    callable: Option<Callable>,
}

impl Proved {
    /// Works out what is provable, whatever was declared.
    pub fn of(catalog: &Catalog, declaration: &Declaration) -> Outcome<Self> {
        let name = declaration.name.clone();
        let kind = |option| declaration.option::<String>(option).and_then(|kind| Kind::named(&kind));
        let declared = kind("kind");
        let refuse = |problem: Problem| Err(problem.within(format!("function \"{name}\" cannot be a mutation")));
        if name.starts_with(PATCH_PREFIX) {
            let message = format!("names that begin with \"{PATCH_PREFIX}\" belong to derived updates");
            return refuse(Problem::new(PgSqlErrorCode::ERRCODE_RESERVED_NAME, message));
        }
        if hooks::builtin_write(&name).is_some() {
            return refuse(Problem::new(PgSqlErrorCode::ERRCODE_RESERVED_NAME, "that name belongs to Ship Sync"));
        }
        let prediction = match Prediction::of(catalog, declaration) {
            _ if declared != Some(Kind::Server) && catalog.function(declaration.function.0).is_definer => {
                return refuse(
                    invalid("it is SECURITY DEFINER, so row security does not bind its callers".to_owned()).hint(
                        "Remove that clause. If the function checks access itself, declare it with kind => 'server'.",
                    ),
                );
            }
            Err(mistake) if declared != Some(Kind::Server) && !mistake.is_unsupported() => return refuse(mistake),
            prediction => prediction,
        };
        let is_server = declared.map_or(prediction.is_err(), |kind| kind == Kind::Server);
        let writes = prediction.as_ref().map_or(&[][..], |prediction| &prediction.writes);
        Ok(Self {
            undo: policy(catalog, declaration, writes)?,
            callable: is_server.then(|| Callable::of(catalog, declaration)).transpose()?,
            name,
            declared,
            previous: kind("proved"),
            queues_offline: declaration.option("queues_offline"),
            purges: declaration.option("purges") == Some(true),
            supports: declaration.option("supports_queued").unwrap_or_default(),
            prediction,
        })
    }

    pub fn kind(&self) -> Kind {
        self.declared.unwrap_or(self.provable_kind())
    }

    pub fn provable_kind(&self) -> Kind {
        self.prediction.as_ref().map_or(Kind::Server, |prediction| prediction.proof.kind())
    }

    /// Why no stronger kind is provable.
    pub fn reasons(&self) -> Vec<String> {
        match &self.prediction {
            Ok(prediction) => prediction.proof.reasons.clone(),
            Err(problem) => vec![problem.sentences()],
        }
    }

    /// `message`, with the reasons for the provable kind and whatever would remove them.
    pub fn explain(&self, code: PgSqlErrorCode, message: String) -> Problem {
        let problem = Problem::new(code, message);
        match &self.prediction {
            Ok(prediction) => problem.with_proof(&prediction.proof),
            Err(cause) => problem.detail(cause.sentences()).with_hint_of(cause),
        }
    }

    /// Fails if the declaration promises more than the proof.
    pub fn verified(self) -> Outcome<Self> {
        let (name, provable) = (&self.name, self.provable_kind());
        let message = match self.declared {
            Some(Kind::Accepted) if provable > Kind::Accepted => format!("mutation \"{name}\" cannot be accepted"),
            Some(Kind::Request) if provable > Kind::Request => format!("mutation \"{name}\" cannot be a request"),
            // Clients call a `server` mutation in another way, and fewer of our checks apply to it.
            None if provable == Kind::Server && self.previous.is_some_and(|kind| kind < Kind::Server) => {
                format!("mutation \"{name}\" can no longer be predicted")
            }
            _ if self.kind() == Kind::Server && self.queues_offline == Some(true) => {
                return Err(invalid(format!("mutation \"{name}\" cannot queue offline"))
                    .detail("It is a server mutation, and offline can only restrict what a kind allows.")
                    .hint("Leave offline out."));
            }
            _ => return Ok(self),
        };
        let problem = self.explain(PgSqlErrorCode::ERRCODE_INVALID_FUNCTION_DEFINITION, message);
        let declare = if problem.has_hint() { "Or declare" } else { "Declare" };
        Err(problem.also_hint(&format!("{declare} it with kind => '{}'.", provable.name())))
    }

    /// The tables that its ops write.
    pub fn targets(&self) -> Vec<Oid> {
        let predicted = self.prediction.iter().filter(|_| self.callable.is_none());
        predicted.flat_map(|prediction| &prediction.writes).map(|write| write.table.oid.0).collect()
    }

    pub fn inserts_into(&self, table: Oid) -> bool {
        let predicted = self.prediction.iter().filter(|_| self.callable.is_none());
        let mut writes = predicted.flat_map(|prediction| &prediction.writes).filter(|write| write.table.oid.0 == table);
        writes.any(|write| matches!(write.ops.first(), Some(manifest::Op::Insert { on_conflict: None, .. })))
    }

    /// It must have been verified.
    pub fn manifest(&self) -> manifest::Mutation {
        let (params, ops, checks) = match (&self.callable, &self.prediction) {
            (Some(callable), _) => (&callable.params, Vec::new(), Vec::new()),
            (None, Ok(Prediction { signature, writes, proof })) => {
                (&signature.params, writes.iter().flat_map(|write| write.ops.clone()).collect(), proof.checks.clone())
            }
            (None, Err(_)) => unreachable!("a verified mutation is predicted or called"),
        };
        manifest::Mutation {
            name: self.name.clone(),
            params: params.clone(),
            kind: self.kind(),
            ops,
            checks,
            queues_offline: self.kind() != Kind::Server && self.queues_offline != Some(false),
            returns: self.callable.as_ref().map(|callable| callable.returns.clone()),
            provable_kind: self.provable_kind(),
            reasons: self.reasons(),
            is_accepted_when_rooted: self.declared.is_none()
                && self.prediction.as_ref().is_ok_and(|prediction| prediction.proof.is_accepted_when_rooted()),
            purges: self.purges,
            supports: self.supports.clone(),
            undo: self.undo.clone(),
        }
    }

    /// It must have been verified.
    pub fn terms(&self) -> Terms {
        let manifest = self.manifest();
        let contract = Contract::of_mutation(&manifest).hash_without_kind;
        Terms {
            undo: self.undo.clone(),
            kind: self.kind(),
            has_accepted_calls: manifest.is_accepted_when_rooted,
            contract,
            supports: self.supports.clone(),
        }
    }

    /// It must have been verified.
    pub fn into_plan(self, catalog: &Catalog) -> (Vec<Parameter>, Body) {
        match (self.callable, self.prediction) {
            (Some(callable), _) => {
                let json = callable.json_sql();
                (callable.parameters, Body::Call { rows: callable.sql, json, search_path: callable.search_path })
            }
            (None, Ok(prediction)) => {
                let steps = prediction.steps(catalog);
                (prediction.signature.parameters, Body::Steps(steps))
            }
            (None, Err(_)) => unreachable!("a verified mutation is predicted or called"),
        }
    }
}

fn invalid(message: String) -> Problem {
    Problem::new(PgSqlErrorCode::ERRCODE_INVALID_FUNCTION_DEFINITION, message)
}
