//! The generated client's own work: a local write, a local answer, a boot from disk, a long queue and a template.

use anyhow::ensure;

use super::generated::Generated;
use crate::report::{Figure, Unit};
use crate::samples::Samples;
use crate::stack::Stack;

/// How far past its floor a case may be and still count as linear.
const LINEAR: f64 = 1.5;

/// The floor is TanStack DB.
pub async fn client_update(stack: &Stack) -> anyhow::Result<Vec<Figure>> {
    let client = Generated::start(stack).await?;
    let medians = client.run("update.mjs", &[]).await?;
    client.stop().await?;
    let restore = "UPDATE items SET sort_key = plain.sort_key FROM plain_items plain
                   WHERE plain.id = items.id AND plain.sort_key <> items.sort_key";
    stack.sql.batch_execute(restore).await?;
    let names = ["client_update", "client_update_moving", "client_update_burst"];
    ensure!(medians.len() == 2 * names.len(), "the client printed no result");
    let figure = |(name, pair): (&str, &[f64])| Figure::against_floor(name.into(), pair[0], pair[1], 0.5);
    Ok(names.into_iter().zip(medians.chunks(2)).map(figure).collect())
}

/// Three overlapping queries, whose floor is three times the memory of one. Then new queries that are answered from
/// their rows, whose floor is one pass over those.
pub async fn local(stack: &Stack) -> anyhow::Result<Vec<Figure>> {
    let fill = "INSERT INTO tiles SELECT size + n, '2', size, (size + n) / 100, n * 7919::bigint % size, n % 10 > 0, 'Tile ' || n
                FROM unnest('{100000,1000000}'::integer[]) size, generate_series(0, size - 1) n; ANALYZE tiles";
    stack.sql.batch_execute(fill).await?;
    let (client, mut figures) = (Generated::start(stack).await?, Vec::new());
    for (size, label) in [("100000", "100k"), ("1000000", "1m")] {
        let numbers = client.run("local.mjs", &[size]).await?;
        let [one, three, ref answers @ .., scan] = numbers[..] else { anyhow::bail!("the client printed no result") };
        figures.push(
            Figure::new(format!("local_{label}_memory"), three, Unit::Megabytes)
                .beside(3.0 * one)
                .no_worse_than(2.0 * one),
        );
        for (name, times) in ["key", "filter", "window"].into_iter().zip(answers.chunks(2)) {
            figures.push(Figure::against_floor(format!("local_{label}_{name}_first"), times[0], scan, 1.0));
            figures.push(Figure::against_floor(format!("local_{label}_{name}"), times[1], scan, 0.2));
        }
    }
    client.stop().await?;
    stack.sql.batch_execute("TRUNCATE tiles").await?;
    Ok(figures)
}

/// In Chromium. The floor is ten times the case at a tenth of its size.
pub async fn in_browser(stack: &Stack, case: &str, size: usize) -> anyhow::Result<Figure> {
    let client = Generated::start(stack).await?;
    let median = async |size: usize| -> anyhow::Result<f64> {
        let mut samples = Samples::default();
        client.run("browser.mjs", &[case, &size.to_string(), "5"]).await?.into_iter().for_each(|ms| samples.push(ms));
        Ok(samples.median())
    };
    let (tenth, whole) = (median(size / 10).await?, median(size).await?);
    client.stop().await?;
    Ok(Figure::against_floor(format!("{case}_{}k", size / 1000), whole, 10.0 * tenth, LINEAR))
}

/// A tree of 10,000 nodes, copied by the client and by the server. The floor is ten times a tenth of that.
pub async fn template(stack: &Stack) -> anyhow::Result<Vec<Figure>> {
    let client = Generated::start(stack).await?;
    let mut samples: [[Samples; 2]; 2] = Default::default();
    for _ in 0..5 {
        for (size, ways) in ["1000", "10000"].into_iter().zip(&mut samples) {
            ways.iter_mut().zip(client.run("template.mjs", &[size]).await?).for_each(|(way, ms)| way.push(ms));
        }
    }
    client.stop().await?;
    stack.sql.batch_execute("DELETE FROM plans WHERE size = 0").await?;
    let [tenth, whole] = samples;
    let figure = |(way, name): (usize, &str)| {
        Figure::against_floor(name.into(), whole[way].median(), 10.0 * tenth[way].median(), LINEAR)
    };
    Ok(["template_10k", "template_10k_server"].into_iter().enumerate().map(figure).collect())
}
