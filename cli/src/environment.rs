//! Settings as environment files and shells leave them.

use std::collections::BTreeMap;
use std::ffi::OsString;

/// Takes spaces, line ends and quotes off each variable that `command` reads, and unsets those that are then empty.
///
/// # Safety
///
/// No other thread may be running.
pub unsafe fn normalize(command: &clap::Command) {
    let mut delimiters = BTreeMap::from([("SHIP_LOG".into(), None), ("PG_CONFIG".into(), None)]);
    collect(command, &mut delimiters);
    for (name, delimiter) in delimiters {
        let Ok(value) = std::env::var(&name) else { continue };
        // Double quotes keep the case of an SQL name.
        let quotes: &[char] = if name == "SHIP_PRE_REQUEST" && value.trim() != "\"\"" { &['\''] } else { &['\'', '"'] };
        let items = unquoted(&value, quotes).split(delimiter.as_slice()).map(str::trim).filter(|item| !item.is_empty());
        let value = items.collect::<Vec<_>>().join(&String::from_iter(delimiter));
        // SAFETY: the caller has no other thread.
        unsafe { if value.is_empty() { std::env::remove_var(name) } else { std::env::set_var(name, value) } }
    }
}

fn collect(command: &clap::Command, delimiters: &mut BTreeMap<OsString, Option<char>>) {
    let variables = command.get_arguments().filter_map(|arg| Some((arg.get_env()?.into(), arg.get_value_delimiter())));
    delimiters.extend(variables);
    command.get_subcommands().for_each(|command| collect(command, delimiters));
}

/// `docker run --env-file` keeps the quotes that a shell and systemd take off.
fn unquoted<'a>(value: &'a str, quotes: &[char]) -> &'a str {
    let value = value.trim();
    let inside = |&quote: &char| value.strip_prefix(quote)?.strip_suffix(quote).filter(|rest| !rest.contains(quote));
    quotes.iter().find_map(inside).unwrap_or(value)
}
