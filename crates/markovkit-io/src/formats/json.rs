//! JSON Lines, and a JSON list of objects.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Chunk, Chunks, Extent, Reader, lines};
use crate::batch::Cells;
use crate::blocks::Block;
use crate::number::Marks;
use crate::{Batch, Error, Hints, Input, Place, Result, Text};

/// Fields nested deeper than this are not listed as columns.
const DEEPEST: usize = 8;

pub(super) fn recognises(head: &[u8]) -> bool {
    // JSON below a fence or a comment is better refused as JSON than read as CSV.
    let is_remark = |line: &&[u8]| {
        [&b"```"[..], b"//", b"#"]
            .iter()
            .any(|mark| line.starts_with(mark))
    };
    let lines = head.split(|&byte| byte == b'\n').skip_while(is_remark);
    let mut marks = lines.flatten().filter(|byte| !byte.is_ascii_whitespace());
    matches!(
        (marks.next(), marks.next()),
        (Some(b'{'), Some(b'"' | b'}')) | (Some(b'['), Some(b'{'))
    )
}

struct Json {
    input: Input,
    hints: Hints,
    /// The objects of a file that is one list, which cannot be cut into blocks unread.
    list: Option<Batch>,
    columns: Vec<String>,
}

pub(super) fn open(input: &Input, hints: &Hints) -> Result<Arc<dyn Reader>> {
    let head = input.take(input.text(hints.encoding.as_deref())?, 4096)?;
    let is_list = head.trim_ascii_start().starts_with(b"[");
    let list = is_list.then(|| read_list(input, hints)).transpose()?;
    let mut json = Json {
        input: input.clone(),
        hints: hints.clone(),
        list,
        columns: Vec::new(),
    };
    if let Some(first) = json.objects()?.next() {
        json.columns = columns(&first?.decode()?)?;
    }
    Ok(Arc::new(json))
}

/// The fields that the first of `objects` have.
pub(super) fn columns(objects: &Batch) -> Result<Vec<String>> {
    let (texts, mut seen, mut columns) = (objects.labels(0)?, BTreeSet::new(), Vec::new());
    for row in 0..objects.len().min(Extent::Sample.rows()) {
        list_fields(object(objects, texts.get(row), row)?, "", 0, &mut |name| {
            if seen.insert(name.clone()) {
                columns.push(name);
            }
        });
    }
    Ok(columns)
}

fn read_list(input: &Input, hints: &Hints) -> Result<Batch> {
    let bytes = input.take(input.text(hints.encoding.as_deref())?, u64::MAX)?;
    let bytes = with_standard_numbers(&bytes);
    let objects: Vec<&RawValue> = serde_json::from_slice(&bytes).map_err(|error| {
        Error::in_file(input.name(), format!("this is not valid JSON: {error}"))
    })?;
    Ok(Batch {
        names: Arc::new([String::new()]),
        columns: vec![Cells::Text(
            objects.iter().map(|raw| raw.get()).collect(),
            Marks::usual(None),
        )],
        rows: objects.len(),
        empty_rows: 0,
        totals: false,
        place: Place::rows(input.name(), 1),
    })
}

/// Python writes NaN and Infinity, which JSON lacks. They become null and "inf".
fn with_standard_numbers(text: &[u8]) -> Cow<'_, [u8]> {
    const WORDS: [(&[u8], &[u8]); 3] = [
        (b"NaN", b"null"),
        (b"Infinity", b"\"inf\""),
        (b"-Infinity", b"\"-inf\""),
    ];
    if WORDS[..2]
        .iter()
        .all(|(word, _)| memchr::memmem::find(text, word).is_none())
    {
        return text.into();
    }
    let (mut standard, mut rest, mut in_string) = (Vec::with_capacity(text.len()), text, false);
    while let Some(&byte) = rest.first() {
        let word = WORDS
            .iter()
            .find(|(word, _)| !in_string && rest.starts_with(word));
        let taken = word.map_or(
            rest.len().min(1 + usize::from(byte == b'\\')),
            |(word, _)| word.len(),
        );
        standard.extend(word.map_or(&rest[..taken], |(_, spelt)| spelt));
        in_string = (in_string != (byte == b'"')) && byte != b'\n';
        rest = &rest[taken..];
    }
    standard.into()
}

/// A batch with the text of one object in each row.
pub(super) fn objects(mut block: Block) -> Result<Batch> {
    if let Cow::Owned(bytes) = with_standard_numbers(&block.bytes) {
        block.bytes = bytes;
    }
    lines::split(block)
}

