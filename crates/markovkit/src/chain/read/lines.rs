//! Text with a sequence on each line.

use markovkit_io::{Batch, Labels, Source};

use crate::Result;

/// How far down a file its opening comments may reach.
const LONGEST_HEADER: usize = 20;
const SAMPLE_LINES: usize = 500;

/// The rows of a batch that are a file's opening comments, and any text between them.
pub(super) fn header_rows(batch: &Batch, lines: &Labels) -> usize {
    let is_comment = |row: &usize| {
        let line = lines.get(*row);
        matches!(line.split(' ').next(), Some("%" | "#")) || (*row == 0 && line.starts_with("sep="))
    };
    let top =
        (0..batch.len()).take_while(|&row| batch.place().number(row) <= LONGEST_HEADER as u64);
    let last = top.filter(is_comment).last().filter(|_| is_comment(&0));
    last.map_or(0, |last| last + 1)
}

/// What stands between the states of a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Separator {
    Space,
    Mark(char),
}

impl Separator {
    /// The first mark that at least half as many of `lines` hold as hold any other, or a space.
    fn of(lines: &[String]) -> Self {
        const MARKS: [char; 6] = ['>', '\t', ',', ';', '|', ' '];
        let holding = MARKS.map(|mark| lines.iter().filter(|line| line.contains(mark)).count());
        let most = holding.into_iter().fold(1, usize::max);
        match holding
            .iter()
            .position(|&lines| lines * 2 >= most)
            .map(|place| MARKS[place])
        {
            None | Some(' ') => Self::Space,
            Some(mark) => Self::Mark(mark),
        }
    }

    /// The first field of `line`, and the rest.
    pub fn first(self, line: &str) -> (&str, &str) {
        let parts = match self {
            Self::Space => line.split_once([' ', '\t']),
            Self::Mark(mark) => line.split_once(mark),
        };
        parts.map_or((line, ""), |(first, rest)| (first.trim_ascii(), rest))
    }

    /// Appends the states of `line` to `labels`.
    #[inline]
    pub fn split<'a>(self, line: &'a str, labels: &mut Vec<&'a str>) {
        match self {
            Self::Space if line.is_ascii() => labels.extend(line.split_ascii_whitespace()),
            Self::Space => labels.extend(line.split_whitespace()),
            Self::Mark(mark) if !line.contains('"') => {
                labels.extend(line.split(mark).map(str::trim))
            }
            Self::Mark(mark) => {
                let mut rest = Some(line);
                while let Some(text) = rest {
                    let (label, after) =
                        quoted_field(text, mark).unwrap_or_else(|| match text.split_once(mark) {
                            Some((label, after)) => (label.trim(), Some(after)),
                            None => (text.trim(), None),
                        });
                    labels.push(label);
                    rest = after;
                }
            }
        }
    }
}

/// The field in quotes that `text` starts with, which may hold the `mark`, and any text after it.
fn quoted_field(text: &str, mark: char) -> Option<(&str, Option<&str>)> {
    let (label, after) = text.trim_start().strip_prefix('"')?.split_once('"')?;
    match after.trim_start_matches(' ') {
        "" => Some((label, None)),
        after => Some((label, Some(after.strip_prefix(mark)?))),
    }
}

/// The first lines of a text.
pub(super) struct Sample {
    /// Its opening comments, and any text between them.
    pub header: Vec<String>,
    pub lines: Vec<String>,
    pub separator: Separator,
}

impl Sample {
    pub fn of(source: &Source) -> Result<Self> {
        let mut lines = Vec::new();
        let mut header = Vec::new();
        if let Some(chunk) = source.lines().next() {
            let batch = chunk?.decode()?;
            let text = batch.labels(0)?;
            lines.extend((0..batch.len().min(SAMPLE_LINES)).map(|row| text.get(row).to_owned()));
            header.extend(lines.drain(..header_rows(&batch, &text)));
        }
        let separator = Separator::of(&lines);
        Ok(Self {
            header,
            lines,
            separator,
        })
    }

    /// Each line's states.
    pub fn rows(&self) -> Vec<Vec<&str>> {
        let split = |line| {
            let mut labels = Vec::new();
            self.separator.split(line, &mut labels);
            labels
        };
        self.lines.iter().map(String::as_str).map(split).collect()
    }

    /// The names that the header gives to the codes 1, 2, 3..., as the UCI sequence files do.
    pub fn legend(&self) -> Vec<String> {
        let mut texts = self
            .header
            .iter()
            .filter(|line| !line.starts_with(['%', '#']));
        let names = texts.next().filter(|_| texts.next().is_none());
        let names = Vec::from_iter(
            names
                .into_iter()
                .flat_map(|line| line.split_whitespace())
                .map(String::from),
        );
        let is_code = |label: &&str| {
            label
                .parse()
                .is_ok_and(|code| (1..=names.len()).contains(&code))
        };
        let explains = self.rows().iter().flatten().all(is_code)
            && !names.iter().any(|name| is_code(&name.as_str()));
        if explains { names } else { Vec::new() }
    }
}
