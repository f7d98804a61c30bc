//! The event triggers: DDL checks the declarations that it touches, in its own transaction.

mod command;

use pgrx::pg_sys::{self, CommandTag, NodeTag, Oid};
use pgrx::{PgLogLevel, PgSqlErrorCode, pg_extern};
use shiprel::log::fact::Fact;

use self::command::Command;
use crate::capture::partitions;
use crate::catalog::shape::Shape;
use crate::catalog::subscriber;
use crate::compile::access::declared::unseen_code;
use crate::declare::arming::is_armed;
use crate::declare::declaring::{ensure_armed, exclusively, is_declaring};
use crate::declare::review::publish;
use crate::declare::review::scope::Review;
use crate::log;
use crate::pg::convert::owned;
use crate::pg::oid::{Id, oids};
use crate::pg::problem::Problem;
use crate::pg::select::{change, holds, perform, select};

#[pg_extern(sql = false)]
fn on_ddl(fcinfo: pg_sys::FunctionCallInfo) {
    // SAFETY: the context is read as an event trigger's only if it is one, and that has a name and a statement.
    let (event, command, tag) = unsafe {
        let context = (*fcinfo).context;
        if !pgrx::is_a(context, NodeTag::T_EventTriggerData) {
            let code = PgSqlErrorCode::ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED;
            Problem::new(code, "ship.on_ddl() runs only as an event trigger").raise();
        }
        let data = &*context.cast::<pg_sys::EventTriggerData>();
        // While our own script runs, our tables may be in any state.
        let is_our_script = pg_sys::creating_extension && { pg_sys::CurrentExtensionObject }
            == pg_sys::get_extension_oid(c"ship_sync".as_ptr(), true);
        if is_declaring() || is_our_script {
            return;
        }
        (owned(data.event), Command::of(data.parsetree), data.tag)
    };
    match event.as_str() {
        _ if subscriber::is_subscriber() => {}
        "ddl_command_start" if let Command::DetachConcurrently { parent } = command => {
            partitions::detaching_from(parent);
        }
        "ddl_command_start" if command.loses_names() => {
            // Waiting facts are sealed by declarations that the command may remove.
            log::flush();
            ensure_armed();
        }
        // Our script cannot do it, since all that it created would belong to the extension.
        "ddl_command_end" if matches!(command, Command::UpdateExtension) => ensure_armed(),
        "table_rewrite" => rewritten(),
        "sql_drop" => dropped(),
        "ddl_command_end" => {
            altered(&command);
            changed_code(tag);
        }
        _ => {}
    }
}

fn rewritten() {
    let tables = oids(select!("SELECT to_json(pg_event_trigger_table_rewrite_oid())"));
    tables.into_iter().filter_map(Shape::of).for_each(|shape| log::record(&Fact::Reset(shape.id)));
}

fn dropped() {
    if is_armed() && holds(select!("SELECT to_json(EXISTS (TABLE ship.dropped_dependencies))")) {
        review(true, || Review::of(oids(change!("SELECT to_json(ship.forget_dropped())"))));
    }
}

fn altered(command: &Command) {
    if !is_armed() {
        return;
    }
    match command {
        Command::GrantOnTables { tables } => granted_on(tables.clone()),
        Command::DropOwned => granted_on(None),
        Command::GrantElsewhere => granted(),
        Command::RenameSchema { old, new } => renamed_schema(old, new),
        _ => touched(command),
    }
}

/// A procedural helper or a pre-request function can use any function or view without our knowing.
fn changed_code(tag: CommandTag::Type) {
    use CommandTag::{
        CMDTAG_ALTER_FUNCTION, CMDTAG_ALTER_ROUTINE, CMDTAG_ALTER_VIEW, CMDTAG_CREATE_FUNCTION, CMDTAG_CREATE_VIEW,
    };
    let changes_code =
        [CMDTAG_CREATE_FUNCTION, CMDTAG_ALTER_FUNCTION, CMDTAG_ALTER_ROUTINE, CMDTAG_CREATE_VIEW, CMDTAG_ALTER_VIEW];
    if changes_code.contains(&tag)
        && holds(select!("SELECT to_json(true) FROM ship.dependencies WHERE object = $1 LIMIT 1", unseen_code()))
    {
        log::redeclared();
    }
}

