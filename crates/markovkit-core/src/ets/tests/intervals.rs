use super::*;

#[test]
fn known_models_have_the_spread_of_their_simulations() {
    const PATHS: u64 = 4000;
    for form in Form::ALL {
        let model = known(form, [0.4, 0.1, 0.3, 0.9]);
        let rows = forecasts(&Filter::at_end(&model), 10);
        let mut squares = [0.0; 10];
        for seed in 0..PATHS {
            for (ahead, value) in simulated(&model, seed, 10).into_iter().enumerate() {
                squares[ahead] += (value - rows[ahead][0]).powi(2) / PATHS as f64;
            }
        }
        for ([_, low, high], square) in rows.into_iter().zip(squares) {
            assert_close((high - low) / 2.0 / 1.96 / square.sqrt(), 1.0, 0.06);
        }
    }
}

#[test]
fn fitted_intervals_cover_what_they_claim() {
    let codes = ["ANN", "MNN", "AAdN", "ANA", "AAA", "MAM"];
    for method in ["auto", "aicc", "named"] {
        let mut covered = 0.0;
        for seed in 0..300 {
            let code = codes[seed % codes.len()];
            let truth = known(code.parse().unwrap(), [0.5, 0.03, 0.1, 0.9]);
            let values = simulated(&truth, seed as u64, 68);
            let settings = settings(if method == "named" { code } else { method }, &[4]);
            for (row, value) in forecast(&values[..60], &settings, 8)
                .iter()
                .zip(&values[60..])
            {
                covered += f64::from((row[1]..=row[2]).contains(value)) / 2400.0;
            }
        }
        assert!((0.93..=0.98).contains(&covered), "{method}: {covered}");
    }
}

#[test]
fn a_gap_at_the_end_counts_as_steps_ahead() {
    let model = fit(&sales(1, 60, 12), &settings("AAA", &[12])).unwrap();
    let mut filter = Filter::at_end(&model);
    let direct = forecasts(&filter, 9);
    (0..5).for_each(|_| _ = filter.step(f64::NAN));
    for (after_gap, direct) in forecasts(&filter, 4)
        .as_flattened()
        .iter()
        .zip(direct[5..].as_flattened())
    {
        assert_close(*after_gap, *direct, 1e-9);
    }
}
