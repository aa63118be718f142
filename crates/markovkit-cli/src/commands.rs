//! Carries out a parsed command.

use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory};
use markovkit::{
    Chain, Data, Error, ErrorKind, Ets, Hmm, Kalman, Model, Result, Table, Trajectory, Verbs,
    check_output,
};
use markovkit_report::Report;

use crate::arguments::{Command, Fit, Kind, NoOptions, OnData, Question};
use crate::print;
use crate::watch::watched;

/// Returns the exit status of a command that has said all it has to.
pub(crate) fn run(command: Command) -> Result<u8> {
    let done = match command {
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
        Command::Filter { arguments, live } if live.live => {
            return crate::live::run(&arguments, &live);
        }
        Command::Filter { arguments, .. } => on_data(&arguments, |model, data, options| {
            model.filter(data, options)
        }),
        Command::Smooth(arguments) => on_data(&arguments, |model, data, options| {
            model.smooth(data, options)
        }),
        Command::Decode(arguments) => on_data(&arguments, |model, data, options| {
            model.decode(data, options)
        }),
        Command::Score(arguments) => on_data(&arguments, |model, data, _| model.score(data)),
        Command::Predict(OnData { question, input }) => {
            answer(&question, &input.data, |model, options| {
                model.predict(input.open_if_given().as_ref(), options)
            })
        }
        Command::Simulate(question) => {
            answer(&question, &[], |model, options| model.simulate(options))
        }
        Command::Compare {
            question,
            other,
            report,
        } => compare(&question, other, report.as_deref()),
        Command::Report {
            model,
            output,
            input,
        } => {
            check_output(
                &output,
                input.data.iter().chain([&model]).map(PathBuf::as_path),
            )?;
            watched(|| {
                Report::new(&*Model::load(&model)?, input.open_if_given().as_ref())?.write(&output)
            })
        }
        Command::Schema => print::text(Model::schema()?),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "markovkit", &mut script);
            print::text(String::from_utf8_lossy(&script))
        }
    };
    done.map(|()| 0)
}

fn fit<O: Args, M: Verbs>(arguments: &Fit<O>, learn: fn(&Data<'_>, &O) -> Result<M>) -> Result<()> {
    let data = arguments.input.open();
    let (output, report) = (arguments.output.as_deref(), arguments.report.as_deref());
    check_outputs(output, report, &data.paths())?;
    let model = watched(|| {
        let model = learn(&data, &arguments.options)?;
        output.map_or(Ok(()), |output| model.save(output))?;
        report.map_or(Ok(()), |page| Report::new(&model, Some(&data))?.write(page))?;
        Ok(model)
    })?;
    if [output, report].contains(&Some(Path::new("-"))) {
        print::warnings(&model.warnings());
        return Ok(());
    }
    summarise(&model)
}

fn compare(question: &Question<NoOptions>, other: PathBuf, report: Option<&Path>) -> Result<()> {
    let paths = [question.model.as_path(), &other];
    check_outputs(question.output.as_deref(), report, &paths)?;
    answer(question, &[], |model, _| {
        let differences = model.compare(&Model::load(&other)?)?;
        let names = paths.map(|path| path.file_stem().unwrap_or_default().to_string_lossy());
        report.map_or(Ok(()), |page| {
            Report::comparison(&differences, [&names[0], &names[1]])?.write(page)
        })?;
        Ok(differences)
    })
}

/// Refuses outputs that would replace an input, or each other.
pub(crate) fn check_outputs(
    output: Option<&Path>,
    other: Option<&Path>,
    inputs: &[&Path],
) -> Result<()> {
    let whole = |path: Option<&Path>| std::path::absolute(path?).ok();
    if other.is_some() && whole(other) == whole(output) {
        return Err(Error::new(
            ErrorKind::Usage,
            "two outputs name the same file; change one",
        ));
    }
    output
        .into_iter()
        .chain(other)
        .try_for_each(|path| check_output(path, inputs.iter().copied()))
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
