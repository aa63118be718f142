//! Columns of text, borrowed from the block or the Arrow array that they came in.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, LargeStringArray, StringArray, StringViewArray};
use arrow_schema::DataType;

use crate::Result;

/// The code of an empty cell in [`Labels::Coded`].
pub const NO_LABEL: u32 = u32::MAX;

/// The start and end of a cell in a block of text.
pub(crate) type Span = [u32; 2];

/// A column of strings, in which an empty cell and a null are both `""`.
#[derive(Debug, Clone)]
pub struct Text(Store);

#[derive(Debug, Clone)]
enum Store {
    Spans(Arc<String>, Arc<Vec<Span>>),
    Small(StringArray),
    Large(LargeStringArray),
    Views(StringViewArray),
}

impl Text {
    pub(crate) fn from_spans(text: Arc<String>, spans: Vec<Span>) -> Self {
        Self(Store::Spans(text, Arc::new(spans)))
    }

    pub(crate) fn from_arrow(array: &dyn Array) -> Result<Self> {
        Ok(Self(match array.data_type() {
            DataType::Utf8 => Store::Small(array.as_string().clone()),
            DataType::LargeUtf8 => Store::Large(array.as_string().clone()),
            DataType::Utf8View => Store::Views(array.as_string_view().clone()),
            // Frames turn whole numbers into floats once one is missing: 3.0 must stay "3".
            float if float.is_floating() => {
                let numbers = arrow_cast::cast(array, &DataType::Float64)?;
                let numbers = numbers.as_primitive::<Float64Type>().iter();
                let label =
                    |x: Option<f64>| x.filter(|x| !x.is_nan()).map(|x| (x + 0.0).to_string());
                Store::Small(numbers.map(label).collect())
            }
            _ => {
                let strings = arrow_cast::cast(array, &DataType::LargeUtf8)?;
                Store::Large(strings.as_string().clone())
            }
        }))
    }

    /// Number of cells.
    pub fn len(&self) -> usize {
        match &self.0 {
            Store::Spans(_, spans) => spans.len(),
            Store::Small(array) => array.len(),
            Store::Large(array) => array.len(),
            Store::Views(array) => array.len(),
        }
    }

    /// Whether there are no cells.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One cell.
    #[inline(always)]
    pub fn get(&self, row: usize) -> &str {
        match &self.0 {
            Store::Spans(text, spans) => &text[spans[row][0] as usize..spans[row][1] as usize],
            Store::Small(array) if array.is_valid(row) => array.value(row),
            Store::Large(array) if array.is_valid(row) => array.value(row),
            Store::Views(array) if array.is_valid(row) => array.value(row),
            _ => "",
        }
    }

    /// Every cell in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len()).map(|row| self.get(row))
    }
}

impl<S: AsRef<str>> FromIterator<S> for Text {
    fn from_iter<I: IntoIterator<Item = S>>(cells: I) -> Self {
        Self(Store::Large(cells.into_iter().map(Some).collect()))
    }
}

/// A column read as labels, exactly as typed.
#[derive(Debug, Clone)]
pub enum Labels {
    /// A string for each row.
    Plain(Text),
    /// A dictionary column, whose few strings can be looked up once instead of once per row.
    Coded {
        /// Each row's position in the dictionary, or [`NO_LABEL`].
        codes: Vec<u32>,
        /// The strings, which may include unused, empty and repeated ones.
        dictionary: Text,
    },
}

impl Labels {
    pub(crate) fn from_arrow(array: &ArrayRef) -> Result<Self> {
        let coded = array.as_any_dictionary_opt();
        let Some(coded) = coded.filter(|coded| !coded.values().is_empty()) else {
            return Ok(Self::Plain(Text::from_arrow(array)?));
        };
        let keys = coded.normalized_keys().into_iter();
        let mut codes: Vec<u32> = keys.map(|key| key as u32).collect();
        for (code, valid) in codes
            .iter_mut()
            .zip(coded.keys().nulls().into_iter().flatten())
        {
            *code = if valid { *code } else { NO_LABEL };
        }
        let dictionary = Text::from_arrow(coded.values())?;
        Ok(Self::Coded { codes, dictionary })
    }

    /// One row's label; `""` if it has none.
    #[inline(always)]
    pub fn get(&self, row: usize) -> &str {
        match self {
            Self::Plain(text) => text.get(row),
            Self::Coded { codes, .. } if codes[row] == NO_LABEL => "",
            Self::Coded { codes, dictionary } => dictionary.get(codes[row] as usize),
        }
    }
}
