//! Dates, durations and periods as people write them, a line each.
#![no_main]

use markovkit::ets::Every;
use markovkit::options::Duration;
use markovkit_io::TimeFormat::{Date, DayFirst, MonthFirst};
use markovkit_io::write::Printer;
use markovkit_io::{Hints, Input, Source, parse_time};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for line in text.lines() {
        for format in [Date, DayFirst, MonthFirst] {
            drop(parse_time(line, format));
        }
        drop((line.parse::<Duration>(), line.parse::<Every>()));
    }
    markovkit_fuzz::with_file(format!("date\n{text}").as_bytes(), |data| {
        let hints = Hints {
            separator: Some(b'\t'),
            header: Some(1),
            ..Hints::default()
        };
        drop(read_and_write(&Source::files(
            vec![Input::new(data.paths()[0])],
            hints,
        )));
    });
});

fn read_and_write(source: &Source) -> markovkit_io::Result<()> {
    let (style, batch) = (source.time_style("date", None)?, source.sample(&["date"])?);
    let printer = Printer::new(&style.column(&batch.times(0, style.format)?))?;
    (0..batch.len()).for_each(|row| drop(printer.text(row)));
    Ok(())
}
