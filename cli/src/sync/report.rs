//! What a database promises to its clients. Teams save this as JSON, so a change to it needs a new version.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use ship_fanout::Database;
use shiprel::manifest::contract::Contract;
use shiprel::manifest::{self, Check, Manifest, Migration, Param, Returns, TableName};
use shiprel::value::Type;

use super::bundle::Bundle;

const VERSION: u32 = 1;

/// Each map is by name.
#[derive(Serialize, Deserialize)]
pub struct Report {
    version: u32,
    pub mutations: BTreeMap<String, Mutation>,
    pub patches: BTreeMap<String, Patch>,
    pub migrations: Vec<Migration>,
    pub queries: BTreeMap<String, Query>,
    pub tables: BTreeMap<String, Table>,
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub bundles: Vec<Bundle>,
    /// Empty in a report that was saved.
    #[serde(skip)]
    pub manifest: Manifest,
}

#[derive(Serialize, Deserialize)]
pub struct Mutation {
    #[serde(flatten)]
    pub proof: Proof,
    pub provable_kind: String,
    pub offline: String,
    pub contract_hash: String,
    pub hash_without_kind: String,
    pub supports_queued: Vec<String>,
    pub params: Slots,
}

#[derive(Serialize, Deserialize)]
pub struct Proof {
    pub kind: String,
    pub reasons: Vec<String>,
    /// The constraints that the client verifies at the call.
    pub checks: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Patch {
    pub fields: BTreeMap<String, Field>,
}

#[derive(Serialize, Deserialize)]
pub struct Field {
    /// Of setting it.
    #[serde(flatten)]
    pub proof: Proof,
    pub inc_kind: Option<String>,
    pub contract_hash: String,
    pub hash_without_kind: String,
}

#[derive(Serialize, Deserialize)]
pub struct Query {
    pub is_live: bool,
    pub params: Slots,
    pub returns: String,
    /// The table that each path reaches.
    pub includes: BTreeMap<String, String>,
    /// Of a live query's condition and order, which clients evaluate too.
    pub filter_hash: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Table {
    pub key: Vec<String>,
    pub columns: Slots,
    pub access: Vec<Access>,
}

#[derive(Serialize, Deserialize)]
pub struct Access {
    pub role: String,
    pub routing: String,
    pub topic: Vec<String>,
    pub depends_on: Vec<String>,
}

pub type Slots = BTreeMap<String, Slot>;

/// A parameter or a column.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Slot {
    #[serde(rename = "type")]
    pub ty: String,
    /// A length, a precision, or an enum's labels.
    pub limits: Option<String>,
    /// A parameter that may be left out, or a column that may be null.
    pub is_optional: bool,
}

impl Report {
    pub async fn of(database: &Database) -> anyhow::Result<Self> {
        let client = database.connect().await?;
        let mut report = Self::from(&crate::declarations::manifest_of(&client).await?);
        for row in client.query(include_str!("access.sql"), &[]).await.context("cannot read ship.access")? {
            let access = Access { role: row.get(2), routing: row.get(3), topic: row.get(4), depends_on: row.get(5) };
            if let Some(table) = report.tables.get_mut(&TableName { schema: row.get(0), name: row.get(1) }.to_string())
            {
                table.access.push(access);
            }
        }
        Ok(report)
    }

    pub fn parse(json: &str) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let json = json.trim_start_matches('\u{feff}');
        let Versioned { version } = serde_json::from_str(json)?;
        ensure!(version == VERSION, "it has version {version}, and this ship reads version {VERSION}");
        Ok(serde_json::from_str(json)?)
    }
}

impl From<&Manifest> for Report {
    fn from(manifest: &Manifest) -> Self {
        let live = manifest.queries.iter().map(|query| (query.name.clone(), live_query(query)));
        let fetches = manifest.fetches.iter().map(|query| (query.name.clone(), fetch(query)));
        let patches = manifest.tables.iter().filter_map(|table| Some((table.name.to_string(), patch(table)?)));
        Self {
            version: VERSION,
            mutations: manifest.mutations.iter().map(|write| (write.name.clone(), mutation(write))).collect(),
            patches: patches.collect(),
            migrations: manifest.migrations.clone(),
            queries: live.chain(fetches).collect(),
            tables: manifest.tables.iter().map(|synced| (synced.name.to_string(), table(synced))).collect(),
            bundles: Vec::new(),
            manifest: manifest.clone(),
        }
    }
}

