//! Lists a set whose SQL gives only candidates, by testing each of those.

use std::ffi::CString;

use pgrx::pg_sys::Oid;
use shiprel::Value;
use shiprel::access::{self, CandidateTest};
use shiprel::value::json;

use super::postgres_check::Test;
use super::search::{Search, Values};
use crate::pg::convert::c_text;
use crate::pg::session::{as_role, with_search_path};
use crate::pg::statement::Statement;

const ROWS_PER_FETCH: u32 = 64;

pub struct Candidates {
    role: Oid,
    search_path: CString,
    all: Statement,
    among: Option<Search>,
    test: Test,
}

impl Candidates {
    pub fn new(sql: &str, CandidateTest { role, search_path, array, test }: &CandidateTest) -> Self {
        let among = array.map(|array| {
            let sql = format!("SELECT member FROM ({sql}) members (member) WHERE member = ANY ($1)");
            Search::new(&access::Search { sql, arrays: vec![array], owner: None })
        });
        let (role, search_path) = (Oid::from(*role), c_text(search_path));
        Self { role, search_path, all: Statement::new(sql, Vec::new()), among, test: Test::new(test) }
    }

    /// Nothing, if the set has more than `most` members. It reads no further.
    pub fn members(&self, most: usize) -> Option<Values> {
        let (mut seen, mut members, mut has_more) = (Values::new(), Values::new(), true);
        let cursor = self.as_function(|| self.all.open(&[], true));
        while has_more && members.len() <= most {
            let mut found = Vec::new();
            has_more =
                self.as_function(|| cursor.fetch(ROWS_PER_FETCH, |row| found.extend(row))) == u64::from(ROWS_PER_FETCH);
            members.extend(found.into_iter().filter(|value| seen.insert(value.clone()) && self.is_member(value)));
        }
        cursor.close();
        (members.len() <= most).then_some(members)
    }

    /// Nothing, if values of this type cannot be looked for.
    pub fn members_among(&self, values: &Values) -> Option<Values> {
        let search = self.among.as_ref()?;
        let found: Values = self.as_function(|| search.read([values])).into_iter().flatten().collect();
        Some(found.into_iter().filter(|value| self.is_member(value)).collect())
    }

    fn is_member(&self, candidate: &Value) -> bool {
        !candidate.is_null() && self.test.holds(&json::array_text([candidate]))
    }

    fn as_function<T>(&self, work: impl FnOnce() -> T) -> T {
        as_role(self.role, || with_search_path(&self.search_path, work))
    }
}
