//! From the bytes of a file to the text of a trace: archives, encodings, and what is no text at all.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use flate2::bufread::GzDecoder;

use super::Stream;

/// The text in `raw`, as UTF-8 or as the bytes that it is.
pub fn text(raw: Stream) -> io::Result<Stream> {
    text_or_same(raw).map(|text| text.0)
}

/// And whether that is sure to be the very same bytes.
pub fn text_or_same(mut raw: Stream) -> io::Result<(Stream, bool)> {
    let start = start_of(&mut raw)?;
    Ok(match start[..] {
        [0x1f, 0x8b, ..] | [0x28, 0xb5, ..] | [0x50..=0x5f, 0x2a, ..] | [0xff | 0xfe, ..] => {
            (decoded(unpacked_after(start, raw)?)?, false)
        }
        _ => (decoded_after(start, raw)?, true),
    })
}

/// What `raw` holds, if it is an archive; or else itself.
pub fn unpacked(mut raw: Stream) -> io::Result<Stream> {
    unpacked_after(start_of(&mut raw)?, raw)
}

fn unpacked_after(start: Vec<u8>, raw: Stream) -> io::Result<Stream> {
    let whole = |start| BufReader::new(Cursor::new(start).chain(raw));
    Ok(match start[..] {
        [0x1f, 0x8b, ..] => Box::new(Gzip(Some(GzDecoder::new(whole(start))))),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut decoder = zstd::Decoder::with_buffer(whole(start))?;
            // As large as `zstd --long` can make it. Only the window that the archive asks for is allocated.
            decoder.window_log_max(if usize::BITS < 64 { 30 } else { 31 })?;
            Box::new(decoder)
        }
        _ => Box::new(whole(start)),
    })
}

/// The first bytes: what one read gives, but enough to know a file by. A pipe's first line is not kept waiting.
pub fn start_of(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    const LONGEST_MAGIC: usize = 6;
    let (mut start, mut len) = (vec![0; 2 << 10], 0);
    while len < LONGEST_MAGIC && !start[..len].contains(&b'\n') {
        match stream.read(&mut start[len..]) {
            Ok(0) => break,
            Ok(count) => len += count,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock && len > 0 => break,
            Err(error) => return Err(error),
        }
    }
    start.truncate(len);
    Ok(start)
}

/// All the members of a gzip file. Like `gzip` itself, and unlike flate2, it passes over the zeros that pad one to a
/// whole block.
struct Gzip<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let rest = member.get_mut();
            while let zeros @ 1.. = rest.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
                rest.consume(zeros);
            }
            let has_more = !rest.fill_buf()?.is_empty();
            self.0 = self.0.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

/// Whether the start of a file has more control characters than a log could. A run of NULs counts once, since a crash
/// leaves those; and the separators of FIX and of ASCII, bells, and the like do not count.
fn is_binary(start: &[u8]) -> bool {
    let is_odd = |byte: u8| (byte == 0) | (4..=6).contains(&byte) | (0x10..=0x1a).contains(&byte) | (byte == 0x7f);
    // The first test has no branch, so it is vectorised.
    start.iter().fold(false, |any, &byte| any | is_odd(byte))
        && start.chunk_by(|&a, &b| a == 0 && b == 0).filter(|run| is_odd(run[0])).count() > 3 + start.len() / 32
}

/// Whether a file that starts so is in the pcap or the pcapng format.
pub fn is_capture(start: &[u8]) -> bool {
    matches!(
        start,
        [0xd4 | 0x4d, 0xc3 | 0x3c, 0xb2, 0xa1, ..]
            | [0xa1, 0xb2, 0xc3 | 0x3c, ..]
            | [0x0a, 0x0d, 0x0d, 0x0a, _, _, _, _, 0x4d | 0x1a, ..]
    )
}

/// Refuses what would otherwise be read as a log in which nothing happens.
pub fn decoded(mut raw: impl Read + Send + 'static) -> io::Result<Stream> {
    decoded_after(start_of(&mut raw)?, raw)
}

fn decoded_after(start: Vec<u8>, raw: impl Read + Send + 'static) -> io::Result<Stream> {
    let whole = |start| Cursor::new(start).chain(raw);
    let problem = match &start[..] {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => "it is UTF-32; save it as UTF-8",
        // The decoder waits for three bytes, which a pipe whose first line is shorter must not.
        [0xff | 0xfe, ..] => {
            return Ok(Box::new(
                encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).build(whole(start)),
            ));
        }
        [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..] => {
            "it looks like UTF-16 without a byte-order mark; save it as UTF-8"
        }
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            "it is a zip archive or a spreadsheet; unpack it, or save it as CSV"
        }
        [0xfd, b'7', b'z', ..]
        | [b'7', b'z', 0xbc, ..]
        | [b'B', b'Z', b'h', _, b'1', b'A', ..]
        | [4, 0x22, 0x4d, 0x18, ..] => {
            "only gzip and zstd are unpacked; pipe it through its own tool, such as xzcat or bzcat"
        }
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            "an archive cannot be followed, or be inside another; unpack it first"
        }
        start if start.get(257..263).is_some_and(|magic| magic.starts_with(b"ustar")) => {
            "it is a tar archive; unpack it first"
        }
        [b'L', b'P', b'K', b'S', b'H', b'H', ..] => "it is a binary journal; pipe `journalctl --file` of it",
        start if is_capture(start) => "it is a packet capture, and no text; a rule file reads one with `format pcap`",
        start if is_binary(start) => "it is binary data, and no text",
        _ => return Ok(Box::new(whole(start))),
    };
    Err(io::Error::other(problem))
}
