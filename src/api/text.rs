//! The one string type of everything that is cached or shown.

use std::{borrow::Cow, cmp::Ordering, fmt, ops::Deref};

use internment::ArcIntern;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

const MAX_BYTES: usize = 2048;
/// Twice the longest termination message.
const MAX_MESSAGE_BYTES: usize = 8192;

/// A bounded string that is displayed with no control characters, so it is safe on a terminal. Equal strings share
/// one allocation, which is what keeps ten thousand similar Jobs small.
#[derive(Clone, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(from = "String")]
#[schemars(with = "String", description = "")]
pub struct Text(Option<ArcIntern<String>>);

impl Text {
    pub const EMPTY: Self = Self(None);

    /// What Kubernetes or a container said, for patterns to be matched against. It keeps its line breaks, and more of
    /// its length.
    pub fn message(raw: &str) -> Self {
        Self::new(raw, |c| c != '\n' && is_unsafe(c), MAX_MESSAGE_BYTES)
    }

    fn new(raw: &str, is_unwanted: fn(char) -> bool, limit: usize) -> Self {
        // Nearly all text is printable ASCII. With no early exit, many bytes are checked at once.
        let is_clean =
            raw.bytes().fold(true, |so_far, byte| so_far & matches!(byte, b' '..=b'~')) || !raw.contains(is_unwanted);
        let clean: Cow<str> = if is_clean { raw.into() } else { raw.replace(is_unwanted, " ").into() };
        let text = Self::abridge(clean.trim(), limit);
        Self((!text.is_empty()).then(|| ArcIntern::from_ref(&*text)))
    }

    /// One line, with a space in place of each control character.
    pub fn cleaned(line: &str) -> String {
        line.replace(is_unsafe, " ")
    }

    pub fn on_one_line(&self) -> Cow<'_, str> {
        if self.contains('\n') { self.replace('\n', " ").into() } else { self.as_str().into() }
    }

    pub fn as_str(&self) -> &str {
        self.0.as_ref().map_or("", |text| text.as_str())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// This text, or `other` when it is empty.
    pub fn or(self, other: impl FnOnce() -> Self) -> Self {
        if self.is_empty() { other() } else { self }
    }

    /// At most `limit` bytes. The middle goes, since wrapped errors keep their cause at the end.
    pub fn abridge(text: &str, limit: usize) -> Cow<'_, str> {
        if text.len() <= limit {
            return text.into();
        }
        let half = limit.saturating_sub(5) / 2;
        let (head, tail) = (text.floor_char_boundary(half), text.ceil_char_boundary(text.len() - half));
        format!("{} ... {}", &text[..head], &text[tail..]).into()
    }
}

fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

impl From<&str> for Text {
    fn from(raw: &str) -> Self {
        Self::new(raw, is_unsafe, MAX_BYTES)
    }
}

impl From<String> for Text {
    fn from(raw: String) -> Self {
        raw.as_str().into()
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl Ord for Text {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other { Ordering::Equal } else { self.as_str().cmp(other) }
    }
}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.on_one_line().fmt(f)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

/// The first 64 bits of SHA-256. Digests are stored in the cluster, so this may never change.
pub fn digest(bytes: impl AsRef<[u8]>) -> u64 {
    let hash = ring::digest::digest(&ring::digest::SHA256, bytes.as_ref());
    hash.as_ref().iter().take(8).fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_and_direction_overrides_become_spaces() {
        assert_eq!(Text::from("a\u{1b}[31mb\u{9b}c\u{202e}d\n"), "a [31mb c d");
    }

    #[test]
    fn long_text_keeps_both_ends_and_is_stable_when_read_back() {
        let text = Text::from(format!("start{}not found", "é".repeat(5000)));
        assert!(text.len() <= MAX_BYTES && text.starts_with("start") && text.ends_with("not found"));
        assert_eq!(Text::from(text.as_str()), text);
    }
}
