//! Reads the rows under a fork's source.

use pgrx::{PgSqlErrorCode, pg_sys};
use rustc_hash::FxHashSet;
use shiprel::Value;
use shiprel::manifest::Link;

use super::cells::{Cells, Original, as_table, over_arrays};
use super::remap::Targets;
use crate::catalog::pattern::Pattern;
use crate::features::templates::plan::Step;
use crate::features::text::store::DocumentStore;
use crate::pg::problem::{Outcome, Problem};
use crate::pg::statement::{Cursor, Statement, arguments};

const MAX_ROWS: usize = 100_000;
const MAX_BYTES: usize = 256 << 20;

/// The rows of each step. Those that are not copied are there to tell a key that points to one from a key that
/// points out of the fork.
pub fn originals(steps: &[Step], key: &str) -> Outcome<Vec<Vec<Original>>> {
    let mut gatherer = Gatherer { steps, found: Vec::new(), seen: FxHashSet::default(), rows: 0, bytes: 0 };
    for position in 0..steps.len() {
        gatherer.found.push(Vec::new());
        gatherer.seen.clear();
        if position == 0 {
            gatherer.source(key)?;
        }
        // A row is copied if it is under any row that is.
        gatherer.follow(position, true)?;
        gatherer.follow(position, false)?;
        gatherer.take_typing()?;
    }
    Ok(gatherer.found)
}

struct Gatherer<'a> {
    steps: &'a [Step],
    found: Vec<Vec<Original>>,
    /// The keys of the last step's rows.
    seen: FxHashSet<Cells>,
    rows: usize,
    bytes: usize,
}

impl Gatherer<'_> {
    fn source(&mut self, key: &str) -> Outcome<()> {
        let root = &self.steps[0];
        let name = &root.table.key[0];
        let (column, ty) = (&root.table.named(name).sql, &root.columns[root.place(name)].type_sql);
        let statement = Statement::new(&format!("{} WHERE {column} = $1::{ty}", select(root)), vec![pg_sys::TEXTOID]);
        self.take(statement.open(arguments![key], true), true, &[])?;
        if self.found[0].first().is_some_and(|row| row.is_copied) {
            return Ok(());
        }
        let message = format!("found no such row in \"{}\": it is missing, trashed, or not yours", root.table.name);
        Err(Problem::new(PgSqlErrorCode::ERRCODE_NO_DATA_FOUND, message))
    }

    /// Adds the rows under those that are copied, or under those that are not.
    fn follow(&mut self, position: usize, is_copied: bool) -> Outcome<()> {
        let step = &self.steps[position];
        let is_required = |link: &&Link| link.on.iter().all(|(own, _)| step.table.named(own).not_null);
        let required = step.links.iter().filter(|link| link.step < position).filter(is_required);
        let required: Vec<_> = required.map(|link| Targets::of(self.steps, step, link, &self.found)).collect();
        for link in step.links.iter().filter(|link| link.is_under) {
            let parent = &self.steps[link.step];
            let places: Vec<_> = link.on.iter().map(|(_, its)| parent.place(its)).collect();
            let own: Vec<_> = link.on.iter().map(|(own, _)| format!("own.{}", step.table.named(own).sql)).collect();
            // A link to this very step finds more parents each time.
            let mut done = 0;
            while self.found[link.step][done..].iter().any(|row| row.is_copied == is_copied) {
                let parents = self.found[link.step][done..].iter().filter(|row| row.is_copied == is_copied);
                let (given, arrays) = as_table(parent, &places, parents.map(|row| &row.cells));
                let sql = format!("{} WHERE ({}) IN (SELECT * FROM {given})", select(step), own.join(", "));
                done = self.found[link.step].len();
                self.take(over_arrays(&sql, arrays.len()).open(&arrays, true), is_copied, &required)?;
            }
        }
        Ok(())
    }

    fn take(&mut self, cursor: Cursor, is_under_copy: bool, required: &[Targets]) -> Outcome<()> {
        let position = self.found.len() - 1;
        let step = &self.steps[position];
        let key: Vec<_> = step.table.key.iter().map(|name| step.place(name)).collect();
        let mut count = u64::MAX;
        while count > 0 {
            // One row may be as large as a row can be.
            count = cursor.fetch(1, |mut row| {
                let is_live = row.pop() == Some(Value::Bool(true));
                let cells: Cells = row.into_iter().map(Value::into_text).collect();
                if self.seen.insert(key.iter().map(|place| cells[*place].clone()).collect()) {
                    self.rows += 1;
                    self.bytes += size_of_val(&cells[..]) + cells.iter().flatten().map(String::len).sum::<usize>();
                    let is_stranded = |targets: &Targets| targets.find(&cells).is_some_and(|copy| copy.is_none());
                    let is_copied = is_under_copy && is_live && !required.iter().any(is_stranded);
                    self.found[position].push(Original { cells, is_copied });
                }
            });
            self.check_size()?;
        }
        cursor.close();
        Ok(())
    }

    /// Gives the last step's documents what has been typed, and is not in their columns yet.
    fn take_typing(&mut self) -> Outcome<()> {
        let position = self.found.len() - 1;
        let step = &self.steps[position];
        for pattern in Pattern::of(step.table.oid.0) {
            let is_copied = |name: &&str| step.columns.iter().any(|column| column.name == *name);
            let Some(column) = pattern.text_column().filter(is_copied) else { continue };
            let (store, key, column) =
                (DocumentStore::named(&pattern.name), step.place(&step.table.key[0]), step.place(column));
            let lagging = store.lagging_keys();
            for at in 0..self.found[position].len() {
                let cells = &mut self.found[position][at].cells;
                if let Some(json) = cells[key].as_ref().and_then(|key| lagging.get(key)) {
                    self.bytes += cells[column].insert(store.read_text(store.key(json))).len();
                    self.check_size()?;
                }
            }
        }
        Ok(())
    }

    fn check_size(&self) -> Outcome<()> {
        if self.rows <= MAX_ROWS && self.bytes <= MAX_BYTES {
            return Ok(());
        }
        let message = format!("a fork is limited to {MAX_ROWS} rows and {} MB", MAX_BYTES >> 20);
        Err(Problem::new(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message)
            .hint("Leave tables out, or copy it with INSERT … SELECT."))
    }
}

/// Gives each column as text, and then whether the row is out of the trash.
fn select(Step { table, columns, .. }: &Step) -> String {
    let cells: String =
        columns.iter().map(|column| format!("own.{}::pg_catalog.text, ", table.named(&column.name).sql)).collect();
    let trash = table.soft_delete.as_ref().map(|name| format!("own.{}", table.named(name).sql));
    format!("SELECT {cells}{} IS NULL FROM {} own", trash.as_deref().unwrap_or("NULL"), table.sql)
}
