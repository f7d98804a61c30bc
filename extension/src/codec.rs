//! Datums into ShipRel values. Snapshots and facts both pass through here, so they cannot differ.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Datum, Oid};
use pgrx::{PgTupleDesc, varlena_to_byte_slice, varsize_any};
use shiprel::{Row, Value};

use crate::pg::session::with_settings;

/// Reads chosen columns out of tuples.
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
    values: Vec<Datum>,
    nulls: Vec<bool>,
}

impl RowReader {
    /// # Safety
    /// `description` must be valid.
    pub unsafe fn of_all(description: pg_sys::TupleDesc) -> Self {
        let description = unsafe { PgTupleDesc::from_pg_unchecked(description) };
        Self::new(&description, 0..description.len())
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
        let mut parts = Deformed { values: vec![Datum::null(); self.width], nulls: vec![true; self.width] };
        unsafe {
            assert_eq!((*description).natts as usize, self.width);
            pg_sys::heap_deform_tuple(tuple, description, parts.values.as_mut_ptr(), parts.nulls.as_mut_ptr());
        }
        parts
    }

    pub fn read(&self, tuple: &Deformed) -> Row {
        self.columns.iter().map(|column| column.read(tuple)).collect()
    }

    /// The cells of `old` that are not stored as the same bytes in `new`.
    pub fn differences(&self, old: &Deformed, new: &Deformed) -> Vec<(u16, Value)> {
        let changed = (0..).zip(&self.columns).filter(|(_, column)| !column.is_same(old, new));
        changed.map(|(cell, column)| (cell, column.read(old))).collect()
    }
}

impl Column {
    fn datum(&self, tuple: &Deformed) -> Option<Datum> {
        (!tuple.nulls[self.position]).then(|| tuple.values[self.position])
    }

    fn read(&self, tuple: &Deformed) -> Value {
        // SAFETY: `deform` promised that the datum has this column's type.
        unsafe { self.codec.read(self.datum(tuple)) }
    }

    fn is_same(&self, old: &Deformed, new: &Deformed) -> bool {
        // SAFETY: a datum that is passed by reference points at this many bytes.
        let stored = |datum: Datum| unsafe {
            let length = usize::try_from(self.length).unwrap_or_else(|_| varsize_any(datum.cast_mut_ptr()));
            std::slice::from_raw_parts(datum.cast_mut_ptr::<u8>(), length)
        };
        match (self.datum(old), self.datum(new)) {
            (Some(old), Some(new)) if !self.by_value => stored(old) == stored(new),
            (old, new) => old == new,
        }
    }
}

/// How to read the datums of one type.
pub enum Codec {
    Bool,
    SmallInt,
    Int,
    BigInt,
    Real,
    Float,
    Numeric,
    Text,
    Uuid,
    Date,
    Time,
    Timestamp,
    TimestampTz,
    Bytes,
    Array(Box<Element>),
    /// Through the type's output function, which may or may not read the session's settings.
    Printed {
        output: Oid,
        reads_settings: bool,
    },
}

pub struct Element {
    type_oid: Oid,
    length: i16,
    by_value: bool,
    align: std::ffi::c_char,
    codec: Codec,
}

impl Codec {
    pub fn of(type_oid: Oid) -> Self {
        // SAFETY: these look the type up, and raise an error if it is gone.
        unsafe {
            match pg_sys::getBaseType(type_oid) {
                pg_sys::BOOLOID => Self::Bool,
                pg_sys::INT2OID => Self::SmallInt,
                pg_sys::INT4OID => Self::Int,
                pg_sys::INT8OID => Self::BigInt,
                pg_sys::FLOAT4OID => Self::Real,
                pg_sys::FLOAT8OID => Self::Float,
                pg_sys::NUMERICOID => Self::Numeric,
                pg_sys::TEXTOID | pg_sys::VARCHAROID | pg_sys::BPCHAROID | pg_sys::JSONOID => Self::Text,
                pg_sys::UUIDOID => Self::Uuid,
                pg_sys::DATEOID => Self::Date,
                pg_sys::TIMEOID => Self::Time,
                pg_sys::TIMESTAMPOID => Self::Timestamp,
                pg_sys::TIMESTAMPTZOID => Self::TimestampTz,
                pg_sys::BYTEAOID => Self::Bytes,
                base => match pg_sys::get_element_type(base) {
                    Oid::INVALID => {
                        let (mut output, mut is_varlena) = (Oid::INVALID, false);
                        pg_sys::getTypeOutputInfo(base, &mut output, &mut is_varlena);
                        Self::Printed {
                            output,
                            reads_settings: base != pg_sys::JSONBOID && !pg_sys::type_is_enum(base),
                        }
                    }
                    type_oid => {
                        let (mut length, mut by_value, mut align) = (0, false, 0);
                        pg_sys::get_typlenbyvalalign(type_oid, &mut length, &mut by_value, &mut align);
                        Self::Array(Box::new(Element { type_oid, length, by_value, align, codec: Self::of(type_oid) }))
                    }
                },
            }
        }
    }

