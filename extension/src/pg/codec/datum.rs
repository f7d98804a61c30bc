//! How to read one datum, by its type.

use std::ffi::CStr;
use std::num::NonZeroUsize;

use compact_str::CompactString;
use pgrx::pg_sys::{self, Datum, Oid};
use pgrx::{PgTupleDesc, varatt_is_1b_e, varatt_is_4b_c, varlena_to_byte_slice};
use shiprel::Value;

use super::size::{self, Allowance, TooLarge, UNMEASURED_BYTES};
use crate::pg::memory;
use crate::pg::session::with_settings;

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
        storage: Storage,
    },
}

/// What tells the size of a value before it is printed.
#[derive(Clone, Copy)]
pub enum Storage {
    Fixed,
    Varlena,
    Jsonb,
    Composite,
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
                            storage: match base {
                                pg_sys::JSONBOID => Storage::Jsonb,
                                _ if pg_sys::type_is_rowtype(base) => Storage::Composite,
                                _ if is_varlena => Storage::Varlena,
                                _ => Storage::Fixed,
                            },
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

    pub fn is_printed(&self) -> bool {
        match self {
            Self::Array(element) => element.codec.is_printed(),
            _ => matches!(self, Self::Numeric | Self::Printed { .. }),
        }
    }

    /// Raises an error for a value that is too large for a row.
    ///
    /// # Safety
    /// `datum` must be of this codec's type.
    pub unsafe fn read(&self, datum: Option<Datum>) -> Value {
        unsafe { self.read_within(datum, &mut { Allowance::ROW }) }.unwrap_or_else(|large| large.raise())
    }

    pub(super) unsafe fn read_within(
        &self,
        datum: Option<Datum>,
        allowance: &mut Allowance,
    ) -> Result<Value, TooLarge> {
        let Some(datum) = datum else { return Ok(Value::Null) };
        let bits = datum.value();
        // SAFETY: each arm takes the datum as the type that its codec was made for.
        unsafe {
            Ok(match *self {
                Self::Bool => Value::Bool(bits as u8 != 0),
                Self::SmallInt => Value::Int((bits as i16).into()),
                Self::Int => Value::Int(bits as i32),
                Self::BigInt => Value::BigInt(bits as i64),
                Self::Real => Value::Real(f32::from_bits(bits as u32)),
                Self::Float => Value::Float(f64::from_bits(bits as u64)),
                Self::Numeric => Value::Numeric(printed(pg_sys::F_NUMERIC_OUT.into(), datum, allowance)?),
                Self::Text => Value::Text(contents(datum, allowance, text)?),
                Self::Uuid => Value::Uuid(*datum.cast_mut_ptr()),
                Self::Date => Value::Date(bits as i32),
                Self::Time => Value::Time(bits as i64),
                Self::Timestamp => Value::Timestamp(bits as i64),
                Self::TimestampTz => Value::TimestampTz(bits as i64),
                Self::Bytes => Value::Bytes(contents(datum, allowance, memory::copy)?.into()),
                Self::Array(ref element) => {
                    detoasted(datum, *allowance, |array, _| element.read_array(array, allowance))?
                }
                Self::Printed { output, reads_settings: false, storage } => storage.print(output, datum, allowance)?,
                Self::Printed { output, storage, .. } => {
                    with_fixed_formats(|| storage.print(output, datum, allowance))?
                }
            })
        }
    }
}

impl Storage {
    unsafe fn print(self, output: Oid, datum: Datum, allowance: &mut Allowance) -> Result<Value, TooLarge> {
        // SAFETY: all but a fixed value can be toasted, and each check is given the type that it is for.
        unsafe {
            if let Self::Fixed = self {
                return printed(output, datum, allowance).map(Value::Text);
            }
            detoasted(datum, *allowance, |datum, bytes| {
                match self {
                    Self::Jsonb if bytes > UNMEASURED_BYTES => size::check_jsonb(datum, *allowance)?,
                    Self::Composite if bytes > UNMEASURED_BYTES => check_composite(datum, *allowance)?,
                    _ => {}
                }
                printed(output, datum, allowance).map(Value::Text)
            })
        }
    }
}

impl Element {
    /// `array` is detoasted.
    unsafe fn read_array(&self, array: Datum, allowance: &mut Allowance) -> Result<Value, TooLarge> {
        let (mut values, mut nulls, mut count) = (std::ptr::null_mut(), std::ptr::null_mut(), 0);
        // SAFETY: the datum is an array of this element, whose dimensions follow its header.
        unsafe {
            let array = array.cast_mut_ptr::<pg_sys::ArrayType>();
            let dimensions = std::slice::from_raw_parts(array.add(1).cast::<i32>(), (*array).ndim as usize);
            // A null takes one bit on disk, and as much as any other element here.
            let nodes = dimensions.iter().rev().fold(0, |inner, length| *length as usize * (inner + 1));
            allowance.spend(nodes * size_of::<Value>())?;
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
            let datums = (0..count as usize).map(|index| (!*nulls.add(index)).then(|| *values.add(index)));
            let read = nest(dimensions, &mut datums.map(|datum| self.codec.read_within(datum, allowance)));
            pg_sys::pfree(values.cast());
            pg_sys::pfree(nulls.cast());
            read
        }
    }
}

