//! Postgres's own text for its trees. The fuzzer compiles this file too, so it uses nothing but `std`.

use std::fmt::{self, Display, Formatter};
use std::iter::Peekable;

/// Every walk over a tree recurses, so this bounds them all.
pub const MAX_DEPTH: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub(super) tag: String,
    pub(super) fields: Vec<(String, Field)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Field {
    Absent,
    /// Still escaped. A constant's bytes are several words.
    Words(String),
    Node(Node),
    List(Vec<Field>),
}

#[derive(Debug, PartialEq)]
pub enum Unreadable {
    TooDeep,
    Malformed,
}

impl Field {
    pub fn parse(text: &str) -> Result<Self, Unreadable> {
        let mut tokens = Tokens(text).peekable();
        let field = Self::read(&mut tokens, 0)?;
        if tokens.next().is_some() { Err(Unreadable::Malformed) } else { Ok(field) }
    }

    fn read(tokens: &mut Peekable<Tokens>, depth: usize) -> Result<Self, Unreadable> {
        if depth > MAX_DEPTH {
            return Err(Unreadable::TooDeep);
        }
        Ok(match tokens.next().ok_or(Unreadable::Malformed)? {
            "<>" => Self::Absent,
            "(" => {
                let mut items = Vec::new();
                while tokens.next_if_eq(&")").is_none() {
                    let is_list = tokens.peek() == Some(&"(");
                    items.push(Self::read(tokens, depth + usize::from(is_list))?);
                }
                Self::List(items)
            }
            "{" => {
                let tag = tokens.next_if(|token| is_word(token)).ok_or(Unreadable::Malformed)?.to_owned();
                let mut fields = Vec::new();
                while tokens.next_if_eq(&"}").is_none() {
                    let name = tokens.next().and_then(|token| token.strip_prefix(':')).ok_or(Unreadable::Malformed)?;
                    // A name may begin with a colon too, so the first word is the value whatever it looks like.
                    let mut field = Self::read(tokens, depth + 1)?;
                    while let Self::Words(words) = &mut field
                        && let Some(word) = tokens.next_if(|token| *token != "}" && !token.starts_with(':'))
                    {
                        words.extend([" ", word]);
                    }
                    fields.push((name.to_owned(), field));
                }
                Self::Node(Node { tag, fields })
            }
            word if is_word(word) => Self::Words(word.to_owned()),
            _ => return Err(Unreadable::Malformed),
        })
    }
}

fn is_word(token: &str) -> bool {
    !["(", ")", "{", "}"].contains(&token)
}

struct Tokens<'a>(&'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let text = self.0.trim_start_matches([' ', '\n', '\t']);
        let mut is_escaped = false;
        let end = text.bytes().position(|byte| {
            let ends = !is_escaped && b" \n\t(){}".contains(&byte);
            is_escaped = !is_escaped && byte == b'\\';
            ends
        });
        let (token, rest) = text.split_at(end.map_or(text.len(), |end| end.max(1)));
        self.0 = rest;
        (!token.is_empty()).then_some(token)
    }
}

impl Display for Node {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{{{}", self.tag)?;
        self.fields.iter().try_for_each(|(name, field)| write!(out, " :{name} {field}"))?;
        out.write_str("}")
    }
}

impl Display for Field {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Absent => out.write_str("<>"),
            Self::Words(words) => out.write_str(words),
            Self::Node(node) => node.fmt(out),
            Self::List(items) => write!(out, "({})", items.iter().map(Self::to_string).collect::<Vec<_>>().join(" ")),
        }
    }
}
