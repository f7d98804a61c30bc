//! One commit to the last of 1,000 subscribers, each another user.

use std::cell::Cell;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use ship_fanout::Database;
use tokio::task::JoinSet;
use tokio::time::{interval, sleep};

use super::variant::{FIRST_OTHER, Variant};
use super::{fresh_title, zero};
use crate::client::{Endpoint, Stream};
use crate::report::{Figure, Unit};
use crate::samples::Samples;
use crate::stack::Stack;

const SUBSCRIBERS: usize = 1000;
const ROUNDS: usize = 100;
const PAUSE: Duration = Duration::from_millis(10);

pub async fn run(stack: &Stack, variant: Variant) -> anyhow::Result<Figure> {
    let (fanout, rename) = (variant.fanout(stack).await?, variant.rename(stack).await?);
    let mut real = subscribe_all(stack, variant, &fanout.endpoint, 100).await?;
    let (endpoint, broadcast) = bare_server(stack.project(1).await?)?;
    let mut bare = subscribe_all(stack, variant, &endpoint, 0).await?;

    let (mut ship, mut floor) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        let title = fresh_title();
        ship.push_time(until_all_have(&mut real, &title, rename.to(&title)).await?);
        floor.push_time(until_all_have(&mut bare, &title, async { Ok(broadcast.send(title.clone())?) }).await?);
    }
    fanout.stop().await?;
    let (ship, floor) = (ship.median(), floor.median());
    let target = (floor * 1.5).min(zero::FANOUT_1K_MS / 100.0);
    Ok(Figure { name: variant.name("fanout_1k"), ship, floor: Some(floor), unit: Unit::Milliseconds, target })
}

/// The same while subscribed members of other groups leave and return, 100 times a second. The
/// floor is with no such changes.
pub async fn under_churn(stack: &Stack, variant: Variant) -> anyhow::Result<Figure> {
    const CHURNING: i32 = 16;
    let (fanout, rename) = (variant.fanout(stack).await?, variant.rename(stack).await?);
    let mut streams = subscribe_all(stack, variant, &fanout.endpoint, 100).await?;
    let mut others = variant.subscribe_others(stack, &fanout.endpoint, CHURNING).await?;
    let admin = stack.url.parse::<Database>()?.connect().await?;
    let toggle = admin.prepare(variant.toggle_member()).await?;

    let (mut ship, mut floor) = (Samples::default(), Samples::default());
    let mut measure = async |samples: &mut Samples| {
        let title = fresh_title();
        samples.push_time(until_all_have(&mut streams, &title, rename.to(&title)).await?);
        anyhow::Ok(())
    };
    for _ in 0..4 {
        let is_churning = Cell::new(true);
        let churn = async {
            let mut ticks = interval(Duration::from_millis(10));
            while is_churning.get() {
                // Everyone leaves, and then everyone returns.
                for group in (FIRST_OTHER..FIRST_OTHER + CHURNING).cycle().take(2 * CHURNING as usize) {
                    ticks.tick().await;
                    admin.execute(&toggle, &[&group]).await?;
                }
            }
            anyhow::Ok(())
        };
        let busy = async {
            for _ in 0..ROUNDS / 4 {
                measure(&mut ship).await?;
            }
            is_churning.set(false);
            Ok(())
        };
        tokio::try_join!(churn, busy)?;
        for _ in 0..ROUNDS / 4 {
            measure(&mut floor).await?;
        }
    }
    for stream in &mut others {
        let mut backfilled = 0;
        while backfilled < 100 {
            stream.next_commit(|_| backfilled += 1).await?;
        }
    }
    fanout.stop().await?;
    Ok(Figure::against_floor(variant.name("access_churn"), ship.median(), floor.median(), 2.0))
}

async fn subscribe_all(
    stack: &Stack,
    variant: Variant,
    endpoint: &Endpoint,
    rows: usize,
) -> anyhow::Result<Vec<Stream>> {
    let (users, query) = (stack.ids(-2, SUBSCRIBERS as i32).await?, variant.query(stack, 1).await?);
    try_join_all(users.iter().map(|user| endpoint.subscribe(user, "reader", &query, rows))).await
}

/// The time from the end of `write` to the title's arrival on the last stream.
async fn until_all_have(
    streams: &mut Vec<Stream>,
    title: &str,
    write: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<Duration> {
    let mut readers = JoinSet::new();
    for mut stream in streams.drain(..) {
        let title = title.to_owned();
        readers.spawn(async move { stream.until_title(&title).await.map(|_| (stream, Instant::now())) });
    }
    sleep(PAUSE).await;
    write.await?;
    let (written, mut longest) = (Instant::now(), Duration::ZERO);
    for reader in readers.join_all().await {
        let (stream, arrived) = reader?;
        longest = longest.max(arrived - written);
        streams.push(stream);
    }
    Ok(longest)
}

/// The floor: a thread that makes one `write()` per socket for each title that it is sent.
fn bare_server(project: String) -> anyhow::Result<(Endpoint, mpsc::Sender<String>)> {
    const COMMIT: &str = "event: commit\ndata: {\"cursor\":\"1a2f9c8-3068f6b1c2d40\"}\n\n";
    let chunk = |events: &str| format!("{:x}\r\n{events}\r\n", events.len());
    let accept = move |mut socket: TcpStream| {
        socket.set_nodelay(true)?;
        socket.read_exact(&mut [0])?;
        socket
            .write_all(format!("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n{}", chunk(COMMIT)).as_bytes())?;
        Ok(socket)
    };

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let endpoint = Endpoint { address: listener.local_addr()?, secret: String::new() };
    let (broadcast, titles) = mpsc::channel();
    std::thread::spawn(move || {
        let mut sockets =
            listener.incoming().take(SUBSCRIBERS).map(|socket| accept(socket?)).collect::<std::io::Result<Vec<_>>>()?;
        titles.iter().try_for_each(|title: String| {
            let row = format!(r#"["{project}","{project}","{title}","open","00000001",0]"#);
            let frame = chunk(&format!("event: rows\ndata: {{\"query\":0,\"put\":[{row}]}}\n\n{COMMIT}"));
            sockets.iter_mut().try_for_each(|socket| socket.write_all(frame.as_bytes()))
        })
    });
    Ok((endpoint, broadcast))
}
