//! The bytes that the host reads for one unit of work, as a worker gets them.

use std::io::{self, Read};

use tracemon_cluster::wire::Damaged;

use crate::input::Stream;
use crate::task::{Input, Port};

/// The reads that are still to come.
pub struct Reads {
    pub port: Port,
    pub lengths: std::vec::IntoIter<u64>,
}

impl Reads {
    /// The next one. The stream before it must have been dropped.
    pub fn stream(&mut self) -> Result<Stream, Damaged> {
        Ok(Box::new(Exactly(self.port.stream(&[]).take(self.lengths.next().ok_or(Damaged)?))))
    }

    pub fn bytes(&mut self) -> Result<Vec<u8>, Damaged> {
        let mut bytes = Vec::new();
        self.stream()?.read_to_end(&mut bytes).map_err(|_| Damaged)?;
        Ok(bytes)
    }
}

/// A stream that must reach its limit. Otherwise input that was cut off would pass for the end of the trace.
struct Exactly(io::Take<Input>);

impl Read for Exactly {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if self.0.limit() > 0 && !buffer.is_empty() => Err(io::ErrorKind::UnexpectedEof.into()),
            count => Ok(count),
        }
    }
}

/// Skips what is left unread, so that the next read starts at its own bytes.
impl Drop for Exactly {
    fn drop(&mut self) {
        _ = io::copy(&mut self.0, &mut io::sink());
    }
}
