//! A simulated client with a known hitch, as a real one would need a compiler.
//!
//! It proves that loopback works here and that frames and named zones arrive as they were sent. It is written from the
//! same table as the receiver, so it cannot prove that table right, nor that a real client's clock works here.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::time::{Duration, Instant};

use super::queries::{QUERY_SIZE, Query};
use super::receiver::{self, HANDSHAKE, MISMATCH, WELCOME, WELCOME_SIZE};
use crate::error::{IoContext, Result};
use crate::formats::tracy::capture::Capture;
use crate::formats::tracy::protocol::{Protocol, number};
use crate::formats::tracy::table::Kind;
use crate::formats::tracy::zones::replay;
use crate::process::control::Control;
use crate::profilers::profiler::{SmokeOutcome, verdict};

const VERSION: u32 = 76;
const ZONE: &str = "planted";
const FRAME_NS: [u64; 4] = [1_000_000, 1_000_000, 9_000_000, 1_000_000];
const PATIENCE: Duration = Duration::from_secs(10);

pub fn test(scratch: &Path) -> Result<SmokeOutcome> {
    let (listener, port) = match receiver::listen() {
        Ok(bound) => bound,
        Err(error) => return Ok(Err(error.to_string())),
    };
    let (path, over) = (scratch.join("tracy.bin"), Control::default());
    let (played, received) = std::thread::scope(|scope| {
        let client = scope.spawn(|| (play(listener), over.cancel()).0);
        let received = receiver::receive(port, &path, &over);
        (client.join(), received)
    });
    received?;
    if let Ok(Err(error)) = played {
        return Ok(Err(format!("A simulated client on 127.0.0.1 failed: {error}. Allow loopback networking.")));
    }
    let bytes = std::fs::read(&path).doing("read", &path)?;
    let capture = Capture::parse(&bytes);
    let frames: Vec<u64> =
        capture.frame_sets().iter().flat_map(|(_, frames)| frames).map(|frame| frame.ns() as u64).collect();
    let zones: Vec<_> =
        replay(&capture, drop).zones.into_iter().map(|(zone, _)| (zone.site.name, zone.self_ns)).collect();
    let miss =
        format!("A simulated client's frames and zones arrived as {frames:?} and {zones:?}. Please report this.");
    Ok(verdict(frames == FRAME_NS && zones == [(ZONE.into(), Some(FRAME_NS.iter().sum::<u64>() as f64))], miss))
}

fn accept(listener: &TcpListener) -> io::Result<TcpStream> {
    let started = Instant::now();
    listener.set_nonblocking(true)?;
    while started.elapsed() < PATIENCE {
        let Ok((mut socket, _)) = listener.accept() else {
            std::thread::sleep(Duration::from_millis(1));
            continue;
        };
        socket.set_nonblocking(false).and(socket.set_read_timeout(Some(PATIENCE))).and(socket.set_nodelay(true))?;
        let mut offer = [0; 12];
        socket.read_exact(&mut offer)?;
        if offer[..] == [HANDSHAKE, &VERSION.to_le_bytes()].concat() {
            return Ok(socket);
        }
        socket.write_all(&[MISMATCH])?;
    }
    Err(io::ErrorKind::TimedOut.into())
}

fn play(listener: TcpListener) -> io::Result<()> {
    let protocol = Protocol::of(VERSION).ok_or(io::ErrorKind::Unsupported)?;
    let event = |kind: Kind, words: &[u64], text: Option<&str>| {
        let tag = protocol.events.iter().position(|(known, _)| *known == kind).unwrap_or_default();
        let mut bytes: Vec<u8> =
            [tag as u8].into_iter().chain(words.iter().flat_map(|word| word.to_le_bytes())).collect();
        bytes.resize(1 + protocol.events[tag].1, 0);
        bytes.extend(
            text.into_iter().flat_map(|text| (text.len() as u16).to_le_bytes().into_iter().chain(text.bytes())),
        );
        bytes
    };
    let mut socket = accept(&listener)?;
    drop(listener);
    let mut welcome = [&[WELCOME][..], &1f64.to_le_bytes()].concat();
    welcome.resize(1 + WELCOME_SIZE, 0);
    socket.write_all(&welcome)?;
    let mut sent = Vec::new();
    let mut send = |mut socket: &TcpStream, bytes: Vec<u8>| {
        let packed = lz4_flex::block::compress_with_dict(&bytes, &sent);
        sent.extend(bytes);
        socket.write_all(&[&(packed.len() as u32).to_le_bytes()[..], &packed].concat())
    };
    send(&socket, [event(Kind::Thread, &[1], None), event(Kind::Mark, &[0, 0], None)].concat())?;
    let mut now = 0;
    for ns in FRAME_NS {
        now += ns;
        let frame =
            [event(Kind::Begin, &[0, 16], None), event(Kind::End, &[ns], None), event(Kind::Mark, &[now, 0], None)];
        send(&socket, frame.concat())?;
    }
    send(&socket, event(Kind::Terminate, &[], None))?;
    loop {
        let mut query = [0; QUERY_SIZE];
        socket.read_exact(&mut query)?;
        let key = number(&query, 1, 8);
        let answer = match query[0] {
            kind if kind == Query::Location as u8 => event(Kind::Location, &[32], None),
            kind if kind == Query::String as u8 => event(Kind::String, &[key], Some(ZONE)),
            kind if kind == Query::ThreadName as u8 => event(Kind::ThreadName, &[key], Some("main")),
            _ => return Ok(()),
        };
        send(&socket, answer)?;
    }
}
