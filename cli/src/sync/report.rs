//! What a database promises to its clients. Teams save this as JSON, so a change to it needs a new version, unless
//! it adds a field that has a default.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use ship_fanout::Database;
use shiprel::manifest::contract::Contract;
use shiprel::manifest::{self, Check, Manifest, Migration, TableName};

use super::bundle::Bundle;
use super::queries::{self, Query};
use super::slots::{Slots, params, slot};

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
        let patches = manifest.tables.iter().filter_map(|table| Some((table.name.to_string(), patch(table)?)));
        Self {
            version: VERSION,
            mutations: manifest.mutations.iter().map(|write| (write.name.clone(), mutation(write))).collect(),
            patches: patches.collect(),
            migrations: manifest.migrations.clone(),
            queries: queries::of(manifest),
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

fn table(table: &manifest::Table) -> Table {
    let columns = table.columns.iter().map(|column| (column.name.clone(), slot(&column.ty, column.nullable)));
    Table { key: table.key.clone(), columns: columns.collect(), access: Vec::new() }
}
