//! Times verbs through the Rust API for `bench/verbs.py`, and prints their seconds as JSON.

use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;
use markovkit::{Data, Model, PredictOptions, Result, SimulateOptions, StateOptions};
use markovkit_report::Report;

#[derive(Parser)]
struct Arguments {
    model: PathBuf,
    data: PathBuf,
    /// The options of `fit`, as JSON.
    options: String,
    /// How many sequences to simulate.
    sequences: usize,
    /// For how many seconds to repeat each verb.
    budget: f64,
    verbs: Vec<String>,
}

fn call(verb: &str, model: &Model, arguments: &Arguments) -> Result<()> {
    let data = Data::file(&arguments.data).reading(model.reading().clone());
    let states = StateOptions::default();
    let simulation = SimulateOptions {
        sequences: arguments.sequences,
        ..SimulateOptions::default()
    };
    let page = arguments.model.with_extension("html");
    match verb {
        "fit" => Model::fit(model.kind(), &data, &arguments.options).map(drop),
        "filter" => model.filter(&data, &states).map(drop),
        "smooth" => model.smooth(&data, &states).map(drop),
        "decode" => model.decode(&data, &states).map(drop),
        "predict" => (model.predict(Some(&data), &PredictOptions::default())).map(drop),
        "score" => model.score(&data).map(drop),
        "simulate" => model.simulate(&simulation).map(drop),
        "report" => Report::new(&**model, Some(&data))?.write(&page),
        _ => panic!("{verb} is no verb"),
    }
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let model = Model::load(&arguments.model)?;
    let mut entries = Vec::new();
    for verb in &arguments.verbs {
        let (first, mut best) = (Instant::now(), f64::INFINITY);
        while first.elapsed().as_secs_f64() < arguments.budget {
            let start = Instant::now();
            call(verb, &model, &arguments)?;
            best = best.min(start.elapsed().as_secs_f64());
        }
        entries.push(format!("{verb:?}: {best}"));
    }
    println!("{{{}}}", entries.join(", "));
    Ok(())
}
