//! Refuses what can change a policy's answer with no write to a table.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::{Oid, SQLValueFunctionOp};
use pgrx::spi::quote_identifier;
use shiprel::access::NOW;
use shiprel::value::Type;

use super::declared::declared_reads;
use super::{Compiler, Rights};
use crate::catalog::Catalog;
use crate::catalog::function::Function;
use crate::catalog::roles::role_name;
use crate::compile::ast::{Entry, Node, NodeKind, RelationEntry, SqlValueFunction};
use crate::compile::expr::clock::{clock_of, unfollowed};
use crate::pg::oid::is_builtin;
use crate::pg::problem::{Outcome, Problem, unsupported};
use crate::pg::select::select;

/// Built-in functions that are marked STABLE only because they read settings or print values.
const STEADY: [&str; 18] = [
    "anytextcat",
    "array_to_json",
    "array_to_string",
    "concat",
    "concat_ws",
    "convert_from",
    "current_database",
    "current_setting",
    "format",
    "json_agg",
    "json_build_array",
    "json_build_object",
    "jsonb_agg",
    "jsonb_build_array",
    "jsonb_build_object",
    "textanycat",
    "to_json",
    "to_jsonb",
];
const CLOCKS: [&str; 6] =
    ["age", "clock_timestamp", "now", "statement_timestamp", "timeofday", "transaction_timestamp"];
const REMEDY: &str = "Keep what the policy needs in a table, and read it with a STABLE function in LANGUAGE sql.";

/// How deep `is_same_for_all` follows functions before it says no.
const MAX_CALLS: usize = 8;
/// And how many nodes it takes a value to have. One that passes is copied into each use of its parameter, call after
/// call.
const MAX_NODES: usize = 256;

pub fn clock() -> Problem {
    unfollowed().also_hint("Or have a job write the change, such as setting an \"expired\" column, and read that.")
}

/// Whether the function is known to read no table. If not, it is SQL, and its body tells.
pub fn is_builtin_steady(function: &Function) -> Outcome<bool> {
    let name = function.name.as_str();
    let is_compiled = matches!(&*function.language, "internal" | "c") && (function.is_plain || function.is_builtin);
    match function.volatility {
        _ if function.is_user_id || (function.is_builtin && STEADY.contains(&name)) => Ok(true),
        _ if function.is_builtin && CLOCKS.contains(&name) => Err(clock()),
        'i' if is_compiled || function.is_builtin => Ok(true),
        _ if function.is_builtin => {
            unsupported!("it calls {name}(), whose answer can change with no write that we can see"; REMEDY)
        }
        _ if function.language != "sql" => {
            unsupported!("it calls {name}(), which is procedural, so we cannot see what it reads";
                depends_hint(function))
        }
        _ if function.changes_role() => unsupported!("it calls {name}(), which sets the role"; "Use SECURITY DEFINER."),
        _ => Ok(false),
    }
}

/// The statement lists the tables that the function's source names, which is the best guess that there is.
pub fn depends_hint(function: &Function) -> String {
    let statements: Vec<String> = select!(
        r#"WITH named (name) AS (
             SELECT ship.unquoted(word[1])::name
             FROM pg_proc, regexp_matches(concat_ws(' ', prosrc, array_to_string(proconfig, ' '), pronamespace::regnamespace, 'public'),
               '"(?:[^"]|"")+"|[\w$]+', 'g') word
             WHERE oid = $1)
           SELECT to_json(format('SELECT ship.depends(%L, tables => %L)', $1::regprocedure, ARRAY(
             SELECT class.oid::regclass::text FROM pg_class class JOIN pg_namespace space ON space.oid = relnamespace
             WHERE relkind IN ('r', 'p', 'v') AND NOT relispartition AND class.oid >= 16384 AND nspname <> 'ship'
               AND relname = ANY (ARRAY(TABLE named)) AND nspname = ANY (ARRAY(TABLE named))
             ORDER BY 1)))"#,
        function.oid.0
    );
    format!(
        "List the tables that it and the functions that it calls read. If it names them all, run {}.",
        statements.concat()
    )
}

