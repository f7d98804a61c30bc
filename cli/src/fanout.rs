//! `ship fanout`.

use ship_fanout::{Config, Fanout};

pub async fn run(config: Config) -> anyhow::Result<()> {
    let stop = crate::signal::stop_requested()?;
    let Some(fanout) = stop.run_until_cancelled(Fanout::bind(config)).await.transpose()? else {
        return Ok(());
    };
    // In one write, since whoever waits for the first line may then close the pipe.
    let lines = format!("listening on http://{}\nmetrics on http://{}\n", fanout.address(), fanout.metrics_address());
    print!("{lines}");
    fanout.serve(axum::Router::new(), stop.cancelled_owned()).await;
    Ok(())
}
