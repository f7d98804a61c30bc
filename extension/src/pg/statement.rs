//! Statements that are planned once, and whose results come back as ShipRel values.

use std::cell::OnceCell;
use std::ffi::{CStr, CString, c_char};
use std::ptr::{NonNull, null, null_mut};

use pgrx::pg_sys::{self, Datum, Oid};
use pgrx::{PgMemoryContexts, PgSqlErrorCode};
use shiprel::Row;

use super::codec::row::RowReader;
use super::codec::size::Allowance;
use super::error::raise;
use super::memory;

/// Of all the rows that one execution returns. A cursor's rows are limited only one by one.
const MAX_RESULT_BYTES: usize = 256 << 20;

/// The value of one `$n`.
pub type Argument = Option<Datum>;

/// Passes Rust values as arguments.
macro_rules! arguments {
    ($($value:expr),*) => { &[$(pgrx::IntoDatum::into_datum($value)),*] };
}
pub(crate) use arguments;

/// Declares a function that runs one of the extension's own statements, as its owner.
///
/// The caller's `search_path` is in force, so the SQL names the schema of every operator.
macro_rules! own_statement {
    ($visible:vis fn $name:ident($($argument:ident: $type:ty),*) -> $method:ident = $sql:expr) => {
        $visible fn $name($($argument: $type),*) -> Vec<shiprel::Row> {
            use crate::pg::statement::{Statement, arguments};
            thread_local! {
                static STATEMENT: &'static Statement =
                    Box::leak(Box::new(Statement::new($sql, vec![$(<$type as pgrx::IntoDatum>::type_oid()),*]).unlimited()));
            }
            STATEMENT.with(|statement| crate::pg::session::as_owner(|| statement.$method(arguments![$($argument),*])))
        }
    };
}
pub(crate) use own_statement;

/// SQL that is prepared when it is first run, and planned again whenever Postgres sees the need.
pub struct Statement {
    sql: CString,
    types: Vec<Oid>,
    options: u32,
    is_limited: bool,
    plan: OnceCell<NonNull<pg_sys::_SPI_plan>>,
}

impl Statement {
    pub fn new(sql: &str, types: Vec<Oid>) -> Self {
        Self {
            sql: CString::new(sql).expect("SQL holds no NUL"),
            types,
            options: 0,
            is_limited: true,
            plan: OnceCell::new(),
        }
    }

    /// Postgres takes an array to have ten elements. For a shorter one, it would plan anew each time.
    pub fn planned_once(mut self) -> Self {
        self.options = pg_sys::CURSOR_OPT_GENERIC_PLAN;
        self
    }

    /// For the extension's own tables, which hold only what was within the limits when it was written.
    pub fn unlimited(mut self) -> Self {
        self.is_limited = false;
        self
    }

    /// Runs a query in the active snapshot.
    pub fn read(&self, arguments: &[Argument]) -> Vec<Row> {
        self.execute(arguments, true, || self.results())
    }

    /// Runs any statement, and returns its rows.
    pub fn write(&self, arguments: &[Argument]) -> Vec<Row> {
        self.execute(arguments, false, || self.results())
    }

    /// Runs any statement, and returns how many rows it touched.
    pub fn count(&self, arguments: &[Argument]) -> u64 {
        // SAFETY: a plain read of what the execution set.
        self.execute(arguments, false, || unsafe { pg_sys::SPI_processed })
    }

    /// Starts a query, in the active snapshot if `read_only`. The transaction's end closes it.
    pub fn open(&self, arguments: &[Argument], read_only: bool) -> Cursor {
        connected(|| {
            let (mut values, nulls) = self.split(arguments);
            // SAFETY: there is one value per parameter, and the portal's name is terminated.
            unsafe {
                let portal =
                    pg_sys::SPI_cursor_open(null(), self.plan(), values.as_mut_ptr(), nulls.as_ptr(), read_only);
                Cursor(CStr::from_ptr((*portal).name).to_owned())
            }
        })
    }

    fn execute<T>(&self, arguments: &[Argument], read_only: bool, finish: impl FnOnce() -> T) -> T {
        connected(|| {
            let (mut values, nulls) = self.split(arguments);
            // SAFETY: there is one value per parameter.
            let status =
                unsafe { pg_sys::SPI_execute_plan(self.plan(), values.as_mut_ptr(), nulls.as_ptr(), read_only, 0) };
            assert!(status >= 0, "SPI failed with status {status}");
            finish()
        })
    }

    fn results(&self) -> Vec<Row> {
        let (mut rows, mut total_bytes) = (Vec::new(), 0);
        each_result(if self.is_limited { Allowance::ROW } else { Allowance(usize::MAX) }, |row, bytes| {
            total_bytes += size_of::<Row>() + bytes;
            if self.is_limited && total_bytes > MAX_RESULT_BYTES {
                let message =
                    format!("the rows that one step reads are over the limit of {} MB", MAX_RESULT_BYTES >> 20);
                raise(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message, None);
            }
            memory::reserve(&mut rows, 1);
            rows.push(row);
        });
        rows
    }

