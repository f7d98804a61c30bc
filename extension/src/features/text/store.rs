//! The statements over one collaborative column and its two tables.

use std::rc::Rc;

use pgrx::pg_sys::{self, BOOLOID, INT4OID, Oid, TEXTOID};
use pgrx::{IntoDatum, PgSqlErrorCode};
use shiprel::log::note::Person;
use shiprel::text::TextOp;
use shiprel::value::json;
use shiprel::{Row, Value};

use super::document::{Edit, MAX_LENGTH, within_limit};
use crate::capture::author::person;
use crate::catalog::Catalog;
use crate::catalog::keys::Keys;
use crate::catalog::pattern::{Kind, Pattern};
use crate::catalog::table::Table;
use crate::features::erasure::subject::Subject;
use crate::features::patterns::script::fill;
use crate::pg::cache::{Cache, cache};
use crate::pg::error::raise;
use crate::pg::select::select;
use crate::pg::session::{as_restricted_owner, as_table_owner, may_use_column, with_latest_snapshot, with_search_path};
use crate::pg::statement::{Argument, Statement};
use crate::request::arguments::Input;

/// The most JSON that one statement reads of a document's ops.
const MAX_READ_BYTES: usize = 128 << 20;

cache!(static STORES: Cache<String, DocumentStore>);

/// How far the column is behind.
pub struct Lag {
    pub rev: i32,
    /// Who was the first to type since.
    pub person: Person,
}

