//! `ship.mutate`: a mutation from SQL, with the caller's own privileges.

use pgrx::pg_sys::{self, Datum};
use pgrx::{IntoDatum, PgSqlErrorCode, pg_getarg, pg_getarg_datum};
use sha2::{Digest, Sha256};
use shiprel::Value;
use shiprel::log::fact::{Fact, Receipt};
use shiprel::protocol::rpc::Call;

use super::counter::digest;
use super::plans::prepare;
use super::prepared::Spelling;
use super::session;
use crate::capture::author::person;
use crate::hooks::{self, Caller};
use crate::log;
use crate::pg::codec::datum::Codec;
use crate::pg::entry::entry;
use crate::pg::error::raise;
use crate::pg::select::perform;
use crate::pg::statement::own_statement;
use crate::request::identity::user_id;

const MAX_KEY_BYTES: usize = 256;

/// Returns a `server` mutation's result, which for a repeat is that of the first call.
fn mutate(call: &Call, key: Option<&str>) -> Option<String> {
    let user = user_id().unwrap_or_default();
    let apply = || {
        let result = if let Some(builtin) = hooks::builtin_write(&call.name) {
            (builtin.run)(call, Caller::Sql)
        } else {
            let (mutation, args) = prepare(call);
            mutation.write(Some(session::begin(key)), &args, Spelling::Sql)
        };
        log::record(&Fact::Receipt(Receipt {
            user: user.clone(),
            write: None,
            mutation: call.name.clone(),
            outcome: None,
        }));
        result
    };
    let Some(key) = key else { return apply() };
    if key.len() > MAX_KEY_BYTES {
        let message = format!("an idempotency key has at most {MAX_KEY_BYTES} bytes");
        raise(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message, None);
    }
    let role = person().role;
    let (digest, hashed) = (digest(call), Sha256::digest(key));
    // This waits for a transaction that is using the key now.
    if let [Value::Text(place)] = &insert_key(&role, &user, &hashed, &digest).concat()[..] {
        // Finding the row by its key would lock a page of the index, and `SERIALIZABLE` callers of other keys would
        // fail.
        let store =
            |result: &String| perform!("UPDATE ship.keys SET result = $2 WHERE ctid = $1::tid", &**place, &**result);
        return apply().inspect(store);
    }
    match &select_key(&role, &user, &hashed).concat()[..] {
        [Value::Bytes(first), _, Value::Bool(true)] if **first == digest => {
            let message = "the call was already applied, but a purge of personal data has erased its result".to_owned();
            raise(PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message, None)
        }
        [Value::Bytes(first), Value::Text(result), _] if **first == digest => Some(result.to_string()),
        [Value::Bytes(first), ..] if **first == digest => None,
        _ => {
            let message = format!("idempotency key \"{key}\" was already used for another call");
            raise(PgSqlErrorCode::ERRCODE_UNIQUE_VIOLATION, message, Some("Use a new key for each new write."))
        }
    }
}

own_statement!(fn insert_key(role: &str, user: &str, key: &[u8], digest: &[u8]) -> write = "
    INSERT INTO ship.keys (role, user_id, key, digest) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING
    RETURNING ctid::pg_catalog.text");
own_statement!(fn select_key(role: &str, user: &str, key: &[u8]) -> write = "
    SELECT digest, result, is_erased FROM ship.keys
    WHERE role OPERATOR(pg_catalog.=) $1 AND user_id OPERATOR(pg_catalog.=) $2 AND key OPERATOR(pg_catalog.=) $3");

entry!("ship_mutate", call);

unsafe fn call(fcinfo: pg_sys::FunctionCallInfo) -> Option<Datum> {
    // SAFETY: the arguments have the declared types.
    let (name, args, key): (_, _, Option<String>) = unsafe {
        (pg_getarg(fcinfo, 0), Codec::of(pg_sys::JSONBOID).read(pg_getarg_datum(fcinfo, 1)), pg_getarg(fcinfo, 2))
    };
    let (Some(name), Value::Text(args)) = (name, args) else {
        let message = "ship.mutate needs a name and arguments that are not null".to_owned();
        raise(PgSqlErrorCode::ERRCODE_NULL_VALUE_NOT_ALLOWED, message, None);
    };
    mutate(&Call { name, args: args.into() }, key.as_deref()).into_datum()
}
