//! Dates and times of day, in the spellings that people and programs use.

use jiff::civil::{Date, ISOWeekDate, Weekday};

use super::{SECOND, TimeFormat};

/// A parsed cell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Moment {
    /// Since 1970, in UTC.
    pub micros: i64,
    /// Seconds ahead of UTC, if the cell says.
    pub offset: Option<i32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(super) enum Fault {
    #[error("is not a date or time; write it like 2024-03-31 or 2024-03-31T14:05:00Z")]
    NotATime,
    #[error(
        "could have the day or the month first; say which with --time-format day-first or \
         --time-format month-first"
    )]
    Ambiguous,
    #[error(
        "has day and month in another order than the other dates or --time-format; write all \
         dates one way"
    )]
    OtherOrder,
}

/// Parses the cells of one column, in which a date mostly repeats the one above.
pub(super) struct Parser {
    format: TimeFormat,
    last_date: Option<([u8; 10], i64)>,
}

impl Parser {
    pub fn new(format: TimeFormat) -> Self {
        let last_date = None;
        Self { format, last_date }
    }

    #[inline]
    pub fn parse(&mut self, cell: &str) -> Result<Moment, Fault> {
        match self.iso(cell) {
            Some(moment) => Ok(moment),
            None => parse(cell, self.format),
        }
    }

    /// The fast path, for `2024-03-31`, and for `2024-03-31T14:05:00` and whatever may follow the seconds.
    #[inline]
    fn iso(&mut self, cell: &str) -> Option<Moment> {
        let (date, rest) = cell.as_bytes().split_first_chunk::<10>()?;
        let midnight = match self.last_date {
            Some((last, midnight)) if last == *date => midnight,
            _ => {
                let [y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = *date else {
                    return None;
                };
                let year = pair(y1, y2)? * 100 + pair(y3, y4)?;
                let midnight = midnight(year, pair(m1, m2)?, pair(d1, d2)?)?;
                self.last_date = Some((*date, midnight));
                midnight
            }
        };
        let [b'T' | b' ', h1, h2, b':', m1, m2, b':', s1, s2, ..] = *rest else {
            return in_zone(midnight, "").filter(|_| rest.is_empty());
        };
        let time = since_midnight(pair(h1, h2)?, pair(m1, m2)?, pair(s1, s2)?)?;
        let (fraction, zone) = fraction(cell.get(19..)?);
        in_zone(midnight + time + fraction, zone)
    }
}

#[inline]
fn pair(tens: u8, ones: u8) -> Option<i64> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| i64::from(tens * 10 + ones))
}

/// Parses a cell in any spelling.
pub(super) fn parse(cell: &str, format: TimeFormat) -> Result<Moment, Fault> {
    let cell = cell.trim();
    if cell.len() > 64 {
        return Err(Fault::NotATime);
    }
    let expanded = expand_compact(cell);
    let cell = expanded.as_deref().unwrap_or(cell);
    let (date, clock) = cell.split_at(start_of_clock(cell).unwrap_or(cell.len()));
    let midnight = match date {
        "" if !clock.is_empty() => 0,
        _ => date_of(date, format)?,
    };
    let (time, zone) = time_of_day(clock).ok_or(Fault::NotATime)?;
    in_zone(midnight + time, zone).ok_or(Fault::NotATime)
}

/// Puts the punctuation back into `202403`, `20240331` and `20240331T140500Z`.
fn expand_compact(cell: &str) -> Option<String> {
    let (date, rest) = leading_digits(cell);
    let (date, (clock, zone)) = match date.len() {
        6 | 8 if rest.is_empty() => (date, ("000000", "")),
        8 => (date, leading_digits(rest.strip_prefix(['T', ' ', '_'])?)),
        14 => (&date[..8], (&date[8..], rest)),
        _ => return None,
    };
    let day = if date.len() == 8 { &date[6..] } else { "01" };
    let (hour, minute, second) = (clock.get(..2)?, clock.get(2..4)?, clock.get(4..6)?);
    Some(format!(
        "{}-{}-{day} {hour}:{minute}:{second}{zone}",
        &date[..4],
        &date[4..6]
    ))
}

#[inline]
fn leading_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// Where the hour starts: one or two digits and a colon. Access logs have a colon after the year.
fn start_of_clock(cell: &str) -> Option<usize> {
    cell.match_indices(':').find_map(|(colon, _)| {
        let digits = cell[..colon]
            .bytes()
            .rev()
            .take_while(u8::is_ascii_digit)
            .count();
        matches!(digits, 1 | 2).then(|| colon - digits)
    })
}

/// Microseconds since midnight, and the text that follows them.
fn time_of_day(clock: &str) -> Option<(i64, &str)> {
    if clock.is_empty() {
        return Some((0, ""));
    }
    let number = |digits: &str| digits.parse::<i64>().ok().filter(|_| digits.len() <= 2);
    let (hour, rest) = leading_digits(clock);
    let (minute, rest) = leading_digits(rest.strip_prefix(':')?);
    let (second, rest) = rest.strip_prefix(':').map_or(("0", rest), leading_digits);
    let (fraction, rest) = fraction(rest);
    let (mut hour, mut rest) = (number(hour)?, rest.trim_start());
    for (half, hours) in [("am", 0), ("a.m.", 0), ("pm", 12), ("p.m.", 12)] {
        if rest
            .get(..half.len())
            .is_some_and(|word| word.eq_ignore_ascii_case(half))
            && hour <= 12
        {
            (hour, rest) = (hour % 12 + hours, &rest[half.len()..]);
        }
    }
    let time = since_midnight(hour, number(minute)?, number(second)?)?;
    Some((time + fraction, rest))
}

