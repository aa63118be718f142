//! Text as bare lines, for layouts that are no table.

use std::sync::Arc;

use super::{Chunk, Chunks};
use crate::batch::Cells;
use crate::blocks::{Block, Blocks, after_last_line};
use crate::number::Marks;
use crate::{Batch, Hints, Input, Place, Result, Text};

pub(crate) fn chunks(
    input: &Input,
    hints: &Hints,
    split: fn(Block) -> Result<Batch>,
) -> Result<Chunks<'static>> {
    let blocks = Blocks::new(
        input.text(hints.encoding.as_deref())?,
        input.name(),
        after_last_line,
    );
    Ok(Box::new(blocks.map(move |block| {
        block.map(|block| Chunk::new(move || split(block)))
    })))
}

pub(crate) fn split(mut block: Block) -> Result<Batch> {
    let text = block.take_text()?;
    let mut place = Place::lines(&block.file);
    let (mut spans, mut empty_rows, mut start) = (Vec::new(), 0, 0);
    let unfinished = text
        .bytes()
        .last()
        .is_some_and(|last| last != block.newline);
    let ends = memchr::memchr_iter(block.newline, text.as_bytes());
    for (end, line) in ends
        .chain(unfinished.then_some(text.len()))
        .zip(block.first_line..)
    {
        let padded = text[start..end].trim_ascii_start();
        let (first, length) = (end - padded.len(), padded.trim_ascii_end().len());
        if length == 0 {
            empty_rows += 1;
        } else {
            place.push(spans.len(), line);
            spans.push([first as u32, (first + length) as u32]);
        }
        start = end + 1;
    }
    Ok(Batch {
        names: Arc::new(["line".into()]),
        rows: spans.len(),
        columns: vec![Cells::Text(
            Text::from_spans(Arc::new(text), spans),
            Marks::usual(None),
        )],
        empty_rows,
        totals: false,
        place,
    })
}
