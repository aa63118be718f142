//! From the labels in the data to the names of states.

use std::collections::BTreeMap;

use markovkit_io::names::{list, quoted};
use regex::RegexSet;

use super::Recipe;
use crate::{Error, Result};

/// Matches texts to `patterns` in which `*` stands for any text.
pub(super) fn wildcards<'a>(
    patterns: impl Iterator<Item = &'a str>,
    option: &str,
) -> Result<RegexSet> {
    let expression = |pattern: &str| {
        let literals = Vec::from_iter(pattern.split('*').map(regex::escape));
        format!("(?s)^{}$", literals.join(".*"))
    };
    RegexSet::new(patterns.map(expression))
        .map_err(|error| Error::usage(format!("{option} has too many patterns: {error}")))
}

/// The digits of a whole number that is written as `12.0`.
pub(super) fn without_point(label: &str) -> Option<&str> {
    label
        .strip_suffix(".0")
        .filter(|digits| digits.parse::<i64>().is_ok())
}

/// Trims labels, gives codes their names, and then puts pages that match a pattern into its group.
pub(crate) struct Naming {
    recipe: Recipe,
    patterns: RegexSet,
    groups: Vec<String>,
}

impl Naming {
    /// Each of the recipe's groups is `PATTERN` or `PATTERN=NAME`.
    pub(in crate::chain) fn new(recipe: &Recipe) -> Result<Self> {
        let split = recipe
            .group
            .iter()
            .map(|group| match group.rsplit_once('=') {
                // In `/item?id=*` the sign belongs to the pattern.
                Some((pattern, name)) if !name.is_empty() && !name.contains('*') => (pattern, name),
                _ => (group.as_str(), group.as_str()),
            });
        Ok(Self {
            recipe: recipe.clone(),
            patterns: wildcards(split.clone().map(|group| group.0), "--group")?,
            groups: split.map(|(_, name)| name.into()).collect(),
        })
    }

    pub fn name<'a>(&'a self, mut label: &'a str) -> &'a str {
        if self.recipe.drop_queries
            && let Some(query @ 1..) = label.find('?')
        {
            label = &label[..query];
        }
        if self.recipe.whole_codes {
            label = without_point(label).unwrap_or(label);
        }
        let name = self.recipe.labels.get(label).map_or(label, String::as_str);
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
        let group = strings("/shop/cart /shop/*=product /item?id=* *.pdf=download");
        let naming = Naming::new(&Recipe {
            group,
            ..Recipe::default()
        })
        .unwrap();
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