impl Json {
    /// Batches with the text of one object in each row.
    fn objects(&self) -> Result<Chunks<'static>> {
        match self.list.clone() {
            Some(list) => Ok(Box::new(std::iter::once(Ok(Chunk::new(|| Ok(list)))))),
            None => lines::chunks(&self.input, &self.hints, objects),
        }
    }
}

impl Reader for Json {
    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn may_hold(&self, column: &str) -> bool {
        let root = |name: &str| name.split_once('.').map(|(root, _)| root.to_owned());
        root(column).is_some() && self.columns.iter().any(|known| root(known) == root(column))
    }

    fn chunks(&self, names: Arc<[String]>, _: Extent) -> Result<Chunks<'static>> {
        Ok(Box::new(self.objects()?.map(move |chunk| {
            let names = names.clone();
            chunk.map(|chunk| Chunk::new(move || project(chunk.decode()?, names)))
        })))
    }
}

pub(super) fn project(objects: Batch, names: Arc<[String]>) -> Result<Batch> {
    let texts = objects.labels(0)?;
    let mut columns = vec![Vec::with_capacity(objects.len()); names.len()];
    for row in 0..objects.len() {
        let fields = object(&objects, texts.get(row), row)?;
        for (cells, name) in columns.iter_mut().zip(names.iter()) {
            cells.push(reach(&fields, name, 0).unwrap_or_default());
        }
    }
    let cells = |cells: &Vec<Cow<'_, str>>| Cells::Text(Text::from_iter(cells), Marks::usual(None));
    let columns = columns.iter().map(cells).collect();
    Ok(Batch {
        names,
        columns,
        ..objects
    })
}

fn object<'a>(objects: &Batch, text: &'a str, row: usize) -> Result<Fields<'a>> {
    serde_json::from_str(text).map_err(|error| {
        let cause = error
            .to_string()
            .replace(" at line 1 column", " at character");
        let place = objects.place().describe(row);
        Error::Data(format!(
            "{place}: {cause}; each line must hold one whole JSON object"
        ))
    })
}

#[derive(Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

/// The members of an object, whose values are left unparsed.
struct Fields<'a>(Vec<(Cow<'a, str>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields(Vec::with_capacity(8)))
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Borrowed(key), value)) = map.next_entry()? {
            self.0.push((key, value));
        }
        Ok(self)
    }
}

/// The members of an object, or the entries of a list of keys and values as GA4 exports them.
fn members(value: &RawValue) -> Option<Fields<'_>> {
    #[derive(Deserialize)]
    struct Entry<'a> {
        #[serde(borrow)]
        key: Cow<'a, str>,
        value: &'a RawValue,
    }
    match value.get().as_bytes().first()? {
        b'{' => serde_json::from_str(value.get()).ok(),
        b'[' => {
            let entries: Vec<Entry<'_>> = serde_json::from_str(value.get()).ok()?;
            Some(Fields(
                entries
                    .into_iter()
                    .map(|entry| (entry.key, entry.value))
                    .collect(),
            ))
        }
        _ => None,
    }
}

/// GA4 stores a value in whichever of `string_value`, `int_value` and so on fits it.
fn is_variant(fields: &Fields<'_>) -> bool {
    fields
        .0
        .iter()
        .any(|(key, _)| ["string_value", "int_value", "double_value"].contains(&&**key))
}

fn list_fields(fields: Fields<'_>, prefix: &str, depth: usize, found: &mut dyn FnMut(String)) {
    for (key, value) in fields.0 {
        match members(value).filter(|inner| depth < DEEPEST && !is_variant(inner)) {
            Some(inner) => list_fields(inner, &format!("{prefix}{key}."), depth + 1, found),
            None => found(format!("{prefix}{key}")),
        }
    }
}

/// The text of the field with a dotted name.
fn reach<'a>(fields: &Fields<'a>, name: &str, depth: usize) -> Option<Cow<'a, str>> {
    fields
        .0
        .iter()
        .find_map(|(key, value)| match name.strip_prefix(&**key)? {
            "" => match members(value).filter(is_variant) {
                Some(variant) => variant.0.iter().find_map(|(_, value)| scalar(value)),
                None => scalar(value),
            },
            rest if depth < DEEPEST => reach(&members(value)?, rest.strip_prefix('.')?, depth + 1),
            _ => None,
        })
}

fn scalar(value: &RawValue) -> Option<Cow<'_, str>> {
    match value.get() {
        "null" => None,
        text if text.starts_with('"') => match serde_json::from_str(text) {
            Ok(Borrowed(unquoted)) => Some(unquoted),
            // Half of a surrogate pair has no UTF-8, so the label stays as it was typed.
            Err(_) => Some(text[1..text.len() - 1].into()),
        },
        text => Some(text.into()),
    }
}
