//! What can stand in front of a server: a relay that can swallow its traffic, and an impostor.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

pub struct Proxy {
    pub port: u16,
    /// Odd while it hangs. A connection works only in the era that it was made in.
    era: Arc<AtomicU64>,
}

impl Proxy {
    /// Takes the ports in turn, one for each connection.
    pub fn to(ports: &[u16]) -> Self {
        let ports = Vec::from(ports).into_iter().cycle();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), era: Arc::default() };
        let era = proxy.era.clone();
        std::thread::spawn(move || {
            for (near, port) in listener.incoming().flatten().zip(ports) {
                let Ok(far) = TcpStream::connect(("127.0.0.1", port)) else { continue };
                let born = era.load(SeqCst);
                for (from, to) in
                    [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)]
                {
                    let era = era.clone();
                    std::thread::spawn(move || {
                        relay(from, to, || born.is_multiple_of(2) && era.load(SeqCst) == born)
                    });
                }
            }
        });
        proxy
    }

    /// Starts or ends a hang. Connections from before it ends stay silent for ever.
    pub fn toggle(&self) {
        self.era.fetch_add(1, SeqCst);
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, is_alive: impl Fn() -> bool) {
    let mut buffer = [0; 8192];
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        if is_alive() && to.write_all(&buffer[..count]).is_err() {
            break;
        }
    }
    if is_alive() {
        let _ = to.shutdown(Shutdown::Both);
    }
}

/// Starts something that is not allot, and gives every request this status, headers and body.
pub fn impostor(status_and_headers: &str, body: &str) -> String {
    let answer = format!(
        "HTTP/1.1 {status_and_headers}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    let (listener, body) = (TcpListener::bind("127.0.0.1:0").unwrap(), body.to_owned());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = head.take_while(|line| !line.is_empty()).collect();
            let is_head = head.first().is_some_and(|line| line.starts_with("HEAD"));
            let _ = write!(stream, "{answer}{}", if is_head { "" } else { &body });
        }
    });
    url
}