fn mutation(mutation: &manifest::Mutation) -> Mutation {
    let Contract { hash, hash_without_kind } = Contract::of_mutation(mutation);
    Mutation {
        proof: proof(mutation.kind, &mutation.reasons, &mutation.checks),
        provable_kind: mutation.provable_kind.name().into(),
        offline: offline(mutation.kind.name(), mutation.queues_offline).into(),
        contract_hash: hash,
        hash_without_kind,
        supports_queued: mutation.supports.clone(),
        params: params(&mutation.params),
    }
}

pub fn offline(kind: &str, queues: bool) -> &'static str {
    match manifest::Kind::named(kind) {
        _ if !queues => "unavailable",
        Some(manifest::Kind::Accepted) => "applies and queues",
        _ => "queues as pending",
    }
}

fn patch(table: &manifest::Table) -> Option<Patch> {
    let patch = table.patch.as_ref()?;
    let fields = patch.fields.iter().map(|field| {
        let inc_kind = field.inc.map(|kind| kind.name().into());
        let Contract { hash, hash_without_kind } = Contract::of_field(table, &patch.name, field);
        let proof = proof(field.set, &field.reasons, &field.checks);
        (field.column.clone(), Field { proof, inc_kind, contract_hash: hash, hash_without_kind })
    });
    Some(Patch { fields: fields.collect() })
}

fn proof(kind: manifest::Kind, reasons: &[String], checks: &[Check]) -> Proof {
    let checks = checks.iter().map(|check| check.constraint.clone()).collect();
    Proof { kind: kind.name().into(), reasons: reasons.to_vec(), checks }
}

fn live_query(query: &manifest::Query) -> Query {
    let filter = Sha256::digest(shiprel::format::encode(&(&query.predicate, &query.order)));
    Query {
        is_live: true,
        params: params(&query.params),
        returns: one_or_set(!query.is_one, query.table.to_string()),
        includes: query.includes.iter().map(|step| (step.path.clone(), step.table.to_string())).collect(),
        filter_hash: Some(const_hex::encode(&filter[..12])),
    }
}

fn fetch(query: &manifest::Fetch) -> Query {
    let Returns { columns, is_set, is_scalar } = &query.returns;
    let row = match &columns[..] {
        [(_, ty)] if *is_scalar => ty.to_string(),
        _ => format!("({})", columns.iter().map(|(name, ty)| format!("{name} {ty}")).collect::<Vec<_>>().join(", ")),
    };
    let returns = one_or_set(*is_set, row);
    Query { is_live: false, params: params(&query.params), returns, includes: BTreeMap::new(), filter_hash: None }
}

fn one_or_set(is_set: bool, row: String) -> String {
    if is_set { format!("setof {row}") } else { row }
}

fn table(table: &manifest::Table) -> Table {
    let columns = table.columns.iter().map(|column| (column.name.clone(), slot(&column.ty, column.nullable)));
    Table { key: table.key.clone(), columns: columns.collect(), access: Vec::new() }
}

fn params(params: &[Param]) -> Slots {
    params.iter().map(|param| (param.name.clone(), slot(&param.ty, param.default.is_some()))).collect()
}

fn slot(ty: &Type, is_optional: bool) -> Slot {
    Slot { ty: ty.to_string(), limits: limits(ty), is_optional }
}

fn limits(ty: &Type) -> Option<String> {
    match ty {
        Type::Text(length) => length.map(|length| length.to_string()),
        Type::Numeric(digits) => digits.map(|(precision, scale)| format!("{precision}, {scale}")),
        Type::Enum { labels, .. } => Some(labels.join(", ")),
        Type::Array(element) => limits(element),
        _ => None,
    }
}