fn nest(dimensions: &[i32], items: &mut impl Iterator<Item = Result<Value, TooLarge>>) -> Result<Value, TooLarge> {
    let mut array = Vec::new();
    if let [count, inner @ ..] = dimensions {
        memory::reserve(&mut array, *count as usize);
        for _ in 0..*count {
            array.push(if inner.is_empty() { items.next().expect("it has that many") } else { nest(inner, items) }?);
        }
    }
    Ok(Value::Array(array))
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

unsafe fn printed(output: Oid, datum: Datum, allowance: &mut Allowance) -> Result<CompactString, TooLarge> {
    // SAFETY: an output function returns terminated text that it has allocated.
    unsafe {
        let printed = pg_sys::OidOutputFunctionCall(output, datum);
        let bytes = CStr::from_ptr(printed).to_bytes();
        let read = allowance.spend(bytes.len()).map(|()| text(bytes));
        pg_sys::pfree(printed.cast());
        read
    }
}

/// Hands over the bytes of a text or a `bytea`.
unsafe fn contents<T>(datum: Datum, allowance: &mut Allowance, take: fn(&[u8]) -> T) -> Result<T, TooLarge> {
    let before = *allowance;
    let mut read = |plain: Datum| {
        // SAFETY: it is neither compressed nor stored apart.
        let bytes = unsafe { varlena_to_byte_slice(plain.cast_mut_ptr()) };
        allowance.spend(bytes.len()).map(|()| take(bytes))
    };
    // SAFETY: the datum has a varlena's header.
    unsafe {
        let is_toasted = varatt_is_1b_e(datum.cast_mut_ptr()) || varatt_is_4b_c(datum.cast_mut_ptr());
        if is_toasted { detoasted(datum, before, |plain, _| read(plain)) } else { read(datum) }
    }
}

/// Hands over a varlena in its plain form, with its size. One that is past the allowance is not even fetched.
unsafe fn detoasted<T>(
    datum: Datum,
    mut allowance: Allowance,
    read: impl FnOnce(Datum, usize) -> Result<T, TooLarge>,
) -> Result<T, TooLarge> {
    // SAFETY: the datum is a varlena, and a copy of it is ours to free.
    unsafe {
        let bytes = pg_sys::toast_raw_datum_size(datum);
        allowance.spend(bytes)?;
        let plain = pg_sys::pg_detoast_datum(datum.cast_mut_ptr());
        let read = read(plain.into(), bytes);
        if plain != datum.cast_mut_ptr() {
            pg_sys::pfree(plain.cast());
        }
        read
    }
}

fn text(bytes: &[u8]) -> CompactString {
    const UTF8: &str = "the extension installs only in UTF8 databases";
    if bytes.len() <= size_of::<CompactString>() {
        return str::from_utf8(bytes).expect(UTF8).into();
    }
    String::from_utf8(memory::copy(bytes)).expect(UTF8).into()
}

/// Checks a composite value field by field, since its output function would print them all at once.
///
/// # Safety
/// `composite` must be detoasted.
unsafe fn check_composite(composite: Datum, mut allowance: Allowance) -> Result<(), TooLarge> {
    // SAFETY: such a datum is a tuple whose header names its type.
    unsafe {
        let header = composite.cast_mut_ptr::<pg_sys::HeapTupleHeaderData>();
        let fields = (*header).t_choice.t_datum;
        let description = pg_sys::lookup_rowtype_tupdesc_copy(fields.datum_typeid, fields.datum_typmod);
        let mut tuple = pg_sys::HeapTupleData { t_data: header, ..Default::default() };
        let attributes = PgTupleDesc::from_pg_unchecked(description);
        let read = attributes.iter().zip(1..).filter(|(attribute, _)| !attribute.attisdropped).try_for_each(
            |(attribute, number)| {
                allowance.spend(size_of::<Value>())?;
                let field = pgrx::heap_getattr_raw(
                    &mut tuple,
                    NonZeroUsize::new(number).expect("it counts from one"),
                    description,
                );
                Codec::of(attribute.atttypid).read_within(field, &mut allowance).map(drop)
            },
        );
        pg_sys::FreeTupleDesc(description);
        read
    }
}