pub struct DocumentStore {
    pub table: Rc<Table>,
    pub edits: Rc<Table>,
    pub lags: Rc<Table>,
    pub column: String,
    /// The row of `ship.subjects` for its edits, if they are PII.
    subjects: Option<i32>,
    input: Input,
    key_type: Oid,
    /// Each of the words that its statements have in braces, with its SQL.
    words: [(&'static str, String); 7],
    statements: Cache<&'static str, Statement>,
}

impl DocumentStore {
    /// Raises an error if there is no such column.
    pub fn named(name: &str) -> Rc<Self> {
        STORES.with(|all| all.find(name.to_owned(), || Self::compile(name))).unwrap_or_else(|| {
            let message = format!("collaborative column {name:?} does not exist");
            raise(PgSqlErrorCode::ERRCODE_UNDEFINED_OBJECT, message, Some("Declare it with ship.collab."))
        })
    }

    fn compile(name: &str) -> Option<(Self, Vec<Oid>)> {
        let (catalog, pattern) = (Catalog::locking(), Pattern::named(Kind::Collab, &name.replace('\0', ""))?);
        let [table, edits, lags] =
            [pattern.relation, pattern.text_tables[0], pattern.text_tables[1]].map(|table| catalog.table(table.0));
        let (column, key) = (pattern.text_column()?.to_owned(), table.named(&table.key[0]));
        // SAFETY: a catalog lookup.
        let key_type = unsafe { pg_sys::getBaseType(key.type_oid.0) };
        let words = [
            ("table", table.sql.clone()),
            ("key", key.sql.clone()),
            ("column", table.named(&column).sql.clone()),
            ("edits", edits.sql.clone()),
            ("lags", lags.sql.clone()),
            ("is", Keys::of(&table).primary[0].equals.clone()),
            (
                "edit",
                format!(
                    "rev, is_whole, id, length, author, CASE WHEN sum(octet_length(op)) OVER (ORDER BY rev) <= {MAX_READ_BYTES} THEN op END"
                ),
            ),
        ];
        let subjects = select!("SELECT to_json(id) FROM ship.subjects WHERE relation = $1", edits.oid.0).pop();
        let (input, statements) = (Input::of(key_type), Cache::default());
        Some((Self { table, edits, lags, column, subjects, input, key_type, words, statements }, catalog.relations()))
    }

    /// `json` is as a call has it.
    pub fn key(&self, json: &str) -> Argument {
        self.input.argument(json).unwrap_or_else(|why| {
            raise(PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE, format!("the key of a document: {why}"), None)
        })
    }

    /// The JSON of a key that a statement has selected.
    pub fn spell(key: &Value) -> String {
        json::json(key).to_string()
    }

    /// Whom a row's edits are about, if they are PII.
    pub fn subject(&self, key: Argument) -> Option<Subject> {
        Some(Subject { subjects: self.subjects?, name: self.key_text(key)? })
    }

    pub fn key_text(&self, key: Argument) -> Option<String> {
        self.read("SELECT $1::text", &[], &[key]).concat().pop()?.into_text()
    }

    /// Locks the row as the current user, if they may update its column.
    pub fn lock_to_type(&self, key: Argument) -> bool {
        let sql = "SELECT own.{column} IS NULL FROM {table} own WHERE own.{key} {is} $1 FOR NO KEY UPDATE";
        may_use_column(self.table.oid.0, self.table.named(&self.column).number, pg_sys::ACL_UPDATE)
            && self.statement(sql, &[]).count(&[key]) > 0
    }

    pub fn is_readable(&self, key: Argument) -> bool {
        let sql = "SELECT own.{column} IS NULL FROM {table} own WHERE own.{key} {is} $1";
        !self.statement(sql, &[]).read(&[key]).is_empty()
    }

    /// Locks the row as its owner, if it exists and, unless this `waits`, is free.
    pub fn lock_to_settle(&self, key: Argument, waits: bool) -> bool {
        let sql = match waits {
            true => "SELECT FROM {table} own WHERE own.{key} {is} $1 FOR NO KEY UPDATE",
            false => "SELECT FROM {table} own WHERE own.{key} {is} $1 FOR NO KEY UPDATE SKIP LOCKED",
        };
        as_restricted_owner(self.table.owner.0, || self.statement(sql, &[]).count(&[key])) > 0
    }

    /// The column of a row that is locked.
    pub fn read_column(&self, key: Argument) -> String {
        let sql = "SELECT own.{column} FROM {table} own WHERE own.{key} {is} $1";
        let select = || with_latest_snapshot(|| self.statement(sql, &[]).read(&[key]));
        as_restricted_owner(self.table.owner.0, select).concat().pop().and_then(Value::into_text).unwrap_or_default()
    }

    /// Returns what the row has afterwards, which a trigger may have changed.
    pub fn write_column(&self, key: Argument, text: &str) -> Option<String> {
        let sql = "UPDATE {table} own SET {column} = $2 WHERE own.{key} {is} $1 RETURNING own.{column}";
        let update = || self.statement(sql, &[TEXTOID]).write(&[key, text.into_datum()]);
        let stored = as_restricted_owner(self.table.owner.0, update).concat().pop()?;
        Some(stored.into_text().unwrap_or_default())
    }

    /// The edits from `rev` on, folded or not, of which there are at most `limit`. Only those after it have their ops.
    pub fn since(&self, key: Argument, rev: i32, limit: i32) -> Vec<Edit> {
        let sql = "SELECT {edit} FROM (
                     SELECT rev, is_whole, id, length, NULL::text AS author, CASE WHEN rev > $2 AND NOT is_whole THEN op END AS op
                     FROM {edits} WHERE row_id {is} $1 AND rev >= $2 ORDER BY rev, is_whole LIMIT $3) edit
                   ORDER BY rev, is_whole";
        self.edits(sql, &[INT4OID, INT4OID], &[key, rev.into_datum(), limit.into_datum()])
    }

    /// The edits that the column lacks, unless it has failed to take them.
    pub fn unsettled(&self, key: Argument) -> Vec<Edit> {
        let sql = "SELECT {edit} FROM {edits} WHERE row_id {is} $1
                     AND rev > (SELECT rev FROM {lags} WHERE row_id {is} $1 AND failed_at IS NULL) ORDER BY rev";
        self.edits(sql, &[], &[key])
    }

    /// The rows that make up the document, in order.
    pub fn unfolded(&self, key: Argument) -> Vec<Edit> {
        with_latest_snapshot(|| self.unfolded_in_snapshot(key))
    }

    pub fn unfolded_in_snapshot(&self, key: Argument) -> Vec<Edit> {
        let sql = "SELECT {edit} FROM {edits} WHERE row_id {is} $1 AND folded_at IS NULL ORDER BY rev";
        self.as_owner(|| self.statement(sql, &[]).read(&[key])).into_iter().map(edit).collect()
    }

    /// An edit with an `id` is a client's, and leaves the column behind. Any other gets a random one.
    pub fn append(&self, key: Argument, rev: i32, id: Option<&str>, op: &TextOp, length: usize) {
        let sql = "WITH edit AS (
                     INSERT INTO {edits}
                     VALUES ($1, $2, false, coalesce($3, gen_random_uuid()::text), $4, NULL, $5, $6, clock_timestamp()))
                   INSERT INTO {lags} SELECT $1, $2 - 1, $6, $7, clock_timestamp() WHERE $8 ON CONFLICT DO NOTHING";
        let Person { role, user } = person();
        let values = [
            key,
            rev.into_datum(),
            id.into_datum(),
            within_limit(op.json()).into_datum(),
            (length as i32).into_datum(),
            user.into_datum(),
            role.into_datum(),
            id.is_some().into_datum(),
        ];
        self.write(sql, &[INT4OID, TEXTOID, TEXTOID, INT4OID, TEXTOID, TEXTOID, BOOLOID], &values);
    }

    /// Ends the lag of a row that is locked.
    pub fn take_lag(&self, key: Argument) -> Option<Lag> {
        let lag = self.read("SELECT rev, author, role FROM {lags} WHERE row_id {is} $1", &[], &[key]).pop()?;
        let [rev, user, role] = lag.try_into().ok()?;
        self.write_one("DELETE FROM {lags} WHERE row_id {is} $1", &[], &[key]);
        Some(Lag { rev: number(&rev), person: Person { role: role.into_text()?, user: user.into_text() } })
    }

