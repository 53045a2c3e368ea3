//! Text for people. Whatever comes from a trace or a rule goes through [`Plain`] first.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt::{self, Display};
use std::io::Write as _;

use anstyle::{AnsiColor, Style};
use tracemon_runtime::display::printable;
pub use tracemon_runtime::display::{Plain, is_unsafe};
use tracemon_runtime::rules::LONGEST_QUOTE;
use tracemon_runtime::value::Text;

pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const UNSURE: Style = AnsiColor::Yellow.on_default();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

/// Whether standard output shows styles.
pub fn has_colour() -> bool {
    anstream::AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never
}

/// The most bytes of a text that are shown.
pub const CLIPPED: usize = 400;

/// The start of a text that may be very long, made safe.
pub fn clipped(text: &str) -> String {
    let end = text.floor_char_boundary(CLIPPED);
    format!("{}{}", Plain(&text[..end]), if end < text.len() { " ..." } else { "" })
}

/// A record, on one line.
pub fn excerpt(record: &[u8]) -> String {
    excerpt_of(record).into()
}

/// The same, without a copy where the record is fit to be shown as it is.
#[inline]
pub fn excerpt_of(record: &[u8]) -> Cow<'_, str> {
    if let Some(plain) = printable(record).filter(|text| text.len() <= CLIPPED) {
        return plain.into();
    }
    let text = Text::new(&record[..record.len().min(LONGEST_QUOTE)]).to_string();
    clipped(&if text.contains('\n') { text.lines().map(str::trim).collect::<Vec<_>>().join(" ") } else { text }).into()
}

/// A number with thousands separators.
pub struct Count(pub u64);

impl Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&indicatif::HumanCount(self.0).to_string())
    }
}

/// "1 event", "2 events".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", Count(count), if count == 1 { "" } else { "s" })
}

/// Writes a line to standard error, unless [`holding_asides`] holds it back. A failure to write is ignored.
pub fn aside(text: impl Display) {
    HELD.with_borrow_mut(|held| match held {
        Some(held) => held.push_str(&format!("{text}\n")),
        None => _ = writeln!(anstream::stderr(), "{text}"),
    });
}

thread_local! {
    static HELD: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs `act`, and returns what this thread would have written to standard error meanwhile.
pub fn holding_asides<T>(act: impl FnOnce() -> T) -> (T, String) {
    let before = HELD.replace(Some(String::new()));
    (act(), HELD.replace(before).unwrap_or_default())
}

pub fn holds_asides() -> bool {
    HELD.with_borrow(Option::is_some)
}

/// Takes what [`holding_asides`] has held back so far.
pub fn take_asides() -> String {
    HELD.with_borrow_mut(|held| held.as_mut().map(std::mem::take).unwrap_or_default())
}

pub fn warning(message: impl Display) {
    aside(format_args!("{UNSURE}warning{UNSURE:#}: {}", Plain(message)));
}

pub fn error(message: impl Display) {
    error_lines(Plain(message));
}

/// An error whose text is safe already, and may have several lines.
pub fn error_lines(message: impl Display) {
    aside(format_args!("{BAD}error{BAD:#}: {message}"));
}
