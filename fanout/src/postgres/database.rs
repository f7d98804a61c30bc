//! `DATABASE_URL`, parsed once for both drivers.

use std::str::FromStr;
use std::time::Duration;

use deadpool_postgres::{Hook, HookError, Manager, Pool};
use tokio::sync::mpsc;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres::{AsyncMessage, Client, Notification};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls;
use super::tls::{Tls, TlsSettings};
use crate::error::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const KEEPALIVE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Database {
    config: tokio_postgres::Config,
    tls: Tls,
}

impl FromStr for Database {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self, Error> {
        let (asked, url) = TlsSettings::take_from(url.trim());
        let mut config: tokio_postgres::Config = (url.parse())
            .map_err(|error| Error::Setting(format!("DATABASE_URL is not valid: {}", Error::Postgres(error))))?;
        let tls = asked.for_hosts(config.get_hosts())?;
        config.ssl_mode(if tls.is_on { SslMode::Require } else { SslMode::Disable });
        if config.get_hosts().len() > 1 {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if config.get_application_name().is_none() {
            config.application_name("ship");
        }
        // A server that vanishes in a failover closes nothing.
        config.keepalives_idle(KEEPALIVE).keepalives_interval(KEEPALIVE).tcp_user_timeout(3 * KEEPALIVE);
        Ok(Self { config, tls })
    }
}

impl Database {
    pub async fn connect(&self) -> Result<Client, Error> {
        let (client, connection) = self.config.connect(self.tls.connector.clone()).await?;
        // Its failure reaches the caller through the client.
        tokio::spawn(connection);
        Ok(client)
    }

    pub(super) fn connector(&self) -> MakeRustlsConnect {
        self.tls.connector.clone()
    }

    /// For each server: where it listens, the name in its certificate, and its port.
    pub(super) fn endpoints(&self) -> impl Iterator<Item = (Host, &str, u16)> {
        let (hosts, addresses) = (self.config.get_hosts(), self.config.get_hostaddrs());
        (0..hosts.len().max(addresses.len())).map(move |index| {
            let host = addresses.get(index).map_or_else(|| hosts[index].clone(), |it| Host::Tcp(it.to_string()));
            (host, self.address(index).map_or("", |(name, _)| name), self.port(index))
        })
    }

    /// A connection, and its notifications. They end when it does.
    pub(crate) async fn connect_to_listen(&self) -> Result<(Client, mpsc::Receiver<Notification>), Error> {
        let (client, mut connection) = self.config.connect(self.tls.connector.clone()).await?;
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
    pub(crate) fn pool(&self, size: usize, settings: &str) -> Pool {
        let settings = settings.to_owned();
        let prepare = Hook::async_fn(move |client, _| {
            let settings = settings.clone();
            Box::pin(async move { client.batch_execute(&settings).await.map_err(HookError::Backend) })
        });
        let manager = Manager::new(self.config.clone(), self.tls.connector.clone());
        Pool::builder(manager)
            .max_size(size)
            .post_create(prepare)
            .build()
            .expect("a pool with no timeouts needs no runtime")
    }

    /// Whether rows would cross a network in the clear.
    pub(crate) fn is_exposed(&self) -> bool {
        !self.tls.is_on && !self.config.get_hosts().iter().all(tls::is_local)
    }

    /// The one of its hosts that takes writes, and a connection to that with no pooler between.
    pub(crate) async fn primary(&self) -> Result<(Self, Client), Error> {
        let mut outcome = Err(Error::Setting("DATABASE_URL names no host".to_owned()));
        for index in 0..self.config.get_hosts().len() {
            let server = self.server(index)?;
            outcome = server.connect_directly().await.map(|client| (server, client));
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// The same server, as pg_walstream reads it. `user` and `name` have their defaults filled in.
    pub(crate) fn replication(&self, user: &str, name: &str) -> Result<String, Error> {
        let (host, port) = self.address(0)?;
        let (port, password) =
            (port.to_string(), String::from_utf8_lossy(self.config.get_password().unwrap_or_default()));
        let mode = if self.tls.is_on { "verify-full" } else { "disable" };
        let settings = [
            ("host", host),
            ("port", &port),
            ("user", user),
            ("dbname", name),
            ("password", &password),
            ("sslmode", mode),
        ];
        let settings = settings.into_iter().chain(self.tls.authority.as_deref().map(|path| ("sslrootcert", path)));
        let quoted: Vec<_> = settings.map(|(key, value)| format!("{key}='{}'", value.replace('\'', "''"))).collect();
        Ok(format!("replication=database connect_timeout={} {}", CONNECT_TIMEOUT.as_secs(), quoted.join(" ")))
    }

    /// A pooler refuses a setting that comes with the login, or drops it.
    async fn connect_directly(&self) -> Result<Client, Error> {
        let mut probe = self.clone();
        probe.config.options(format!("{} -c ship_probe.direct=on", self.config.get_options().unwrap_or_default()));
        match probe.connect().await {
            Ok(client) => {
                let row = client.query_typed("SELECT WHERE current_setting('ship_probe.direct', true) = 'on'", &[]);
                if !row.await?.is_empty() {
                    return Ok(client);
                }
            }
            Err(error) if !error.to_string().contains("startup parameter") => return Err(error),
            Err(_) => {}
        }
        let why =
            "DATABASE_URL leads to a connection pooler. Point it at Postgres, and give the pooler as SHIP_POOLER_URL";
        Err(Error::Setting(why.to_owned()))
    }

    fn server(&self, index: usize) -> Result<Self, Error> {
        let ((host, port), all) = (self.address(index)?, &self.config);
        if all.get_hosts().len() == 1 {
            return Ok(self.clone());
        }
        // A list of hosts cannot be shortened.
        let mut config = tokio_postgres::Config::new();
        config.host(host).port(port).ssl_mode(all.get_ssl_mode()).target_session_attrs(TargetSessionAttrs::ReadWrite);
        config.channel_binding(all.get_channel_binding()).options(all.get_options().unwrap_or_default());
        config.connect_timeout(*all.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT));
        config.application_name(all.get_application_name().unwrap_or_default());
        config.keepalives(all.get_keepalives()).keepalives_idle(all.get_keepalives_idle());
        all.get_keepalives_interval().map(|interval| config.keepalives_interval(interval));
        all.get_keepalives_retries().map(|retries| config.keepalives_retries(retries));
        all.get_tcp_user_timeout().map(|timeout| config.tcp_user_timeout(*timeout));
        all.get_user().map(|user| config.user(user));
        all.get_password().map(|password| config.password(password));
        all.get_dbname().map(|name| config.dbname(name));
        Ok(Self { config, tls: self.tls.clone() })
    }

    fn port(&self, index: usize) -> u16 {
        let ports = self.config.get_ports();
        *ports.get(index).or(ports.first()).unwrap_or(&5432)
    }

    fn address(&self, index: usize) -> Result<(&str, u16), Error> {
        match self.config.get_hosts().get(index) {
            Some(Host::Tcp(host)) => Ok((host, self.port(index))),
            _ => Err(Error::Setting("DATABASE_URL must name a TCP host, since the log is read over TCP".to_owned())),
        }
    }
}
