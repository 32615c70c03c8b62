//! Numbers under either convention for the decimal mark.

/// What a file's numbers show about its decimal mark.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Decimals {
    point: bool,
    comma: bool,
}

/// The mark that a number can only mean as its decimal one.
fn certain_mark(text: &str) -> Option<char> {
    let at = text.rfind([',', '.'])?;
    let (mark, before, after) = (text[at..].chars().next()?, text[..at].trim_start_matches('-'), &text[at + 1..]);
    if before.contains(mark) {
        return Some(if mark == ',' { '.' } else { ',' });
    }
    let could_group = after.len() == 3 && (1..=3).contains(&before.len()) && !before.starts_with('0');
    (!could_group).then_some(mark)
}

fn is_numeric(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b',' | b'.' | b'-' | b'+' | b'e' | b'E'))
}

impl Decimals {
    pub(crate) fn observe(&mut self, text: &str) {
        match certain_mark(text).filter(|_| is_numeric(text) && Decimals::default().read(text).is_ok()) {
            Some('.') => self.point = true,
            Some(_) => self.comma = true,
            None => {}
        }
    }

    /// A point is a decimal point unless the file shows otherwise. A comma that could be either is refused.
    pub(crate) fn read(self, text: &str) -> Result<f64, String> {
        let mark = match (certain_mark(text), self.point, self.comma) {
            (Some(mark), ..) => mark,
            (None, false, true) => ',',
            (None, true, false) => '.',
            _ if !text.contains(',') => '.',
            _ => return Err(format!("the comma in `{text}` could mark thousands or decimals: write a point")),
        };
        let (whole, fraction) = text.rsplit_once(mark).unwrap_or((text, ""));
        let mut groups = whole.split(if mark == '.' { ',' } else { '.' });
        let number = match (whole.contains([',', '.']), mark) {
            (false, '.') => text.parse().ok(),
            _ => groups
                .next()
                .filter(|_| groups.clone().all(|group| group.len() == 3))
                .and_then(|first| format!("{first}{}.{fraction}", groups.collect::<String>()).parse().ok()),
        };
        number.filter(|number: &f64| number.is_finite()).ok_or_else(|| format!("`{text}` is not a number"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_settles_what_one_number_leaves_open() {
        let mut file = Decimals::default();
        let read = ["2,503.1", "0,160", "1.234,5", "1.234", "7e-5", "1,234,567"].map(|text| file.read(text).unwrap());
        assert_eq!(read, [2503.1, 0.16, 1234.5, 1.234, 7e-5, 1234567.0]);
        assert!(["1,234", "1,2,3", "nan", "02.01.2027", ""].iter().all(|text| file.read(text).is_err()));
        file.observe("59,8");
        assert_eq!((file.read("1,234"), file.read("1.234")), (Ok(1.234), Ok(1234.0)));
    }
}
