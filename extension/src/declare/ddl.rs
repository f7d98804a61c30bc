//! The event triggers: DDL checks the declarations that it touches, in its own transaction.

use std::ffi::c_char;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, AlterTableType, CommandTag, NodeTag, ObjectType, Oid};
use pgrx::{PgLogLevel, PgSqlErrorCode, pg_extern};
use shiprel::log::fact::Fact;

use super::arming::{ensure_armed, is_armed};
use super::review::{Review, publish};
use super::{IS_DECLARING, exclusively};
use crate::compile::access::declared::unseen_code;
use crate::compile::analyzer::{members, owned};
use crate::compile::problem::Problem;
use crate::compile::select::{Id, change, holds, oids, perform, select};
use crate::{cache, capture, compile, log, replica};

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
        if IS_DECLARING.get() || is_our_script {
            return;
        }
        (owned(data.event), Command::of(data.parsetree), data.tag)
    };
    match event.as_str() {
        _ if replica::is_subscriber() => {}
        "ddl_command_start" if let Command::DetachConcurrently { parent } = command => {
            capture::partitions::detaching_from(parent);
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

/// What we need to know of a statement that its event does not tell.
enum Command {
    RenameColumn {
        old: String,
        new: String,
    },
    RenameSchema {
        old: String,
        new: String,
    },
    AlterTable {
        added: Vec<String>,
        loses_names: bool,
    },
    DetachConcurrently {
        parent: Oid,
    },
    /// Any other rename, move or drop.
    Unname,
    /// It drops, and also revokes.
    DropOwned,
    GrantOnTables {
        /// Absent for `ALL TABLES`.
        tables: Option<Vec<Oid>>,
    },
    GrantElsewhere,
    /// An update of this extension.
    UpdateExtension,
    Other,
}

impl Command {
    /// # Safety
    /// `statement` must be a valid parse tree.
    unsafe fn of(statement: *mut pg_sys::Node) -> Self {
        // SAFETY: each cast follows the node's tag, and names are null or terminated.
        unsafe {
            let text = |name: *const c_char| if name.is_null() { String::new() } else { owned(name) };
            let (no_lock, flags) = (pg_sys::NoLock as _, pg_sys::RVROption::RVR_MISSING_OK);
            let find = |name: *mut _| pg_sys::RangeVarGetRelidExtended(name, no_lock, flags, None, null_mut());
            match (*statement).type_ {
                NodeTag::T_RenameStmt => {
                    let rename = &*statement.cast::<pg_sys::RenameStmt>();
                    let (old, new) = (text(rename.subname), text(rename.newname));
                    match rename.renameType {
                        ObjectType::OBJECT_COLUMN | ObjectType::OBJECT_ATTRIBUTE => Self::RenameColumn { old, new },
                        ObjectType::OBJECT_SCHEMA => Self::RenameSchema { old, new },
                        _ => Self::Unname,
                    }
                }
                NodeTag::T_AlterTableStmt => {
                    let alter = &*statement.cast::<pg_sys::AlterTableStmt>();
                    let steps = members::<pg_sys::AlterTableCmd>(alter.cmds);
                    let of_type = |wanted| steps.iter().map(|step| &**step).filter(move |step| step.subtype == wanted);
                    let is_concurrent =
                        |step: &pg_sys::AlterTableCmd| (*step.def.cast::<pg_sys::PartitionCmd>()).concurrent;
                    if of_type(AlterTableType::AT_DetachPartition).any(is_concurrent) {
                        return Self::DetachConcurrently { parent: find(alter.relation) };
                    }
                    let added = of_type(AlterTableType::AT_AddColumn)
                        .map(|step| text((*step.def.cast::<pg_sys::ColumnDef>()).colname));
                    let mut losses = [AlterTableType::AT_DropColumn, AlterTableType::AT_AlterColumnType].into_iter();
                    Self::AlterTable {
                        added: added.collect(),
                        loses_names: losses.any(|kind| of_type(kind).count() > 0),
                    }
                }
                NodeTag::T_AlterObjectSchemaStmt | NodeTag::T_DropStmt => Self::Unname,
                NodeTag::T_AlterExtensionStmt
                    if text((*statement.cast::<pg_sys::AlterExtensionStmt>()).extname) == "ship_sync" =>
                {
                    Self::UpdateExtension
                }
                NodeTag::T_DropOwnedStmt => Self::DropOwned,
                NodeTag::T_GrantStmt => match &*statement.cast::<pg_sys::GrantStmt>() {
                    grant if grant.objtype == ObjectType::OBJECT_TABLE => {
                        let named = || members::<pg_sys::RangeVar>(grant.objects).into_iter().map(find).collect();
                        let is_named = grant.targtype == pg_sys::GrantTargetType::ACL_TARGET_OBJECT;
                        Self::GrantOnTables { tables: is_named.then(named) }
                    }
                    _ => Self::GrantElsewhere,
                },
                _ => Self::Other,
            }
        }
    }

    /// Restored declarations know their objects only by name, so they must be armed before one
    /// changes. A restore itself never runs such a command once it has loaded them.
    fn loses_names(&self) -> bool {
        match self {
            Self::RenameColumn { .. } | Self::RenameSchema { .. } | Self::Unname | Self::DropOwned => true,
            Self::AlterTable { loses_names, .. } => *loses_names,
            _ => false,
        }
    }
}

fn rewritten() {
    let tables = oids(select!("SELECT to_json(pg_event_trigger_table_rewrite_oid())"));
    tables.into_iter().filter_map(compile::shape).for_each(|shape| log::record(&Fact::Reset(shape.id)));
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
        cache::redeclared();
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
    let [loud, quiet]: [Vec<_>; 2] = [true, false]
        .map(|wanted| objects.iter().filter(|(_, is_loud)| *is_loud == wanted).map(|(object, _)| object.0).collect());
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
        cache::redeclared();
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

/// `is_loud` says that subscribers must join again, whatever the review finds.
fn review(is_loud: bool, prepare: impl FnOnce() -> Review) {
    exclusively(|| publish(prepare(), is_loud));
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
