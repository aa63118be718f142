//! From the labels in the data to the names of states.

use std::collections::BTreeMap;

use markovkit_io::names::{list, quoted};
use regex::RegexSet;

use crate::{Error, Result};

/// Gives codes their names, and then puts pages that match a pattern into its group.
pub(crate) struct Naming {
    labels: BTreeMap<String, String>,
    patterns: RegexSet,
    groups: Vec<String>,
}

impl Naming {
    /// Each of `groups` is `PATTERN` or `PATTERN=NAME`, in which `*` stands for any text.
    pub fn new(labels: &BTreeMap<String, String>, groups: &[String]) -> Result<Self> {
        let split = groups.iter().map(|group| match group.rsplit_once('=') {
            // In `/item?id=*` the sign belongs to the pattern.
            Some((pattern, name)) if !name.is_empty() && !name.contains('*') => (pattern, name),
            _ => (group.as_str(), group.as_str()),
        });
        let expression = |(pattern, _): (&str, &str)| {
            let literals: Vec<String> = pattern.split('*').map(regex::escape).collect();
            format!("(?s)^{}$", literals.join(".*"))
        };
        let patterns = RegexSet::new(split.clone().map(expression))
            .map_err(|error| Error::usage(format!("--group has too many patterns: {error}")))?;
        Ok(Self {
            labels: labels.clone(),
            patterns,
            groups: split.map(|(_, name)| name.into()).collect(),
        })
    }

    pub fn name<'a>(&'a self, label: &'a str) -> &'a str {
        let name = self.labels.get(label).map_or(label, String::as_str);
        if self.groups.is_empty() {
            return name;
        }
        let first = self.patterns.matches(name).into_iter().next();
        first.map_or(name, |group| &self.groups[group])
    }
}

/// The codes and names of a list written `CODE=NAME,...`; `None` for a list of bare names.
pub(crate) fn paired(labels: &[String]) -> Option<BTreeMap<String, String>> {
    let pair = |label: &String| {
        label
            .split_once('=')
            .map(|(code, name)| (code.into(), name.into()))
    };
    labels.iter().map(pair).collect()
}

/// Pairs bare `names` with the `codes` in the data, which are in their natural order.
pub(crate) fn by_position(names: &[String], codes: &[String]) -> Result<BTreeMap<String, String>> {
    if codes.len() == names.len() {
        return Ok(codes.iter().cloned().zip(names.iter().cloned()).collect());
    }
    let from = |first: usize| {
        (first..)
            .map(|code| code.to_string())
            .zip(names.iter().cloned())
    };
    let fits = |pairs: &BTreeMap<String, String>| codes.iter().all(|code| pairs.contains_key(code));
    let mut choices = [0, 1]
        .map(|first| from(first).collect())
        .into_iter()
        .filter(fits);
    match (choices.next(), choices.next()) {
        (Some(pairs), None) => Ok(pairs),
        _ => Err(Error::data(format!(
            "--labels has {} names, but the data has the codes {}; say which is which, as in {}",
            names.len(),
            list(codes),
            quoted(&format!("{}={}", codes[0], names[0])),
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strings(list: &str) -> Vec<String> {
        list.split(' ').map(String::from).collect()
    }

    #[test]
    fn the_first_pattern_that_matches_names_the_group() {
        let groups = strings("/shop/cart /shop/*=product /item?id=* *.pdf=download");
        let naming = Naming::new(&BTreeMap::new(), &groups).unwrap();
        let labels = [
            "/shop/cart",
            "/shop/a/b",
            "/item?id=7",
            "/a.pdf",
            "/apdf",
            "/my/shop/a",
        ];
        let names = [
            "/shop/cart",
            "product",
            "/item?id=*",
            "download",
            "/apdf",
            "/my/shop/a",
        ];
        assert_eq!(labels.map(|label| naming.name(label)), names);
    }

    #[test]
    fn codes_count_from_zero_or_one_unless_both_would_fit() {
        let name_of = |codes, code: &str| {
            by_position(&strings("a b c d"), &strings(codes)).map(|pairs| pairs[code].clone())
        };
        assert_eq!(name_of("0 2", "2").unwrap(), "c");
        assert_eq!(name_of("2 4", "2").unwrap(), "b");
        assert_eq!(name_of("10 20 30 40", "20").unwrap(), "b");
        assert!(name_of("1 2", "2").is_err() && name_of("0 4", "0").is_err());
    }
}
