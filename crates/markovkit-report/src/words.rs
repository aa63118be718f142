//! Figures and names as a sentence gives them.

use markovkit::grouped;

/// The decimals that give `value` its first `digits` digits.
pub(crate) fn decimals(value: f64, digits: i32) -> usize {
    (digits - 1 - value.abs().log10().floor() as i32).max(0) as usize
}

/// Three significant digits, or all those before the point.
pub(crate) fn rough(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        1e3..1e15 => format!(
            "{}{}",
            if value < 0.0 { "-" } else { "" },
            grouped(value.abs().round() as u64)
        ),
        1e-4..1e3 => format!("{value:.*}", decimals(value, 3)),
        _ => format!("{value:.2e}"),
    }
}

/// A share as a percentage, with a decimal where it is near none or all.
pub(crate) fn percent(share: f64) -> String {
    let decimals = usize::from(!(0.095..0.9).contains(&share));
    format!("{:.decimals$}%", 100.0 * share)
}

/// At most `most` characters of `text`. Its end is kept, as pages differ there.
pub(crate) fn shortened(text: &str, most: usize) -> String {
    let letters: Vec<char> = text.chars().collect();
    if letters.len() <= most {
        return text.into();
    }
    let (head, tail) = (
        &letters[..most / 3],
        &letters[letters.len() + most / 3 + 1 - most..],
    );
    head.iter().chain(&['…']).chain(tail).collect()
}

/// A user's name for something, in quotes.
pub(crate) fn quoted(name: &str) -> String {
    format!("“{}”", markovkit::printable(&shortened(name, 80)))
}

/// Says that only the first `shown` of `all` are drawn, if those are fewer.
pub(crate) fn leading(shown: usize, all: usize, noun: &str) -> String {
    match shown < all {
        true => format!(" The leading {shown} of {} {noun}.", grouped(all as u64)),
        false => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits() {
        let texts = [0.0, 0.012345, -5.0, 99.96, -1234.5, 2.5e-7].map(rough);
        assert_eq!(
            texts,
            ["0", "0.0123", "-5.00", "100.0", "-1,235", "2.50e-7"]
        );
    }
}