/// Allows a leap second, and 24:00 for the end of a day.
#[inline]
fn since_midnight(hour: i64, minute: i64, second: i64) -> Option<i64> {
    let seconds = (hour * 60 + minute) * 60 + second;
    (minute < 60 && second <= 60 && seconds <= 86_400).then_some(seconds * SECOND)
}

/// The microseconds of a leading `.123`, and the rest.
#[inline]
fn fraction(text: &str) -> (i64, &str) {
    let [b'.' | b',', ..] = text.as_bytes() else {
        return (0, text);
    };
    let (digits, rest) = leading_digits(&text[1..]);
    let places = digits.bytes().zip([100_000, 10_000, 1_000, 100, 10, 1]);
    (
        places
            .map(|(digit, place)| i64::from(digit - b'0') * place)
            .sum(),
        rest,
    )
}

#[inline]
fn in_zone(local: i64, zone: &str) -> Option<Moment> {
    let offset = match zone.as_bytes() {
        [] => None,
        [b'Z'] => Some(0),
        _ => Some(offset(zone)?),
    };
    let micros = local - i64::from(offset.unwrap_or(0)) * SECOND;
    Some(Moment { micros, offset })
}

/// Seconds ahead of UTC in `Z`, `UTC`, `+02:00`, `-0400` or `GMT+2`.
pub(super) fn offset(zone: &str) -> Option<i32> {
    let zone = zone.trim();
    let utc = ["Z", "z", "UTC", "GMT"]
        .iter()
        .find_map(|name| zone.strip_prefix(name));
    if utc == Some("") {
        return Some(0);
    }
    let zone = utc.unwrap_or(zone);
    let sign = if zone.starts_with('-') { -1 } else { 1 };
    let (hours, minutes) = match leading_digits(zone.strip_prefix(['+', '-'])?) {
        (digits, "") if digits.len() == 4 => digits.split_at(2),
        (hours, "") => (hours, "0"),
        (hours, rest) => (hours, rest.strip_prefix(':')?),
    };
    let (hours, minutes): (u8, u8) = (hours.parse().ok()?, minutes.parse().ok()?);
    (hours < 24 && minutes < 60).then(|| sign * (i32::from(hours) * 60 + i32::from(minutes)) * 60)
}

fn midnight(year: i64, month: i64, day: i64) -> Option<i64> {
    let date = Date::new(
        year.try_into().ok()?,
        month.try_into().ok()?,
        day.try_into().ok()?,
    );
    Some(start_of(date.ok()?))
}

fn start_of(date: Date) -> i64 {
    date.duration_since(Date::constant(1970, 1, 1)).as_secs() * SECOND
}

#[derive(Clone, Copy)]
enum Part {
    /// Four digits.
    Year(i64),
    /// One or two digits.
    Short(i64),
    /// A month's name.
    Month(i64),
    /// The Q, M or W before a quarter, month or week.
    Letter(u8),
}

/// The numbers and meaningful words of a date, or `None` if it holds anything else.
fn parts(date: &str) -> Option<Vec<Part>> {
    const MONTHS: &str = "january february march april may june july august september october \
                          november december";
    const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
    const FILLERS: [&str; 7] = ["t", "at", "of", "st", "nd", "rd", "th"];
    let date = date.to_ascii_lowercase();
    let mut parts = Vec::with_capacity(3);
    for run in date.as_bytes().chunk_by(|a, b| {
        a.is_ascii_digit() == b.is_ascii_digit()
            && a.is_ascii_alphabetic() == b.is_ascii_alphabetic()
    }) {
        let run = std::str::from_utf8(run).ok()?;
        let named = |names: &str| {
            names
                .split(' ')
                .position(|name| run.len() > 2 && name.starts_with(run))
        };
        match (run.as_bytes()[0], run.len()) {
            (b'0'..=b'9', 4) => parts.push(Part::Year(run.parse().ok()?)),
            (b'0'..=b'9', 1 | 2) => parts.push(Part::Short(run.parse().ok()?)),
            (letter @ (b'q' | b'm' | b'w'), 1) => parts.push(Part::Letter(letter)),
            _ if run.bytes().all(|byte| b" -/.,:_".contains(&byte)) => {}
            _ if FILLERS.contains(&run) || named(WEEKDAYS).is_some() => {}
            _ => parts.push(Part::Month(named(MONTHS)? as i64 + 1)),
        }
    }
    Some(parts)
}

