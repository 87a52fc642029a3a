//! The certificates that a client trusts, and the one that it may present.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, parse_pem};

/// Trusts the certificates in the file `authorities`, or the system's if that is `None`.
pub fn tls_config(authorities: Option<&Path>, identity: Option<ClientCert>) -> Result<TlsConfig> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let roots = match authorities {
        Some(path) => RootCerts::new_with_certs(&read_certificates(path)?),
        None => RootCerts::PlatformVerifier,
    };
    let builder = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
    Ok(builder.root_certs(roots).client_cert(identity).build())
}

pub fn read_identity(certificate: &Path, key: &Path) -> Result<ClientCert> {
    let private_key = PrivateKey::from_pem(&read(key)?)
        .with_context(|| format!("{} holds no PEM key", key.display()))?;
    Ok(ClientCert::new_with_certs(&read_certificates(certificate)?, private_key))
}

fn read_certificates(path: &Path) -> Result<Vec<Certificate<'static>>> {
    let certificates: Vec<_> = parse_pem(&read(path)?)
        .filter_map(|item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        })
        .collect();
    ensure!(!certificates.is_empty(), "{} holds no PEM certificate", path.display());
    Ok(certificates)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
