//! Writes objects straight into etcd, as a restore would. Through the API server, a large cluster takes an hour to make.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::support::*;

const OBJECTS_AT_ONCE: usize = 50;

pub fn uid(of_kind: u32, number: usize) -> String {
    format!("{of_kind:08}-0000-0000-0000-{number:012}")
}

/// For objects that nothing watches yet. `object` gives each one's key below `/registry/`, and its text.
pub fn put_all(cluster: &Cluster, count: usize, object: impl Fn(usize) -> (String, String)) {
    put_in_transactions(cluster, count, OBJECTS_AT_ONCE, object);
}

/// Gives each object a `resourceVersion` of its own, as the API server does. The objects of one transaction share one,
/// so a watch that is cut off among them would resume after them all.
pub fn put_one_by_one(cluster: &Cluster, count: usize, object: impl Fn(usize) -> (String, String)) {
    put_in_transactions(cluster, count, 1, object);
}

fn put_in_transactions(cluster: &Cluster, count: usize, at_once: usize, object: impl Fn(usize) -> (String, String)) {
    let url = std::fs::read_to_string(cluster.dir.join("etcd-url")).unwrap();
    let put = |number| {
        let (key, text) = object(number);
        json!({"requestPut": {"key": ByteString(format!("/registry/{key}").into()), "value": ByteString(text.into())}})
    };
    for first in (0..count).step_by(at_once) {
        let body = json!({"success": (first..count.min(first + at_once)).map(put).collect::<Value>()}).to_string();
        let (mut stream, mut answer) =
            (TcpStream::connect(url.trim().trim_start_matches("http://")).unwrap(), String::new());
        write!(stream, "POST /v3/kv/txn HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with("HTTP/1.0 200"), "{answer}");
    }
}

/// An object that the API server has made, as a pattern for others. etcd holds no `resourceVersion`.
pub fn pattern(object: Value) -> String {
    merged(object, json!({"metadata": {"resourceVersion": null}})).to_string()
}
