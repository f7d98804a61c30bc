//! Reading chosen columns out of tuples.

use pgrx::pg_sys::{self, Datum};
use pgrx::{PgTupleDesc, varsize_any};
use shiprel::{Row, Value};

use super::datum::Codec;
use super::size::{Allowance, TooLarge};

pub struct RowReader {
    columns: Vec<Column>,
    width: usize,
}

struct Column {
    position: usize,
    length: i16,
    by_value: bool,
    codec: Codec,
}

/// Every attribute of a tuple, valid as long as the tuple is.
pub struct Deformed {
    pub values: Vec<Datum>,
    pub nulls: Vec<bool>,
    /// The positions of virtual columns whose expression fails on this row.
    pub failed: Vec<usize>,
}

impl RowReader {
    /// # Safety
    /// `description` must be valid.
    pub unsafe fn of_all(description: pg_sys::TupleDesc) -> Self {
        let description = unsafe { PgTupleDesc::from_pg_unchecked(description) };
        let present = description.iter().enumerate().filter(|(_, attribute)| !attribute.attisdropped);
        Self::new(&description, present.map(|(position, _)| position))
    }

    /// Reads the attributes at `positions`, counted from zero.
    pub fn new(description: &PgTupleDesc, positions: impl Iterator<Item = usize>) -> Self {
        let column = |position| {
            let attribute = description.get(position).expect("the attribute exists");
            Column {
                position,
                length: attribute.attlen,
                by_value: attribute.attbyval,
                codec: Codec::of(attribute.atttypid),
            }
        };
        Self { columns: positions.map(column).collect(), width: description.len() }
    }

    /// # Safety
    /// `description` must describe `tuple`, and be the one that this reader was made for.
    pub unsafe fn deform(&self, tuple: pg_sys::HeapTuple, description: pg_sys::TupleDesc) -> Deformed {
        let mut parts =
            Deformed { values: vec![Datum::null(); self.width], nulls: vec![true; self.width], failed: Vec::new() };
        unsafe {
            assert_eq!((*description).natts as usize, self.width);
            pg_sys::heap_deform_tuple(tuple, description, parts.values.as_mut_ptr(), parts.nulls.as_mut_ptr());
        }
        parts
    }

    pub fn read(&self, tuple: &Deformed, allowance: &mut Allowance) -> Result<Row, TooLarge> {
        allowance.spend(self.columns.len() * size_of::<Value>())?;
        // Collecting results would not know the length.
        let mut row = Row::with_capacity(self.columns.len());
        for column in &self.columns {
            row.push(column.read(tuple, allowance)?);
        }
        Ok(row)
    }

    /// As much of a row as is within the limit. The other cells are null, and are added to `omitted`.
    pub fn read_partly(&self, tuple: &Deformed, omitted: &mut Vec<u16>) -> Row {
        let mut allowance = Allowance::ROW;
        (0..self.columns.len() as u16).map(|cell| self.cell(cell, tuple, &mut allowance, omitted)).collect()
    }

    /// The same, for the cells of `old` that are not stored as the same bytes in `new`.
    pub fn differences(&self, old: &Deformed, new: &Deformed, omitted: &mut Vec<u16>) -> Vec<(u16, Value)> {
        let mut allowance = Allowance::ROW;
        let changed = (0..).zip(&self.columns).filter(|(_, column)| !column.is_same(old, new));
        changed.map(|(cell, _)| (cell, self.cell(cell, old, &mut allowance, omitted))).collect()
    }

    fn cell(&self, cell: u16, tuple: &Deformed, allowance: &mut Allowance, omitted: &mut Vec<u16>) -> Value {
        let (column, before) = (&self.columns[usize::from(cell)], *allowance);
        match column.read(tuple, allowance) {
            Ok(value) if !tuple.failed.contains(&column.position) => value,
            _ => {
                *allowance = before;
                omitted.push(cell);
                Value::Null
            }
        }
    }
}

impl Column {
    fn datum(&self, tuple: &Deformed) -> Option<Datum> {
        (!tuple.nulls[self.position]).then(|| tuple.values[self.position])
    }

    fn read(&self, tuple: &Deformed, allowance: &mut Allowance) -> Result<Value, TooLarge> {
        // SAFETY: `deform` promised that the datum has this column's type.
        unsafe { self.codec.read_within(self.datum(tuple), allowance) }
    }

    fn is_same(&self, old: &Deformed, new: &Deformed) -> bool {
        // SAFETY: a datum that is passed by reference points at this many bytes.
        let stored = |datum: Datum| unsafe {
            let length = usize::try_from(self.length).unwrap_or_else(|_| varsize_any(datum.cast_mut_ptr()));
            std::slice::from_raw_parts(datum.cast_mut_ptr::<u8>(), length)
        };
        match (self.datum(old), self.datum(new)) {
            (Some(old), Some(new)) if !self.by_value => stored(old) == stored(new),
            (before, after) => {
                before == after && old.failed.contains(&self.position) == new.failed.contains(&self.position)
            }
        }
    }
}