fn date_of(date: &str, format: TimeFormat) -> Result<i64, Fault> {
    use Part::{Letter, Month, Short, Year};
    let full = |year: i64| year + if year < 40 { 2000 } else { 1900 };
    let dotted = date.contains('.');
    let midnight = match parts(date).ok_or(Fault::NotATime)?[..] {
        [Year(year), Short(month) | Month(month), Short(day)]
        | [Short(day), Month(month), Year(year)]
        | [Month(month), Short(day), Year(year)] => midnight(year, month, day),
        [Short(day), Month(month), Short(year)] | [Month(month), Short(day), Short(year)] => {
            midnight(full(year), month, day)
        }
        [Year(year), Short(month) | Month(month)]
        | [Year(year), Letter(b'm'), Short(month)]
        | [Short(month) | Month(month), Year(year)] => midnight(year, month, 1),
        [Month(month), Short(year)] if date.contains('-') => midnight(full(year), month, 1),
        [Year(year), Letter(b'q'), Short(quarter)] | [Letter(b'q'), Short(quarter), Year(year)] => {
            midnight(year, quarter * 3 - 2, 1)
        }
        [Year(year), Letter(b'w'), Short(week)] => {
            let monday = ISOWeekDate::new(year as i16, week as i8, Weekday::Monday);
            monday.ok().map(|monday| start_of(monday.date()))
        }
        [Short(first), Short(second), Year(year)] => {
            return in_order(year, first, second, format, dotted);
        }
        // With dashes, 24-03-01 may as well start with the year.
        [Short(first), Short(second), Short(year)]
            if !date.contains('-') || format != TimeFormat::Date =>
        {
            return in_order(full(year), first, second, format, dotted);
        }
        _ => None,
    };
    midnight.ok_or(Fault::NotATime)
}

/// A date whose first two numbers are the day and the month, in either order.
fn in_order(
    year: i64,
    first: i64,
    second: i64,
    format: TimeFormat,
    dotted: bool,
) -> Result<i64, Fault> {
    match (
        midnight(year, second, first),
        midnight(year, first, second),
        format,
    ) {
        (None, None, _) => Err(Fault::NotATime),
        (day_first, _, TimeFormat::DayFirst) => day_first.ok_or(Fault::OtherOrder),
        (_, month_first, TimeFormat::MonthFirst) => month_first.ok_or(Fault::OtherOrder),
        // No country writes the month first with dots.
        (Some(one), Some(other), _) if one != other && !dotted => Err(Fault::Ambiguous),
        (Some(only), _, _) | (None, Some(only), _) => Ok(only),
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use proptest::prelude::*;

    use super::*;

    fn utc(cell: &str) -> String {
        let moment = Parser::new(TimeFormat::Date).parse(cell).expect(cell);
        Timestamp::from_microsecond(moment.micros)
            .unwrap()
            .to_string()
    }

    #[test]
    fn spellings_of_one_day() {
        for cell in [
            "2024-04-01",
            "2024/4/1",
            "20240401",
            "202404",
            "2024-04",
            "04/2024",
            "2024M04",
            "2024-Q2",
            "2024Q2",
            "Q2 2024",
            "2024-W14",
            "Apr 2024",
            "Apr-24",
            "1 April 2024",
            "April 1st, 2024",
            "01-Apr-24",
            "01.04.2024",
            "2024-03-31 24:00",
        ] {
            assert_eq!(utc(cell), "2024-04-01T00:00:00Z", "{cell}");
        }
    }

    #[test]
    fn spellings_of_one_moment() {
        for cell in [
            "2024-03-31T14:05:00Z",
            "2024-03-31 14:05",
            "2024-03-31 16:05:00.000+02:00",
            "2024-03-31 14:05:00 UTC",
            "31/Mar/2024:10:05:00 -0400",
            "3/31/2024 2:05 PM",
            "Sun, 31 Mar 2024 14:05:00 GMT",
            "20240331T140500Z",
            "31/03/24 14:05:00",
        ] {
            assert_eq!(utc(cell), "2024-03-31T14:05:00Z", "{cell}");
        }
    }

    #[test]
    fn doubtful_cells_are_refused() {
        let fault = |cell, format| parse(cell, format).unwrap_err();
        assert_eq!(fault("01/02/2024", TimeFormat::Date), Fault::Ambiguous);
        assert_eq!(fault("01/13/2024", TimeFormat::DayFirst), Fault::OtherOrder);
        for cell in [
            "2023-02-29",
            "24-03-01",
            "1-5",
            "May",
            "2024-03-31 10:00 CST",
            "25:00",
            "é",
        ] {
            assert_eq!(fault(cell, TimeFormat::Date), Fault::NotATime, "{cell}");
        }
    }

    proptest! {
        #[test]
        fn both_paths_agree_with_jiff(micros in -(1i64 << 55)..1 << 56, quarters in -48..56) {
            let offset = jiff::tz::Offset::from_seconds(quarters * 900).unwrap();
            let cell = Timestamp::from_microsecond(micros).unwrap().display_with_offset(offset).to_string();
            let expected = Moment { micros, offset: Some(quarters * 900) };
            prop_assert_eq!(Parser::new(TimeFormat::Date).iso(&cell), Some(expected));
            prop_assert_eq!(parse(&cell, TimeFormat::Date), Ok(expected));
        }
    }
}
