//! JSON arguments into datums, through Postgres's own input functions.

use std::collections::BTreeMap;
use std::ffi::CString;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::{self, Datum, Oid};
use serde_json::value::RawValue;
use shiprel::value::json::postgres_date_text;

use crate::compile::function::parameter::{Omitted, Parameter};
use crate::pg::catch::catch;
use crate::pg::codec::datum::{Codec, with_fixed_formats};
use crate::pg::codec::size::MAX_ROW_BYTES;
use crate::pg::error::raise;
use crate::pg::statement::Argument;

/// More would not fit in a row.
const MAX_ELEMENTS: usize = MAX_ROW_BYTES / size_of::<shiprel::Value>();

/// The parameters of one function.
pub struct Signature {
    function: String,
    parameters: Vec<(Parameter, Input)>,
}

impl Signature {
    pub fn new(function: &str, parameters: Vec<Parameter>) -> Self {
        let with_input = |parameter: Parameter| {
            let input = Input::of(parameter.type_oid);
            (parameter, input)
        };
        Self { function: function.to_owned(), parameters: parameters.into_iter().map(with_input).collect() }
    }

    pub fn types(&self) -> Vec<Oid> {
        self.parameters.iter().map(|(parameter, _)| parameter.type_oid).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.parameters.iter().any(|(parameter, _)| parameter.name == name)
    }

    /// Whether the arguments may print far larger than this JSON, as a number with a long exponent does.
    pub fn may_swell(&self, json: &str) -> bool {
        let is_long = |exponent: &str| {
            exponent.trim_start_matches(['+', '-']).bytes().take_while(|byte| byte.is_ascii_digit()).count() > 2
        };
        self.parameters.iter().any(|(_, input)| input.codec.is_printed()) && json.split(['e', 'E']).skip(1).any(is_long)
    }

    /// One argument per parameter, in the current memory context. Raises an error that names a bad one.
    pub fn parse(&self, json: &str) -> Vec<Argument> {
        let function = &self.function;
        let given: BTreeMap<String, &RawValue> = serde_json::from_str(json)
            .unwrap_or_else(|error| refuse(format!("the arguments of \"{function}\" must be a JSON object: {error}")));
        if let Some(name) = given.keys().find(|name| !self.has(name)) {
            let known: Vec<_> = self.parameters.iter().map(|(parameter, _)| parameter.name.as_str()).collect();
            refuse(format!("\"{function}\" has no parameter {name:?}: it takes ({})", known.join(", ")));
        }
        let argument = |(parameter, input): &(Parameter, Input)| {
            let parsed = match (given.get(&parameter.name).map(|json| json.get()), &parameter.omitted) {
                (None | Some("null"), Omitted::Null) => return None,
                (None, Omitted::Default(text)) => input.parse(text),
                (None, Omitted::Refused) => Err("it is missing".to_owned()),
                (Some("null"), _) => Err("it cannot be null".to_owned()),
                (Some(json), _) => input.form.text(json, 0).and_then(|text| input.parse(&text)),
            };
            Some(
                parsed
                    .unwrap_or_else(|why| refuse(format!("argument \"{}\" of \"{function}\": {why}", parameter.name))),
            )
        };
        self.parameters.iter().map(argument).collect()
    }

    /// The parsed arguments, as the values that a column of their type would give.
    pub fn values(&self, arguments: &[Argument]) -> Vec<shiprel::Value> {
        // SAFETY: `parse` made each datum with its parameter's input function.
        self.parameters.iter().zip(arguments).map(|((_, input), datum)| unsafe { input.codec.read(*datum) }).collect()
    }
}

fn refuse(message: String) -> ! {
    raise(PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE, message, None)
}

/// Reads text as one type.
pub struct Input {
    function: Oid,
    io_parameter: Oid,
    form: Form,
    codec: Codec,
}

impl Input {
    pub fn of(type_oid: Oid) -> Self {
        let (mut function, mut io_parameter) = (Oid::INVALID, Oid::INVALID);
        // SAFETY: a catalog lookup.
        unsafe { pg_sys::getTypeInputInfo(type_oid, &mut function, &mut io_parameter) };
        Self { function, io_parameter, form: Form::of(type_oid), codec: Codec::of(type_oid) }
    }

    /// For the JSON of a row's cell, where `json` travels inside a string.
    pub fn of_cell(type_oid: Oid) -> Self {
        let input = Self::of(type_oid);
        Self { form: input.form.with_json_as_text(), ..input }
    }

    /// The type of an array's elements.
    pub fn element(&self) -> Oid {
        self.io_parameter
    }

    /// Reads back what `shiprel::value::json` wrote.
    pub fn cell(&self, json: &str) -> Argument {
        let parsed = (json != "null").then(|| self.form.text(json, 0).and_then(|text| self.parse(&text)));
        // The cause would quote a stored value.
        parsed.transpose().unwrap_or_else(|_| refuse("a stored value does not fit its type".to_owned()))
    }

