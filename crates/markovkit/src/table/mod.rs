//! The tables that verbs return.

mod build;
mod display;
mod write;

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Float64Array, Int32Array, RecordBatch, RecordBatchOptions};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use markovkit_io::names::{quoted, suggest};

pub(crate) use self::build::{Block, NO_ROW};
pub(crate) use self::display::{PAGE_WIDTH, number, plural};
pub use self::display::{Printed, grouped, printable};
pub use self::write::{check_output, write_text};
use crate::{Error, Result};

/// Named columns of one length. Cloning is cheap.
#[derive(Debug, Clone, Default)]
pub struct Table {
    columns: Vec<(String, Column)>,
    views: Vec<(&'static str, View)>,
    rows: usize,
    notes: Vec<String>,
    warnings: Vec<String>,
}

/// One column, stored as its kernel wrote it.
#[derive(Debug, Clone)]
pub enum Column {
    /// Every `stride`-th value from `offset` on, with NaN for "no value".
    Numbers {
        /// A row-major block, which other columns may share.
        values: ScalarBuffer<f64>,
        /// The column's position in a row of the block.
        offset: usize,
        /// The length of a row of the block.
        stride: usize,
    },
    /// Positions in a short list of values.
    Coded {
        /// Each row's position in `values`; negative for "no value".
        codes: ScalarBuffer<i32>,
        /// The distinct values.
        values: ArrayRef,
    },
    /// Anything else.
    Arrow(ArrayRef),
}

/// Several columns seen as one array, with a leading axis of rows.
#[derive(Debug, Clone)]
pub enum View {
    /// Row-major numbers, and the shape of each row's share of them.
    Numbers(ScalarBuffer<f64>, Vec<usize>),
    /// A whole number for each row.
    Integers(ScalarBuffer<i32>),
}

impl Table {
    /// Number of rows.
    pub fn len(&self) -> usize {
        self.rows
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// The names of the columns, in order.
    pub fn names(&self) -> Vec<&str> {
        self.columns.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// The column called `name`.
    pub fn column(&self, name: &str) -> Result<&Column> {
        let found = self.columns.iter().find(|(known, _)| known == name);
        found.map(|(_, column)| column).ok_or_else(|| {
            Error::usage(format!(
                "the table has no column {}; {}",
                quoted(name),
                suggest(name, &self.names())
            ))
        })
    }

    /// A copy of a column of numbers, with NaN where there is none. Flags are 0 or 1, dates count
    /// days since 1970, and other times microseconds.
    pub fn to_numbers(&self, name: &str) -> Result<Vec<f64>> {
        use arrow_array::{cast::AsArray, types::Float64Type};
        let mut array = self.column(name)?.to_arrow(0..self.rows)?;
        if array.data_type().is_temporal() {
            array = arrow_cast::cast(&array, &DataType::Int64)?;
        }
        let numbers = arrow_cast::cast(&array, &DataType::Float64)?;
        Ok(numbers
            .as_primitive::<Float64Type>()
            .iter()
            .map(|x| x.unwrap_or(f64::NAN))
            .collect())
    }

    /// The columns called `names`, in their order.
    pub fn select(&self, names: &[impl AsRef<str>]) -> Result<Self> {
        let column = |name: &str| Ok((name.to_owned(), self.column(name)?.clone()));
        let columns = names
            .iter()
            .map(|name| column(name.as_ref()))
            .collect::<Result<_>>()?;
        Ok(Self {
            columns,
            rows: self.rows,
            ..Self::default()
        })
    }

    /// A copy of any column as the text that a CSV file would hold.
    pub fn to_strings(&self, name: &str) -> Result<Vec<String>> {
        let printer =
            markovkit_io::write::Printer::new(&self.column(name)?.to_arrow(0..self.rows)?)?;
        Ok((0..self.rows).map(|row| printer.text(row)).collect())
    }

    /// A column as each row's position in a list of texts, which is negative for "no value".
    pub fn to_codes(&self, name: &str) -> Result<(ScalarBuffer<i32>, Vec<String>)> {
        if let Column::Coded { codes, values } = self.column(name)? {
            let values = Self::new().arrow(name, values.clone());
            return Ok((codes.clone(), values.to_strings(name)?));
        }
        let mut texts = crate::labels::Interner::default();
        let code = |text: &String| {
            if text.is_empty() {
                -1
            } else {
                texts.intern(text) as i32
            }
        };
        let codes = self.to_strings(name)?.iter().map(code).collect();
        Ok((codes, texts.labels().map(String::from).collect()))
    }

    /// The array view called `name`, such as `probabilities`, if this table has it.
    pub fn view(&self, name: &str) -> Option<&View> {
        self.views
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, view)| view)
    }

    /// What was assumed in making the table.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// What its user must know before relying on it.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The Arrow schema of [`Self::batches`].
    pub fn schema(&self) -> SchemaRef {
        let field = |(name, column): &(String, Column)| Field::new(name, column.data_type(), true);
        Arc::new(Schema::new(
            self.columns.iter().map(field).collect::<Vec<_>>(),
        ))
    }

    /// The table as Arrow batches, each made when it is asked for.
    pub fn batches(&self) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<> {
        let table = self.clone();
        self.batch_rows().map(move |rows| table.batch(rows))
    }

    fn batch_rows(&self) -> impl Iterator<Item = Range<usize>> + Send + use<> {
        let (rows, size) = (self.rows, ((1 << 18) / self.columns.len().max(1)).max(16));
        (0..rows)
            .step_by(size)
            .map(move |start| start..rows.min(start + size))
    }

    fn batch(&self, rows: Range<usize>) -> Result<RecordBatch> {
        let arrays = self
            .columns
            .iter()
            .map(|(_, column)| column.to_arrow(rows.clone()));
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(RecordBatch::try_new_with_options(
            self.schema(),
            arrays.collect::<Result<_>>()?,
            &options,
        )?)
    }
}

impl Column {
    fn len(&self) -> usize {
        match self {
            Self::Numbers { values, stride, .. } => values.len() / stride,
            Self::Coded { codes, .. } => codes.len(),
            Self::Arrow(array) => array.len(),
        }
    }

    fn data_type(&self) -> DataType {
        match self {
            Self::Numbers { .. } => DataType::Float64,
            Self::Coded { values: array, .. } | Self::Arrow(array) => array.data_type().clone(),
        }
    }

    /// Some rows as a plain Arrow array, with nulls for "no value".
    pub fn to_arrow(&self, rows: Range<usize>) -> Result<ArrayRef> {
        fn nulls<T>(cells: &[T], is_present: impl Fn(&T) -> bool) -> Option<NullBuffer> {
            let present = arrow_buffer::BooleanBuffer::collect_bool(cells.len(), |row| {
                is_present(&cells[row])
            });
            Some(NullBuffer::new(present)).filter(|nulls| nulls.null_count() > 0)
        }
        Ok(match self {
            Self::Numbers {
                values,
                offset,
                stride,
            } => {
                let numbers = match stride {
                    1 => values.slice(rows.start, rows.len()),
                    _ => rows.map(|row| values[row * stride + offset]).collect(),
                };
                let nulls = nulls(&numbers, |x| !x.is_nan());
                Arc::new(Float64Array::new(numbers, nulls))
            }
            Self::Coded { codes, values } => {
                let codes = codes.slice(rows.start, rows.len());
                let nulls = nulls(&codes, |&code| code >= 0);
                arrow_select::take::take(values, &Int32Array::new(codes, nulls), None)?
            }
            Self::Arrow(array) => array.slice(rows.start, rows.len()),
        })
    }
}