    fn split(&self, arguments: &[Argument]) -> (Vec<Datum>, Vec<c_char>) {
        assert_eq!(arguments.len(), self.types.len());
        let flag = |argument: &Argument| if argument.is_some() { b' ' } else { b'n' } as c_char;
        arguments.iter().map(|argument| (argument.unwrap_or(Datum::null()), flag(argument))).unzip()
    }

    fn plan(&self) -> pg_sys::SPIPlanPtr {
        let prepare = || {
            // SAFETY: SPI is connected, and copies the text and the types.
            unsafe {
                let (count, types) = (self.types.len() as i32, self.types.as_ptr().cast_mut());
                let plan = pg_sys::SPI_prepare_cursor(self.sql.as_ptr(), count, types, self.options as i32);
                pg_sys::SPI_keepplan(plan);
                NonNull::new(plan).expect("SPI_prepare raises its errors")
            }
        };
        self.plan.get_or_init(prepare).as_ptr()
    }
}

impl Drop for Statement {
    fn drop(&mut self) {
        if let Some(plan) = self.plan.take() {
            // SAFETY: the plan is ours, and a running execution would be borrowing `self`.
            unsafe { pg_sys::SPI_freeplan(plan.as_ptr()) };
        }
    }
}

/// A running query, by the name of its portal.
pub struct Cursor(CString);

impl Cursor {
    /// Starts a `SELECT` that is analysed already, in the active snapshot. It is planned for these very arguments.
    /// `tree` is what `nodeToString` gives, and must be as new as the catalog.
    pub fn of_tree(tree: &CStr, sql: &CStr, types: &[Oid], arguments: &[Argument]) -> Self {
        assert_eq!(arguments.len(), types.len());
        // SAFETY: these are the steps of a simple query after its analysis. All that the portal keeps is in its own
        // memory, apart from the arguments' values, which outlast it.
        unsafe {
            let portal = pg_sys::CreateNewPortal();
            let parameters = PgMemoryContexts::For((*portal).portalContext).switch_to(|_| {
                let parameters = pg_sys::makeParamList(types.len() as i32);
                for (index, (ptype, argument)) in types.iter().copied().zip(arguments).enumerate() {
                    let (value, isnull) = (argument.unwrap_or(Datum::null()), argument.is_none());
                    let parameter =
                        pg_sys::ParamExternData { value, isnull, pflags: pg_sys::PARAM_FLAG_CONST as _, ptype };
                    (*parameters).params.as_mut_ptr().add(index).write(parameter);
                }
                let (query, sql) = (pg_sys::stringToNode(tree.as_ptr()).cast(), pg_sys::pstrdup(sql.as_ptr()));
                pg_sys::AcquireRewriteLocks(query, true, false);
                let plans = pg_sys::pg_plan_queries(pg_sys::QueryRewrite(query), sql, 0, parameters);
                pg_sys::PortalDefineQuery(portal, null(), sql, pg_sys::CommandTag::CMDTAG_SELECT, plans, null_mut());
                parameters
            });
            pg_sys::PortalStart(portal, parameters, 0, pg_sys::GetActiveSnapshot());
            Self(CStr::from_ptr((*portal).name).to_owned())
        }
    }

    /// Hands up to `count` more rows to `take`, and returns how many there were.
    pub fn fetch(&self, count: u32, mut take: impl FnMut(Row)) -> u64 {
        // SAFETY: SPI raises an error for a portal that is gone.
        connected(|| unsafe {
            pg_sys::SPI_cursor_fetch(pg_sys::SPI_cursor_find(self.0.as_ptr()), true, count.into());
            let fetched = pg_sys::SPI_processed;
            each_result(Allowance::ROW, |row, _| take(row));
            fetched
        })
    }

    pub fn close(self) {
        // SAFETY: as for `fetch`.
        unsafe { pg_sys::SPI_cursor_close(pg_sys::SPI_cursor_find(self.0.as_ptr())) };
    }
}

/// A connection per call, because SPI frees nothing until it ends.
fn connected<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the calls are paired, and an abort closes a connection that an error left open.
    unsafe {
        pg_sys::SPI_connect();
        let result = work();
        pg_sys::SPI_finish();
        result
    }
}

/// Hands over each row with its size.
fn each_result(limit: Allowance, mut take: impl FnMut(Row, usize)) {
    // SAFETY: the table lives until SPI disconnects, and its tuples have its descriptor.
    unsafe {
        let Some(table) = pg_sys::SPI_tuptable.as_ref() else { return };
        let reader = RowReader::of_all(table.tupdesc);
        for index in 0..table.numvals as usize {
            let mut left = limit;
            let row = reader.read(&reader.deform(*table.vals.add(index), table.tupdesc), &mut left);
            take(row.unwrap_or_else(|large| large.raise()), limit.0 - left.0);
        }
    }
}
