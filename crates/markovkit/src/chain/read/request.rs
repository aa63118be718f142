//! One line in the common or combined log format of Apache and nginx.

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Request<'a> {
    pub address: &'a str,
    pub time: &'a str,
    pub method: &'a str,
    pub target: &'a str,
    pub status: u16,
    referrer: &'a str,
    pub agent: &'a str,
}

/// The text up to the quote that closes a field, and the text after it.
fn until_quote(text: &str) -> (&str, &str) {
    let is_bare = |&at: &usize| {
        text[..at]
            .bytes()
            .rev()
            .take_while(|&byte| byte == b'\\')
            .count()
            % 2
            == 0
    };
    let end = memchr::memchr_iter(b'"', text.as_bytes()).find(is_bare);
    end.map_or((text, ""), |end| (&text[..end], &text[end + 1..]))
}

impl<'a> Request<'a> {
    /// Reads `address ident user [time] "request" status bytes "referrer" "agent"`, of which the
    /// last two may be absent and anything may follow.
    pub fn parse(line: &'a str) -> Option<Self> {
        let (client, rest) = line.split_once('[').filter(|parts| !parts.0.is_empty())?;
        let (time, rest) = rest.split_at_checked("01/Jan/2024:00:00:00 +0000".len())?;
        let rest = rest.strip_prefix("] \"")?;
        // Old servers left quotes in a request unescaped, so its end is the quote before a status.
        let status = |at: usize| rest.get(at + 1..at + 5)?.strip_prefix(' ')?.parse().ok();
        let mut quotes = memchr::memchr_iter(b'"', rest.as_bytes());
        let (end, status) = quotes.find_map(|at| Some((at, status(at)?)))?;
        let (method, target) = rest[..end].split_once(' ').unwrap_or((&rest[..end], ""));
        let target = target.trim_start();
        let (referrer, after_referrer) = rest[end + 5..]
            .split_once('"')
            .map_or(("", ""), |rest| until_quote(rest.1));
        Some(Self {
            // Counted from the right, past a virtual host or a list of proxies.
            address: client.trim_end().rsplitn(3, ' ').last()?,
            time,
            method,
            target: target.split(' ').next()?,
            status,
            referrer,
            agent: after_referrer
                .strip_prefix(" \"")
                .map_or("", |rest| until_quote(rest).0),
        })
    }

    /// The parts that a segment can name, as [`Self::field`] numbers them.
    pub const FIELDS: [&'static str; 4] = ["address", "path", "referrer", "agent"];

    pub fn field(&self, number: usize) -> &'a str {
        [self.address, self.path(), self.referrer, self.agent][number]
    }

    pub fn path(&self) -> &'a str {
        let end = memchr::memchr2(b'?', b'#', self.target.as_bytes());
        &self.target[..end.unwrap_or(self.target.len())]
    }
}

/// Reads times, remembering the last day: most lines share theirs with the line before.
#[derive(Default)]
pub(super) struct Clock<'a> {
    day: (&'a str, &'a str),
    /// When that day began, and its offset.
    midnight: (i64, i32),
}

impl<'a> Clock<'a> {
    pub fn read(&mut self, time: &'a str) -> Option<(i64, i32)> {
        let day = (time.get(..12)?, time.get(20..)?);
        if day != self.day {
            let midnight = format!("{}00:00:00{}", day.0, day.1);
            let parsed = jiff::fmt::strtime::parse("%d/%b/%Y:%H:%M:%S %z", midnight).ok()?;
            self.midnight = (
                parsed.to_timestamp().ok()?.as_second(),
                parsed.offset()?.seconds(),
            );
            self.day = day;
        }
        let part = |at: usize, most: u8| {
            time.get(at..at + 2)?
                .parse()
                .ok()
                .filter(|&part: &u8| part <= most)
                .map(i64::from)
        };
        let seconds = part(12, 23)? * 3600 + part(15, 59)? * 60 + part(18, 60)?;
        Some(((self.midnight.0 + seconds) * 1_000_000, self.midnight.1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIME: &str = "[05/Mar/2024:10:00:09 -0500]";

    fn parts(client: &str, rest: &str) -> Option<[String; 3]> {
        let line = format!("{client} {TIME} {rest}");
        let request = Request::parse(&line)?;
        Some([request.address, request.path(), request.agent].map(String::from))
    }

    #[test]
    fn odd_lines_give_their_address_path_and_agent() {
        for (rest, path, agent) in [
            (
                r#""GET /a?b=1 HTTP/1.1" 200 5 "-" "Web \"Kit\"" "extra""#,
                "/a",
                r#"Web \"Kit\""#,
            ),
            (r#""GET /a" 200 -"#, "/a", ""),
            (r#""GET /a"b align=left HTTP/1.0" 200 5"#, "/a\"b", ""),
            (
                r#""GET /é#top HTTP/2.0" 304 0 "\\" "Unclosed (quote"#,
                "/é",
                "Unclosed (quote",
            ),
            (r#""-" 408 0 "-" "-""#, "", "-"),
        ] {
            assert_eq!(
                parts("2001:db8::1 - ann", rest).unwrap(),
                ["2001:db8::1", path, agent]
            );
        }
        let proxied = parts("192.0.2.1, 192.0.2.2 - -", r#""GET / HTTP/1.1" 200 1"#);
        assert_eq!(proxied.unwrap()[0], "192.0.2.1, 192.0.2.2");
    }

    #[test]
    fn no_part_of_a_line_makes_the_parser_panic() {
        let line = format!(r#"é - - {TIME} "GET /é HTTP/1.1" 200 5 "é" "é""#);
        let cuts = Vec::from_iter(line.char_indices().map(|(at, _)| at));
        let damaged = cuts
            .iter()
            .flat_map(|&from| cuts.iter().map(move |&to| (from, to)));
        let is_read = |(from, to): &(usize, usize)| {
            let line = format!("{}{}", &line[..*from], &line[*to..]);
            Request::parse(&line)
                .is_some_and(|request| Clock::default().read(request.time).is_some())
        };
        assert!(damaged.filter(is_read).count() >= cuts.len());
    }

    #[test]
    fn times_are_moved_to_utc() {
        assert_eq!(
            Clock::default().read(&TIME[1..27]),
            Some((1_709_650_809_000_000, -18_000))
        );
        assert_eq!(Clock::default().read("31/Feb/2024:10:00:09 -0500"), None);
    }
}