    /// For the JSON of an argument. After an `Err`, the caller must raise an error.
    pub fn argument(&self, json: &str) -> Result<Argument, String> {
        self.form.text(json, 0).and_then(|text| self.parse(&text)).map(Some)
    }

    /// After an `Err`, the caller must raise an error.
    pub fn value(&self, text: &str) -> Result<shiprel::Value, String> {
        // SAFETY: the datum comes from this type's input function.
        self.parse(text).map(|datum| unsafe { self.codec.read(Some(datum)) })
    }

    fn parse(&self, text: &str) -> Result<Datum, String> {
        let text = CString::new(text).map_err(|_| "text cannot hold a NUL character")?;
        // SAFETY: the text is terminated, and input functions do not write to it.
        let call =
            || unsafe { pg_sys::OidInputFunctionCall(self.function, text.as_ptr().cast_mut(), self.io_parameter, -1) };
        // `array_nulls` decides what NULL means inside an array.
        let reads_settings = self.codec.reads_settings() || matches!(self.form, Form::Array(..));
        catch(|| if reads_settings { with_fixed_formats(call) } else { call() }).map_err(|failure| {
            // Data and domain errors are the argument's fault. A cancellation, say, is not.
            if failure.sqlstate.starts_with("22") || failure.sqlstate.starts_with("23") {
                failure.message
            } else {
                failure.caught.rethrow()
            }
        })
    }
}

/// The JSON that a type takes.
enum Form {
    Bool,
    Number,
    Date,
    Text,
    Json,
    Array(Box<Form>, char),
}

impl Form {
    fn of(type_oid: Oid) -> Self {
        // SAFETY: catalog lookups.
        unsafe {
            match pg_sys::getBaseType(type_oid) {
                pg_sys::BOOLOID => Self::Bool,
                pg_sys::INT2OID | pg_sys::INT4OID | pg_sys::INT8OID => Self::Number,
                pg_sys::FLOAT4OID | pg_sys::FLOAT8OID | pg_sys::NUMERICOID => Self::Number,
                pg_sys::DATEOID | pg_sys::TIMESTAMPOID | pg_sys::TIMESTAMPTZOID => Self::Date,
                pg_sys::JSONOID | pg_sys::JSONBOID => Self::Json,
                base => match pg_sys::get_element_type(base) {
                    Oid::INVALID => Self::Text,
                    pg_sys::BOXOID => Self::Array(Box::new(Self::Text), ';'),
                    element => Self::Array(Box::new(Self::of(element)), ','),
                },
            }
        }
    }

    fn with_json_as_text(self) -> Self {
        match self {
            Self::Json => Self::Text,
            Self::Array(element, delimiter) => Self::Array(element.with_json_as_text().into(), delimiter),
            other => other,
        }
    }

    /// The text that Postgres reads for `json`, which stands `depth` arrays deep.
    fn text(&self, json: &str, depth: u32) -> Result<String, String> {
        let string =
            || serde_json::from_str::<String>(json).map_err(|_| "text cannot hold half of a surrogate pair".to_owned());
        match (self, json.as_bytes().first()) {
            (Self::Json, _) | (Self::Bool, Some(b't' | b'f')) | (Self::Number, Some(b'-' | b'0'..=b'9')) => {
                Ok(json.to_owned())
            }
            (Self::Number | Self::Text, Some(b'"')) => string(),
            (Self::Date, Some(b'"')) => Ok(postgres_date_text(&string()?).into_owned()),
            (Self::Array(..), Some(b'[')) if depth == pg_sys::MAXDIM => {
                Err(format!("an array has at most {depth} dimensions"))
            }
            (Self::Array(element, delimiter), Some(b'[')) => {
                let items: Vec<&RawValue> = serde_json::from_str(json).map_err(|error| error.to_string())?;
                if items.len() > MAX_ELEMENTS {
                    return Err(format!("an array has at most {MAX_ELEMENTS} elements"));
                }
                let mut text = "{".to_owned();
                for (position, json) in items.iter().map(|item| item.get()).enumerate() {
                    text.extend((position > 0).then_some(delimiter));
                    text += &match json {
                        "null" => "NULL".to_owned(),
                        _ if json.starts_with('[') && !matches!(**element, Self::Json | Self::Array(..)) => {
                            self.text(json, depth + 1)?
                        }
                        _ => format!("\"{}\"", element.text(json, 0)?.replace('\\', "\\\\").replace('"', "\\\"")),
                    };
                }
                Ok(text + "}")
            }
            (Self::Bool, _) => Err("it must be true or false".to_owned()),
            (Self::Number, _) => Err("it must be a number, or a string that holds one".to_owned()),
            (Self::Date | Self::Text, _) => Err("it must be a string".to_owned()),
            (Self::Array(..), _) => Err("it must be an array".to_owned()),
        }
    }
}
