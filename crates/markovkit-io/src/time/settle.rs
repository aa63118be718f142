//! Works out how a time column is to be read.

use arrow_schema::DataType;

use super::calendar::{self, Fault};
use super::{DAY, NO_TIME, TimeFormat, TimeStyle, Times};
use crate::{Batch, Content, Result, Source, names};

/// Numbers in this range, about 1979 to 2103, are taken for Unix seconds.
pub const UNIX_SECONDS: std::ops::Range<f64> = 3e8..4.2e9;
/// Numbers in this range, about 1927 to 2119, are days if their column is named as a date.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 1e4..8e4;

impl Source {
    /// How to read `column` as times: by the format in the hints, else by what the column holds.
    ///
    /// If no date in the whole column tells day from month, the order is that of `earlier`, the
    /// format of an earlier file of the same kind.
    pub fn time_style(&self, column: &str, earlier: Option<TimeFormat>) -> Result<TimeStyle> {
        let sample = self.first_filled(column)?;
        let stored = sample.arrow(0).map(|array| array.data_type());
        let format = match (self.hints().time_format, sample.content(0)) {
            _ if stored.is_some_and(DataType::is_temporal) => TimeFormat::Date,
            (Some(format), _) => format,
            (None, Content::Numbers | Content::Empty) => of_numbers(&sample, column)?,
            (None, Content::Times | Content::Text) => match self.day_order(column, &sample)? {
                Some(order) => order,
                None => earlier
                    .filter(|format| {
                        matches!(format, TimeFormat::DayFirst | TimeFormat::MonthFirst)
                    })
                    .unwrap_or(TimeFormat::Date),
            },
        };
        let zone = match stored {
            Some(DataType::Timestamp(_, zone)) => zone.as_deref().map(String::from),
            _ => written_zone(&sample, format)?,
        };
        let whole = match (sample.times(0, format)?, format.scale()) {
            (Times::Plain(numbers), _) => numbers.iter().all(|x| x.is_nan() || x.fract() == 0.0),
            (_, Some((_, 0))) => true,
            _ if matches!(stored, Some(DataType::Timestamp(..))) => false,
            (Times::Clock { micros, .. }, _) => {
                micros.iter().all(|&t| t == NO_TIME || t % DAY == 0)
            }
        };
        Ok(TimeStyle {
            format,
            zone,
            whole,
        })
    }

    /// The sample of `column`, or if that is empty the first batch that is not.
    fn first_filled(&self, column: &str) -> Result<Batch> {
        let sample = self.sample(&[column])?;
        if sample.content(0) == Content::Empty {
            for chunk in self.chunks(&[column]) {
                let batch = chunk?.decode()?;
                if batch.content(0) != Content::Empty {
                    return Ok(batch);
                }
            }
        }
        Ok(sample)
    }

    /// The order that the first telling date shows. Reads on past the sample only while in doubt.
    fn day_order(&self, column: &str, sample: &Batch) -> Result<Option<TimeFormat>> {
        let mut rest = self.chunks(&[column]);
        let (mut batch, mut in_doubt) = (sample.clone(), false);
        loop {
            let cells = batch.labels(0)?;
            let mut parser = calendar::Parser::new(TimeFormat::Date);
            for cell in (0..batch.len()).map(|row| cells.get(row)) {
                if cell.as_bytes().get(4) == Some(&b'-') && parser.parse(cell).is_ok() {
                    continue;
                }
                let read = |format| calendar::parse(cell, format);
                match (read(TimeFormat::DayFirst), read(TimeFormat::MonthFirst)) {
                    _ if read(TimeFormat::Date) == Err(Fault::NotATime) => {}
                    (Ok(_), Err(Fault::OtherOrder)) => return Ok(Some(TimeFormat::DayFirst)),
                    (Err(Fault::OtherOrder), Ok(_)) => return Ok(Some(TimeFormat::MonthFirst)),
                    // 01/01/2024 reads alike both ways, but the dates below it may not.
                    (Ok(_), Ok(_)) => {
                        in_doubt |= !cell.contains(char::is_alphabetic) || cell.contains('/')
                    }
                    _ => {}
                }
            }
            match in_doubt.then(|| rest.next()).flatten() {
                Some(chunk) => batch = chunk?.decode()?,
                None => return Ok(None),
            }
        }
    }
}

fn of_numbers(sample: &Batch, column: &str) -> Result<TimeFormat> {
    let numbers = sample.numbers(0)?;
    let mut present: Vec<f64> = numbers.iter().copied().filter(|x| !x.is_nan()).collect();
    present.sort_by(f64::total_cmp);
    // The median, because logs hold the odd zero where a clock was not set.
    let Some(&median) = present.get(present.len() / 2) else {
        return Ok(TimeFormat::Number);
    };
    let is_compact_date = |number: &f64| {
        let digits = number.to_string();
        (digits.starts_with("19") || digits.starts_with("20"))
            && !digits.contains('.')
            && calendar::parse(&digits, TimeFormat::Date).is_ok()
    };
    let name = names::loose(column);
    // Under a name like "time" they may be seconds of the day, unless they are whole seconds
    // written as endless fractions of a day.
    let is_multiple = |x: f64, parts: f64| ((x * parts).round() - x * parts).abs() < 0.01;
    let day_fractions = present.iter().all(|&x| is_multiple(x, 86_400.0))
        && !present.iter().all(|&x| is_multiple(x, 1e4));
    let named_as_date = name.contains("date")
        || name.contains("month")
        || (day_fractions && (name.contains("time") || name == "ts"));
    Ok(if present.iter().all(is_compact_date) {
        TimeFormat::Date
    } else if named_as_date && SPREADSHEET_DAYS.contains(&median) {
        TimeFormat::Spreadsheet
    } else {
        TimeFormat::of_count(median)
    })
}

impl TimeFormat {
    /// The unit in which `count` is a Unix time of recent decades, or else [`Self::Number`].
    pub fn of_count(count: f64) -> Self {
        let unix = [
            (1.0, Self::UnixSeconds),
            (1e3, Self::UnixMilliseconds),
            (1e6, Self::UnixMicroseconds),
            (1e9, Self::UnixNanoseconds),
        ];
        let fitting = unix
            .iter()
            .find(|(unit, _)| UNIX_SECONDS.contains(&(count / unit)));
        fitting.map_or(Self::Number, |&(_, format)| format)
    }
}

/// The offset of the first time that is written with one.
fn written_zone(sample: &Batch, format: TimeFormat) -> Result<Option<String>> {
    if sample.content(0) != Content::Times {
        return Ok(None);
    }
    let cells = sample.labels(0)?;
    let first = (0..sample.len()).find_map(|row| calendar::parse(cells.get(row), format).ok());
    Ok(first.and_then(|moment| moment.offset).map(|seconds| {
        let (sign, minutes) = (if seconds < 0 { '-' } else { '+' }, seconds.abs() / 60);
        match minutes {
            0 => "UTC".into(),
            _ => format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60),
        }
    }))
}
