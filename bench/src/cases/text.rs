//! Collaborative text, through the generated client.

use anyhow::Context;

use super::generated::Generated;
use crate::report::{Figure, Unit};
use crate::stack::Stack;

const FRAME_MS: f64 = 1000.0 / 60.0;

/// The floor is Yjs. The traces are not ours to keep, so `TRACES` names their folder.
pub async fn traces(stack: &Stack) -> anyhow::Result<Vec<Figure>> {
    let Ok(folder) = std::env::var("TRACES") else {
        println!("text_trace is left out: set TRACES to a folder of editing traces");
        return Ok(Vec::new());
    };
    let mut figures = Vec::new();
    for (name, file) in [("text_trace", "seph-blog1"), ("text_trace_friends", "friendsforever_flat")] {
        let [ship, floor] = run(stack, &["trace", &format!("{folder}/{file}.json.gz")]).await?;
        figures.push(Figure::against_floor(name.into(), ship, floor, 0.5));
    }
    Ok(figures)
}

pub async fn typists(stack: &Stack) -> anyhow::Result<Vec<Figure>> {
    Ok(against("typists_20", run(stack, &["typists"]).await?, [5.0, 20.0]))
}

/// The floor is a document of 5 KB.
pub async fn typing(stack: &Stack) -> anyhow::Result<Vec<Figure>> {
    let floors: [f64; 4] = run(stack, &["typing", "30"]).await?;
    let [median, high, saved, saved_high] = run(stack, &["typing", "5800"]).await?;
    let whole = [("typing_1m_saved", saved), ("typing_1m_saved_p95", saved_high)];
    let whole = whole.map(|(name, time)| Figure::new(name, time, Unit::Milliseconds));
    let figures = against("typing_1m", [median, high], [FRAME_MS; 2]).into_iter().chain(whole);
    Ok(figures.zip(floors).map(|(figure, floor)| figure.beside(floor)).collect())
}

async fn run<const N: usize>(stack: &Stack, arguments: &[&str]) -> anyhow::Result<[f64; N]> {
    let client = Generated::start(stack).await?;
    let printed = client.run("text.mjs", arguments).await?;
    client.stop().await?;
    printed.try_into().ok().context("the client printed no result")
}

/// A median and a 95th percentile.
fn against(name: &str, times: [f64; 2], targets: [f64; 2]) -> Vec<Figure> {
    let figure = |(at, suffix): (usize, &str)| {
        Figure::new(format!("{name}{suffix}"), times[at], Unit::Milliseconds).no_worse_than(targets[at])
    };
    ["", "_p95"].into_iter().enumerate().map(figure).collect()
}
