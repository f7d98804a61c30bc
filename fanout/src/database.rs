//! `DATABASE_URL`, parsed once for both drivers.

use std::str::FromStr;
use std::time::Duration;

use deadpool_postgres::{Hook, HookError, Manager, Pool};
use tokio::sync::mpsc;
use tokio_postgres::config::Host;
use tokio_postgres::{AsyncMessage, Client, NoTls, Notification};

use crate::{Config, Error};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Undoes what an arbitrary function can leave in a session, beyond the settings and temporary
/// tables that the extension clears. `DISCARD ALL` would also drop our prepared statements.
pub const RESET_SESSION: &str = "CLOSE ALL; UNLISTEN *; DISCARD SEQUENCES; SELECT pg_advisory_unlock_all()";

#[derive(Clone)]
pub struct Database(tokio_postgres::Config);

impl FromStr for Database {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self, Error> {
        let mut config: tokio_postgres::Config = (url.trim().parse())
            .map_err(|error| Error::Setting(format!("DATABASE_URL is not valid: {}", Error::Postgres(error))))?;
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if config.get_application_name().is_none() {
            config.application_name("ship");
        }
        Ok(Self(config))
    }
}

impl Database {
    pub async fn connect(&self) -> Result<Client, Error> {
        let (client, connection) = self.0.connect(NoTls).await?;
        // Its failure reaches the caller through the client.
        tokio::spawn(connection);
        Ok(client)
    }

    /// A connection, and its notifications. They end when it does.
    pub(crate) async fn connect_to_listen(&self) -> Result<(Client, mpsc::Receiver<Notification>), Error> {
        let (client, mut connection) = self.0.connect(NoTls).await?;
        let (sender, notifications) = mpsc::channel(1);
        tokio::spawn(async move {
            while let Some(Ok(message)) = std::future::poll_fn(|context| connection.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message
                    && sender.send(notification).await.is_err()
                {
                    break;
                }
            }
        });
        Ok((client, notifications))
    }

    /// Each connection runs `settings` as it opens.
    pub(crate) fn pool(&self, size: usize, settings: &'static str) -> Pool {
        let prepare = Hook::async_fn(move |client, _| {
            Box::pin(async move { client.batch_execute(settings).await.map_err(HookError::Backend) })
        });
        let manager = Manager::new(self.0.clone(), NoTls);
        Pool::builder(manager)
            .max_size(size)
            .post_create(prepare)
            .build()
            .expect("a pool with no timeouts needs no runtime")
    }

    /// Finds what no retry would mend.
    pub(crate) async fn check(&self, config: &Config) -> Result<(), Error> {
        self.tcp_host()?;
        let found = self
            .connect()
            .await?
            .query_one(include_str!("check.sql"), &[&config.role, &env!("CARGO_PKG_VERSION"), &config.pre_request])
            .await?;
        found.get::<_, Option<String>>(0).map_or(Ok(()), |problem| Err(Error::Database(problem)))
    }

    /// The same server, as pg_walstream reads it. `user` and `name` have their defaults filled in.
    pub(crate) fn replication(&self, user: &str, name: &str) -> Result<String, Error> {
        let port = self.0.get_ports().first().unwrap_or(&5432).to_string();
        let password = String::from_utf8_lossy(self.0.get_password().unwrap_or_default());
        let settings =
            [("host", self.tcp_host()?), ("port", &port), ("user", user), ("dbname", name), ("password", &password)];
        let quoted = settings.map(|(key, value)| format!("{key}='{}'", value.replace('\'', "''")));
        Ok(format!(
            "replication=database sslmode=disable connect_timeout={} {}",
            CONNECT_TIMEOUT.as_secs(),
            quoted.join(" ")
        ))
    }

    fn tcp_host(&self) -> Result<&str, Error> {
        match self.0.get_hosts() {
            [Host::Tcp(host)] => Ok(host),
            _ => Err(Error::Setting("DATABASE_URL must name one TCP host, since the log is read over TCP".to_owned())),
        }
    }
}
