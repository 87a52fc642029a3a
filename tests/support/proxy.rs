//! A TCP relay on loopback that can swallow its traffic, as a failed network does.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

pub struct Proxy {
    pub port: u16,
    /// Odd while it hangs. A connection works only in the era that it was made in.
    era: Arc<AtomicU64>,
}

impl Proxy {
    pub fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), era: Arc::default() };
        let era = proxy.era.clone();
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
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
