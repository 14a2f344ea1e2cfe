//! Serves containers' logs as a kubelet does, to the real API server.

use std::{net::TcpListener, sync::Arc};

use axum::{Router, extract::Path, http::Uri, routing::get};
use axum_server::tls_rustls::RustlsConfig;
use serde_json::{Value, json};

use super::{RUNTIME, Space, machine};

/// A line as the kubelet gives it, which was written this many seconds after the start of 2020.
pub fn log_line(seconds: i64, text: &str) -> String {
    format!("{:.9} {text}\n", jiff::Timestamp::from_second(1_577_836_800 + seconds).unwrap())
}

/// Serves on `localhost` until the tests end. Returns the port and the certificate.
pub fn serve_tls(router: Router) -> (u16, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let certified = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let certificate = certified.cert.pem();
    RUNTIME.spawn(async move {
        let (certificate, key) = (certified.cert.pem(), certified.signing_key.serialize_pem());
        let tls = RustlsConfig::from_pem(certificate.into(), key.into()).await.unwrap();
        axum_server::from_tcp_rustls(listener, tls).unwrap().serve(router.into_make_service()).await
    });
    (port, certificate)
}

impl Space<'_> {
    /// Adds a Node with this namespace's name, whose kubelet has `log_of` each pod's name. Returns it.
    pub fn serve_logs(&self, log_of: impl Fn(&str) -> String + Send + Sync + 'static) -> Value {
        let log_of = Arc::new(log_of);
        let answer = move |Path((_, pod, _)): Path<(String, String, String)>, uri: Uri| {
            let number = |name| uri.query()?.split('&').find_map(|pair| pair.strip_prefix(name)?.parse::<usize>().ok());
            let log = log_of(&pod);
            let lines: Vec<_> = log.split_inclusive('\n').collect();
            let mut tail =
                lines[lines.len().saturating_sub(number("tailLines=").unwrap_or(usize::MAX))..].concat().into_bytes();
            tail.truncate(number("limitBytes=").unwrap_or(usize::MAX));
            async { tail }
        };
        let (port, _) = serve_tls(Router::new().route("/containerLogs/{namespace}/{pod}/{container}", get(answer)));
        let addresses = json!([{"type": "InternalIP", "address": "127.0.0.1"}]);
        let status = json!({"addresses": addresses, "daemonEndpoints": {"kubeletEndpoint": {"Port": port}}});
        self.create(machine(&self.name, 8, json!({"status": status})))
    }
}
