//! `ship.mutation`, its inverse and its view.

use pgrx::{JsonB, PgLogLevel, PgSqlErrorCode, extension_sql_file, pg_extern};
use serde_json::json;
use shiprel::manifest::Kind;

use super::functions::{declare, undeclare};
use crate::compile::catalog::Catalog;
use crate::compile::mutation::Proved;
use crate::compile::problem::Problem;
use crate::compile::select::{holds, select};
use crate::compile::signature::{Declaration, Purpose};
use crate::pg::session::current_role;

extension_sql_file!("../../../sql/mutations.sql", name = "mutations", requires = ["functions"]);

#[pg_extern(sql = false)]
fn mutation(function: Option<&str>, kind: Option<&str>) {
    if let Some(kind) = kind.filter(|kind| !["accepted", "request"].contains(kind)) {
        Problem::new(
            PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE,
            format!("mutation kind \"{kind}\" is not supported"),
        )
        .hint("Use 'accepted' or 'request', or leave it out for the strongest that is provable.")
        .raise();
    }
    declare(Purpose::Mutation, function, json!({ "kind": kind }), |declaration| {
        if kind == Some("request") && Proved::of(&Catalog::default(), declaration)?.proof.kind() == Kind::Accepted {
            let message = format!("mutation \"{}\" is declared weaker than it is", declaration.name);
            Problem::new(PgSqlErrorCode::ERRCODE_WARNING, message)
                .detail("No invariant can refuse it, yet clients will show it as pending.")
                .hint("Declare it with kind => 'accepted'.")
                .report(PgLogLevel::WARNING);
        }
        Ok(())
    });
}

#[pg_extern(sql = false)]
fn drop_mutation(function: Option<&str>) {
    undeclare(Purpose::Mutation, function);
}

/// A mutation's provable kind with the reasons for it, or null if the caller may not see it.
#[pg_extern(sql = false)]
fn proof(mutation: &str) -> Option<JsonB> {
    let may_see = holds(select!(
        "SELECT to_json(ship.may_inspect(pg_get_userbyid($1), owner)) FROM ship.declared_functions
         WHERE (purpose, name) = ('mutation', $2)",
        current_role(),
        mutation
    ));
    let prove = || Proved::of(&Catalog::default(), &Declaration::find(Purpose::Mutation, mutation)?);
    may_see.then(|| match prove() {
        Ok(Proved { proof, .. }) => {
            let kind = match proof.kind() {
                Kind::Accepted => "accepted",
                Kind::Request => "request",
                Kind::Server => "server",
            };
            JsonB(json!({ "kind": kind, "reasons": proof.reasons }))
        }
        Err(problem) => JsonB(json!({ "reasons": [problem.sentences()] })),
    })
}
