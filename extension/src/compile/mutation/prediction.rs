//! An SQL function as ops, and the strongest kind that they prove.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::{self, CmdType, Oid};
use shiprel::Expr;
use shiprel::kinds::Proof;
use shiprel::kinds::invariant::Nature;
use shiprel::manifest::{Op, Param};

use super::fit::fit;
use super::invariants::{self, domain_checks};
use super::ops::{Write, target};
use super::plan::Step;
use super::steps;
use crate::catalog::Catalog;
use crate::catalog::declaration::Declaration;
use crate::catalog::table::Table;
use crate::compile::ast::Query;
use crate::compile::ast::analyzer::query_sql;
use crate::compile::expr::scalar::{Scalars, hidden_parameter};
use crate::compile::function::signature::Signature;
use crate::pg::problem::{Outcome, Problem, unsupported};

pub struct Prediction {
    pub signature: Signature,
    pub writes: Vec<Write>,
    pub proof: Proof,
}

impl Prediction {
    /// An unsupported function is one that only the server can run. Any other problem is a mistake.
    pub fn of(catalog: &Catalog, declaration: &Declaration) -> Outcome<Self> {
        let mut signature = Signature::of(catalog, declaration)?;
        for statement in &signature.statements {
            if let Some(table) = target(catalog, statement) {
                check_mistakes(catalog, &table, statement, &signature.params, declaration)?;
            }
        }
        if signature.function.result.0 != pg_sys::VOIDOID || signature.function.returns_set {
            unsupported!("it returns a result, which the client cannot predict"; "Make it RETURNS void.");
        }
        if signature.statements.is_empty() {
            unsupported!("its body is empty");
        }
        let writes = signature.statements.iter().map(|statement| Write::of(catalog, statement));
        let mut writes = writes.collect::<Outcome<Vec<_>>>()?;
        let proof = prove(catalog, &mut writes, &mut signature)?;
        Ok(Self { signature, writes, proof })
    }

    pub fn steps(&self, catalog: &Catalog) -> Vec<Step> {
        steps::of(catalog, self.signature.statements.iter().map(query_sql).zip(&self.writes))
    }
}

/// What is wrong whatever the kind, and so must not be hidden by falling back to `server`.
fn check_mistakes(
    catalog: &Catalog,
    table: &Table,
    statement: &Query,
    params: &[Param],
    declaration: &Declaration,
) -> Outcome<()> {
    table.synced_columns().map_err(|problem| problem.also_hint("Or declare the mutation with kind => 'server'."))?;
    let scalars = Scalars::over(catalog, table, 1);
    let mut problems = statement.conditions().into_iter().filter_map(|condition| scalars.translate(condition).err());
    if let Some(problem) = problems.find(|problem| !problem.is_unsupported()) {
        return Err(problem);
    }
    if statement.command() == CmdType::CMD_UPDATE {
        for entry in statement.target_list().into_iter().filter(|entry| !entry.is_junk()) {
            if let Ok(Expr::Column(name)) = scalars.translate(entry.value().without_domain())
                && table.named(&name).number == entry.number()
                && params.iter().any(|param| param.name == name)
            {
                return Err(hidden_parameter(&name, "set to"));
            }
        }
    }
    if statement.command() == CmdType::CMD_DELETE && declaration.option("purges") != Some(true) {
        let (loss, hint) = match &table.soft_delete {
            Some(column) => ("past its trash", format!("Set column \"{column}\" instead, or declare")),
            None if table.has_pii => ("and shreds their personal data", "Declare".to_owned()),
            None => return Ok(()),
        };
        let message = format!("it deletes rows of table \"{}\" for good, {loss}", table.name);
        return Err(Problem::new(PgSqlErrorCode::ERRCODE_INVALID_FUNCTION_DEFINITION, message)
            .hint(format!("{hint} the mutation with purges => true.")));
    }
    Ok(())
}

fn prove(catalog: &Catalog, writes: &mut [Write], signature: &mut Signature) -> Outcome<Proof> {
    let mut proof = Proof::default();
    fit(catalog, writes, &mut signature.params, &mut proof)?;
    let tables = writes
        .iter()
        .map(|write| invariants::of(catalog, &write.table, write.ops.iter().any(|op| matches!(op, Op::Delete { .. }))));
    let tables = tables.collect::<Outcome<Vec<_>>>()?;
    let ops = writes.iter().zip(&tables).flat_map(|(write, table)| write.ops.iter().map(move |op| (op, table)));
    proof.judge(&signature.params, &ops.collect::<Vec<_>>());
    for Write { table, ops } in writes {
        if ops.len() > 1 && !ops[0].fields().is_empty() {
            proof.object(format!("Upserting into table \"{}\" can meet one key twice in one statement.", table.name));
            proof.advise("Write one upsert per row.".to_owned());
        }
    }
    for (position, (param, parameter)) in signature.params.iter().zip(&signature.parameters).enumerate() {
        check_domain(catalog, position, param, parameter.type_oid, &mut proof)?;
    }
    Ok(proof)
}

/// An argument must pass its own domain, wherever it goes from there.
fn check_domain(catalog: &Catalog, position: usize, param: &Param, type_oid: Oid, proof: &mut Proof) -> Outcome<()> {
    for (name, nature) in domain_checks(catalog, type_oid, &Expr::Param(position))? {
        match nature {
            Nature::Check { holds: Some(holds), .. } if !holds.contains(|part| *part == Expr::Now) => {
                proof.require(&name, holds, &[]);
            }
            _ => proof.object(format!("Argument \"{}\" can violate check constraint \"{name}\".", param.name)),
        }
    }
    Ok(())
}
