//! Who is writing, and the notes that say so in the log.

use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::rc::Rc;

use pgrx::pg_sys::{self, Oid};
use shiprel::Expr;
use shiprel::log::fact::Fact;
use shiprel::log::mark::Mark;
use shiprel::log::note::{Author, Cause, End, Intent, Note, Person, Reversal, Write};
use shiprel::manifest::{Conflict, FieldOp, Op, TableName};

use crate::log;
use crate::pg::session::current_role;
use crate::request::identity::user_id;

thread_local! {
    static STATE: RefCell<State> = RefCell::default();
    static DEVICE_TIME: Cell<Option<i64>> = const { Cell::new(None) };
}

#[derive(Default)]
struct State {
    open: Option<Open>,
    /// The last author of plain SQL that the log was told of, and its generation then.
    stated: Option<(u64, Oid, Option<String>)>,
}

/// The write that is running.
struct Open {
    author: Fact,
    device_at: Option<i64>,
    mark: Option<Mark>,
    /// The generation of the log that has been told of it.
    stated_in: Option<u64>,
    trigger_depth: i32,
    purpose: Option<Rc<Purpose>>,
    is_irreversible: bool,
}

/// What a statement does to its table, beyond what Postgres tells a trigger.
pub struct Purpose {
    pub table: TableName,
    pub cause: Cause,
    pub inc: Vec<String>,
    pub guard: Vec<String>,
    pub is_timed: bool,
}

/// Where a change inside a write comes from.
pub enum Source {
    Statement(Rc<Purpose>),
    /// A function whose statements we do not know.
    Function,
    Trigger,
}

pub fn person() -> Person {
    // SAFETY: the name is terminated, and is freed once it is copied.
    let role = unsafe {
        let name = pg_sys::GetUserNameFromId(current_role(), false);
        let role = CStr::from_ptr(name).to_string_lossy().into_owned();
        pg_sys::pfree(name.cast());
        role
    };
    Person { role, user: user_id() }
}

/// Logs what `work` changes as one write of the current user. A write inside another is part of that one.
pub fn writing<T>(write: Write, reversal: Reversal, work: impl FnOnce() -> T) -> T {
    writing_as(person(), write, reversal, work)
}

pub fn writing_as<T>(person: Person, write: Write, reversal: Reversal, work: impl FnOnce() -> T) -> T {
    struct Close;
    impl Drop for Close {
        fn drop(&mut self) {
            STATE.set(State::default());
        }
    }

    if is_writing() {
        with_open(|open| open.is_irreversible |= reversal != Reversal::Derived);
        return work();
    }
    let first = log::changes();
    let mark = write.id.as_deref().map(|id| Mark::of_write(&person, id));
    // What one user's write does in another's name was not made on this device.
    let device_at = DEVICE_TIME.get().filter(|_| person.user == user_id());
    let author = Fact::Note(Note::Author(Author { person, write: Some(write) }));
    let open = Open {
        author,
        device_at,
        mark,
        stated_in: None,
        trigger_depth: trigger_depth(),
        purpose: None,
        is_irreversible: false,
    };
    STATE.set(State { open: Some(open), stated: None });
    let _close = Close;
    let result = work();
    with_open(|open| {
        let reversal = if open.is_irreversible && reversal == Reversal::Derived { Reversal::None } else { reversal };
        open.state();
        log::append(&Fact::Note(Note::End(End { changes: log::changes() - first, reversal })), []);
    });
    log::spill();
    result
}

/// Runs a client's write, which its device says was made at this time.
pub fn with_device_time<T>(at: Option<i64>, work: impl FnOnce() -> T) -> T {
    struct Forget;
    impl Drop for Forget {
        fn drop(&mut self) {
            DEVICE_TIME.set(None);
        }
    }
    DEVICE_TIME.set(at);
    let _forget = Forget;
    work()
}

pub fn is_writing() -> bool {
    STATE.with_borrow(|state| state.open.is_some())
}

/// Runs a statement of the open write.
pub fn with_purpose<T>(purpose: Option<&Rc<Purpose>>, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Rc<Purpose>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            with_open(|open| open.purpose = self.0.take());
        }
    }
    let _restore = Restore(with_open(|open| std::mem::replace(&mut open.purpose, purpose.cloned())).flatten());
    work()
}

/// For the capture trigger, if a write is open. A foreign key's action fires it at the depth of its statement.
pub fn source() -> Option<Source> {
    with_open(|open| match &open.purpose {
        _ if trigger_depth() > open.trigger_depth + 1 => Source::Trigger,
        Some(purpose) => Source::Statement(purpose.clone()),
        None => Source::Function,
    })
}

/// Logs a change with its author. It has an `intent` if a write is open.
pub fn record(fact: &Fact, intent: Option<Intent>, marks: impl IntoIterator<Item = Mark>) {
    if let Some(intent) = intent {
        with_open(Open::state);
        log::append(&Fact::Note(Note::Intent(intent)), []);
    } else {
        let now = Some((log::generation(), current_role(), user_id()));
        if STATE.with_borrow(|state| state.stated != now) {
            log::append(&Fact::Note(Note::Author(Author { person: person(), write: None })), []);
            STATE.with_borrow_mut(|state| state.stated = now);
        }
    }
    log::append(fact, marks);
    log::spill();
}

impl Purpose {
    /// The ops are those of one statement.
    pub fn of(ops: &[Op]) -> Option<Self> {
        let op = ops.first()?;
        let guard = match op {
            Op::Update { guard, .. } | Op::Delete { guard, .. } => guard.as_ref(),
            Op::Insert { on_conflict: Some(Conflict::DoUpdate { guard, .. }), .. } => guard.as_ref(),
            Op::Insert { .. } => None,
        };
        let inc = op.fields().iter().filter(|(_, field)| matches!(field, FieldOp::Inc { .. }));
        Some(Self {
            table: op.table().clone(),
            cause: Cause::Statement,
            inc: inc.map(|(column, _)| column.clone()).collect(),
            guard: guard.into_iter().flat_map(Expr::columns).map(str::to_owned).collect(),
            is_timed: guard.is_some_and(|guard| guard.contains(|part| *part == Expr::Now)),
        })
    }
}

impl Open {
    fn state(&mut self) {
        let generation = Some(log::generation());
        if std::mem::replace(&mut self.stated_in, generation) != generation {
            log::append(&self.author, self.mark);
            if let Some(at) = self.device_at {
                log::append(&Fact::Note(Note::DeviceTime(at)), []);
            }
        }
    }
}

fn with_open<T>(work: impl FnOnce(&mut Open) -> T) -> Option<T> {
    STATE.with_borrow_mut(|state| state.open.as_mut().map(work))
}

fn trigger_depth() -> i32 {
    // SAFETY: the function takes no arguments, and reads a counter.
    unsafe { pg_sys::pg_trigger_depth(std::ptr::null_mut()) }.value() as i32
}
