//! An SQL function as a mutation: its ops, and the strongest kind that they prove.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::{self, CmdType, Oid};
use shiprel::Expr;
use shiprel::invariant::Nature;
use shiprel::kind::Proof;
use shiprel::manifest::{self, Kind, Op, Param};

use super::analyzer::query_sql;
use super::catalog::Catalog;
use super::fit::fit;
use super::invariants::{self, domain_checks};
use super::ops::Write;
use super::problem::{Outcome, Problem, unsupported};
use super::signature::{Declaration, Signature};
use crate::plan::{Parameter, Step};

pub struct Proved {
    pub proof: Proof,
    name: String,
    declared: Option<Kind>,
    signature: Signature,
    writes: Vec<Write>,
}

impl Proved {
    /// Works out what is provable, whatever was declared.
    pub fn of(catalog: &Catalog, declaration: &Declaration) -> Outcome<Self> {
        Self::compile(catalog, declaration)
            .map_err(|problem| problem.within(format!("function \"{}\" cannot be a mutation", declaration.name)))
    }

    /// Fails if the declared kind is stronger than the proof.
    pub fn verified(self) -> Outcome<Self> {
        if self.declared.is_none_or(|kind| kind >= self.proof.kind()) {
            return Ok(self);
        }
        let message = format!("mutation \"{}\" cannot be accepted", self.name);
        Err(Problem::new(PgSqlErrorCode::ERRCODE_INVALID_FUNCTION_DEFINITION, message)
            .detail(self.proof.reasons.join("\n"))
            .hint("Declare it with kind => 'request'."))
    }

    /// The tables that it writes.
    pub fn targets(&self) -> Vec<Oid> {
        self.writes.iter().map(|write| write.table.oid.0).collect()
    }

    pub fn into_manifest(self) -> manifest::Mutation {
        let provable_kind = self.proof.kind();
        manifest::Mutation {
            name: self.name,
            params: self.signature.params,
            kind: self.declared.unwrap_or(self.proof.kind()),
            ops: self.writes.into_iter().flat_map(|write| write.ops).collect(),
            checks: self.proof.checks,
            queues_offline: true,
            returns: None,
            provable_kind,
            reasons: self.proof.reasons,
            purges: false,
        }
    }

    pub fn into_steps(self) -> (Vec<Parameter>, Vec<Step>) {
        let steps = self.signature.statements.iter().zip(&self.writes).map(|(statement, write)| Step {
            sql: query_sql(statement),
            must_match: (!statement.is("commandType", CmdType::CMD_INSERT)).then(|| write.table.name.clone()),
        });
        (self.signature.parameters, steps.collect())
    }

    fn compile(catalog: &Catalog, declaration: &Declaration) -> Outcome<Self> {
        let mut signature = Signature::of(catalog, declaration)?;
        if signature.function.result.0 != pg_sys::VOIDOID || signature.function.returns_set {
            unsupported!("it returns a result, which the client cannot predict"; "Make it RETURNS void.");
        }
        if signature.statements.is_empty() {
            unsupported!("its body is empty");
        }
        let writes = signature.statements.iter().map(|statement| Write::of(catalog, statement));
        let mut writes = writes.collect::<Outcome<Vec<_>>>()?;

        let mut proof = Proof::default();
        fit(catalog, &mut writes, &mut signature.params, &mut proof);
        let tables = writes.iter().map(|write| {
            invariants::of(catalog, &write.table, write.ops.iter().any(|op| matches!(op, Op::Delete { .. })))
        });
        let tables = tables.collect::<Outcome<Vec<_>>>()?;
        let ops = writes.iter().zip(&tables).flat_map(|(write, table)| write.ops.iter().map(move |op| (op, table)));
        proof.judge(&signature.params, &ops.collect::<Vec<_>>());
        for (position, (param, parameter)) in signature.params.iter().zip(&signature.parameters).enumerate() {
            check_domain(catalog, position, param, parameter.type_oid, &mut proof)?;
        }
        Ok(Self {
            proof,
            name: declaration.name.clone(),
            declared: declaration
                .option::<String>("kind")
                .map(|kind| if kind == "accepted" { Kind::Accepted } else { Kind::Request }),
            signature,
            writes,
        })
    }
}

/// An argument must pass its own domain, wherever it goes from there.
fn check_domain(catalog: &Catalog, position: usize, param: &Param, type_oid: Oid, proof: &mut Proof) -> Outcome<()> {
    for (name, nature) in domain_checks(catalog, type_oid, &Expr::Param(position))? {
        match nature {
            Nature::Check { holds: Some(holds), .. } if !holds.contains(|part| *part == Expr::Now) => {
                proof.require(&name, holds);
            }
            _ => proof.object(format!("Argument \"{}\" can violate check constraint \"{name}\".", param.name)),
        }
    }
    Ok(())
}
