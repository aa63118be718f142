//! Takes latitude and longitude to metres for the kernels, and their results back to degrees.

use markovkit_core::kalman::Estimates;
use markovkit_core::kalman::globe::{Atlas, to_compass};
use markovkit_core::{job, parallel};
use markovkit_io::names::{LATITUDE, LONGITUDE, bare};

use super::given::Given;
use crate::series::Series;
use crate::{Error, Result};

/// Rows that one task converts.
const RUN_ROWS: usize = 1 << 13;

/// Which of `columns` are latitude and longitude: as their names say, unless `geographic` is given.
pub(super) fn find_globe(
    columns: &[String],
    geographic: Option<bool>,
) -> Result<Option<[usize; 2]>> {
    let find = |names: &[&str]| {
        columns
            .iter()
            .position(|column| names.contains(&bare(column).as_str()))
    };
    match (geographic, find(LATITUDE).zip(find(LONGITUDE))) {
        (Some(false), _) | (None, None) => Ok(None),
        (_, Some(named)) => Ok(Some(named.into())),
        (Some(true), None) if columns.len() >= 2 => Ok(Some([0, 1])),
        (Some(true), None) => Err(Error::usage(
            "--geographic needs two columns: latitude, then longitude",
        )),
    }
}

/// Refuses a fix that is not on the globe.
pub(super) fn check_degrees(series: &Series<'_>, globe: Option<[usize; 2]>) -> Result<()> {
    for (column, name, most) in globe
        .iter()
        .flat_map(|&[lat, lon]| [(lat, "latitude", 90.0), (lon, "longitude", 360.0)])
    {
        let mut degrees = series.rows().column(column).enumerate();
        if let Some((row, value)) = degrees.find(|(_, value)| value.abs() > most) {
            let problem = format!(
                "{value} is no {name} in degrees; correct it, or fit with --geographic off"
            );
            return Err(Error::data(problem).about(series.place(row)));
        }
    }
    Ok(())
}

/// How the rows of a [`Given`] lie on the globe.
pub(super) struct Map {
    pub columns: [usize; 2],
    /// One for each sequence.
    pub atlases: Vec<Atlas>,
    pub pins: Vec<Pin>,
}

/// Where in its atlas a row is.
#[derive(Clone, Copy, Default)]
pub(super) struct Pin {
    pub sequence: u32,
    pub chart: u32,
    /// Whether the data so far counts longitude from 0 to 360.
    pub is_eastward: bool,
}

impl Given<'_> {
    /// Turns the `globe` columns into metres, going on with `atlases` for as many sequences as it has.
    pub fn flatten(&mut self, globe: Option<[usize; 2]>, mut atlases: Vec<Atlas>) -> Result<()> {
        let Some([lat, lon]) = globe else {
            return Ok(());
        };
        atlases.resize_with(self.bounds.len() - 1, Atlas::default);
        let mut pins = Vec::with_capacity(self.values.len() / self.width);
        let mut rows = self.values.to_mut().chunks_exact_mut(self.width);
        for ((sequence, atlas), ends) in (0..).zip(&mut atlases).zip(self.bounds.windows(2)) {
            let mut is_eastward = false;
            for (row, cells) in (ends[0]..ends[1]).zip(&mut rows) {
                if row % RUN_ROWS == 0 {
                    job::checkpoint()?;
                }
                is_eastward |= cells[lon] > 180.0;
                let time = self.ticks.as_ref().map_or(row as f64, |ticks| ticks[row]);
                [cells[lat], cells[lon]] = atlas.flatten(time, [cells[lat], cells[lon]]);
                pins.push(Pin {
                    sequence,
                    chart: atlas.chart() as u32,
                    is_eastward,
                });
            }
        }
        self.map = Some(Map {
            columns: [lat, lon],
            atlases,
            pins,
        });
        Ok(())
    }
}

impl Map {
    /// Turns the positions in rows of `means`, which have `size` states for each column, into
    /// degrees, and their derivatives to north and east. Returns which way north was at each row.
    pub fn restore_means(
        &self,
        means: &mut [f64],
        size: usize,
        hindsight: bool,
    ) -> Result<Vec<[f64; 2]>> {
        let (width, [lat, lon]) = (
            means.len() / self.pins.len(),
            self.columns.map(|column| column * size),
        );
        let runs = means
            .chunks_mut(RUN_ROWS * width)
            .zip(self.pins.chunks(RUN_ROWS));
        let norths = parallel::map(runs, |(means, pins)| {
            let restore = |(mean, pin): (&mut [f64], &Pin)| {
                let atlas = &self.atlases[pin.sequence as usize];
                let Some(place) =
                    atlas.locate([mean[lat], mean[lon]], pin.chart as usize, hindsight)
                else {
                    (mean[lat], mean[lon]) = (f64::NAN, f64::NAN);
                    return [1.0, 0.0];
                };
                [mean[lat], mean[lon]] = place.degrees;
                mean[lon] += if pin.is_eastward && mean[lon] < 0.0 {
                    360.0
                } else {
                    0.0
                };
                for order in 1..size {
                    [mean[lat + order], mean[lon + order]] =
                        to_compass(place.north, [mean[lat + order], mean[lon + order]]);
                }
                place.north
            };
            Ok::<Vec<_>, Error>(
                means
                    .chunks_exact_mut(width)
                    .zip(pins)
                    .map(restore)
                    .collect(),
            )
        })?;
        Ok(norths.concat())
    }

    /// Like [`Self::restore_means`], for all of `estimates`. Deviations stay in metres.
    pub fn restore(&self, estimates: &mut Estimates, size: usize, hindsight: bool) -> Result<()> {
        estimates.unshare();
        let norths = self.restore_means(&mut estimates.means, size, hindsight)?;
        let (width, [lat, lon]) = (
            estimates.sds.len() / norths.len(),
            self.columns.map(|column| column * size),
        );
        // The two axes are equally sure unless one was measured alone, and then turning mixes them.
        let turn = |[cosine, sine]: [f64; 2], first: f64, second: f64| {
            let excess = Some(second - first)
                .filter(|excess| excess.is_finite())
                .unwrap_or(0.0);
            [
                first + sine * sine * excess,
                second - sine * sine * excess,
                cosine * sine * excess,
            ]
        };
        for (sds, &north) in estimates.sds.chunks_exact_mut(width).zip(&norths) {
            for (first, second) in (lat..lat + size).zip(lon..) {
                if sds[first] != sds[second] {
                    let variances = turn(north, sds[first].powi(2), sds[second].powi(2));
                    (sds[first], sds[second]) = (variances[0].sqrt(), variances[1].sqrt());
                }
            }
        }
        for (matrix, &north) in estimates
            .covariances
            .chunks_exact_mut(width * width)
            .zip(&norths)
        {
            for (row, column) in (0..size * size).map(|at| (at / size, at % size)) {
                let at = |first: usize, second: usize| (first + row) * width + second + column;
                let turned = turn(north, matrix[at(lat, lat)], matrix[at(lon, lon)]);
                [
                    matrix[at(lat, lat)],
                    matrix[at(lon, lon)],
                    matrix[at(lat, lon)],
                ] = turned;
                matrix[at(lon, lat)] = turned[2];
            }
        }
        Ok(())
    }
}
