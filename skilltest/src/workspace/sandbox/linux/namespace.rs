//! A network with nothing but a loopback, which the processes of one attempt share.
//!
//! A socket belongs to the network in which it was made, whoever holds it. So we listen there through
//! sockets that a short-lived child makes for us, and need no helper program inside.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType, ipproto,
};
use rustix::thread::move_into_link_name_space;

use crate::workspace::ports::listening_sockets;

pub(crate) struct Namespace {
    /// The user namespace, and the network that it owns. Both last while these are open.
    files: [File; 2],
    /// A raw socket that gets a copy of each TCP packet. `None` if raw sockets are forbidden.
    packets: Option<Arc<OwnedFd>>,
    /// For each port that a process has tried to connect to, whether a server in this network listened on it.
    ports: Arc<Mutex<BTreeMap<u16, bool>>>,
}

impl Namespace {
    /// Has bubblewrap make the namespaces, since AppArmor may forbid that to any other program.
    pub(super) fn new(bubblewrap: &Path) -> io::Result<Self> {
        let mut command = Command::new(bubblewrap);
        command.args([
            "--unshare-user",
            "--unshare-net",
            "--ro-bind",
            "/",
            "/",
            "/bin/sh",
            "-c",
            "echo $$; read _",
        ]);
        let mut child = command
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let mut id = String::new();
        BufReader::new(child.stdout.take().expect("stdout is piped")).read_line(&mut id)?;
        let [user, network] =
            ["user", "net"].map(|kind| File::open(format!("/proc/{}/ns/{kind}", id.trim())));
        let output = child.wait_with_output()?;
        if id.is_empty() {
            return Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim()));
        }
        let mut namespace = Self { files: [user?, network?], packets: None, ports: Arc::default() };
        namespace.packets =
            namespace.socket(AddressFamily::INET, SocketType::RAW).ok().map(Arc::new);
        if let Some(packets) = namespace.packets.clone() {
            let ports = Arc::clone(&namespace.ports);
            thread::spawn(move || watch(&packets, &ports));
        }
        Ok(namespace)
    }

    /// Makes `command` run in this network.
    #[expect(unsafe_code)]
    pub(super) fn join(&self, command: &mut Command) -> io::Result<()> {
        let files = [self.files[0].try_clone()?, self.files[1].try_clone()?];
        let join = move || {
            Ok(files.iter().try_for_each(|file| move_into_link_name_space(file.as_fd(), None))?)
        };
        // SAFETY: the closure makes two system calls. It neither allocates nor takes a lock.
        unsafe { command.pre_exec(join) };
        Ok(())
    }

    pub fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let socket = self.socket(family_of(address), SocketType::STREAM)?;
        net::bind(&socket, &address)?;
        net::listen(&socket, 128)?;
        Ok(socket.into())
    }

    pub fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let socket = self.socket(family_of(address), SocketType::STREAM)?;
        net::connect(&socket, &address)?;
        Ok(socket.into())
    }

    /// The ports that had no server in this network, but have one outside it, among those tried since the last call.
    pub fn take_missed_ports(&self) -> Vec<u16> {
        let mut ports = self.ports.lock().unwrap_or_else(PoisonError::into_inner);
        let mut missed = Vec::from_iter(
            ports.iter().filter(|(_, was_served)| !**was_served).map(|(port, _)| *port),
        );
        ports.retain(|_, was_served| *was_served);
        if !missed.is_empty() {
            let outside = listening_sockets();
            missed.retain(|port| outside.values().any(|own| own == port));
        }
        missed
    }

    /// Makes a socket in this network. A process with threads cannot enter a user namespace, so a child
    /// makes the socket and sends it back.
    #[expect(unsafe_code)]
    fn socket(&self, family: AddressFamily, kind: SocketType) -> io::Result<OwnedFd> {
        let (ours, theirs) = UnixStream::pair()?;
        let send_socket = move || {
            let socket = net::socket_with(family, kind, SocketFlags::CLOEXEC, Some(ipproto::TCP))?;
            let (sockets, mut space) =
                ([socket.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
            let mut message = SendAncillaryBuffer::new(&mut space);
            message.push(SendAncillaryMessage::ScmRights(&sockets));
            net::sendmsg(&theirs, &[IoSlice::new(b".")], &mut message, SendFlags::empty())?;
            Ok(())
        };
        let mut command = Command::new("/bin/sh");
        self.join(command.args(["-c", ":"]).env_clear())?;
        // SAFETY: the closure only makes system calls. It neither allocates nor takes a lock.
        unsafe { command.pre_exec(send_socket) }.status()?;

        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut message = RecvAncillaryBuffer::new(&mut space);
        net::recvmsg(
            &ours,
            &mut [IoSliceMut::new(&mut [0])],
            &mut message,
            RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT,
        )?;
        let socket = message.drain().find_map(|part| match part {
            RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
            _ => None,
        });
        socket.ok_or_else(|| io::Error::other("no socket came from the attempt's network"))
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        // On a raw socket, `shutdown` reports an error but still wakes the thread that reads it.
        self.packets.iter().for_each(|packets| _ = net::shutdown(packets, net::Shutdown::Both));
    }
}

fn family_of(address: SocketAddr) -> AddressFamily {
    if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 }
}

/// Notes in `ports` whether each new connection was accepted. Programs reach `localhost` without our
/// proxy, so nothing else shows that they wanted a server of the user's.
fn watch(packets: &OwnedFd, ports: &Mutex<BTreeMap<u16, bool>>) {
    const ACCEPTED: u8 = 0x12;
    const RESET: u8 = 0x14;
    let mut packet = [0; 80];
    while rustix::io::retry_on_intr(|| rustix::io::read(packets, &mut packet))
        .is_ok_and(|bytes| bytes > 0)
    {
        let tcp = &packet[4 * usize::from(packet[0] & 0xf)..];
        let (port, is_first, flags) = (
            u16::from_be_bytes([tcp[0], tcp[1]]),
            tcp[4..8] == [0; 4],
            tcp[13] & (ACCEPTED | RESET),
        );
        if flags == ACCEPTED || (flags == RESET && is_first) {
            *ports.lock().unwrap_or_else(PoisonError::into_inner).entry(port).or_default() |=
                flags == ACCEPTED;
        }
    }
}
