//! Speaks version 51 of Zero's protocol, which its server is faster at than its latest, and stores nothing.

use std::collections::HashMap;
use std::net::SocketAddr;

use anyhow::{Context, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::{SinkExt, StreamExt};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::ClientRequestBuilder;
use tokio_tungstenite::{WebSocketStream, client_async};

use crate::client::Rows;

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
    pub async fn open(address: SocketAddr, project: &str, rows: usize) -> anyhow::Result<Self> {
        let (name, text) = (uuid::Uuid::new_v4().to_string(), json!({ "type": "string" }));
        let columns = json!({ "id": text, "project_id": text, "title": text, "status": text, "sort_key": text, "qty": { "type": "number" } });
        let wishes = json!({
            "clientSchema": { "tables": { "items": { "columns": columns, "primaryKey": ["id"] } } },
            "activeClients": [name],
            "desiredQueriesPatch": [{ "op": "put", "hash": "items", "name": "items", "args": [project], "ttl": 300_000 }],
        });
        let greeting = json!({ "authToken": name, "initConnectionMessage": ["initConnection", wishes] }).to_string();
        let names = ["clientID", "clientGroupID", "userID", "wsid"].map(|role| format!("{role}={name}")).join("&");
        let request = ClientRequestBuilder::new(
            format!("ws://{address}/sync/v51/connect?{names}&baseCookie=&ts=0&lmid=0").parse()?,
        )
        .with_sub_protocol(utf8_percent_encode(&BASE64_STANDARD.encode(greeting), NON_ALPHANUMERIC).to_string());
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let mut opened = Self { socket: client_async(request, stream).await?.0, name, is_complete: false, sent: 0 };
        let mut loaded = 0;
        while !opened.is_complete {
            opened.next_commit(|_| loaded += 1).await?;
        }
        ensure!(loaded == rows, "Zero gave {loaded} rows of {rows}");
        Ok(opened)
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
