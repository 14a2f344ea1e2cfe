//! Patterns in which `*` stands for any text.

/// Whether the pattern describes all of `text`.
pub fn matches(pattern: &str, text: &str) -> bool {
    // Most patterns are ruled out by their first byte.
    if !pattern.starts_with('*') && pattern.bytes().next() != text.bytes().next() {
        return false;
    }
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(head).and_then(|text| text.strip_suffix(tail));
    inner.is_some_and(|inner| occurs(middle, inner))
}

/// Whether the pattern describes some part of `text`.
pub fn occurs(pattern: &str, text: &str) -> bool {
    // `find` prepares a search each time, and `contains` does not.
    if !pattern.contains('*') {
        return text.contains(pattern);
    }
    pattern.split('*').try_fold(text, |rest, part| rest.find(part).map(|at| &rest[at + part.len()..])).is_some()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_star_stands_for_any_text_and_the_rest_is_anchored() {
        let rows = [
            ("OutOf*", "OutOfcpu", true),
            ("OutOf*", "NotOutOfcpu", false),
            ("*Error", "StartError", true),
            ("a*b*c", "a-b-c", true),
            ("a*a", "a", false),
            ("Evicted", "Evicted2", false),
            ("*", "", true),
        ];
        for (pattern, text, expected) in rows {
            assert_eq!(super::matches(pattern, text), expected, "{pattern} {text}");
        }
    }
}
