//! Postgres's analysed trees as owned values, read from and written to its own text for them.
//!
//! Fields go by name, so one that a later release adds is carried along untouched.

use std::fmt::{self, Display, Formatter};
use std::iter::Peekable;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;

use super::problem::{Outcome, Problem};

/// Every walk over a tree recurses, so this bounds them all.
const MAX_DEPTH: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    tag: String,
    fields: Vec<(String, Field)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Field {
    Absent,
    /// Still escaped. A constant's bytes are several words.
    Words(String),
    Node(Node),
    List(Vec<Field>),
}

impl Node {
    /// The nodes in `text`, which is one node or lists of them.
    pub fn read_all(text: &str) -> Outcome<Vec<Self>> {
        let field = Field::read(&mut Tokens(text).peekable(), 0)?;
        Ok(field.nodes().into_iter().cloned().collect())
    }

    pub fn read(text: &str) -> Outcome<Self> {
        Ok(Self::read_all(text)?.pop().expect("the text holds a node"))
    }

    pub fn tag(&self) -> &str {
        &self.tag
    }

    /// Whether the field is there, and is not null, empty or false.
    pub fn has(&self, name: &str) -> bool {
        self.field(name).is_some_and(|field| *field != Field::Absent) && self.word(name) != "false"
    }

    pub fn get(&self, name: &str) -> Option<&Self> {
        self.list(name).pop()
    }

    /// A field that this kind of node always has.
    pub fn child(&self, name: &str) -> &Self {
        self.get(name).unwrap_or_else(|| panic!("{} has no {name}", self.tag))
    }

    pub fn list(&self, name: &str) -> Vec<&Self> {
        self.field(name).map(Field::nodes).unwrap_or_default()
    }

    /// A list of lists.
    pub fn rows(&self, name: &str) -> Vec<Vec<&Self>> {
        match self.field(name) {
            Some(Field::List(rows)) => rows.iter().map(Field::nodes).collect(),
            _ => Vec::new(),
        }
    }

    pub fn word(&self, name: &str) -> &str {
        match self.field(name) {
            Some(Field::Words(words)) => words,
            _ => "",
        }
    }

    pub fn int(&self, name: &str) -> i64 {
        self.word(name).parse().unwrap_or_else(|_| panic!("{} has no number {name}", self.tag))
    }

    pub fn oid(&self, name: &str) -> Oid {
        Oid::from(self.int(name) as u32)
    }

    /// Whether the field holds this member of a C enum.
    pub fn is(&self, name: &str, member: u32) -> bool {
        self.int(name) == i64::from(member)
    }

    /// A list of integers or oids, or a bitmap.
    pub fn numbers(&self, name: &str) -> Vec<i64> {
        let Some(Field::List(items)) = self.field(name) else { return Vec::new() };
        items.iter().filter_map(|item| if let Field::Words(word) = item { word.parse().ok() } else { None }).collect()
    }

    pub fn with(mut self, name: &str, value: Field) -> Self {
        self.fields.iter_mut().find(|(known, _)| known == name).expect("the node has the field").1 = value;
        self
    }

    /// A copy with each node that `replace` has another for swapped, at any depth.
    pub fn replacing(&self, replace: &impl Fn(&Self) -> Option<Self>) -> Self {
        replace(self).unwrap_or_else(|| {
            Self::new(&self.tag, self.fields.iter().map(|(name, field)| (name.as_str(), field.replacing(replace))))
        })
    }

    pub fn children(&self) -> Vec<&Self> {
        self.fields.iter().flat_map(|(_, field)| field.nodes()).collect()
    }

    /// This node and all those under it.
    pub fn descendants(&self) -> Vec<&Self> {
        let mut all = vec![self];
        let mut next = 0;
        while let Some(node) = all.get(next) {
            all.extend(node.children());
            next += 1;
        }
        all
    }

    pub fn contains(&self, tag: &str) -> bool {
        self.descendants().iter().any(|node| node.tag == tag)
    }

