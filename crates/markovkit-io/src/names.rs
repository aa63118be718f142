//! Finds columns and options by the names that people give them.

/// A name without its letter case, padding and punctuation: `User ID` and `user_id` agree.
pub fn loose(name: &str) -> String {
    let kept = name
        .chars()
        .filter(|c| !(c.is_whitespace() || "_-".contains(*c)));
    kept.flat_map(char::to_lowercase).collect()
}

/// The positions in `names` of exactly `wanted`, or failing that of its [`loose`] matches.
pub fn matches(names: &[String], wanted: &str) -> Vec<usize> {
    let positions = |same: &dyn Fn(&str) -> bool| {
        let all = 0..names.len();
        all.filter(|&index| same(&names[index])).collect::<Vec<_>>()
    };
    let exact = positions(&|name| name == wanted);
    if !exact.is_empty() {
        return exact;
    }
    let wanted = loose(wanted);
    positions(&|name| loose(name) == wanted)
}

/// A user's text in quotes, cut short and with control characters made visible.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 60;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The first few of `names`, [`quoted`].
pub fn list<S: AsRef<str>>(names: &[S]) -> String {
    const SHOWN: usize = 20;
    let shown = names.iter().take(SHOWN).map(|name| quoted(name.as_ref()));
    let text = shown.collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(SHOWN) {
        0 => text,
        more => format!("{text} and {more} more"),
    }
}

/// What to say after "there is no such name": the near match, if any, and the choices.
pub fn suggest<S: AsRef<str>>(wanted: &str, names: &[S]) -> String {
    let wanted = loose(wanted);
    let nearness = |name: &S| strsim::jaro_winkler(&wanted, &loose(name.as_ref()));
    let nearest = names
        .iter()
        .max_by(|a, b| nearness(a).total_cmp(&nearness(b)));
    match nearest
        .filter(|name| nearness(name) > 0.75)
        .map(AsRef::as_ref)
    {
        Some(name) => format!("did you mean {}? There are: {}", quoted(name), list(names)),
        None => format!("there are: {}", list(names)),
    }
}

/// A [`loose`] name without a unit after it: `Altitude (m)` is `altitude`.
pub fn bare(name: &str) -> String {
    loose(name.split(['(', '[']).next().unwrap_or(name))
}

/// The [`bare`] names of a latitude in degrees.
pub const LATITUDE: &[&str] = &[
    "lat",
    "latitude",
    "latdeg",
    "latitudedeg",
    "latitudedegrees",
];
/// The [`bare`] names of a longitude in degrees.
pub const LONGITUDE: &[&str] = &[
    "lon",
    "lng",
    "long",
    "longitude",
    "londeg",
    "longitudedeg",
    "longitudedegrees",
];
/// The [`bare`] names of an altitude.
pub const ALTITUDE: &[&str] = &[
    "alt",
    "altitude",
    "ele",
    "elevation",
    "altm",
    "altitudem",
    "altitudemeters",
];
