//! Only Linux can give an attempt a network of its own.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};

pub(crate) enum Namespace {}

impl Namespace {
    pub fn listen(&self, _: SocketAddr) -> io::Result<TcpListener> {
        match *self {}
    }

    pub fn connect(&self, _: SocketAddr) -> io::Result<TcpStream> {
        match *self {}
    }

    pub fn take_missed_ports(&self) -> Vec<u16> {
        match *self {}
    }
}