    /// Replaces the rows that make up the document with its pieces, as of the last of those rows.
    pub fn fold(&self, key: Argument, rows: &[Edit], pieces: &[TextOp]) {
        let Some(last) = rows.last() else { return };
        self.blank(key, rows.iter().filter(|row| !row.is_whole));
        self.write("DELETE FROM {edits} WHERE row_id {is} $1 AND folded_at IS NULL AND is_whole", &[], &[key]);
        let sql = "INSERT INTO {edits} SELECT row_id, $3, true, id, $4, NULL, $5, author, at FROM {edits}
                   WHERE row_id {is} $1 AND rev = $2 AND NOT is_whole";
        for (piece, rev) in pieces.iter().zip(last.rev + 1 - pieces.len() as i32..) {
            let (op, length) = (within_limit(piece.json()), (piece.start() + piece.inserted()) as i32);
            let values = [key, last.rev.into_datum(), rev.into_datum(), op.into_datum(), length.into_datum()];
            self.write_one(sql, &[INT4OID, INT4OID, TEXTOID, INT4OID], &values);
        }
    }

    /// Gives rows other ops, and marks them as folded if it `folds`.
    pub fn rewrite<'a>(&self, key: Argument, rows: impl IntoIterator<Item = (&'a Edit, TextOp)>, folds: bool) {
        let sql = "UPDATE {edits} SET op = $4, folded_at = CASE WHEN $5 THEN at END
                   WHERE row_id {is} $1 AND rev = $2 AND is_whole = $3";
        for (row, op) in rows {
            let op = within_limit(op.json());
            let values = [key, row.rev.into_datum(), row.is_whole.into_datum(), op.into_datum(), folds.into_datum()];
            self.write_one(sql, &[INT4OID, BOOLOID, TEXTOID, BOOLOID], &values);
        }
    }

    pub fn has_long_text(&self) -> bool {
        let sql =
            "SELECT true FROM {table} own WHERE octet_length(own.{column}) > $2 AND length(own.{column}) > $2 LIMIT 1";
        !self.read(sql, &[INT4OID], &[None, (MAX_LENGTH as i32).into_datum()]).is_empty()
    }

    /// Gives each row that has text its first edit.
    pub fn fill(&self) {
        let sql =
            "INSERT INTO {edits} SELECT own.{key}, 1, false, gen_random_uuid(), to_json(ARRAY[own.{column}]), NULL,
                     length(own.{column}), NULL, now() FROM {table} own WHERE octet_length(own.{column}) > 0";
        self.write(sql, &[], &[None]);
    }

    /// Selects as the owner, from all that is committed. `$1` is a key, and `types` are those of the other parameters.
    pub fn read(&self, sql: &'static str, types: &[Oid], values: &[Argument]) -> Vec<Row> {
        self.as_owner(|| with_latest_snapshot(|| self.statement(sql, types).read(values)))
    }

    pub fn write(&self, sql: &'static str, types: &[Oid], values: &[Argument]) -> u64 {
        self.as_owner(|| self.statement(sql, types).count(values))
    }

    /// The same as `read`, for a statement that selects `{edit}`.
    pub fn edits(&self, sql: &'static str, types: &[Oid], values: &[Argument]) -> Vec<Edit> {
        self.read(sql, types, values).into_iter().map(edit).collect()
    }

    /// Writes a row that `read` has found, which the transaction's own snapshot may be too old to have.
    fn write_one(&self, sql: &'static str, types: &[Oid], values: &[Argument]) {
        if self.write(sql, types, values) == 0 {
            let message = "could not serialize access due to concurrent typing".to_owned();
            raise(PgSqlErrorCode::ERRCODE_T_R_SERIALIZATION_FAILURE, message, None);
        }
    }

    fn as_owner<T>(&self, work: impl FnOnce() -> T) -> T {
        as_table_owner(self.edits.owner.0, || with_search_path(c"pg_catalog, pg_temp", work))
    }

    fn statement(&self, sql: &'static str, types: &[Oid]) -> Rc<Statement> {
        let value = |word: &str| self.words.iter().filter(|(known, _)| *known == word).map(|(_, sql)| &**sql).collect();
        self.statements
            .get(sql, || (Statement::new(&fill(sql, &value), [&[self.key_type], types].concat()), Vec::new()))
    }
}

fn edit(row: Row) -> Edit {
    let [rev, is_whole, id, length, author, op] = row.try_into().expect("the statement selects these");
    Edit {
        rev: number(&rev),
        is_whole: is_whole == Value::Bool(true),
        id: id.into_text().unwrap_or_default(),
        length: number(&length) as usize,
        author: author.into_text(),
        op: op.into_text(),
    }
}

fn number(value: &Value) -> i32 {
    if let Value::Int(number) = value { *number } else { unreachable!("the column is an integer") }
}
