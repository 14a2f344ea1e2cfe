//! Opens the ports for the metrics and the webhooks.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
};

use anyhow::Context;
use socket2::{Domain, SockRef, Socket, Type};

/// A burst of webhook calls opens as many connections. One that finds no room here is tried again only after a second.
const BACKLOG: i32 = 4096;

/// As for a Go program, `:8080` and `0.0.0.0:8080` mean every address of both families.
pub fn listen(address: &str, flag: &str) -> anyhow::Result<TcpListener> {
    let on_all = [":", "0.0.0.0:", "[::]:"].iter().find_map(|host| address.strip_prefix(host)?.parse().ok());
    let listener = match on_all {
        // A kernel may have no IPv6.
        Some(port) => dual_stack(port).or_else(|_| TcpListener::bind((Ipv4Addr::UNSPECIFIED, port))),
        None => TcpListener::bind(address),
    };
    let listener = listener.with_context(|| format!("{flag}: cannot listen on {address}"))?;
    SockRef::from(&listener).listen(BACKLOG)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

fn dual_stack(port: u16) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::IPV6, Type::STREAM, None)?;
    socket.set_only_v6(false)?;
    socket.set_reuse_address(true)?;
    socket.bind(&SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)).into())?;
    Ok(socket.into())
}
