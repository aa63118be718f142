//! The text of a cell, the same in every text format.

use core::fmt::NumBuffer;
use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, Float64Array, Int64Array};
use arrow_schema::{DataType, TimeUnit};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::{Labels, Result, time_zone};

/// Prints the cells of one column.
pub struct Printer(pub(super) Column);

pub(super) enum Column {
    Numbers(Float64Array),
    Integers(Int64Array),
    Flags(BooleanArray),
    /// Counts of a unit, the nanoseconds in that unit, and the zone.
    Times(Int64Array, i128, Option<TimeZone>),
    Text(Labels),
}

impl Printer {
    /// The printer of `array`.
    pub fn new(array: &ArrayRef) -> Result<Self> {
        let integers = || -> Result<Int64Array> {
            Ok(arrow_cast::cast(array, &DataType::Int64)?
                .as_primitive::<Int64Type>()
                .clone())
        };
        Ok(Self(match array.data_type() {
            DataType::Boolean => Column::Flags(array.as_boolean().clone()),
            DataType::Timestamp(unit, zone) => {
                let nanos = match unit {
                    TimeUnit::Second => 1_000_000_000,
                    TimeUnit::Millisecond => 1_000_000,
                    TimeUnit::Microsecond => 1_000,
                    TimeUnit::Nanosecond => 1,
                };
                Column::Times(
                    integers()?,
                    nanos,
                    zone.as_deref().map(time_zone).transpose()?,
                )
            }
            float if float.is_floating() => {
                let numbers = arrow_cast::cast(array, &DataType::Float64)?;
                Column::Numbers(numbers.as_primitive::<Float64Type>().clone())
            }
            whole if whole.is_integer() && *whole != DataType::UInt64 => {
                Column::Integers(integers()?)
            }
            _ => Column::Text(Labels::from_arrow(array)?),
        }))
    }

    /// The text of one cell, with nothing escaped; empty for a missing value.
    pub fn text(&self, row: usize) -> String {
        let mut text = Vec::new();
        self.print(row, &mut text);
        String::from_utf8_lossy_owned(text)
    }

    /// Appends the text of one cell. Floats are as short as they can be and still read back exactly.
    #[inline]
    pub(super) fn print(&self, row: usize, out: &mut Vec<u8>) {
        match &self.0 {
            Column::Numbers(array) if array.is_valid(row) && !array.value(row).is_nan() => {
                out.extend_from_slice(zmij::Buffer::new().format(array.value(row)).as_bytes());
            }
            Column::Integers(array) if array.is_valid(row) => {
                let digits = &mut NumBuffer::new();
                out.extend_from_slice(array.value(row).format_into(digits).as_bytes());
            }
            Column::Flags(array) if array.is_valid(row) => {
                out.extend_from_slice(if array.value(row) { b"true" } else { b"false" });
            }
            Column::Times(array, nanos, zone) if array.is_valid(row) => {
                if let Ok(time) = Timestamp::from_nanosecond(i128::from(array.value(row)) * nanos) {
                    // Writing to a vector cannot fail.
                    let _ = match zone.as_ref().map(|zone| zone.to_offset(time)) {
                        None => write!(out, "{}", jiff::tz::Offset::UTC.to_datetime(time)),
                        Some(jiff::tz::Offset::UTC) => write!(out, "{time}"),
                        Some(offset) => write!(out, "{}", time.display_with_offset(offset)),
                    };
                }
            }
            Column::Text(labels) => out.extend_from_slice(labels.get(row).as_bytes()),
            _ => {}
        }
    }
}
