//! Patterns for names, such as `m5*`, on the same engine as patterns for files.

use glob::Pattern;
use itertools::Itertools;

/// A pattern in which `*` stands for any text and `?` for any one character.
///
/// Everything else stands for itself. That includes brackets, which the names of tests and of JSON fields are full of.
#[derive(Debug, Clone)]
pub(crate) struct Wildcard {
    pattern: Pattern,
    ignores_case: bool,
}

impl Wildcard {
    pub(crate) fn new(text: &str) -> Wildcard {
        // To `glob`, two stars in a row mean "any folders", and are an error inside a name.
        let single_stars = text.chars().dedup_by(|&a, &b| a == '*' && b == '*');
        let escaped = single_stars.map(|c| if "[]".contains(c) { format!("[{c}]") } else { c.to_string() });
        let pattern = Pattern::new(&escaped.collect::<String>()).expect("only single stars and marks are left");
        Wildcard { pattern, ignores_case: false }
    }

    pub(crate) fn ignoring_case(text: &str) -> Wildcard {
        Wildcard { ignores_case: true, ..Wildcard::new(&text.to_lowercase()) }
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        if self.ignores_case { self.pattern.matches(&name.to_lowercase()) } else { self.pattern.matches(name) }
    }
}

#[cfg(test)]
mod tests {
    use super::Wildcard;

    #[test]
    fn only_stars_and_question_marks_are_special() {
        let matches = |pattern, name| Wildcard::new(pattern).matches(name);
        assert!(matches("items[*].id", "items[12].id") && !matches("items[12]", "items1"));
        assert!(matches("e2e/**", "e2e/a/.b") && matches("a**b", "a/b") && matches("m?.large", "m5.large"));
        assert!(matches("[!a]", "[!a]") && !matches("M5*", "m5.large"));
        assert!(Wildcard::ignoring_case("É*").matches("été"));
    }
}
