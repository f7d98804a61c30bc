//! The floor of a fanout: a process that makes one `write()` per socket for each title that it is given.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::Stdio;

use anyhow::Context;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpSocket;
use tokio::process::{Child, Command};

use crate::client::Endpoint;
use crate::process::spawn_until;

const COMMIT: &str = "event: commit\ndata: {\"cursor\":\"1a2f9c8-3068f6b1c2d40\"}\n\n";

pub struct Bare {
    process: Child,
    pub endpoint: Endpoint,
}

impl Bare {
    pub async fn start(subscribers: usize) -> anyhow::Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(format!("--bare={subscribers}")).stdin(Stdio::piped());
        let (process, address) = spawn_until(command, "listening on ").await?;
        Ok(Self { process, endpoint: Endpoint { address: address.parse()?, secret: String::new() } })
    }

    pub async fn broadcast(&mut self, title: &str) -> anyhow::Result<()> {
        Ok(self.process.stdin.as_mut().context("no input")?.write_all(format!("{title}\n").as_bytes()).await?)
    }
}

pub fn serve(subscribers: usize) -> anyhow::Result<()> {
    let chunk = |events: &str| format!("{:x}\r\n{events}\r\n", events.len());
    let accept = |mut socket: TcpStream| {
        socket.set_nodelay(true)?;
        socket.read_exact(&mut [0])?;
        socket
            .write_all(format!("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n{}", chunk(COMMIT)).as_bytes())?;
        std::io::Result::Ok(socket)
    };
    let socket = TcpSocket::new_v4()?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    let listener = socket.listen(4096)?.into_std()?;
    listener.set_nonblocking(false)?;
    println!("listening on {}", listener.local_addr()?);
    let mut sockets =
        listener.incoming().take(subscribers).map(|socket| accept(socket?)).collect::<Result<Vec<_>, _>>()?;
    let id = uuid::Uuid::nil();
    for title in std::io::stdin().lines() {
        let row = format!(r#"["{id}","{id}","{}","open","00000001",0]"#, title?);
        let frame = chunk(&format!("event: rows\ndata: {{\"query\":0,\"put\":[{row}]}}\n\n{COMMIT}"));
        sockets.iter_mut().try_for_each(|socket| socket.write_all(frame.as_bytes()))?;
    }
    Ok(())
}
