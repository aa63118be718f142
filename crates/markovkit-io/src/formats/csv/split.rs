//! Splits delimited text into records and fields.
//!
//! General CSV libraries are several times too slow for event logs, and take an unclosed quote to
//! mean that the rest of the file is one field.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use crate::blocks::{after_last_line, count};
use crate::formula;
use crate::labels::Span;

/// The bytes that structure a file.
#[derive(Debug, Clone, Copy)]
pub(super) struct Dialect {
    /// `None` in a file of one column.
    pub separator: Option<u8>,
    pub newline: u8,
}

impl Dialect {
    fn ends_field(self, byte: u8) -> bool {
        byte == self.newline || Some(byte) == self.separator
    }

    /// The end of the last record that is whole, passing over line breaks inside quotes.
    pub fn after_last_record(self, bytes: &[u8]) -> Option<usize> {
        let (mut outside, mut end) = (0, None);
        loop {
            let quote = memchr::memchr(b'"', &bytes[outside..]).map(|at| outside + at);
            let plain = &bytes[outside..quote.unwrap_or(bytes.len())];
            end = after_last_line(plain, self.newline)
                .map(|at| outside + at)
                .or(end);
            let Some(quote) = quote else { return end };
            let before = bytes[..quote]
                .iter()
                .rfind(|&&b| self.ends_field(b) || !is_padding(b));
            outside = match before.is_none_or(|&byte| self.ends_field(byte)) {
                true => match closing_quote(bytes, quote) {
                    Some(close) => close + 1,
                    None => return end,
                },
                false => quote + 1,
            };
        }
    }
}

fn is_padding(byte: u8) -> bool {
    byte.is_ascii_whitespace()
}

fn closing_quote(bytes: &[u8], open: usize) -> Option<usize> {
    let mut from = open + 1;
    loop {
        let quote = from + memchr::memchr(b'"', &bytes[from..])?;
        if bytes.get(quote + 1) != Some(&b'"') {
            return Some(quote);
        }
        from = quote + 2;
    }
}

/// A quote that opens on this line and never properly closes.
#[derive(Debug)]
pub(super) struct UnclosedQuote(pub u64);

/// Reads the records of one block.
pub(super) struct Records<'a> {
    text: &'a str,
    dialect: Dialect,
    /// One bit per byte, set where a field could end.
    ends: Vec<u64>,
    position: usize,
    /// The line on which the next record starts.
    pub line: u64,
    /// Fields with their doubled quotes undone. Their spans count on from the end of the text.
    pub unescaped: String,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, dialect: Dialect, line: u64) -> Self {
        Self {
            ends: dispatch!(Level::new(), simd => field_ends(simd, text.as_bytes(), dialect)),
            text,
            dialect,
            position: 0,
            line,
            unescaped: String::new(),
        }
    }

    pub fn cell(&self, [start, end]: Span) -> &str {
        match (start as usize).checked_sub(self.text.len()) {
            Some(offset) => &self.unescaped[offset..][..(end - start) as usize],
            None => &self.text[start as usize..end as usize],
        }
    }

    /// Reads the next record into `fields`. False at the end of the block.
    ///
    /// A record with nothing in it, not even quotes, has no fields.
    #[inline(always)]
    pub fn next(&mut self, fields: &mut Vec<Span>) -> Result<bool, UnclosedQuote> {
        let bytes = self.text.as_bytes();
        fields.clear();
        if self.position >= bytes.len() {
            return Ok(false);
        }
        let mut filled = false;
        loop {
            let start = self.position;
            let mut end = self.field_end(start);
            // Most fields neither start nor end with padding, a quote or an apostrophe.
            if start < end && bytes[start] > b'\'' && bytes[end - 1] > b' ' {
                fields.push([start as u32, end as u32]);
                filled = true;
            } else {
                let field = self.dressed_field(start, &mut end)?;
                filled |= field.is_some();
                fields.push(field.unwrap_or([0, 0]));
            }
            self.position = end + 1;
            if bytes
                .get(end)
                .is_none_or(|&byte| byte == self.dialect.newline)
            {
                self.line += 1;
                // A table copied from a chat or a wiki comes inside a Markdown fence.
                if !filled || (fields.len() == 1 && bytes[start..].starts_with(b"```")) {
                    fields.clear();
                }
                return Ok(true);
            }
        }
    }

    #[inline(always)]
    fn field_end(&self, from: usize) -> usize {
        let mut word = from / 64;
        let mut bits = self.ends[word] & (u64::MAX << (from % 64));
        while bits == 0 {
            word += 1;
            bits = self.ends[word];
        }
        word * 64 + bits.trailing_zeros() as usize
    }

    /// The text of a padded, quoted or guarded field; `None` if there is nothing in it at all.
    fn dressed_field(
        &mut self,
        start: usize,
        end: &mut usize,
    ) -> Result<Option<Span>, UnclosedQuote> {
        let text = self.text;
        let start = *end - text[start..*end].trim_ascii_start().len();
        let mut field = [start, start + text[start..*end].trim_ascii_end().len()];
        if start == *end {
            return Ok(None);
        }
        if text.as_bytes()[start] == b'"' {
            let close = closing_quote(text.as_bytes(), start).ok_or(UnclosedQuote(self.line))?;
            let inside = &text[start + 1..close];
            let breaks = if close < *end {
                0
            } else {
                count(self.dialect.newline, inside.as_bytes())
            };
            *end = self.field_end(close);
            let after = text[close + 1..*end].trim_ascii_end();
            field = match (after.is_empty(), breaks) {
                (true, _) if inside.contains('"') => {
                    let start = text.len() + self.unescaped.len();
                    self.unescaped.push_str(&inside.replace("\"\"", "\""));
                    [start, text.len() + self.unescaped.len()]
                }
                (true, _) => [start + 1, close],
                // Such as `"Best" deals`, where the quotes are part of the text.
                (false, 0) => [start, close + 1 + after.len()],
                (false, _) => return Err(UnclosedQuote(self.line)),
            };
            self.line += breaks;
        }
        let [start, end] = field.map(|at| at as u32);
        let guard = u32::from(formula::is_guarded(self.cell([start, end])));
        Ok(Some([start + guard, end]))
    }
}

