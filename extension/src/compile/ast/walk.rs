//! Searching a tree, and copying it with changes. A walk enters every field, whether or not it has an accessor.

use super::field::NodeType;
use super::nodes::{Query, Var};
use super::text::{Field, Node};

impl Node {
    /// Postgres's name for its kind, for a message.
    pub fn kind_name(&self) -> &str {
        &self.tag
    }

    pub fn get<T: NodeType>(&self) -> Option<&T> {
        T::of(self)
    }

    pub fn is<T: NodeType>(&self) -> bool {
        self.get::<T>().is_some()
    }

    /// Whether this node or one under it has that type.
    pub fn contains<T: NodeType>(&self) -> bool {
        self.descendants().into_iter().any(Self::is::<T>)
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

    /// The variables that name a row of the query `levels` above the one that this node stands in.
    pub fn vars(&self, levels: i64) -> Vec<&Var> {
        match self.get::<Var>() {
            Some(var) if var.levels_up() == levels => vec![var],
            _ => self.children().iter().flat_map(|child| child.vars(levels + i64::from(self.is::<Query>()))).collect(),
        }
    }

    /// The numbers of the columns that it reads of its own query's rows. Zero stands for a whole row.
    pub fn column_numbers(&self) -> Vec<i64> {
        self.vars(0).into_iter().map(Var::number).collect()
    }

    /// A copy with each expression that `replace` has another for swapped, at any depth.
    pub fn replacing(&self, replace: &impl Fn(&Self) -> Option<Self>) -> Self {
        replace(self).unwrap_or_else(|| {
            Self::new(&self.tag, self.fields.iter().map(|(name, field)| (name.as_str(), field.replacing(replace))))
        })
    }

    pub(super) fn with(mut self, name: &str, value: Field) -> Self {
        self.fields.iter_mut().find(|(known, _)| known == name).expect("the field has an accessor").1 = value;
        self
    }

    pub(super) fn new<'a>(tag: &str, fields: impl IntoIterator<Item = (&'a str, Field)>) -> Self {
        Self { tag: tag.to_owned(), fields: fields.into_iter().map(|(name, field)| (name.to_owned(), field)).collect() }
    }
}

impl Field {
    pub(super) fn nodes(&self) -> Vec<&Node> {
        match self {
            Self::Node(node) => vec![node],
            Self::List(items) => items.iter().flat_map(Self::nodes).collect(),
            Self::Absent | Self::Words(_) => Vec::new(),
        }
    }

    fn replacing(&self, replace: &impl Fn(&Node) -> Option<Node>) -> Self {
        match self {
            Self::Node(node) => Self::Node(node.replacing(replace)),
            Self::List(items) => Self::List(items.iter().map(|item| item.replacing(replace)).collect()),
            Self::Absent | Self::Words(_) => self.clone(),
        }
    }
}
