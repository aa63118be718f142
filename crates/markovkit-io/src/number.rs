//! Numbers as people write them: decimal commas, thousands separators, signs of money.

use serde::{Deserialize, Serialize};

/// The mark between the whole and the fractional part of a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Decimal {
    /// 1,234.5
    #[serde(alias = ".")]
    Point,
    /// 1.234,5
    #[serde(alias = ",")]
    Comma,
}

/// Whether `cell` is empty or a usual spelling of "not measured".
pub fn is_missing(cell: &str) -> bool {
    const SPELLINGS: [&str; 19] = [
        "", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "none", "nil", "missing", "#n/a",
        "<na>", "\\n", "-", "--", "\u{2014}", "?", ".",
    ];
    let cell = cell.trim();
    !cell.starts_with(|first: char| first.is_ascii_digit())
        && SPELLINGS.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Which decimal mark to assume in the only numbers that leave it open: `1.234` and `1,234`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Marks {
    beside_point: Option<Decimal>,
    beside_comma: Option<Decimal>,
}

/// Why a cell is no number.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    NotANumber,
    Ambiguous,
}

impl Marks {
    /// The marks of a file with this field separator, when its numbers give no evidence.
    pub fn usual(separator: Option<u8>) -> Self {
        let (beside_point, beside_comma) = match separator {
            Some(b',') => (Some(Decimal::Point), Some(Decimal::Point)),
            Some(b';') => (None, Some(Decimal::Comma)),
            _ => (Some(Decimal::Point), None),
        };
        Self {
            beside_point,
            beside_comma,
        }
    }

    pub fn settled(decimal: Decimal) -> Self {
        Self {
            beside_point: Some(decimal),
            beside_comma: Some(decimal),
        }
    }

    /// Settles what is still open if `cells` hold hundreds with no mark: 987 beside 1,234.
    pub fn or_thousands<'a>(self, mut cells: impl Iterator<Item = &'a str>) -> Self {
        let hundreds =
            cells.any(|cell| cell.len() == 3 && cell.bytes().all(|b| b.is_ascii_digit()));
        Self {
            beside_point: self.beside_point.or(hundreds.then_some(Decimal::Comma)),
            beside_comma: self.beside_comma.or(hundreds.then_some(Decimal::Point)),
        }
    }

    /// The number in `cell`; NaN if it is missing.
    #[inline]
    pub fn parse(self, cell: &str) -> Result<f64, Fault> {
        if (self.beside_point == Some(Decimal::Point) || !cell.contains('.'))
            && let Ok(number) = fast_float2::parse(cell)
        {
            return Ok(number);
        }
        self.parse_dressed(cell)
    }

    fn parse_dressed(self, cell: &str) -> Result<f64, Fault> {
        if is_missing(cell) {
            return Ok(f64::NAN);
        }
        let written = Written::new(cell);
        // Most labels end here; "inf" and "nan" go on.
        if (written.digits).starts_with(|c: char| c.is_alphabetic() && !"iInN".contains(c)) {
            return Err(Fault::NotANumber);
        }
        let value = |decimal| written.value(decimal);
        match (value(Decimal::Point), value(Decimal::Comma)) {
            (Some(point), Some(comma)) if point != comma => {
                let mark = match written.digits.contains('.') {
                    true => self.beside_point,
                    false => self.beside_comma,
                };
                mark.and_then(value).ok_or(Fault::Ambiguous)
            }
            (point, comma) => point.or(comma).ok_or(Fault::NotANumber),
        }
    }
}

/// The decimal mark that `cells` prove, unless they prove none or both.
pub(crate) fn evidence<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Decimal> {
    let has_mark = |cell: &&str| cell.bytes().any(|byte| matches!(byte, b'.' | b','));
    let mut proofs = cells.filter(has_mark).filter_map(|cell| {
        let written = Written::new(cell);
        match (written.value(Decimal::Point), written.value(Decimal::Comma)) {
            (Some(_), None) => Some(Decimal::Point),
            (None, Some(_)) => Some(Decimal::Comma),
            _ => None,
        }
    });
    let first = proofs.next()?;
    proofs.all(|proof| proof == first).then_some(first)
}

/// Whether `cell` is a number under either decimal mark.
pub(crate) fn is_number(cell: &str) -> bool {
    !is_missing(cell) && Marks::settled(Decimal::Point).parse(cell).is_ok()
}

/// A cell without its sign, currency and percent sign.
struct Written<'a> {
    digits: &'a str,
    divisor: f64,
}

