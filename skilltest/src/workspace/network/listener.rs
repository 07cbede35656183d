//! A port on an attempt's loopback at which this process answers.

use std::io::{self, Read};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

pub(in crate::workspace) struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
    is_stopped: AtomicBool,
}

impl Listener {
    pub(super) fn new(socket: TcpListener) -> io::Result<Self> {
        Ok(Self { address: socket.local_addr()?, socket, is_stopped: AtomicBool::new(false) })
    }

    /// Each connection, until `stop` is called.
    pub fn connections(&self) -> impl Iterator<Item = TcpStream> {
        self.socket.incoming().take_while(|_| !self.is_stopped.load(Ordering::SeqCst)).flatten()
    }

    /// Hands each connection to `answer`, on a thread of its own.
    pub(super) fn serve(
        self: Arc<Self>,
        answer: impl Fn(&TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) {
        let answer = Arc::new(answer);
        thread::spawn(move || {
            for connection in self.connections() {
                let answer = Arc::clone(&answer);
                // Without `TCP_NODELAY`, each small piece of a stream could wait for the one before.
                let _ = connection.set_nodelay(true);
                thread::spawn(move || answer(&connection));
            }
        });
    }

    pub fn stop(&self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        // Wake the thread that waits for a connection. Linux uses `shutdown`, since the port may be in
        // another network namespace; elsewhere only connecting works.
        #[cfg(target_os = "linux")]
        let _ = rustix::net::shutdown(&self.socket, rustix::net::Shutdown::Both);
        #[cfg(not(target_os = "linux"))]
        let _ = TcpStream::connect(self.address);
    }
}

/// Copies both ways, until the server has finished. `from_client` reads `client`, and may have read ahead.
pub(super) fn splice(
    mut from_client: impl Read + Send,
    mut client: &TcpStream,
    server: &TcpStream,
) -> io::Result<()> {
    thread::scope(|scope| {
        scope.spawn(move || {
            let _ = io::copy(&mut from_client, &mut &*server);
            server.shutdown(Shutdown::Write)
        });
        let _ = io::copy(&mut &*server, &mut client);
        client.shutdown(Shutdown::Both)
    })
}
