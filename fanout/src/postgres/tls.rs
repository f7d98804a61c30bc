//! Whether connections to Postgres use TLS. One that does always verifies the server.

use std::net::IpAddr;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::config::Host;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::url::decoded;
use crate::error::Error;

/// What a URL says of TLS.
#[derive(Default)]
pub struct TlsSettings {
    mode: Option<String>,
    authority: Option<String>,
}

#[derive(Clone)]
pub struct Tls {
    pub is_on: bool,
    /// The file of trusted certificates. Without one, Mozilla's are trusted.
    pub authority: Option<String>,
    pub connector: MakeRustlsConnect,
}

impl TlsSettings {
    /// Returns the rest of the URL too, since tokio-postgres refuses these settings.
    pub fn take_from(url: &str) -> (Self, String) {
        let is_url = url.starts_with("postgres://") || url.starts_with("postgresql://");
        let (start, settings) = if is_url { url.split_once('?').unwrap_or((url, "")) } else { ("", url) };
        let separator = if is_url { "&" } else { " " };
        let (mut asked, mut rest) = (Self::default(), Vec::new());
        for setting in settings.split(separator) {
            let value = |text: &str| Some(decoded(text.trim_matches('\'')));
            match setting.split_once('=') {
                Some(("sslmode", mode)) => asked.mode = value(&mode.to_lowercase()),
                Some(("sslrootcert", path)) => asked.authority = value(path),
                _ => rest.push(setting),
            }
        }
        (asked, format!("{start}{}{}", if is_url { "?" } else { "" }, rest.join(separator)))
    }

    pub fn for_hosts(self, hosts: &[Host]) -> Result<Tls, Error> {
        let is_on = match self.mode.as_deref() {
            Some("disable") => false,
            Some("require" | "verify-ca" | "verify-full") => true,
            None | Some("allow" | "prefer") => self.authority.is_some() || !hosts.iter().all(is_local),
            Some(other) => {
                return Err(Error::Setting(format!("sslmode must be verify-full or disable, not {other:?}")));
            }
        };
        let authority = self.authority.filter(|path| is_on && path != "system");
        let roots = match &authority {
            Some(path) => read(path).map_err(|why| Error::Setting(format!("cannot use sslrootcert {path}: {why}")))?,
            None => RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() },
        };
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let config = builder.expect("the default provider has the default versions").with_root_certificates(roots);
        Ok(Tls { is_on, authority, connector: MakeRustlsConnect::new(config.with_no_client_auth()) })
    }
}

pub fn is_local(host: &Host) -> bool {
    let Host::Tcp(name) = host else { return true };
    name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn read(path: &str) -> Result<RootCertStore, Box<dyn std::error::Error>> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(path)? {
        roots.add(certificate?)?;
    }
    if roots.is_empty() { Err("it holds no certificate in PEM".into()) } else { Ok(roots) }
}