    /// The `VAR`s that name a row of the query `levels` above the one that this node stands in.
    pub fn vars(&self, levels: i64) -> Vec<&Self> {
        match self.tag() {
            "VAR" if self.int("varlevelsup") == levels => vec![self],
            tag => self.children().iter().flat_map(|child| child.vars(levels + i64::from(tag == "QUERY"))).collect(),
        }
    }

    /// The terms that must all hold for this condition to.
    pub fn conjuncts(&self) -> Vec<&Self> {
        match (self.tag(), self.word("boolop")) {
            ("BOOLEXPR", "and") => self.list("args").into_iter().flat_map(Self::conjuncts).collect(),
            _ => vec![self],
        }
    }

    /// The opposite of [`Self::conjuncts`].
    pub fn all_of(terms: &[&Self]) -> Field {
        let mut terms: Vec<_> = terms.iter().map(|term| Field::Node((*term).clone())).collect();
        if terms.len() < 2 {
            return terms.pop().unwrap_or(Field::Absent);
        }
        let word = |word: &str| Field::Words(word.to_owned());
        let fields = [("boolop", word("and")), ("args", Field::List(terms)), ("location", word("-1"))];
        Field::Node(Self::new("BOOLEXPR", fields))
    }

    /// A target list of one column.
    pub fn selecting(value: &Self) -> Field {
        let plain = [
            ("resno", "1"),
            ("resname", "member"),
            ("ressortgroupref", "0"),
            ("resorigtbl", "0"),
            ("resorigcol", "0"),
            ("resjunk", "false"),
        ];
        let plain = plain.map(|(name, word)| (name, Field::Words(word.to_owned())));
        let entry = Self::new("TARGETENTRY", [("expr", Field::Node(value.clone()))].into_iter().chain(plain));
        Field::List(vec![Field::Node(entry)])
    }

    fn new<'a>(tag: &str, fields: impl IntoIterator<Item = (&'a str, Field)>) -> Self {
        Self { tag: tag.to_owned(), fields: fields.into_iter().map(|(name, field)| (name.to_owned(), field)).collect() }
    }

    fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|(known, _)| known == name).map(|(_, field)| field)
    }
}

impl Field {
    fn replacing(&self, replace: &impl Fn(&Node) -> Option<Node>) -> Self {
        match self {
            Self::Node(node) => Self::Node(node.replacing(replace)),
            Self::List(items) => Self::List(items.iter().map(|item| item.replacing(replace)).collect()),
            Self::Absent | Self::Words(_) => self.clone(),
        }
    }

    fn nodes(&self) -> Vec<&Node> {
        match self {
            Self::Node(node) => vec![node],
            Self::List(items) => items.iter().flat_map(Self::nodes).collect(),
            Self::Absent | Self::Words(_) => Vec::new(),
        }
    }

    fn read(tokens: &mut Peekable<Tokens>, depth: usize) -> Outcome<Self> {
        if depth > MAX_DEPTH {
            let message = format!("an expression is nested more than {MAX_DEPTH} levels deep");
            return Err(Problem::new(PgSqlErrorCode::ERRCODE_STATEMENT_TOO_COMPLEX, message));
        }
        Ok(match tokens.next().expect("Postgres closes what it opens") {
            "<>" => Self::Absent,
            "(" => {
                let mut items = Vec::new();
                while tokens.next_if_eq(&")").is_none() {
                    items.push(Self::read(tokens, depth)?);
                }
                Self::List(items)
            }
            "{" => {
                let mut node = Node::new(tokens.next().expect("a node has a tag"), []);
                while let Some(name) = tokens.next().and_then(|token| token.strip_prefix(':')) {
                    // A name may begin with a colon too, so the first word is the value whatever it looks like.
                    let mut field = Self::read(tokens, depth + 1)?;
                    while let Self::Words(words) = &mut field
                        && let Some(word) = tokens.next_if(|token| *token != "}" && !token.starts_with(':'))
                    {
                        words.extend([" ", word]);
                    }
                    node.fields.push((name.to_owned(), field));
                }
                Self::Node(node)
            }
            word => Self::Words(word.to_owned()),
        })
    }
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
