//! The plotly.js script that a page carries.

/// The places of bars, heat maps and Sankey diagrams in the bundle's list of trace types. Lines and
/// points are built in.
const DRAWN: [usize; 3] = [0, 2, 36];

/// The script element. It sets up only the types of trace that reports draw, as plotly's own
/// partial bundles do: the maps and 3-D scenes of the whole bundle take a second to start.
pub(crate) fn script() -> String {
    // The crate's second script is MathJax, which would typeset labels such as "$5 or $10".
    let scripts = plotly::Plot::offline_js_sources();
    let whole = scripts.split_inclusive("</script>").next();
    whole
        .and_then(trimmed)
        .expect("the pinned version of plotly ends with its list of traces")
}

fn trimmed(whole: &str) -> Option<String> {
    let (before, rest) = whole.rsplit_once(".register([")?;
    let (list, after) = rest.split_once(']')?;
    let types: Vec<&str> = list.split(',').collect();
    let drawn: Option<Vec<&str>> = DRAWN
        .iter()
        .map(|&place| types.get(place).copied())
        .collect();
    Some(format!("{before}.register([{}]{after}", drawn?.join(",")))
}