    /// Whether the type's text depends on `DateStyle`, `TimeZone` and the like.
    pub fn reads_settings(&self) -> bool {
        match self {
            Self::Date | Self::Time | Self::Timestamp | Self::TimestampTz => true,
            Self::Printed { reads_settings, .. } => *reads_settings,
            Self::Array(element) => element.codec.reads_settings(),
            _ => false,
        }
    }

    /// # Safety
    /// `datum` must be of this codec's type.
    pub unsafe fn read(&self, datum: Option<Datum>) -> Value {
        let Some(datum) = datum else { return Value::Null };
        let bits = datum.value();
        unsafe {
            match self {
                Self::Bool => Value::Bool(bits as u8 != 0),
                Self::SmallInt => Value::Int((bits as i16).into()),
                Self::Int => Value::Int(bits as i32),
                Self::BigInt => Value::BigInt(bits as i64),
                Self::Real => Value::Real(f32::from_bits(bits as u32)),
                Self::Float => Value::Float(f64::from_bits(bits as u64)),
                Self::Numeric => Value::Numeric(printed(pg_sys::F_NUMERIC_OUT.into(), datum).into()),
                Self::Text => Value::Text(text(detoasted(datum)).into()),
                Self::Uuid => Value::Uuid(*datum.cast_mut_ptr()),
                Self::Date => Value::Date(bits as i32),
                Self::Time => Value::Time(bits as i64),
                Self::Timestamp => Value::Timestamp(bits as i64),
                Self::TimestampTz => Value::TimestampTz(bits as i64),
                Self::Bytes => Value::Bytes(detoasted(datum).into()),
                Self::Array(element) => element.read_array(datum),
                Self::Printed { output, reads_settings: false } => Value::Text(printed(*output, datum).into()),
                Self::Printed { output, .. } => Value::Text(with_fixed_formats(|| printed(*output, datum)).into()),
            }
        }
    }
}

impl Element {
    unsafe fn read_array(&self, datum: Datum) -> Value {
        let (mut values, mut nulls, mut count) = (std::ptr::null_mut(), std::ptr::null_mut(), 0);
        // SAFETY: the datum is an array of this element, whose dimensions follow its header.
        unsafe {
            let array = pg_sys::pg_detoast_datum(datum.cast_mut_ptr()).cast::<pg_sys::ArrayType>();
            let Self { type_oid, length, by_value, align, .. } = *self;
            pg_sys::deconstruct_array(
                array,
                type_oid,
                length.into(),
                by_value,
                align,
                &mut values,
                &mut nulls,
                &mut count,
            );
            let dimensions = std::slice::from_raw_parts(array.add(1).cast::<i32>(), (*array).ndim as usize);
            let mut items =
                (0..count as usize).map(|index| self.codec.read((!*nulls.add(index)).then(|| *values.add(index))));
            nest(dimensions, &mut items)
        }
    }
}

fn nest(dimensions: &[i32], items: &mut impl Iterator<Item = Value>) -> Value {
    Value::Array(match dimensions {
        [] => Vec::new(),
        [count] => items.take(*count as usize).collect(),
        [count, inner @ ..] => (0..*count).map(|_| nest(inner, items)).collect(),
    })
}

/// Runs `work` with the settings that every value's text is read and written in.
pub fn with_fixed_formats<T>(work: impl FnOnce() -> T) -> T {
    const FORMATS: [(&CStr, &CStr); 9] = [
        (c"DateStyle", c"ISO, YMD"),
        (c"TimeZone", c"UTC"),
        (c"IntervalStyle", c"iso_8601"),
        (c"extra_float_digits", c"1"),
        (c"bytea_output", c"hex"),
        (c"lc_monetary", c"C"),
        (c"array_nulls", c"on"),
        (c"quote_all_identifiers", c"off"),
        (c"search_path", c"pg_catalog, pg_temp"),
    ];
    with_settings(&FORMATS, work)
}

/// The result lives in the current memory context.
unsafe fn printed<'a>(output: Oid, datum: Datum) -> &'a str {
    text(unsafe { CStr::from_ptr(pg_sys::OidOutputFunctionCall(output, datum)) }.to_bytes())
}

/// The result lives in the current memory context, or in the datum.
unsafe fn detoasted<'a>(datum: Datum) -> &'a [u8] {
    unsafe { varlena_to_byte_slice(pg_sys::pg_detoast_datum_packed(datum.cast_mut_ptr())) }
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).expect("the extension installs only in UTF8 databases")
}