/// Marks every separator and line end, and the end of the text.
#[inline(always)]
fn field_ends<S: Simd>(simd: S, bytes: &[u8], dialect: Dialect) -> Vec<u64> {
    let newline = u8x64::splat(simd, dialect.newline);
    let separator = u8x64::splat(simd, dialect.separator.unwrap_or(dialect.newline));
    let (whole, rest) = bytes.as_chunks::<64>();
    let mut last = [dialect.newline; 64];
    last[..rest.len()].copy_from_slice(rest);
    let mut ends = Vec::with_capacity(whole.len() + 1);
    for piece in whole.iter().chain([&last]) {
        let piece = u8x64::from_slice(simd, piece);
        ends.push((piece.simd_eq(newline) | piece.simd_eq(separator)).to_bitmask());
    }
    ends
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const COMMAS: Dialect = Dialect {
        separator: Some(b','),
        newline: b'\n',
    };

    fn split(text: &str) -> Result<Vec<Vec<String>>, UnclosedQuote> {
        let (mut records, mut fields, mut rows) = (Records::new(text, COMMAS, 1), vec![], vec![]);
        while records.next(&mut fields)? {
            rows.push(
                fields
                    .iter()
                    .map(|&span| records.cell(span).to_owned())
                    .collect(),
            );
        }
        Ok(rows)
    }

    #[test]
    fn stray_quotes_are_text_and_unclosed_ones_are_errors() {
        let rows = split("27\" monitor, \"a,b\" \r\n\"Best\" deals,").unwrap();
        assert_eq!(rows, [["27\" monitor", "a,b"], ["\"Best\" deals", ""]]);
        assert_eq!(split("a\n\"b\nc\n").unwrap_err().0, 2);
        assert_eq!(split("a\n\"b\n\"c\"\n").unwrap_err().0, 2);
    }

    proptest! {
        #[test]
        fn reads_what_the_csv_crate_writes_wherever_it_is_cut(
            rows in prop::collection::vec(prop::array::uniform3("[a\"][a,\"\né ]{0,40}[a\"]"), 1..9),
            cut in 0.0..1.0f64,
        ) {
            let (mut writer, mut bytes, mut length) = (csv_core::Writer::new(), vec![0; 1 << 13], 0);
            for (index, cell) in rows.iter().flatten().enumerate() {
                length += writer.field(cell.as_bytes(), &mut bytes[length..]).2;
                length += match index % 3 {
                    2 => writer.terminator(&mut bytes[length..]).1,
                    _ => writer.delimiter(&mut bytes[length..]).1,
                };
            }
            let text = std::str::from_utf8(&bytes[..length]).unwrap();
            let seen = &text.as_bytes()[..(text.len() as f64 * cut) as usize];
            let (head, tail) = text.split_at(COMMAS.after_last_record(seen).unwrap_or(0));
            prop_assert_eq!([split(head).unwrap(), split(tail).unwrap()].concat(), rows);
        }
    }
}
