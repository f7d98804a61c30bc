//! A client that speaks the protocol and does little else, so that the servers are what is measured.

use std::net::SocketAddr;

use anyhow::{Context, bail, ensure};
use bytes::{Bytes, BytesMut};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use jsonwebtoken::{EncodingKey, Header, get_current_timestamp};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use xxhash_rust::xxh32::xxh32;

use crate::replica::{Frame, Frames, Replica};

/// The name and the arguments.
pub type Query = serde_json::Value;

/// The tables of a list of issues, and the path to each.
const LIST: [(&str, Option<&str>); 4] = [
    ("issues", None),
    ("users", Some("assignee_id")),
    ("issue_labels", Some("issue_labels")),
    ("labels", Some("issue_labels.label_id")),
];

#[derive(Clone)]
pub struct Endpoint {
    pub address: SocketAddr,
    pub secret: String,
}

impl Endpoint {
    pub async fn answers(&self, path: &str) -> anyhow::Result<bool> {
        Ok(self.connect("nobody").await?.send(Method::GET, path, String::new()).await?.status().is_success())
    }

    pub fn token(&self, user: &str) -> anyhow::Result<String> {
        let claims = json!({ "sub": user, "exp": get_current_timestamp() + 3600 });
        Ok(jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(self.secret.as_bytes()))?)
    }

    /// Returns once the query's rows have arrived, and checks that there are `rows` of them.
    pub async fn subscribe(&self, user: &str, client: &str, query: &Query, rows: usize) -> anyhow::Result<Stream> {
        self.open(user, client, std::slice::from_ref(query)).await?.loaded(rows).await
    }

    pub async fn open(&self, user: &str, client: &str, queries: &[Query]) -> anyhow::Result<Stream> {
        self.connect(user).await?.stream(json!({ "client": client, "queries": queries })).await
    }

    /// Opens a list of issues with its includes, and gives the frames up to its first result.
    pub async fn view(&self, user: &str, query: &Query, is_refreshed: bool) -> anyhow::Result<(Stream, Vec<Frame>)> {
        let queries = LIST.map(|(_, path)| json!({ "name": query["name"], "args": query["args"], "include": path }));
        let mut stream = self.open(user, "reader", &queries).await?;
        let frames = stream.frames_until(if is_refreshed { r#""state":"current""# } else { "event: scope" }).await?;
        Ok((stream, frames))
    }

    /// The query as a client that holds its rows sends it.
    pub async fn held(&self, user: &str, query: &Query) -> anyhow::Result<Query> {
        let (mut stream, mut sums) =
            (self.connect(user).await?.stream(json!({ "queries": [query] })).await?, [0u32; 2]);
        let scope = stream.next_data("scope").await?;
        let add = |row: &str| sums = [0, 1].map(|at| sums[at].wrapping_add(xxh32(row.as_bytes(), at as u32 + 1)));
        stream.next_commit(add).await?;
        let (tag, hashes) = (&scope["tag"], format!("{:08x}{:08x}", sums[0], sums[1]));
        Ok(json!({ "name": query["name"], "args": query["args"], "tag": tag, "hashes": hashes }))
    }

    /// As a client with few rows does, it sends their hashes with its cursor. No row may come.
    pub async fn resume(&self, user: &str, held: &Query) -> anyhow::Result<Stream> {
        let body = json!({ "client": "reader", "after": "1-1", "queries": [held] });
        self.connect(user).await?.stream(body).await?.loaded(0).await
    }

    /// Reads the answer to its end. It may be a refusal, but only for a limit.
    pub async fn exchange(&self, user: &str, path: &str, body: String) -> anyhow::Result<()> {
        let (head, body) = self.connect(user).await?.send(Method::POST, path, body).await?.into_parts();
        let answer = String::from_utf8(body.collect().await?.to_bytes().into())?;
        ensure!(head.status != 400 || answer.contains("54000"), "{path} answered {answer}");
        Ok(())
    }

    pub async fn writer(&self, user: &str) -> anyhow::Result<Writer> {
        Ok(Writer { connection: self.connect(user).await?, client: uuid::Uuid::new_v4().to_string(), sent: 0 })
    }

    /// Returns once the stream of a room has its seat.
    pub async fn attend(&self, user: &str, room: &Query) -> anyhow::Result<(Stream, Seat)> {
        let mut stream = self.subscribe(user, "attendee", room, 1).await?;
        loop {
            if let Some(name) = stream.next_data("presence").await?["seat"].as_str() {
                return Ok((stream, Seat { connection: self.connect(user).await?, name: name.into(), posts: 0 }));
            }
        }
    }

    async fn connect(&self, user: &str) -> anyhow::Result<Connection> {
        let socket = TcpStream::connect(self.address).await?;
        socket.set_nodelay(true)?;
        let (sender, connection) = handshake(TokioIo::new(socket)).await?;
        tokio::spawn(connection);
        Ok(Connection { sender, authorization: format!("Bearer {}", self.token(user)?) })
    }
}

struct Connection {
    sender: SendRequest<Full<Bytes>>,
    authorization: String,
}

impl Connection {
    async fn stream(mut self, body: serde_json::Value) -> anyhow::Result<Stream> {
        Ok(Stream { body: self.post("/v1/stream", body.to_string()).await?, unread: BytesMut::new() })
    }

    async fn send(&mut self, method: Method, path: &str, body: String) -> anyhow::Result<Response<Incoming>> {
        let request = Request::builder().method(method).uri(path).header("host", "localhost");
        let request = request.header("authorization", &self.authorization).body(body.into())?;
        self.sender.ready().await?;
        Ok(self.sender.send_request(request).await?)
    }

    async fn post(&mut self, path: &str, body: String) -> anyhow::Result<Incoming> {
        let (head, body) = self.send(Method::POST, path, body).await?.into_parts();
        ensure!(head.status.is_success(), "{path} answered {:?}", body.collect().await?.to_bytes());
        Ok(body)
    }
}

pub struct Writer {
    connection: Connection,
    pub client: String,
    pub sent: u64,
}

impl Writer {
    /// Posts `count` renames. `rename` gives the item and the title for a write's number.
    pub async fn rename<'a>(
        &mut self,
        count: u64,
        acknowledged: u64,
        rename: impl Fn(u64) -> (&'a str, String),
    ) -> anyhow::Result<()> {
        let first = self.sent + 1;
        self.sent += count;
        let write = |(id, title)| format!(r#"{{"name":"rename_item","args":{{"id":"{id}","title":"{title}"}}}}"#);
        let writes = (first..=self.sent).map(rename).map(write).collect::<Vec<_>>().join(",");
        let body = format!(
            r#"{{"client":"{}","first":{first},"acknowledged":{acknowledged},"writes":[{writes}]}}"#,
            self.client
        );
        let answer = self.connection.post("/v1/mutate", body).await?.collect().await?.to_bytes();
        ensure!(answer == format!(r#"{{"settled":{}}}"#, self.sent), "the writes were answered with {answer:?}");
        Ok(())
    }
}

pub struct Seat {
    connection: Connection,
    name: String,
    posts: u64,
}

impl Seat {
    /// Shows a state that it has not shown before.
    pub async fn stir(&mut self) -> anyhow::Result<()> {
        self.posts += 1;
        let states = json!([{ "query": 0, "id": "tab", "state": { "x": self.posts } }]);
        let body = json!({ "seat": self.name, "n": self.posts, "states": states });
        self.connection.post("/v1/presence", body.to_string()).await?.collect().await?;
        Ok(())
    }
}

/// The columns of `items`.
#[derive(Deserialize)]
pub struct Item<'a> {
    pub id: &'a str,
    #[serde(rename = "project_id")]
    _project_id: &'a str,
    pub title: &'a str,
    #[serde(rename = "status")]
    _status: &'a str,
    #[serde(rename = "sort_key")]
    _sort_key: &'a str,
    pub qty: i32,
}

impl<'a> Item<'a> {
    pub fn of(row: &'a str) -> Self {
        serde_json::from_str(row).expect("the row is an item")
    }
}

#[derive(Deserialize)]
struct Data<'a> {
    #[serde(borrow, default)]
    put: Vec<&'a RawValue>,
    settled: Option<u64>,
}

pub struct Stream {
    body: Incoming,
    unread: BytesMut,
}

/// A subscription, to us or to Zero.
pub trait Rows: Send + 'static {
    /// Hands over the JSON of each row up to the next commit, and returns the last write that this settles.
    fn next_commit(
        &mut self,
        take: impl FnMut(&str) + Send,
    ) -> impl Future<Output = anyhow::Result<Option<u64>>> + Send;

    /// Waits for the commit that brings a row with this title.
    fn until_title(&mut self, title: &str) -> impl Future<Output = anyhow::Result<Option<u64>>> + Send {
        async move {
            loop {
                let mut has_arrived = false;
                let settled = self.next_commit(|row| has_arrived |= row.contains(title)).await?;
                if has_arrived {
                    return Ok(settled);
                }
            }
        }
    }
}

impl Rows for Stream {
    async fn next_commit(&mut self, mut take: impl FnMut(&str) + Send) -> anyhow::Result<Option<u64>> {
        loop {
            let event = self.next_event().await?;
            let Some((name, data)) = str::from_utf8(&event)?.split_once("\ndata: ") else { continue };
            let Data { put, settled } = serde_json::from_str(data)?;
            match name {
                "event: commit" => return Ok(settled),
                "event: error" => bail!("the stream failed: {data}"),
                _ => put.into_iter().for_each(|row| take(row.get())),
            }
        }
    }
}

impl Frames for Stream {
    async fn next_frame(&mut self) -> anyhow::Result<Frame> {
        let mut frame = Frame::new();
        loop {
            let event = self.next_event().await?.freeze();
            ensure!(!event.starts_with(b"event: error"), "the stream failed: {event:?}");
            if event.starts_with(b"event: commit") {
                return Ok(frame);
            }
            frame.push(event);
        }
    }

    fn replay<'a>(frames: impl Iterator<Item = &'a Frame>) -> anyhow::Result<Replica> {
        #[derive(Clone, Default, Deserialize)]
        #[serde(default)]
        struct Event {
            query: usize,
            columns: Vec<String>,
            key: Vec<usize>,
            clear: Vec<usize>,
            put: Vec<Vec<Value>>,
            remove: Vec<Value>,
        }
        let (mut replica, mut scopes) = (Replica::default(), vec![Event::default(); LIST.len()]);
        for event in frames.flatten() {
            let Some((name, data)) = str::from_utf8(event)?.split_once("\ndata: ") else { continue };
            let event: Event = serde_json::from_str(data)?;
            let (table, scope) = (replica.table(LIST[event.query].0), &mut scopes[event.query]);
            if !event.clear.is_empty() {
                table.clear();
            }
            if name == "event: scope" {
                *scope = event;
                continue;
            }
            for key in event.remove {
                table.remove(&key.to_string());
            }
            for row in event.put {
                let key: Value = scope.key.iter().map(|at| row[*at].clone()).collect();
                table.insert(key.to_string(), scope.columns.iter().cloned().zip(row).collect());
            }
        }
        Ok(replica)
    }
}

impl Stream {
    async fn loaded(mut self, rows: usize) -> anyhow::Result<Self> {
        let mut loaded = 0;
        self.next_commit(|_| loaded += 1).await?;
        ensure!(loaded == rows, "a stream began with {loaded} rows of {rows}");
        Ok(self)
    }

    /// That of the next event with this name.
    pub async fn next_data(&mut self, name: &str) -> anyhow::Result<serde_json::Value> {
        let head = format!("event: {name}\ndata: ");
        loop {
            if let Some(data) = self.next_event().await?.strip_prefix(head.as_bytes()) {
                return Ok(serde_json::from_slice(data)?);
            }
        }
    }

    async fn next_event(&mut self) -> anyhow::Result<BytesMut> {
        let mut searched = 0;
        loop {
            if let Some(at) = memchr::memmem::find(&self.unread[searched..], b"\n\n") {
                return Ok(self.unread.split_to(searched + at + 2));
            }
            searched = self.unread.len().saturating_sub(1);
            let frame = self.body.frame().await.context("the stream ended")??;
            self.unread.extend_from_slice(frame.data_ref().context("the stream has trailers")?);
        }
    }
}
