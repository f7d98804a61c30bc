//! Postgres's analysed trees as owned values, read from and written to its own text for them.
//!
//! Fields go by name, so one that a later release adds is carried along untouched.

mod text;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;

pub use self::text::{Field, Node};
use self::text::{MAX_DEPTH, Unreadable};
use super::problem::{Outcome, Problem};

impl Node {
    /// The nodes in `text`, which is one node or lists of them.
    pub fn read_all(text: &str) -> Outcome<Vec<Self>> {
        let field = Field::parse(text).map_err(|why| match why {
            Unreadable::TooDeep => {
                let message = format!("an expression is nested more than {MAX_DEPTH} levels deep");
                Problem::new(PgSqlErrorCode::ERRCODE_STATEMENT_TOO_COMPLEX, message)
            }
            Unreadable::Malformed => Problem::unsupported("Postgres stores an expression in a form that is not known"),
        })?;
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
}