/// Checks what one node does by itself, apart from the functions that it names.
pub fn check_node(catalog: &Catalog, node: &Node) -> Outcome<()> {
    // Each function's depth has a limit, and the walk goes through many.
    // SAFETY: it only compares the stack pointer, and raises an error.
    unsafe { pgrx::pg_sys::check_stack_depth() };
    let is_time = |type_oid| {
        let ty = catalog.type_of(type_oid, -1);
        let element = if let Type::Array(element) = &ty { element } else { &ty };
        matches!(element, Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz)
    };
    match node.kind() {
        NodeKind::SqlValueFunction(call) if call.operation() < SQLValueFunctionOp::SVFOP_CURRENT_ROLE => Err(clock()),
        // The other operand may be refused too, but this reason has the better hint.
        NodeKind::OpExpr(call) if call.arguments().into_iter().any(|side| clock_of(catalog, side) == Some(NOW)) => {
            Err(clock())
        }
        // The text may be 'now'.
        NodeKind::CastViaText(cast) if is_time(cast.type_oid()) => Err(clock()),
        NodeKind::TableSample(_) | NodeKind::NextValue(_) => {
            unsupported!("it samples a table or draws from a sequence"; REMEDY)
        }
        NodeKind::RowCompare(test) if !test.operators().0.into_iter().all(|oid| is_builtin(Oid::from(oid as u32))) => {
            unsupported!("it compares rows with an operator that is not built in")
        }
        NodeKind::Const(constant) => {
            // The SQL of a set spells an enum's label, so a rename must reach us.
            catalog.type_of(constant.type_oid(), -1);
            Ok(())
        }
        _ => Ok(()),
    }
}

impl Compiler<'_> {
    /// Whether a value reads no table, and is the same under `rights` as for the caller.
    pub(super) fn is_same_for_all(&self, value: &Node, rights: &Rights, calls: usize) -> bool {
        let is_same_call = |oid| {
            let function = self.catalog.function(oid);
            let is_same_body = || {
                let parts =
                    [&rights.search_path, &self.caller.search_path].map(|path| self.body(&function, rights.user, path));
                let ([Ok(body), Ok(callers)], Ok(defaults)) = (parts, function.defaults()) else { return false };
                body == callers
                    && body
                        .iter()
                        .map(|statement| &**statement)
                        .chain(&defaults)
                        .all(|part| self.is_same_for_all(part, rights, calls + 1))
            };
            declared_reads(&function).is_none()
                && is_builtin_steady(&function)
                    .is_ok_and(|is_steady| is_steady || (calls < MAX_CALLS && is_same_body()))
        };
        let nodes = value.descendants();
        nodes.len() <= MAX_NODES
            && nodes.iter().all(|node| {
                !node.is::<Entry>()
                    && !node.is::<SqlValueFunction>()
                    && node.called_plain_function().is_none_or(is_same_call)
            })
    }

    /// A policy holds its objects by oid, but a set is SQL text, so the caller must be able to name them.
    pub(super) fn check_nameable(&self, node: &Node) -> Outcome<()> {
        let named = |object: fn(&Node) -> Option<Oid>| -> Vec<Oid> {
            node.descendants().into_iter().filter_map(object).filter(|oid| !is_builtin(*oid)).collect()
        };
        let lacking: Vec<String> = select!(
            "SELECT to_json(format('USAGE ON SCHEMA %s', space::regnamespace)) FROM (
               SELECT relnamespace FROM pg_class WHERE oid = ANY ($2)
               UNION SELECT pronamespace FROM pg_proc WHERE oid = ANY ($3)
               UNION SELECT typnamespace FROM pg_type WHERE oid = ANY ($4)) spaces (space)
             WHERE NOT has_schema_privilege($1, space, 'USAGE')
             UNION ALL
             SELECT to_json(format('EXECUTE ON FUNCTION %s', function::regprocedure)) FROM unnest($3) function
             WHERE NOT has_function_privilege($1, function, 'EXECUTE')",
            self.caller.user,
            named(|node| node.get().map(RelationEntry::relation)),
            named(Node::called_plain_function),
            named(Node::named_type),
        );
        let Some(privilege) = lacking.first() else { return Ok(()) };
        let role = role_name(self.caller.user);
        Err(Problem::new(PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE, format!("role \"{role}\" lacks {privilege}"))
            .hint(format!("Run GRANT {privilege} TO {}.", quote_identifier(&role))))
    }
}
