//! The page views among the requests of an access log.

use std::sync::LazyLock;

use hashbrown::HashMap;
use markovkit_io::Batch;
use regex::bytes::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::event::{Event, Events, Key};
use super::request::{Clock, Request};
use super::{Losses, Pass};
use crate::options::unknown;
use crate::{Error, Result};

/// What an access log holds besides page views.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Keep {
    /// Images, scripts, styles, fonts and media.
    Assets,
    /// Requests of known crawlers, feed readers and scripts.
    Bots,
    /// Requests with a status of 400 or more.
    Failed,
    /// Redirects, whose target is a request of its own.
    Redirects,
    /// Requests other than GET.
    Methods,
    /// The query after a path.
    Queries,
}

fn is_asset(path: &str) -> bool {
    #[rustfmt::skip]
    const EXTENSIONS: &[&str] = &[
        "gif", "png", "jpg", "jpeg", "css", "js", "ico", "svg", "webp", "avif", "bmp", "xbm",
        "tif", "tiff", "mjs", "map", "wasm", "webmanifest", "woff", "woff2", "ttf", "otf", "eot", "swf",
        "mp3", "mp4", "m4a", "mpg", "mpeg", "mov", "avi", "webm", "ogg", "wav", "m3u8",
    ];
    let extension = path.rsplit_once('.').map_or("", |parts| parts.1);
    path == "/robots.txt"
        || EXTENSIONS
            .iter()
            .any(|asset| extension.eq_ignore_ascii_case(asset))
}

/// Cubot makes phones.
static BOTS: LazyLock<Regex> = LazyLock::new(|| {
    let words = "(^|[^u])bot|crawl|spider|slurp|archiver|scrap|https?://|feed|rss|fetch|monitor|\
                 pingdom|uptime|healthcheck|kube-probe|headless|phantomjs|lighthouse|\
                 facebookexternalhit|mediapartners|ezooms|preview|curl|wget|python|libwww|\
                 httpclient|http-client|^java|^ruby|^axios|postman|nmap|zgrab|masscan|nikto";
    let regex = RegexBuilder::new(words)
        .case_insensitive(true)
        .unicode(false)
        .build();
    regex.expect("the pattern is valid")
});

impl Pass<'_> {
    /// The page views in a batch of lines, each with its row as its detail.
    pub(super) fn page_views(&self, batch: &Batch) -> Result<(Events, Losses)> {
        let field = |name: &String| {
            let found = Request::FIELDS.iter().position(|field| field == name);
            found.ok_or_else(|| Error::usage(unknown(name, &Request::FIELDS)).about("--segment"))
        };
        let fields: Vec<usize> = self
            .segment
            .columns
            .iter()
            .map(field)
            .collect::<Result<_>>()?;
        let lines = batch.labels(0)?;
        let (mut losses, mut clock) = (Losses::default(), Clock::default());
        let (mut events, mut pages, mut bots) = (Events::default(), Vec::new(), HashMap::new());
        let drops = |what| !self.recipe.keep.contains(&what);
        for row in 0..batch.len() {
            let request = Request::parse(lines.get(row));
            let Some(((time, offset), request)) =
                request.and_then(|one| Some((clock.read(one.time)?, one)))
            else {
                losses.add("no request that could be read", 1);
                continue;
            };
            let page = if drops(Keep::Queries) {
                request.path()
            } else {
                request.target
            };
            let agent = request.agent;
            let reason = match request.status {
                _ if !self
                    .segment
                    .keeps(fields.iter().map(|&field| request.field(field))) =>
                {
                    "a value outside the segment"
                }
                _ if !self.period.keeps(time, offset) => "a time outside the period",
                400.. if drops(Keep::Failed) => "a failed request",
                _ if page.is_empty() => "no page",
                _ if drops(Keep::Assets) && is_asset(request.path()) => "an asset",
                _ if drops(Keep::Bots)
                    && *bots
                        .entry(agent)
                        .or_insert_with(|| BOTS.is_match(agent.as_bytes())) =>
                {
                    "a bot's request"
                }
                300..=303 | 305..=399 if drops(Keep::Redirects) => "a redirect",
                _ if drops(Keep::Methods) && request.method != "GET" => "a method other than GET",
                _ => {
                    let visitor = Key::of(request.address).and(Key::of(agent));
                    events.push(Event {
                        visitor,
                        time,
                        detail: row as u64,
                        state: 0,
                    });
                    pages.push(page);
                    continue;
                }
            };
            losses.add(reason, 1);
        }
        events.states = self.vocabulary.encode(pages.into_iter());
        Ok((events, losses))
    }
}