impl<'a> Written<'a> {
    fn new(cell: &'a str) -> Self {
        let is_dress = |c: char| c.is_whitespace() || matches!(c, '$' | '€' | '£' | '¥' | '₹');
        let bare = |text: &'a str| text.trim_matches(is_dress);
        let cell = bare(cell);
        let bracketed = || cell.strip_circumfix('(', ')');
        let (cell, sign) = match cell
            .strip_prefix(['-', '\u{2212}'])
            .or(cell.strip_suffix('-'))
            .or_else(bracketed)
        {
            Some(magnitude) => (bare(magnitude), -1.0),
            None => (bare(cell.strip_prefix('+').unwrap_or(cell)), 1.0),
        };
        let (digits, divisor) = match cell.strip_suffix('%') {
            Some(percent) => (bare(percent), sign * 100.0),
            None => (cell, sign),
        };
        Self { digits, divisor }
    }

    /// The value if `decimal` is the mark, provided that the other marks then group thousands.
    fn value(&self, decimal: Decimal) -> Option<f64> {
        let (mark, other) = match decimal {
            Decimal::Point => ('.', ','),
            Decimal::Comma => (',', '.'),
        };
        let (whole, fraction) = self
            .digits
            .split_at(self.digits.find(mark).unwrap_or(self.digits.len()));
        let is_grouping = |c: char| {
            c == other
                || matches!(
                    c,
                    ' ' | '\'' | '\u{a0}' | '\u{202f}' | '\u{2009}' | '\u{2019}'
                )
        };
        if whole.starts_with(['-', '+'])
            || (whole.contains(is_grouping) && !grouped(whole.split(is_grouping)))
        {
            return None;
        }
        let mut plain = [0; 64];
        let whole = whole.chars().filter(|&c| !is_grouping(c));
        let mut length = 0;
        for c in whole
            .chain((!fraction.is_empty()).then_some('.'))
            .chain(fraction.chars().skip(1))
        {
            *plain.get_mut(length)? = u8::try_from(c).ok()?;
            length += 1;
        }
        let magnitude: f64 = fast_float2::parse(&plain[..length]).ok()?;
        Some(magnitude / self.divisor)
    }
}

/// Groups of three, or of two and then three as in India.
fn grouped<'a>(mut groups: impl DoubleEndedIterator<Item = &'a str>) -> bool {
    let digits = |group: &str, lengths: std::ops::RangeInclusive<usize>| {
        lengths.contains(&group.len()) && group.bytes().all(|byte| byte.is_ascii_digit())
    };
    groups
        .next()
        .is_some_and(|first| digits(first, 1..=3) && !first.starts_with('0'))
        && groups.next_back().is_some_and(|last| digits(last, 3..=3))
        && groups.all(|group| digits(group, 2..=3))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_that_shows_its_own_mark_needs_no_context() {
        let cases = [
            ("1,5", 1.5),
            ("0,123", 0.123),
            ("1.234,5", 1234.5),
            ("1,234,567", 1_234_567.0),
            ("12,34,567.5", 1_234_567.5),
            ("1\u{202f}234,5", 1234.5),
            ("1'234.5", 1234.5),
            ("\u{2212}2,5E-03", -0.0025),
            ("($1,200.50)", -1200.5),
            ("-€3", -3.0),
            ("12.5 %", 0.125),
        ];
        for separator in [Some(b','), Some(b';'), None] {
            for (cell, number) in cases {
                assert_eq!(Marks::usual(separator).parse(cell), Ok(number), "{cell}");
            }
        }
    }

    #[test]
    fn three_digits_after_one_mark_follow_the_file() {
        assert_eq!(Marks::usual(Some(b',')).parse("1,234"), Ok(1234.0));
        assert_eq!(Marks::usual(Some(b';')).parse("1,234"), Ok(1.234));
        assert_eq!(
            Marks::usual(Some(b';')).parse("1.234"),
            Err(Fault::Ambiguous)
        );
        assert_eq!(Marks::settled(Decimal::Comma).parse("1.234"), Ok(1234.0));
        assert_eq!(
            evidence(["7", "1.234", "2,5"].into_iter()),
            Some(Decimal::Comma)
        );
    }

    #[test]
    fn near_numbers_are_refused() {
        for cell in [
            "1.2.3",
            "1,2,3",
            "12 3",
            "--1",
            "1-5",
            "3 kg",
            "$",
            "192.168.1.1",
        ] {
            assert_eq!(
                Marks::usual(None).parse(cell),
                Err(Fault::NotANumber),
                "{cell}"
            );
        }
    }
}
