//! Characters that look like a space, or like nothing, and so keep a record from matching for no visible reason.

/// The no-break space and the other spaces of Unicode.
fn is_unusual_space(c: char) -> bool {
    c.is_whitespace() && !c.is_ascii()
}

/// The soft hyphen, the characters of zero width, and the marks for the direction of writing.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// The first such character in `text`.
#[inline(always)]
pub fn first_in(text: &[u8]) -> Option<char> {
    if text.is_ascii() {
        return None;
    }
    text.utf8_chunks().flat_map(|chunk| chunk.valid().chars()).find(|&c| is_unusual_space(c) || is_invisible(c))
}

/// `text` as it looks: with a plain space for each unusual one, and without the invisible characters.
pub fn plain(text: &[u8]) -> Vec<u8> {
    let plain = |chunk: std::str::Utf8Chunk| {
        let valid = chunk.valid().replace(is_unusual_space, " ").replace(is_invisible, "");
        [valid.as_bytes(), chunk.invalid()].concat()
    };
    text.utf8_chunks().flat_map(plain).collect()
}
