//! The order in which the files of `sql/` make up the install script. A file may use what those before it create.

/// Has pgrx put each file after the one before it.
macro_rules! in_order {
    ($name:tt = $path:tt, $($rest:tt)+) => {
        pgrx::extension_sql_file!($path, name = $name, bootstrap);
        in_order!(after $name: $($rest)+);
    };
    (after $before:tt: $name:tt = $path:tt,) => {
        pgrx::extension_sql_file!($path, name = $name, finalize);
    };
    (after $before:tt: $name:tt = $path:tt, $($rest:tt)+) => {
        pgrx::extension_sql_file!($path, name = $name, requires = [$before]);
        in_order!(after $name: $($rest)+);
    };
}

in_order! {
    "log" = "../../sql/log/log.sql",
    "standby" = "../../sql/log/standby.sql",
    "declarations" = "../../sql/declare/declarations.sql",
    "functions" = "../../sql/declare/functions.sql",
    "triggers" = "../../sql/declare/triggers.sql",
    "captures" = "../../sql/declare/captures.sql",
    "shorthands" = "../../sql/declare/shorthands.sql",
    "policies" = "../../sql/declare/policies.sql",
    "shares" = "../../sql/declare/shares.sql",
    "generated" = "../../sql/declare/generated.sql",
    "depends" = "../../sql/declare/depends.sql",
    "queries" = "../../sql/declare/queries.sql",
    "mutations" = "../../sql/declare/mutations.sql",
    "migrations" = "../../sql/declare/migrations.sql",
    "vouches" = "../../sql/declare/vouches.sql",
    "events" = "../../sql/ddl/events.sql",
    "writes" = "../../sql/write/writes.sql",
    "fanout" = "../../sql/fanout/fanout.sql",
    "polling" = "../../sql/fanout/polling.sql",
    "trail" = "../../sql/features/trail.sql",
    "undo" = "../../sql/features/undo.sql",
    "history" = "../../sql/features/history.sql",
    "trees" = "../../sql/features/trees.sql",
    "patterns" = "../../sql/features/patterns.sql",
    "properties" = "../../sql/features/properties.sql",
    "templates" = "../../sql/features/templates.sql",
    "text" = "../../sql/features/text.sql",
    "retention" = "../../sql/features/retention.sql",
    "erasure" = "../../sql/features/erasure.sql",
    "presence" = "../../sql/features/presence.sql",
    "simulation" = "../../sql/features/simulation.sql",
    "status" = "../../sql/status.sql",
    "rights" = "../../sql/rights.sql",
}
