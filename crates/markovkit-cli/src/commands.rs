//! Carries out a parsed command.

use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory};
use markovkit::{
    Chain, Data, Error, ErrorKind, Ets, Hmm, Kalman, Model, Result, Table, Trajectory, Verbs,
    check_output,
};

use crate::arguments::{Command, Fit, Kind, OnData, Question};
use crate::print;
use crate::watch::watched;

pub(crate) fn run(command: Command) -> Result<()> {
    match command {
        Command::Fit(kind) => match kind {
            Kind::Chain(arguments) => fit(&arguments, Chain::fit),
            Kind::Hmm(arguments) => fit(&arguments, Hmm::fit),
            Kind::Kalman(arguments) => fit(&arguments, Kalman::fit),
            Kind::Trajectory(arguments) => fit(&arguments, Trajectory::fit),
            Kind::Ets(arguments) => fit(&arguments, Ets::fit),
        },
        Command::Show {
            question,
            table: Some(name),
        } => answer(&question, &[], |model, options| model.table(&name, options)),
        Command::Show {
            question,
            table: None,
        } => {
            if question.output.is_some() || question.options != Default::default() {
                let tables = Model::load(&question.model)?.table_names().join(", ");
                let problem =
                    format!("these options are for a table; name one with --table: {tables}");
                return Err(Error::new(ErrorKind::Usage, problem));
            }
            summarise(&*watched(|| Model::load(&question.model))?)
        }
        Command::Filter(arguments) => on_data(&arguments, |model, data, options| {
            model.filter(data, options)
        }),
        Command::Smooth(arguments) => on_data(&arguments, |model, data, options| {
            model.smooth(data, options)
        }),
        Command::Decode(arguments) => on_data(&arguments, |model, data, options| {
            model.decode(data, options)
        }),
        Command::Score(arguments) => on_data(&arguments, |model, data, _| model.score(data)),
        Command::Predict(arguments) => on_data(&arguments, |model, data, options| {
            model.predict((!data.paths().is_empty()).then_some(data), options)
        }),
        Command::Simulate(question) => {
            answer(&question, &[], |model, options| model.simulate(options))
        }
        Command::Compare { question, other } => {
            answer(&question, std::slice::from_ref(&other), |model, _| {
                model.compare(&Model::load(&other)?)
            })
        }
        Command::Schema => print::text(Model::schema()?),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "markovkit", &mut script);
            print::text(String::from_utf8_lossy(&script))
        }
    }
}

fn fit<O: Args, M: Verbs>(arguments: &Fit<O>, learn: fn(&Data<'_>, &O) -> Result<M>) -> Result<()> {
    let data = arguments.input.open();
    let output = arguments.output.as_deref();
    output.map_or(Ok(()), |output| check_output(output, data.paths()))?;
    let model = watched(|| {
        let model = learn(&data, &arguments.options)?;
        output.map_or(Ok(()), |output| model.save(output))?;
        Ok(model)
    })?;
    if output == Some(Path::new("-")) {
        print::warnings(&model.warnings());
        return Ok(());
    }
    summarise(&model)
}

fn summarise(model: &dyn Verbs) -> Result<()> {
    let printed = print::text(watched(|| model.summary())?);
    print::warnings(&model.warnings());
    printed
}

fn on_data<O: Args>(
    arguments: &OnData<O>,
    verb: impl FnOnce(&Model, &Data<'_>, &O) -> Result<Table>,
) -> Result<()> {
    let data = arguments.input.open();
    answer(
        &arguments.question,
        &arguments.input.data,
        |model, options| verb(model, &data, options),
    )
}

fn answer<O: Args>(
    question: &Question<O>,
    other_inputs: &[PathBuf],
    verb: impl FnOnce(&Model, &O) -> Result<Table>,
) -> Result<()> {
    if let Some(output) = &question.output {
        Table::check_format(output)?;
        check_output(
            output,
            other_inputs
                .iter()
                .chain([&question.model])
                .map(PathBuf::as_path),
        )?;
    }
    let table = watched(|| verb(&Model::load(&question.model)?, &question.options))?;
    print::table(&table, question.output.as_deref())
}
