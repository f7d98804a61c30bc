//! The fanout of `ship dev`, with the development routes on its origin.

use ship_fanout::Fanout;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::routes;
use super::settings::Settings;
use crate::generate;

pub struct Server {
    stop: DropGuard,
    task: JoinHandle<()>,
}

impl Server {
    /// Returns once the fanout is reading the log.
    pub async fn start(settings: &Settings, database_url: &str) -> anyhow::Result<Self> {
        let database = database_url.parse()?;
        if let Some(out) = &settings.out {
            // Like any other mistake in the schema, this must not end the session.
            if let Err(error) =
                generate::client_of(&database, &settings.parts).await.and_then(|files| generate::write(&files, out))
            {
                eprintln!("error: {error:#}");
            }
        }
        let config = settings.config(database_url)?;
        let routes = routes::router(database, settings, &config);
        let fanout = Fanout::bind(config).await?;
        let ready = fanout.ready();
        let stop = CancellationToken::new();
        let task = tokio::spawn(fanout.serve(routes, stop.clone().cancelled_owned()));
        let server = Self { stop: stop.drop_guard(), task };
        ready.await;
        Ok(server)
    }

    pub async fn stop(self) {
        drop(self.stop);
        // A panic in the task has been printed already.
        let _ = self.task.await;
    }
}
