//! Drops what terminals, editors and log rotation put between a program's words and the file.

const ESCAPE: u8 = 0x1b;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// No colour code is longer.
const LONGEST_CODE: usize = 128;

/// Removes from `text[from..]`: colour codes; and at the start of a line, byte-order marks (from joined files) and
/// NULs (the hole that a truncated file gets from a writer that keeps its offset). With `is_mid_line`, `text` does not
/// start a line.
///
/// Returns how much of the text is now clean, and its new length. The two differ when it ends in half a code, and
/// `is_last` is false.
pub(super) fn scrub(text: &mut [u8], from: usize, is_mid_line: bool, is_last: bool) -> (usize, usize) {
    let (mut read, mut written) = (from, from);
    let mut keep = |text: &mut [u8], read: &mut usize, len: usize| {
        if *read != written {
            text.copy_within(*read..*read + len, written);
        }
        (*read, written) = (*read + len, written + len);
        written
    };
    while let Some(found) = memchr::memchr3(ESCAPE, 0, BYTE_ORDER_MARK[0], &text[read..]) {
        let clean = keep(text, &mut read, found);
        let (rest, starts_line) =
            (&text[read..], text[..clean].last().map_or(!is_mid_line, |last| b"\r\n".contains(last)));
        let noise = match rest[0] {
            ESCAPE => code_len(rest),
            _ if !starts_line => Some(0),
            0 => Some(rest.iter().take_while(|&&byte| byte == 0).count()),
            _ if rest.starts_with(BYTE_ORDER_MARK) => Some(BYTE_ORDER_MARK.len()),
            _ => (!BYTE_ORDER_MARK.starts_with(rest)).then_some(0),
        };
        match noise {
            None if !is_last => return (clean, keep(text, &mut read.clone(), text.len() - read)),
            None | Some(0) => _ = keep(text, &mut read, 1),
            Some(len) => read += len,
        }
    }
    let len = keep(text, &mut read.clone(), text.len() - read);
    (len, len)
}

/// One line, as a check sees it.
pub fn scrubbed(mut line: Vec<u8>) -> Vec<u8> {
    let (len, _) = scrub(&mut line, 0, false, true);
    line.truncate(len);
    line
}

/// The length of the ECMA-48 control sequence that starts `text`: 0 if there is none, `None` if it is cut off.
fn code_len(text: &[u8]) -> Option<usize> {
    match text.get(1)? {
        b'[' => {
            let last = 2 + text[2..].iter().take(LONGEST_CODE).take_while(|byte| (0x20..0x40).contains(*byte)).count();
            Some(if (0x40..0x7f).contains(text.get(last)?) { last + 1 } else { 0 })
        }
        // `tput sgr0` also selects the default character set.
        b'(' => Some(if *text.get(2)? == b'B' { 3 } else { 0 }),
        _ => Some(0),
    }
}

/// Whether lines end in a carriage return alone, judged by the first line; `None` while that cannot be told.
pub(super) fn ends_lines_with_cr(text: &[u8], is_last: bool) -> Option<bool> {
    let end = memchr::memchr2(b'\r', b'\n', text).unwrap_or(text.len());
    let after = text[end..].iter().find(|&&byte| byte != b'\r');
    after.map(|&byte| byte != b'\n').or(is_last.then_some(false))
}

/// Makes a line feed of each carriage return in `text[from..]` that has none after it. Returns how far it could tell.
pub(super) fn cr_to_lf(text: &mut [u8], from: usize, is_last: bool) -> usize {
    let end = text.len() - usize::from(!is_last && text[from..].ends_with(b"\r"));
    for at in from..end {
        if text[at] == b'\r' && text.get(at + 1) != Some(&b'\n') {
            text[at] = b'\n';
        }
    }
    end
}
