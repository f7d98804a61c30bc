//! Opening a list and making it longer, through each side's own client, in Node.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;
use tokio::time::sleep;

use super::list::{List, PAGE, check};
use super::tracker::{Tracker, ZERO_APP};
use crate::cases::generated::{Generated, node};
use crate::process::printed_by;
use crate::replica::Line;
use crate::report::{Figure, Unit};
use crate::samples::Samples;
use crate::stack::SOURCES;
use crate::zero::{AFTERMATH, Zero};

const ROUNDS: usize = 3;
/// For each list in a round, after as many that warm the process up.
const VISITS: usize = 10;
/// The steps at each end of a scroll whose median stands for that end.
const END: usize = 3;

#[derive(Clone, Copy)]
enum Side<'a> {
    Ship(&'a Generated<'a>),
    Zero { zero: &'a Zero, by_cursor: bool },
    Sql,
}

/// A new client of this user, which connects and then shows a list with so many pages, one after another.
struct Visit {
    user: String,
    list: List,
    pages: usize,
}

#[derive(Deserialize)]
struct Outcome {
    times: Vec<f64>,
    lines: Vec<Line>,
}

/// The floor is the bare SQL, from this process. It is also timed as the two sides are, through a client in Node.
pub async fn open(tracker: &Tracker) -> anyhow::Result<Vec<Figure>> {
    let (client, sql) = (Generated::start(&tracker.stack).await?, &tracker.stack.sql);
    let figures = Zero::beside(&tracker.stack, &ZERO_APP, async |zero| {
        let mut figures = Vec::new();
        let lists = [
            ("page_open", List::All {}),
            ("page_open_label", List::labelled(0)),
            ("page_open_assignee", List::Assigned { assignee: tracker.user(0) }),
        ];
        for (name, list) in lists {
            let (mut ship, mut theirs, mut floor) = (Samples::default(), Samples::default(), Samples::default());
            let mut in_node = Samples::default();
            let bare = list.bare_sql(sql, PAGE).await?;
            for round in 0..ROUNDS {
                let visit = |n| Visit { user: tracker.user(2 * VISITS * round + n), list: list.clone(), pages: 1 };
                let visits: Vec<_> = (0..2 * VISITS).map(visit).collect();
                ship.extend(run(tracker, Side::Ship(&client), &visits).await?[VISITS..].concat());
                for (n, Visit { user, .. }) in visits.iter().enumerate() {
                    sleep(Duration::from_millis(10)).await;
                    let started = Instant::now();
                    sql.query(&bare, &[user]).await?;
                    if n >= VISITS {
                        floor.push_time(started.elapsed());
                    }
                }
                in_node.extend(run(tracker, Side::Sql, &visits).await?[VISITS..].concat());
                if let Some(zero) = zero {
                    theirs
                        .extend(run(tracker, Side::Zero { zero, by_cursor: false }, &visits).await?[VISITS..].concat());
                }
            }
            let figure = Figure::against_floor(name.into(), ship.median(), floor.median(), 3.0);
            figures.push(figure.against_zero(zero.map(|_| theirs.median()), 10.0));
            figures.push(Figure::against_floor(format!("{name}_node"), ship.median(), in_node.median(), 3.0));
        }
        Ok(figures)
    });
    let figures = figures.await?;
    client.stop().await?;
    Ok(figures)
}

/// The sum of the steps. The floor of the last steps is the first ones that made the list longer.
pub async fn scroll(tracker: &Tracker) -> anyhow::Result<Vec<Figure>> {
    let (client, pages) = (Generated::start(&tracker.stack).await?, tracker.size.pages);
    let (mut whole, mut first, mut last) = (Samples::default(), Samples::default(), Samples::default());
    // The first visit warms the process up.
    let steps = async |side: Side<'_>| {
        let visit = |user, pages| Visit { user: tracker.user(user), list: List::All {}, pages };
        anyhow::Ok(run(tracker, side, &[visit(0, pages.min(10)), visit(1, pages)]).await?.remove(1))
    };
    let theirs = Zero::beside(&tracker.stack, &ZERO_APP, async |zero| {
        let mut theirs = [None; 2];
        for round in 0..ROUNDS {
            let times = steps(Side::Ship(&client)).await?;
            whole.push(times.iter().sum());
            first.extend(times[1..=END].iter().copied());
            last.extend(times[pages - END..].iter().copied());
            if let Some((zero, time)) = zero.zip(theirs.get_mut(round)) {
                *time = Some(steps(Side::Zero { zero, by_cursor: round == 1 }).await?.iter().sum());
                sleep(AFTERMATH).await;
            }
        }
        Ok(theirs)
    });
    let [by_limit, by_cursor] = theirs.await?;
    client.stop().await?;
    let figure = |name| Figure::new(name, whole.median(), Unit::Milliseconds);
    Ok(vec![
        figure("page_scroll").against_zero(by_limit, 10.0),
        figure("page_scroll_cursors").against_zero(by_cursor, 10.0),
        Figure::against_floor("page_scroll_last".into(), last.median(), first.median(), 1.5),
    ])
}

/// The time of each step of each visit, once its rows have proved right.
async fn run(tracker: &Tracker, side: Side<'_>, visits: &[Visit]) -> anyhow::Result<Vec<Vec<f64>>> {
    let (module, mut job) = match side {
        Side::Ship(client) => {
            (format!("{SOURCES}/issues/ship.mjs").into(), json!({ "folder": client.folder, "url": client.url() }))
        }
        Side::Sql => {
            let job = json!({ "url": tracker.stack.url, "text": visits[0].list.bare_text(PAGE) });
            (format!("{SOURCES}/issues/sql.mjs").into(), job)
        }
        Side::Zero { zero, by_cursor } => {
            (zero.folder.join("pages.mjs"), json!({ "url": zero.url(), "byCursor": by_cursor }))
        }
    };
    let described = visits.iter().map(|Visit { user, list, pages }| {
        let token = if let Side::Ship(client) = side { Some(client.fanout.endpoint.token(user)?) } else { None };
        let limits: Vec<_> = (1..=*pages).map(|page| page * PAGE).collect();
        Ok(json!({ "user": user, "token": token, "list": list.arguments(), "limits": limits }))
    });
    job["visits"] = described.collect::<anyhow::Result<_>>()?;
    let printed =
        printed_by(node().arg(format!("{SOURCES}/issues/pages.mjs")).arg(module).arg(job.to_string())).await?;

    let (outcomes, sql): (Vec<Outcome>, _) = (serde_json::from_str(&printed)?, &tracker.stack.sql);
    for (Visit { user, list, pages }, outcome) in visits.iter().zip(&outcomes) {
        check(sql, &list.bare_sql(sql, pages * PAGE).await?, user, &outcome.lines).await?;
    }
    Ok(outcomes.into_iter().map(|outcome| outcome.times).collect())
}
