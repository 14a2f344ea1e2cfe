//! The TLS settings of the webhooks' server.
//!
//! The API server opens a connection for each call that finds none idle. So a burst of calls is a burst of handshakes, and a
//! call that times out behind them is allowed.

use std::sync::Arc;

use anyhow::Context;
use rustls::{
    ServerConfig,
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

/// From a certificate chain and its key, in PEM.
pub fn server_config(chain: &str, key: &str) -> anyhow::Result<Arc<ServerConfig>> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(chain.as_bytes()).collect();
    let chain = chain.context("the certificate is not in PEM")?;
    anyhow::ensure!(!chain.is_empty(), "there is no certificate in PEM");
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).context("the key is not in PEM")?;
    // rustls would choose P-384, which is many times as slow, and takes the API server a second round trip.
    let kx_groups = vec![ring::kx_group::X25519, ring::kx_group::SECP256R1];
    #[allow(deprecated, reason = "ring is the one provider that is built in")]
    let provider = CryptoProvider { kx_groups, ..ring::default_provider() };
    let builder = ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions()?;
    let config = builder.with_no_client_auth().with_single_cert(chain, key);
    let mut config = config.context("the certificate and the key cannot be used together")?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config.into())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rustls::{ClientConfig, ClientConnection, HandshakeKind, RootCertStore, ServerConnection};

    use super::*;
    use crate::webhook::certificate::generate;

    #[test]
    fn the_api_server_gets_the_key_exchange_that_it_begins_with() {
        use rustls::crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};
        let (chain, key) = generate("localhost", Duration::from_secs(60)).unwrap();
        // What Go offers by default, and in its FIPS mode.
        for kx_groups in [vec![X25519, SECP256R1, SECP384R1], vec![SECP256R1, SECP384R1]] {
            let first = kx_groups[0].name();
            #[allow(deprecated, reason = "ring is the one provider that is built in")]
            let provider = CryptoProvider { kx_groups, ..ring::default_provider() };
            let client = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
            let client = client.unwrap().with_root_certificates(RootCertStore::empty()).with_no_client_auth();
            let mut hello = Vec::new();
            ClientConnection::new(client.into(), "localhost".try_into().unwrap())
                .unwrap()
                .write_tls(&mut hello)
                .unwrap();

            let mut server = ServerConnection::new(server_config(&chain, &key).unwrap()).unwrap();
            server.read_tls(&mut hello.as_slice()).unwrap();
            server.process_new_packets().unwrap();
            assert_eq!(server.handshake_kind(), Some(HandshakeKind::Full), "{first:?}");
            assert_eq!(server.negotiated_key_exchange_group().unwrap().name(), first);
        }
    }

    #[test]
    fn a_pair_that_cannot_be_used_is_an_error() {
        let [(chain, key), (_, other_key)] = [(); 2].map(|()| generate("localhost", Duration::from_secs(60)).unwrap());
        for (chain, key, cause) in [
            ("", key.as_str(), "there is no certificate"),
            (&key, &chain, "there is no certificate"),
            (&chain, "", "the key is not in PEM"),
            (&chain, &other_key, "cannot be used together"),
        ] {
            let error = server_config(chain, key).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
