//! What the fuzz targets share. Any input may be refused, but none may panic or hang.

use std::io::Write;

use markovkit::{
    Chain, ChainOptions, Data, Model, PredictOptions, SimulateOptions, StateOptions, TableOptions,
    Verbs,
};

/// Calls `read` with a file that holds `bytes`.
pub fn with_file(bytes: &[u8], read: impl FnOnce(Data<'_>)) {
    let mut file = tempfile::NamedTempFile::new().expect("there is a temporary folder");
    file.write_all(bytes).expect("there is room in it");
    read(Data::file(file.path()));
}

/// Fits a chain with `options`, which are JSON. If that works, the chain must save and load.
pub fn fit_chain(bytes: &[u8], options: &str) {
    let options: ChainOptions =
        markovkit::options::from_json(options).expect("the options are valid");
    with_file(bytes, |data| {
        if let Ok(chain) = Chain::fit(&data, &options) {
            reload(&chain);
            drop(chain.score(&data));
        }
    });
}

/// Whatever model was accepted must load again from its own file.
pub fn reload(model: &dyn Verbs) {
    let json = model.to_json().expect("a model can be saved");
    Model::from_json(&json).expect("a saved model loads");
}

/// Asks a model everything, on data of its own making.
pub fn question(model: &dyn Verbs) {
    drop(model.summary().map(|summary| summary.to_string()));
    for name in model.table_names() {
        drop(model.table(name, &TableOptions::default()));
    }
    drop(model.predict(None, &PredictOptions::steps(2)));
    let options = SimulateOptions {
        steps: 5,
        ..SimulateOptions::default()
    };
    if let Ok(Ok(rows)) = model
        .simulate(&options)
        .map(|table| table.batches().collect())
    {
        let (data, options) = (Data::frame(rows), StateOptions::default());
        drop(model.filter(&data, &options));
        drop(model.smooth(&data, &options));
        drop(model.decode(&data, &options));
        drop(model.score(&data));
    }
}
