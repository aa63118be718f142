//! One row at a time against the whole table.

use super::{Kalman, Track};
use crate::{Array, Cells, Data, Model, PredictOptions, StateOptions, Table, Verbs};

fn model(fields: &str) -> Kalman {
    match Model::from_json(&format!(
        r#"{{"markovkit": 1, "kind": "kalman", {fields}}}"#
    )) {
        Ok(Model::Kalman(model)) => *model,
        other => panic!("{:?}", other.err()),
    }
}

fn on_globe() -> Kalman {
    model(
        r#""columns": ["lat", "lon", "alt"], "motion": "velocity", "process_sd": 0.5,
           "observation_sd": 4, "outliers": true"#,
    )
}

/// A flight over the date line and many charts, with cells missing from the first row on.
fn flight(times: &[f64]) -> Vec<f64> {
    let fix = |(row, time): (usize, &f64)| {
        let noise = (row * row % 17) as f64 * 3e-6;
        let mut cells = [
            60.0 + time * 2e-3 + noise,
            179.5 + time * 3e-3 - noise,
            900.0,
        ];
        cells[1] -= if cells[1] > 180.0 { 360.0 } else { 0.0 };
        if row < 3 || row % 29 == 0 {
            cells[if row < 3 { 2 } else { row % 3 }] = f64::NAN;
        }
        cells
    };
    times.iter().enumerate().flat_map(fix).collect()
}

fn data<'a>(cells: &'a [f64], times: &'a [f64]) -> Data<'a> {
    Data::array(Array {
        times: Some(times),
        ..Array::new(Cells::Numbers(cells), cells.len() / times.len())
    })
}

fn bits(table: &Table, name: &str) -> Vec<u64> {
    let numbers = table.to_numbers(name).unwrap();
    Vec::from_iter(numbers.iter().map(|&number| bits_of(number)))
}

fn bits_of(number: f64) -> u64 {
    if number.is_nan() { 0 } else { number.to_bits() }
}

/// Follows the rows, through JSON after each, and holds every result to that of `filter`.
fn follow(model: &Kalman, cells: &[f64], times: &[f64]) -> (Track, [usize; 2]) {
    let data = data(cells, times);
    let whole = model.filter(&data, &StateOptions::default()).unwrap();
    let mut follower = model.follower(&model.measurements(&data).unwrap().reading, None);
    let expected = Vec::from_iter(follower.names().iter().map(|name| bits(&whole, name)));
    let flags = ["outlier", "jump"].map(|name| whole.to_strings(name).unwrap());
    let (mut track, mut counts) = (Track::default(), [0; 2]);
    for (row, cells) in cells.chunks(cells.len() / times.len()).enumerate() {
        let estimate = follower.step(&mut track, Some(times[row]), cells).unwrap();
        let found = estimate.numbers.iter().map(|&number| bits_of(number));
        assert!(found.eq(expected.iter().map(|column| column[row])), "{row}");
        for (at, flag) in [estimate.outlier, estimate.jump].into_iter().enumerate() {
            assert_eq!(flag.to_string(), flags[at][row]);
            counts[at] += usize::from(flag);
        }
        let copy: Track = serde_json::from_str(&serde_json::to_string(&track).unwrap()).unwrap();
        assert_eq!(copy, track);
        track = copy;
    }
    (track, counts)
}

#[test]
fn a_saved_and_resumed_track_gives_the_bits_of_filter() {
    let times = Vec::from_iter((0..600).map(|row| f64::from(row) + f64::from(row % 7) / 8.0));
    let mut cells = flight(&times);
    cells[3 * 100] = 0.0;
    (cells[3 * 400..].iter_mut().step_by(3)).for_each(|lat| *lat += 0.01);
    let (track, [outliers, jumps]) = follow(&on_globe(), &cells, &times);
    assert!(outliers >= 4 && jumps >= 1, "{outliers} {jumps}");
    assert_eq!((track.rows(), track.time()), (600, Some(times[599])));

    let dense = model(
        r#""transition": [[0.9, 0.2], [-0.1, 0.8]], "observation": [[1, 0], [1, 1], [0, 2]],
           "process_noise": [1, 2], "observation_noise": [[2, 1, 0], [1, 2, 0], [0, 0, 1]]"#,
    );
    follow(&dense, &cells, &times);
}

#[test]
fn a_track_looks_ahead_as_predict_does() {
    let times = Vec::from_iter(
        (0..300)
            .filter(|row| row % 11 > 0)
            .map(|row| f64::from(row) / 2.0),
    );
    let (model, cells, options) = (on_globe(), flight(&times), PredictOptions::steps(5));
    let (data, (track, _)) = (data(&cells, &times), follow(&model, &cells, &times));
    let reading = model.measurements(&data).unwrap().reading;
    let found = model.predict_tracks([&track], &reading, &options).unwrap();
    let expected = model.predict(Some(&data), &options).unwrap();
    assert_eq!(found.names(), expected.names());
    for name in expected.names() {
        assert_eq!(bits(&found, name), bits(&expected, name), "{name}");
    }
    assert!(
        model
            .predict_tracks([&Track::default()], &reading, &options)
            .is_err()
    );
}

#[test]
fn a_refused_row_changes_nothing() {
    let (model, times) = (on_globe(), [0.0, 1.0, 2.0, 3.0, 4.0]);
    let (mut track, _) = follow(&model, &flight(&times), &times);
    let (before, mut follower) = (track.clone(), model.follower(model.reading(), None));
    let faults: [(f64, &[f64], &str); 5] = [
        (3.0, &[60.0, 179.5, 900.0], "before"),
        (5.0, &[60.0, 179.5], "3 cells"),
        (5.0, &[60.0, 179.5, f64::INFINITY], "infinite"),
        (5.0, &[95.0, 179.5, 900.0], "no latitude"),
        (5.0, &[60.0, 179.5, 900.0, -1.0], "negative"),
    ];
    for (time, cells, message) in faults {
        let error = follower.step(&mut track, Some(time), cells).unwrap_err();
        assert!(
            error.to_string().contains(message) && track == before,
            "{error}"
        );
    }
    let level = self::model(r#""motion": "level", "process_sd": 1, "observation_sd": 1"#);
    let error = level
        .follower(level.reading(), None)
        .step(&mut track, None, &[1.0])
        .unwrap_err();
    assert!(error.to_string().contains("not of this model"));
}
