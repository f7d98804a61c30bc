//! `ship fanout`.

use ship_fanout::{Config, Fanout};

pub async fn run(config: Config) -> anyhow::Result<()> {
    let stop = crate::signal::stop_requested()?;
    let Some(fanout) = stop.run_until_cancelled(Fanout::bind(config)).await.transpose()? else {
        return Ok(());
    };
    println!("listening on http://{}", fanout.address());
    fanout.serve(axum::Router::new(), stop.cancelled_owned()).await;
    Ok(())
}
