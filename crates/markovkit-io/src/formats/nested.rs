//! Dotted names for the fields inside Arrow structs, maps and key/value lists.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, LargeStringArray, RecordBatch, StructArray, UInt64Array};
use arrow_schema::{DataType, Field, Fields};

use crate::batch::Cells;
use crate::names::quoted;
use crate::{Batch, Error, Labels, Place, Result};

/// The dotted names of the fields that are known from the schema alone.
pub(super) fn leaf_names(fields: &Fields) -> Vec<String> {
    let of_field = |field: &Arc<Field>| match field.data_type() {
        DataType::Struct(inner) => {
            let dotted = |name| format!("{}.{name}", field.name());
            leaf_names(inner).into_iter().map(dotted).collect()
        }
        _ => vec![field.name().clone()],
    };
    fields.iter().flat_map(of_field).collect()
}

/// The position of the field that is or holds `name`, and the rest of the name.
pub(super) fn root<'a>(fields: &Fields, name: &'a str) -> Option<(usize, &'a str)> {
    let exact = fields.iter().position(|field| field.name() == name);
    exact.map(|index| (index, "")).or_else(|| {
        fields.iter().enumerate().find_map(|(index, field)| {
            let rest = name.strip_prefix(field.name())?.strip_prefix('.')?;
            field.data_type().is_nested().then_some((index, rest))
        })
    })
}

/// The named columns of `records`.
pub(super) fn project(records: &RecordBatch, names: Arc<[String]>, place: Place) -> Result<Batch> {
    let column = |name: &String| {
        let missing = || Error::Data(format!("there is no field {}", quoted(name)));
        let (index, rest) = root(records.schema_ref().fields(), name).ok_or_else(missing)?;
        Ok(Cells::Arrow(
            reach(records.column(index), rest)?.ok_or_else(missing)?,
        ))
    };
    let columns = names.iter().map(column).collect::<Result<_>>()?;
    Ok(Batch {
        names,
        columns,
        rows: records.num_rows(),
        empty_rows: 0,
        totals: false,
        place,
    })
}

fn reach(array: &ArrayRef, name: &str) -> Result<Option<ArrayRef>> {
    match array.data_type() {
        DataType::Struct(_) if name.is_empty() => first_present(array.as_struct()).map(Some),
        _ if name.is_empty() => Ok(Some(array.clone())),
        DataType::Struct(fields) => match root(fields, name) {
            Some((index, rest)) => reach(&array.as_struct().flatten().1[index], rest),
            None => Ok(None),
        },
        DataType::Map(..) => look_up(array.as_map().entries(), array.as_map().offsets(), name),
        DataType::List(_) => match array.as_list::<i32>().values().as_struct_opt() {
            Some(entries) => look_up(entries, array.as_list::<i32>().offsets(), name),
            None => Ok(None),
        },
        DataType::LargeList(item) => reach(
            &arrow_cast::cast(array, &DataType::List(item.clone()))?,
            name,
        ),
        _ => Ok(None),
    }
}

/// Each row's value for the key `name`, among the entries that `offsets` give it.
fn look_up(entries: &StructArray, offsets: &[i32], name: &str) -> Result<Option<ArrayRef>> {
    let [keys, values] = entries.columns() else {
        return Ok(None);
    };
    let field = values.as_struct_opt().and_then(|values| {
        name.rsplit_once('.')
            .filter(|(_, field)| values.column_by_name(field).is_some())
    });
    let (key, field) = field.unwrap_or((name, ""));
    let keys = Labels::from_arrow(keys)?;
    let find =
        |row: &[i32]| (row[0] as u64..row[1] as u64).find(|&entry| keys.get(entry as usize) == key);
    let found: UInt64Array = offsets.windows(2).map(find).collect();
    reach(&arrow_select::take::take(values, &found, None)?, field)
}

/// GA4 stores a value in whichever of `string_value`, `int_value` and so on fits it.
fn first_present(variant: &StructArray) -> Result<ArrayRef> {
    let fields: Vec<Labels> = variant
        .flatten()
        .1
        .iter()
        .map(Labels::from_arrow)
        .collect::<Result<_>>()?;
    let present = |row| {
        fields
            .iter()
            .map(|field| field.get(row))
            .find(|cell| !cell.is_empty())
    };
    Ok(Arc::new(
        (0..variant.len())
            .map(present)
            .collect::<LargeStringArray>(),
    ))
}
