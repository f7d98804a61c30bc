//! Speaks version 51 of Zero's protocol, which its server is faster at than its latest, and stores nothing.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::LazyLock;

use anyhow::{Context, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::{SinkExt, StreamExt};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::ClientRequestBuilder;
use tokio_tungstenite::{WebSocketStream, client_async};

use crate::client::{Query, Rows};
use crate::replica::{Frame, Frames, Replica};

/// The issue tracker's tables, as a client describes them.
static ISSUES: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../zero/issues.json")).expect("the file is JSON"));

/// One user, with one client.
pub struct Socket {
    socket: WebSocketStream<TcpStream>,
    name: String,
    is_complete: bool,
    pub sent: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PokePart<'a> {
    #[serde(borrow, rename = "rowsPatch")]
    rows: Vec<Patch<'a>>,
    #[serde(rename = "gotQueriesPatch")]
    queries: Vec<Patch<'a>>,
    #[serde(rename = "mutationsPatch")]
    failures: Vec<Patch<'a>>,
    #[serde(rename = "lastMutationIDChanges")]
    settled: HashMap<&'a str, u64>,
}

#[derive(Deserialize)]
struct Patch<'a> {
    #[serde(borrow)]
    value: Option<&'a RawValue>,
}

impl Socket {
    /// A new user subscribes to a project's items, of which there must be `rows`.
    pub async fn open(address: SocketAddr, project: &str, rows: usize) -> anyhow::Result<Self> {
        let text = json!({ "type": "string" });
        let columns = json!({ "id": text, "project_id": text, "title": text, "status": text, "sort_key": text, "qty": { "type": "number" } });
        let schema = json!({ "tables": { "items": { "columns": columns, "primaryKey": ["id"] } } });
        let query = json!({ "name": "items", "args": project });
        let mut opened = Self::connect(address, &uuid::Uuid::new_v4().to_string(), &schema, &query).await?;
        let mut loaded = 0;
        while !opened.is_complete {
            opened.next_commit(|_| loaded += 1).await?;
        }
        ensure!(loaded == rows, "Zero gave {loaded} rows of {rows}");
        Ok(opened)
    }

    /// Opens a list of issues, and gives the frames up to its first result.
    pub async fn view(address: SocketAddr, user: &str, query: &Query) -> anyhow::Result<(Self, Vec<Frame>)> {
        let mut opened = Self::connect(address, user, &ISSUES, query).await?;
        let frames = opened.frames_until("gotQueriesPatch").await?;
        Ok((opened, frames))
    }

    async fn connect(address: SocketAddr, user: &str, schema: &Value, query: &Query) -> anyhow::Result<Self> {
        let name = uuid::Uuid::new_v4().to_string();
        let wishes = json!({
            "clientSchema": schema,
            "activeClients": [name],
            "desiredQueriesPatch": [{ "op": "put", "hash": "only", "name": query["name"], "args": [query["args"]], "ttl": 300_000 }],
        });
        let greeting = json!({ "authToken": user, "initConnectionMessage": ["initConnection", wishes] }).to_string();
        let names = ["clientID", "clientGroupID", "wsid"].map(|role| format!("{role}={name}")).join("&");
        let request = ClientRequestBuilder::new(
            format!("ws://{address}/sync/v51/connect?{names}&userID={user}&baseCookie=&ts=0&lmid=0").parse()?,
        )
        .with_sub_protocol(utf8_percent_encode(&BASE64_STANDARD.encode(greeting), NON_ALPHANUMERIC).to_string());
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self { socket: client_async(request, stream).await?.0, name, is_complete: false, sent: 0 })
    }

    pub async fn rename(&mut self, id: &str, title: &str) -> anyhow::Result<()> {
        self.sent += 1;
        let (name, args) = (&self.name, [json!({ "id": id, "title": title })]);
        let write = json!({ "type": "custom", "id": self.sent, "clientID": name, "name": "rename", "args": args, "timestamp": 0 });
        let push = json!({ "clientGroupID": name, "pushVersion": 1, "timestamp": 0, "requestID": title, "mutations": [write] });
        Ok(self.socket.send(json!(["push", push]).to_string().into()).await?)
    }
}

impl Rows for Socket {
    async fn next_commit(&mut self, mut take: impl FnMut(&str) + Send) -> anyhow::Result<Option<u64>> {
        let mut settled = None;
        loop {
            let message = self.socket.next().await.context("Zero closed the socket")??;
            if !message.is_text() {
                continue;
            }
            match serde_json::from_str::<(&str, &RawValue)>(message.to_text()?)? {
                ("pokeEnd", _) => return Ok(settled),
                ("pokePart", body) => {
                    let part: PokePart = serde_json::from_str(body.get())?;
                    ensure!(part.failures.is_empty(), "a mutation failed: {body}");
                    part.rows.iter().filter_map(|patch| patch.value).for_each(|row| take(row.get()));
                    self.is_complete |= !part.queries.is_empty();
                    settled = part.settled.get(self.name.as_str()).copied().or(settled);
                }
                ("error" | "transformError", body) => bail!("Zero said {body}"),
                _ => {}
            }
        }
    }
}

impl Frames for Socket {
    async fn next_frame(&mut self) -> anyhow::Result<Frame> {
        let mut frame = Frame::new();
        loop {
            let message = self.socket.next().await.context("Zero closed the socket")??.into_data();
            match message.split(|byte| *byte == b'"').nth(1).unwrap_or_default() {
                b"pokeEnd" => return Ok(frame),
                b"pokePart" => frame.push(message),
                b"error" | b"transformError" => bail!("Zero said {message:?}"),
                _ => {}
            }
        }
    }

    fn replay<'a>(frames: impl Iterator<Item = &'a Frame>) -> anyhow::Result<Replica> {
        let mut replica = Replica::default();
        for message in frames.flatten() {
            let (_, part): (&str, Value) = serde_json::from_slice(message)?;
            for patch in part["rowsPatch"].as_array().into_iter().flatten() {
                let table = patch["tableName"].as_str().with_context(|| format!("Zero sent {patch}"))?;
                let columns = ISSUES["tables"][table]["primaryKey"].as_array().into_iter().flatten();
                let key =
                    |row: &Value| columns.filter_map(Value::as_str).map(|name| row[name].clone()).collect::<Value>();
                match patch["op"].as_str() {
                    Some("put") => {
                        replica.table(table).insert(key(&patch["value"]).to_string(), patch["value"].clone())
                    }
                    Some("del") => replica.table(table).remove(&key(&patch["id"]).to_string()),
                    _ => bail!("Zero sent {patch}"),
                };
            }
        }
        Ok(replica)
    }
}