fn touched(command: &Command) {
    let objects: Vec<(Id, bool)> = change!(
        "SELECT json_build_array(object, bool_or(loud)) FROM ship.altered_objects() altered
         WHERE (SELECT true FROM ship.dependencies WHERE object = altered.object LIMIT 1) GROUP BY object"
    );
    if objects.is_empty() {
        return;
    }
    let [loud, quiet]: [Vec<_>; 2] = [true, false].map(|wanted| {
        objects.iter().filter(|(_, forces_resync)| *forces_resync == wanted).map(|(object, _)| object.0).collect()
    });
    review(!loud.is_empty(), || {
        if let Command::RenameColumn { old, new } = command {
            perform!("SELECT ship.follow_column($1, $2)", old.as_str(), new.as_str());
        }
        Review::of(loud.clone()).with_constrained(quiet)
    });
    if let Command::AlterTable { added, .. } = command {
        announce(loud, added.clone());
    }
}

/// `None` stands for any table.
fn granted_on(tables: Option<Vec<Oid>>) {
    let tables = match tables {
        // A function that is declared by `ship.depends` may read a sequence or a view that we have not seen.
        Some(tables) => oids(select!(
            "SELECT to_json(oid) FROM pg_class WHERE oid = ANY ($1) AND (
               relkind NOT IN ('r', 'p') OR (SELECT true FROM ship.dependencies WHERE object = pg_class.oid LIMIT 1))",
            tables
        )),
        None => oids(select!("SELECT to_json(relation::oid) FROM ship.captures")),
    };
    let parents = || {
        oids(change!(
            "SELECT to_json(other::oid) FROM ship.shorthands via
             WHERE other = ANY ($1) AND CASE kind WHEN 'via' THEN writes <> ship.via_writes(via) END",
            tables.clone()
        ))
    };
    if !parents().is_empty() {
        review(true, || Review::of(parents()));
    } else if !tables.is_empty() {
        granted();
    }
}

/// A grant on a schema, a function or a type can change what a policy's query may read.
fn granted() {
    if holds(select!("SELECT to_json(EXISTS (TABLE ship.synced))")) {
        log::redeclared();
    }
}

fn renamed_schema(old: &str, new: &str) {
    review(true, || {
        perform!(
            "UPDATE ship.functions SET search_path = array_replace(search_path, $1, $2) WHERE $1 = ANY (search_path)",
            old,
            new
        );
        perform!(
            "UPDATE ship.functions SET options = jsonb_set(options, '{state,0}', to_jsonb($2)) WHERE options #>> '{state,0}' = $1",
            old,
            new
        );
        Review::of(oids(select!(
            "SELECT to_json(objid) FROM pg_depend
             WHERE (refclassid, refobjid) = ('pg_namespace'::regclass, quote_ident($1)::regnamespace)",
            new
        )))
    });
}

/// `forces_resync` says that subscribers must resync, whatever the review finds.
fn review(forces_resync: bool, prepare: impl FnOnce() -> Review) {
    exclusively(|| publish(prepare(), forces_resync));
}

fn announce(tables: Vec<Oid>, added: Vec<String>) {
    let held_back: Vec<(String, String)> = select!(
        "SELECT json_build_array(relation::text, name) FROM ship.synced, unnest($2) name
         WHERE relation = ANY ($1) AND name <> ALL (columns)",
        tables,
        added
    );
    for (table, column) in held_back {
        let message = format!("column \"{column}\" of table {table} stays on the server");
        Problem::new(PgSqlErrorCode::ERRCODE_SUCCESSFUL_COMPLETION, message)
            .hint("To sync it, run ship.sync for the table again.")
            .report(PgLogLevel::NOTICE);
    }
}
